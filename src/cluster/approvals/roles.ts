import { type Field, matching } from "../../platform/fields.ts";

/** Also valid in a Kubernetes name, and as a label's value. */
export const ProjectId: Field<string> = matching(
  /^[a-z\d]([a-z\d-]{0,38}[a-z\d])?$/,
  "must be up to 40 lower-case letters, digits and inner hyphens",
);

export const PROJECT_ROLES = ["worker-admin", "package-admin", "viewer"] as const;
