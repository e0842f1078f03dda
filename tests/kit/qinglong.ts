// A QingLong 3 database and keyring, made from its documented formats. No QingLong runs.
import { createHash, createHmac, randomBytes } from "node:crypto";
import { DatabaseSync } from "node:sqlite";

export const YEAR = 365 * 86_400_000;

export class QingLong {
  peppers = {};

  constructor(home, { old = false, name = "ql" } = {}) {
    Deno.mkdirSync(home.path(`import/${name}`), { recursive: true });
    Object.assign(this, { home, old, name, db: new DatabaseSync(home.path(`import/${name}.db`)) });
    this.line = `import qinglong --database import/${name}.db`;
    this.db.exec(`PRAGMA journal_mode = WAL;
      CREATE TABLE QingLong3ApiCredentials (credential_id, version, state, subject_type, subject_id, secret_digest, created_at_ms, not_before_at_ms, expires_at_ms, PRIMARY KEY (credential_id, version));
      CREATE TABLE QingLong3IdentitySubjects (subject_type, subject_id, status, PRIMARY KEY (subject_type, subject_id));`);
    if (old) return;
    this.db.exec(
      `CREATE TABLE QingLong3ApiCredentialPepperBindings (credential_id, credential_version, pepper_key_id);
      CREATE TABLE QingLong3LocalOwnerPepperKeys (pepper_key_id, material_digest, backup_digest, state);`,
    );
  }

  key(keyId, state, material = randomBytes(32)) {
    const text = (this.peppers[keyId] = material).toString("base64url");
    const path = `import/${this.name}/${
      new TextEncoder().encode(keyId).toBase64({ alphabet: "base64url", omitPadding: true })
    }.pepper`;
    Deno.writeTextFileSync(this.home.path(path), text);
    const digest = createHash("sha256").update(`qinglong.local-owner-pepper.summary.v1\0${text}`)
      .digest("hex");
    if (!this.old) {
      this.db.prepare("INSERT INTO QingLong3LocalOwnerPepperKeys VALUES (?, ?, ?, ?)").run(
        keyId,
        digest,
        digest,
        state,
      );
    }
    return path;
  }

  add(
    id,
    {
      version = 1,
      state = "active",
      subject = "owner",
      status = "active",
      key,
      from = 0,
      to = Date.now() + YEAR,
      secret = randomBytes(32),
    } = {},
  ) {
    const digest = createHmac("sha256", this.peppers[key ?? "legacy-v1"]).update(
      `qinglong-api-credential-v1\0${id}\0`,
    ).update(secret).digest("hex");
    this.db.prepare("INSERT INTO QingLong3ApiCredentials VALUES (?, ?, ?, 'user', ?, ?, 1, ?, ?)")
      .run(id, version, state, subject, digest, from, to);
    this.db.prepare("INSERT OR REPLACE INTO QingLong3IdentitySubjects VALUES ('user', ?, ?)").run(
      subject,
      status,
    );
    if (key) {
      this.db.prepare("INSERT INTO QingLong3ApiCredentialPepperBindings VALUES (?, ?, ?)").run(
        id,
        version,
        key,
      );
    }
    return `ql3c_${id}_${secret.toString("base64url")}`;
  }

  [Symbol.dispose]() {
    if (this.db.isOpen) this.db.close();
  }
}

// Run as a script, it leaves the samples for docs/import.md in the working directory.
if (import.meta.main) {
  const old = Deno.args[0] === "older";
  using source = new QingLong({ path: (name) => name }, { old });
  const pepper = source.key("legacy-v1", "active");
  Deno.writeTextFileSync("owner.token", source.add("owner"));
  Deno.renameSync(...old ? [pepper, "import/owner.pepper"] : ["import/ql", "import/keyring"]);
}
