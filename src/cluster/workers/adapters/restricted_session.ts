/**
 * The executor's way into Kubernetes. Its own account, the issuer, may only ask for a token of one
 * target's delivery account. Both prove that they can do what is needed, and nothing else.
 * @module
 */
import { PeppermillError } from "../../../platform/errors.ts";
import type { KubernetesSite } from "../../../site/site.ts";
import {
  type Client,
  type KubernetesApi,
  kubernetesApi,
  lazyClient,
} from "../../kubernetes/api.ts";
import type { Account } from "../../kubernetes/client.ts";
import type { SecretTarget } from "../target.ts";

const TOKEN_SECONDS = 600;

/** A name that no rule should list, to ask about objects other than the target. */
const ANOTHER = "peppermill-any-other";

/** A verb, a resource with its group and subresource, a namespace and perhaps a name. */
type Access = readonly [verb: string, resource: string, namespace: string, name?: string];

/** What an account must be able to do, and what it must not. */
interface Matrix {
  allowed: Access[];
  denied: Access[];
}

const [SECRETS, DEPLOYMENTS, TOKEN] = ["secrets", "deployments.apps", "serviceaccounts/token"];

const each = (verbs: string, ...rest: [string, string, string?]) =>
  verbs.split(" ").map((verb): Access => [verb, ...rest]);

const PREFIX = "deliver.";

/** The name of the target's ServiceAccount, which lies in the stage namespace. */
function deliveryAccount({ namespace, secret }: SecretTarget): string {
  return `${PREFIX}${namespace}.${secret}`;
}

function issuerMatrix(stages: string, target: SecretTarget): Matrix {
  const { namespace, secret, deployment = secret } = target;
  return {
    allowed: each("create", TOKEN, stages, deliveryAccount(target)),
    denied: [
      ...each("create", TOKEN, stages, ANOTHER),
      ...each("get list create", SECRETS, stages),
      ...each("get", SECRETS, namespace, secret),
      ...each("get", DEPLOYMENTS, namespace, deployment),
      ...each("get", "pods", namespace),
      ...each("get", "namespaces", "", namespace),
    ],
  };
}

function deliveryMatrix(stages: string, target: SecretTarget): Matrix {
  const { namespace, secret, deployment = secret } = target;
  const restart = each("get update", DEPLOYMENTS, namespace, deployment);
  return {
    allowed: [
      ...each("get list create delete", SECRETS, stages),
      ...each("get update", SECRETS, namespace, secret),
      ...target.deployment ? restart : [],
    ],
    denied: [
      ...each("update patch watch", SECRETS, stages),
      ...each("get", "configmaps", stages),
      ...each("create", TOKEN, stages, deliveryAccount(target)),
      ...each("list create watch", SECRETS, namespace),
      ...each("delete patch", SECRETS, namespace, secret),
      ...each("get", SECRETS, namespace, ANOTHER),
      ...each("list", DEPLOYMENTS, namespace),
      ...each("get", DEPLOYMENTS, namespace, ANOTHER),
      ...each("patch delete", DEPLOYMENTS, namespace, deployment),
      ...each("get list delete", "pods", namespace),
      ...each("create", "pods/exec", namespace),
      ...each("get", "namespaces", "", namespace),
      ...target.deployment ? [] : restart,
    ],
  };
}

/** An API that holds only the short-lived token. Nothing of the issuer outlives this call. */
export async function openRestricted(
  site: KubernetesSite,
  mounted: () => Account,
  target: SecretTarget,
): Promise<KubernetesApi> {
  const { stageNamespace: namespace } = site;
  using issuer = await lazyClient(site, mounted, { resendCreates: false })();
  const issuing = issuerMatrix(namespace, target);
  // The issuer serves all targets, so it may ask for the token of any delivery account.
  const forATarget = ([verb, resource, where, name]: Access) =>
    verb === "create" && resource === TOKEN && where === namespace && !!name?.startsWith(PREFIX);
  const onlyHas = (who: string, client: Client, isExpected: (access: Access) => boolean) =>
    [namespace, target.namespace].map(async (where) => {
      const surplus = (await rulesOf(client, where, site.openGroups)).filter((one) =>
        !isExpected(one)
      );
      refuse(who, surplus.map((one) => `can ${describe(one)}`));
    });
  await Promise.all([
    prove("The issuer", issuer, issuing),
    ...onlyHas("The issuer", issuer, forATarget),
  ]);

  const name = deliveryAccount(target);
  const body = { spec: { audiences: [], expirationSeconds: TOKEN_SECONDS } };
  const { status } = await issuer.core.createNamespacedServiceAccountToken({
    namespace,
    name,
    body,
  }).catch((error) => {
    throw error.code === 404 ? mismatch(`There is no ServiceAccount ${namespace}/${name}.`) : error;
  });
  if (+status!.expirationTimestamp! > Date.now() + 2 * TOKEN_SECONDS * 1000) {
    const message = `The token would outlast ${TOKEN_SECONDS} seconds by far.`;
    throw new PeppermillError("access_mismatch", message);
  }
  const account = { token: status!.token!, ca: mounted().ca };
  const restricted = await lazyClient(site, () => account)();
  const matrix = deliveryMatrix(namespace, target);
  const inMatrix = (access: Access) => matrix.allowed.map(describe).includes(describe(access));
  await Promise.all([
    prove(name, restricted, matrix),
    ...onlyHas(name, restricted, inMatrix),
    // The right may have been taken away while it was being used.
    prove("The issuer", issuer, { allowed: issuing.allowed, denied: [] }),
  ]);
  return kubernetesApi(() => Promise.resolve(restricted));
}

async function prove(
  who: string,
  { authorization }: Client,
  { allowed, denied }: Matrix,
): Promise<void> {
  const wrong = await Promise.all([...allowed, ...denied].map(async (access) => {
    const [verb, whole, namespace, name] = access;
    const [, resource, group = "", subresource] = /^(\w+)(?:\.(\w+))?(?:\/(\w+))?$/.exec(whole)!;
    const resourceAttributes = { verb, group, resource, subresource, namespace, name };
    const { status } = await authorization.createSelfSubjectAccessReview({
      body: { spec: { resourceAttributes } },
    });
    const wanted = allowed.includes(access);
    return status?.allowed === wanted ? [] : `${wanted ? "cannot" : "can"} ${describe(access)}`;
  }));
  refuse(who, wrong.flat());
}

/** A matrix cannot ask about every object's name, so the account's rules are listed too. */
async function rulesOf(
  { authorization }: Client,
  namespace: string,
  openGroups: string[],
): Promise<Access[]> {
  const { status } = await authorization.createSelfSubjectRulesReview({
    body: { spec: { namespace } },
  });
  return status!.resourceRules.flatMap((rule) => {
    const { verbs, resources = [], apiGroups = [""] } = rule;
    const names = rule.resourceNames ?? [undefined];
    return apiGroups.filter((group) => !openGroups.includes(group))
      .flatMap((group) => resources.map((resource) => group ? `${resource}.${group}` : resource))
      .filter((resource) => !/^(selfsubject|clustertrustbundles)/.test(resource))
      .flatMap((kind) => names.flatMap((name) => each(verbs.join(" "), kind, namespace, name)));
  });
}

function describe([verb, resource, namespace, name]: Access): string {
  return [verb, resource, name, namespace && `in ${namespace}`].filter(Boolean).join(" ");
}

function refuse(who: string, wrong: string[]): void {
  if (wrong.length > 0) throw mismatch(`${who} ${wrong.slice(0, 5).join(", and ")}.`);
}

function mismatch(message: string): PeppermillError {
  const hint =
    "Compare its roles with deploy/kubernetes/example-worker/approved.yaml. If an add-on " +
    "gives every account that right, list its API group under `kubernetes.openGroups` in the site.";
  return new PeppermillError("access_mismatch", message, hint);
}
