/** Where a Worker reads its token. @module */
import * as v from "valibot";
import { PeppermillError } from "../../platform/errors.ts";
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

/** It is text, because the number 640 would be decimal. Only the owner and the group get access. */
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

export function describeTarget(target: { file: string } | SecretTarget): string {
  return "file" in target ? target.file : `${target.namespace}/${target.secret}[${target.key}]`;
}

export function sameTarget(one: Target, other: Target): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}

export function missingTarget(target: { file: string } | SecretTarget): PeppermillError {
  return new PeppermillError(
    "target_unavailable",
    `The ${"file" in target ? "folder" : "Secret"} of ${describeTarget(target)} does not exist.`,
    "file" in target
      ? "Make the folder."
      : `Run \`kubectl -n ${target.namespace} create secret generic ${target.secret}\`.`,
  );
}
