/** What the Helm chart's Pods ask of Kubernetes: filling its Secrets, and waiting for its gates. @module */
import { SUFFIX } from "../../core/files/key_reader.ts";
import { inspect } from "../../core/keys/copies.ts";
import type { Key, KeyReader } from "../../core/keys/key.ts";
import { readMaterial } from "../../core/keys/pepper.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { readHanded } from "../../platform/input.ts";
import { pause, SECOND } from "../../platform/time.ts";
import { ROLE_NAMES } from "../postgres/roles.ts";
import type { KubernetesApi } from "./api.ts";

/** The namespace of one release of the chart. */
export interface Release {
  api: KubernetesApi;
  namespace: string;
}

export interface Published {
  secret: string;
  status: "updated" | "existing";
  files: string[];
}

/** A Secret's files, in base64. */
type Files = Record<string, string>;

const ATTEMPTS = 5;

/** Gives each role's Secret that role's connection file. Without a file, it keeps what it has. */
export async function publishConnections(release: Release, config: string): Promise<Published[]> {
  const published: Published[] = [];
  for (const role of ROLE_NAMES) {
    const filesFor = (held: Files) => {
      const url = readHanded(`${config}/${role}.url`, 4096);
      return url ? { [`${role}.url`]: url.toBase64() } : held;
    };
    published.push(await fill(release, `peppermill-${role}-database`, filesFor));
  }
  const lacking = ROLE_NAMES.filter((role, i) => !published[i].files.includes(`${role}.url`));
  if (lacking.length === 0) return published;
  throw new PeppermillError(
    "not_initialized",
    `Neither ${config} nor a Secret has the connection file of: ${lacking.join(", ")}.`,
    "Put each in its Secret, or give the role a new password with `peppermill-setup password ROLE`.",
  );
}

/**
 * Gives the gates' Secret every pepper in use, and the Worker executor's the active one alone. Only
 * its destruction takes a pepper from the gates, so a lost keyring or an older catalog stops no token.
 */
export async function publishPeppers(
  release: Release,
  keyring: KeyReader,
  catalog: () => Promise<Key[]>,
): Promise<Published[]> {
  const fileOf = (key: Key) => ({ [key.keyId + SUFFIX]: readMaterial(keyring, key).toBase64() });
  const forGates = await fill(release, "peppermill-keyring", async (held) => {
    const files = { ...held };
    for (const key of await catalog()) {
      if (key.state === "destroying" || key.state === "destroyed") delete files[key.keyId + SUFFIX];
      else if (inspect(keyring, key).condition === "ok") Object.assign(files, fileOf(key));
    }
    return files;
  });
  const forExecutor = await fill(release, "peppermill-active-pepper", async () => {
    const active = (await catalog()).find(({ state }) => state === "active");
    return active ? fileOf(active) : {};
  });
  return [forGates, forExecutor];
}

/** Waits until no gate runs but those with this image label. One that is shutting down still runs. */
export async function awaitGates(
  { api, namespace }: Release,
  image: string,
  onWait: () => void,
): Promise<void> {
  const others = `app=peppermill-cluster-gate,peppermill-image!=${image}`;
  const areGone = async () => (await api.listRunningPods(namespace, others))?.items.length === 0;
  if (await areGone()) return;
  onWait();
  do await pause(SECOND); while (!await areGone());
}

/**
 * The chart makes each Secret, so an account needs no right to create one. `filesFor` runs after the
 * Secret was read, so of two runs at once the one with the older facts cannot write last.
 */
async function fill(
  { api, namespace }: Release,
  name: string,
  filesFor: (held: Files) => Files | Promise<Files>,
): Promise<Published> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const secret = await api.getSecret(namespace, name);
    if (!secret) {
      const message = `There is no Secret ${namespace}/${name}.`;
      throw new PeppermillError("target_unavailable", message, "Run `helm upgrade` to make it.");
    }
    const held = secret.data ?? {};
    const data = await filesFor(held);
    const result = { secret: name, files: Object.keys(data).sort() };
    const isSame = Object.keys({ ...held, ...data }).every((file) => held[file] === data[file]);
    if (isSame) return { ...result, status: "existing" };
    if (await api.updateSecret({ ...secret, data })) return { ...result, status: "updated" };
  }
  throw new PeppermillError("conflict", `The Secret ${name} keeps changing.`, "Run it again.");
}
