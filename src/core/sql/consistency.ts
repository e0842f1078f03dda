/** Finds a credential that is not as its latest version says. Format 1 has no checksum to show that. */
export const INCONSISTENT = `SELECT 1 FROM credentials c WHERE NOT EXISTS (
  SELECT 1 FROM credential_versions v WHERE v.credential_id = c.credential_id AND v.version = c.version
    AND (v.state, v.subject, v.key_id, v.digest, v.scopes, v.not_before, v.expires_at)
      = (c.state, c.subject, c.key_id, c.digest, c.scopes, c.not_before, c.expires_at)
    AND v.rate IS NOT DISTINCT FROM c.rate) LIMIT 1`;
