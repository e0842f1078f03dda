/** The few calls that Peppermill makes, on the official client. It has no watcher, timer or cache. @module */
import type {
  V1ConfigMap,
  V1Deployment,
  V1PodList,
  V1Secret,
  V1SecretList,
} from "@kubernetes/client-node/dist/gen/index.js";
import { PeppermillError } from "../../platform/errors.ts";
import { LARGEST_PEM, readPublic } from "../../platform/input.ts";
import type { KubernetesSite } from "../../site/site.ts";
import type { Account, connect } from "./client.ts";

export type Secret = V1Secret;
export type ConfigMap = V1ConfigMap;
export type Deployment = V1Deployment;

/** Each gives undefined for an object that is not there, or is not as the call requires. */
export interface KubernetesApi {
  getSecret(namespace: string, name: string): Promise<Secret | undefined>;
  listSecrets(
    namespace: string,
    labelSelector: string,
    limit: number,
    from?: string,
  ): Promise<V1SecretList | undefined>;
  createSecret(secret: Secret): Promise<Secret | undefined>;
  /** Succeeds only at the `resourceVersion` that the object carries. */
  updateSecret(secret: Secret): Promise<unknown>;
  /** Succeeds only at the UID and `resourceVersion` that the object carries. */
  deleteSecret(secret: Secret): Promise<unknown>;
  getConfigMap(namespace: string, name: string): Promise<ConfigMap | undefined>;
  createConfigMap(map: ConfigMap): Promise<unknown>;
  updateConfigMap(map: ConfigMap): Promise<unknown>;
  getDeployment(namespace: string, name: string): Promise<Deployment | undefined>;
  updateDeployment(deployment: Deployment): Promise<unknown>;
  listRunningPods(namespace: string, labelSelector: string): Promise<V1PodList | undefined>;
}

export type Client = ReturnType<typeof connect>;

/** The client takes a tenth of a second to load, which a run that has no use for it does not pay. */
export function lazyClient(...args: Parameters<typeof connect>): () => Promise<Client> {
  let loaded: Promise<Client> | undefined;
  return () => loaded ??= import("#kubernetes").then(({ connect }) => connect(...args));
}

export function kubernetesApi(client: () => Promise<Client>): KubernetesApi {
  async function call<T>(make: (apis: Client) => Promise<T>) {
    try {
      return await make(await client());
    } catch (error) {
      if ([404, 409].includes((error as { code: number }).code)) return undefined;
      if (!(error instanceof SyntaxError)) throw error;
      throw new PeppermillError("target_unavailable", "Kubernetes did not answer in JSON.");
    }
  }

  const at = ({ metadata }: Pick<Secret, "metadata">) => ({
    namespace: metadata!.namespace!,
    name: metadata!.name!,
  });
  // Deployments go as plain JSON, because the typed call drops fields that are newer than the client.
  const deployments = { group: "apps", version: "v1", plural: "deployments" };
  return {
    getSecret: (namespace, name) =>
      call(({ core }) => core.readNamespacedSecret({ namespace, name })),
    listSecrets: (namespace, labelSelector, limit, _continue) =>
      call(({ core }) => core.listNamespacedSecret({ namespace, labelSelector, limit, _continue })),
    createSecret: (body) => call(({ core }) => core.createNamespacedSecret({ ...at(body), body })),
    updateSecret: (body) => call(({ core }) => core.replaceNamespacedSecret({ ...at(body), body })),
    deleteSecret(secret) {
      const { uid, resourceVersion } = secret.metadata!;
      const body = { preconditions: { uid, resourceVersion } };
      return call(({ core }) => core.deleteNamespacedSecret({ ...at(secret), body }));
    },
    getConfigMap: (namespace, name) =>
      call(({ core }) => core.readNamespacedConfigMap({ namespace, name })),
    createConfigMap: (body) =>
      call(({ core }) => core.createNamespacedConfigMap({ ...at(body), body })),
    updateConfigMap: (body) =>
      call(({ core }) => core.replaceNamespacedConfigMap({ ...at(body), body })),
    getDeployment: (namespace, name) =>
      call(({ custom }) => custom.getNamespacedCustomObject({ ...deployments, namespace, name })),
    updateDeployment: (body) =>
      call(({ custom }) =>
        custom.replaceNamespacedCustomObject({ ...deployments, ...at(body), body })
      ),
    listRunningPods: (namespace, labelSelector) =>
      call(({ core }) =>
        core.listNamespacedPod({ namespace, labelSelector, fieldSelector: "status.phase=Running" })
      ),
  };
}

/** The ServiceAccount in the site's folder. The kubelet replaces its token, so it is read for each call. */
export function mountedAccount(site: KubernetesSite): () => Account {
  return () => ({ token: accountFile(site, "token"), ca: accountFile(site, "ca.crt") });
}

export function accountFile({ account }: KubernetesSite, name: string): string {
  const bytes = readPublic(`${account}/${name}`, LARGEST_PEM);
  if (bytes) return new TextDecoder().decode(bytes).trim();
  throw new PeppermillError(
    "target_unavailable",
    `There is no ${account}/${name}.`,
    `Put a ServiceAccount's \`${name}\` there, or set \`kubernetes.account\` in the site.`,
  );
}
