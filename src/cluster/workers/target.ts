/** Where a Worker reads its token. @module */
import * as v from "valibot";
import { DnsLabel, type Field, matching, Path, record } from "../../platform/fields.ts";

export interface FileTarget {
  /** Absolute, with no link in it. */
  file: string;
  /** `UID:GID`. */
  owner?: string;
  mode: string;
}

export interface SecretTarget {
  namespace: string;
  secret: string;
  key: string;
  deployment?: string;
}

export type Target = FileTarget | SecretTarget;

/** As a number, 640 would be read as decimal. Nobody but its owner may write it, and no other read. */
export const Mode: Field<string> = matching(
  /^0?[46][04]0$/,
  'must be an octal string: "400", "440", "600" or "640"',
);

export const Owner: Field<string> = v.pipe(
  matching(/^\d{1,9}(:\d{1,9})?$/, "must be UID or UID:GID, in numbers"),
  v.transform((text) => text.includes(":") ? text : `${text}:${text}`),
);

export const ObjectName: Field<string> = matching(
  /^(?=.{1,253}$)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/,
  "must be the name of a Kubernetes object",
);

/** Short enough to be part of an annotation's name. */
export const SecretKey: Field<string> = matching(
  /^[A-Za-z\d][\w.-]{0,39}$/,
  "must be up to 40 letters, digits and . _ -, starting with a letter or digit",
);

export const SecretTarget: v.GenericSchema<unknown, SecretTarget> = record({
  namespace: DnsLabel,
  secret: ObjectName,
  key: v.optional(SecretKey, "token"),
  deployment: v.optional(ObjectName),
});

export const FileTarget: v.GenericSchema<unknown, FileTarget> = record({
  file: Path,
  owner: v.optional(Owner),
  mode: v.optional(Mode, "600"),
});

export function describeTarget(target: Target): string {
  return "file" in target ? target.file : `${target.namespace}/${target.secret}[${target.key}]`;
}
