/** Values under `key` that are no API keys. As tokens they would let in whoever saw them. @module */
import { PeppermillError } from "../../platform/errors.ts";

/** What the operator says that the column holds. */
export const KEYS_ARE = ["plain", "sha256"] as const;
export type KeysAre = typeof KEYS_ARE[number];

/** What dashboards and logs put in the place of a token's secret part. */
const MASK =
  /\*{3}|\.{3}|[#?]{4}|x{8}|X{8}|_{8}|-{8}|[•●∙·◦○▪■█…∗＊×]|[<[(](?:hidden|masked|filtered)[>\])]|redacted|REDACTED/;

/** A mask so short that a few random tokens in a million have it too. */
const SHORT_MASK = /xxxx|XXXX/;

/** Forms that say of themselves that they are hashes. */
const LABELLED_HASH = new RegExp(
  [
    // The crypt and PHC formats: bcrypt, Argon2, scrypt, yescrypt, SHA-crypt, phpass.
    /\$(?:\d[a-z]?|[a-z]|gy|apr1|(?:argon2|bcrypt|scrypt|pbkdf2|sha|md5)[\w,=-]*)\$/,
    // Django, Werkzeug, PostgreSQL's SCRAM, and digests with their algorithm in front.
    /(?:argon2|bcrypt|scrypt|pbkdf2|scram-sha|hmac-?sha|sha-?\d|md5|blake\d)[\w-]{0,12}[$:=]/,
    // LDAP, Dovecot and Spring Security.
    /\{(?:s?sha|s?md5|[bs]?crypt|argon2|pbkdf2|blf)[\w.@-]*\}/,
    // Binary columns as PostgreSQL and SQLite print them.
    /\\{1,2}x[\da-f]+$|x'[\da-f]+'$/,
    // The passwords of MySQL, of PostgreSQL before SCRAM, and of ASP.NET Identity.
    /\*[\da-f]{40}$|md5[\da-f]{32}$|AQAAAA[a-z]AA[\w+/]{70,}=*$/,
  ].map(({ source }) => `^(?:${source})`).join("|"),
  "i",
);

/** SHA-256, -384 or -512 in hex, and SHA-256 or -512 in base64. Random tokens can have these shapes. */
const DIGEST =
  /^(?:(?:0x)?(?:[\da-fA-F]{32}){2,4}|[\w+/-]{42}[AEIMQUYcgkosw048]=?|[\w+/-]{85}[AQgw](?:==)?)$/;

const SAY_WHICH = "If they are the API keys that clients send, add `--keys-are plain`.";

/** Judges each value of the column, and the column as a whole. */
export class KeyColumn {
  readonly #keysAre?: KeysAre;
  #keys = 0;
  #digests = 0;
  #shortMasks = 0;
  #firstShortMask?: number;

  constructor(keysAre?: KeysAre) {
    this.#keysAre = keysAre;
  }

  /** Gives a record's fields as the operator meant them, or refuses its `key`. */
  read(fields: unknown, line: number): unknown {
    const record = fields as { key?: unknown; sha256?: unknown } | null;
    if (typeof record?.key !== "string") return fields;
    const key = record.key.trim();
    if (MASK.test(key)) {
      throw refusal(
        `Line ${line}: key is masked. Give the whole API key, or its hash under sha256.`,
      );
    }
    if (this.#keysAre === "plain") return fields;
    if (this.#keysAre === "sha256") {
      return record.sha256 ? fields : { ...record, key: undefined, sha256: key };
    }
    if (LABELLED_HASH.test(key)) {
      throw refusal(
        `Line ${line}: key looks like a hash. Add \`--keys-are sha256\` if it is the key's bare ` +
          "SHA-256, or `--keys-are plain` if clients send it. No other hash can be imported.",
      );
    }
    this.#keys++;
    if (DIGEST.test(key)) this.#digests++;
    if (SHORT_MASK.test(key) && this.#shortMasks++ === 0) this.#firstShortMask = line;
    return fields;
  }

  /** Refuses a column in which, so far, more values look like hashes or masks than chance explains. */
  refuseDoubtful(): void {
    if (this.#digests > 1 && this.#digests >= 0.9 * this.#keys) {
      throw refusal(
        `${this.#digests} of ${this.#keys} values under key have the exact shape of a hash, such as a SHA-256.`,
        `Nothing was imported. If they are the keys' SHA-256, add \`--keys-are sha256\`. ${SAY_WHICH}`,
      );
    }
    if (this.#shortMasks > 0.01 * this.#keys) {
      throw refusal(
        `${this.#shortMasks} of ${this.#keys} values under key look masked with xxxx, the first on line ${this.#firstShortMask}.`,
        `Nothing was imported. Give the whole API keys. ${SAY_WHICH}`,
      );
    }
  }
}

function refusal(message: string, hint?: string): PeppermillError {
  return new PeppermillError("invalid_input", message, hint);
}
