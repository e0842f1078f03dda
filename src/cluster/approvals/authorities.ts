/** What sets the two managers apart. Everything else about an approval is common to them. @module */

export const AUTHORITIES = {
  worker: { purpose: "worker-credential-management", route: "/v1/worker-credentials" },
  package: { purpose: "plugin-package-management", route: "/v1/plugin-packages" },
} as const;

export type AuthorityName = keyof typeof AUTHORITIES;
export const AUTHORITY_NAMES = Object.keys(AUTHORITIES) as AuthorityName[];
