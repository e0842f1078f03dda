/** Deliveries to Secrets. Each stage is an immutable Secret in a namespace that holds nothing else. @module */
import { digest } from "../../../platform/digest.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import type { KubernetesSite } from "../../../site/site.ts";
import type { KubernetesApi, Secret } from "../../kubernetes/api.ts";
import { MOST_STAGES, type Stage, type Transport } from "../delivery.ts";
import { isLater, numberOf, parseRevision } from "../revision.ts";
import type { SecretTarget } from "../target.ts";

/** Its value is the delivery's ID, which has only letters and digits. */
const STAGE_LABEL = "peppermill/stage";

const RESTART_ATTEMPTS = 8;

const bytes = (text: string) => new TextEncoder().encode(text);
const encode = (text: string) => bytes(text).toBase64();
const decode = (data?: string) =>
  data ? new TextDecoder().decode(Uint8Array.fromBase64(data)) : undefined;

/** The ID is in hex, because it has capitals and a Secret's name cannot. */
const stageName = (rolloverId: string) => `stage-${bytes(rolloverId).toHex()}`;

const isStage = ({ metadata }: Secret) =>
  metadata!.name === stageName(metadata!.labels![STAGE_LABEL]);

export function secretTransport(
  { name, stageNamespace }: KubernetesSite,
  api: KubernetesApi,
): Transport<SecretTarget> {
  function stageOf(secret: Secret): Stage {
    const { name, labels } = secret.metadata!;
    const [token, previous] = [decode(secret.data?.token), decode(secret.data?.previous)];
    return {
      rolloverId: labels?.[STAGE_LABEL] ?? "",
      staged: token ? { token, previous } : undefined,
      async remove() {
        if (await api.deleteSecret(secret) || !await api.getSecret(stageNamespace, name!)) return;
        const message = `The Secret ${name} changed, and was not deleted.`;
        throw new PeppermillError("conflict", message, "Run it again.");
      },
    };
  }

  async function find(rolloverId: string): Promise<Stage | undefined> {
    const secret = await api.getSecret(stageNamespace, stageName(rolloverId));
    return secret && stageOf(secret);
  }

  return {
    name: `kubernetes/${name}/${stageNamespace}`,
    find,
    async stage(rolloverId, { token, previous }) {
      const created = await api.createSecret({
        metadata: {
          namespace: stageNamespace,
          name: stageName(rolloverId),
          labels: { [STAGE_LABEL]: rolloverId },
        },
        immutable: true,
        data: { token: encode(token), ...previous && { previous: encode(previous) } },
      });
      // After a lost reply, the second attempt meets the first one's Secret.
      const stage = created ? stageOf(created) : await find(rolloverId);
      if (stage?.staged?.token === token && stage.staged.previous === previous) return stage;
      throw new PeppermillError(
        "target_unavailable",
        `No stage could be made in the namespace ${stageNamespace}.`,
        "Create that namespace, or set `kubernetes.stageNamespace` in the site.",
      );
    },
    async inventory() {
      const secrets: Secret[] = [];
      // A page may be short, and still not be the last.
      let from: string | undefined;
      do {
        const page = await api.listSecrets(stageNamespace, STAGE_LABEL, MOST_STAGES + 1, from);
        // Only stages count towards the bound, or other Secrets could cut the list short unnoticed.
        secrets.push(...page?.items.filter(isStage) ?? []);
        from = page?.metadata?._continue;
      } while (from && secrets.length <= MOST_STAGES);
      return secrets.map(stageOf);
    },
    async snapshot({ namespace, secret: name, key }) {
      const secret = await api.getSecret(namespace, name);
      if (!secret) return undefined;
      const annotation = `peppermill/${key}.generation`;
      const seen = decode(secret.data?.[key]);
      return {
        content: seen,
        revision: parseRevision(secret.metadata!.annotations?.[annotation]),
        // The Secret goes back whole, so whatever others put in it stays.
        async replace(content, revision) {
          const data = { ...secret.data };
          if (content === undefined) delete data[key];
          else if (content !== seen) data[key] = encode(content);
          const metadata = { ...secret.metadata };
          metadata.annotations = { ...metadata.annotations, [annotation]: `${numberOf(revision)}` };
          return !!await api.updateSecret({ ...secret, metadata, data });
        },
      };
    },
    async restart({ namespace, secret, key, deployment: name }, revision) {
      if (!name) return;
      const annotation = `peppermill/generation-${digest("target", secret, key).slice(0, 12)}`;
      for (let attempt = 0; attempt < RESTART_ATTEMPTS; attempt++) {
        const deployment = await api.getDeployment(namespace, name);
        // A Deployment that is made later starts with the token anyway.
        if (!deployment) return;
        const annotations = (deployment.spec!.template.metadata ??= {}).annotations ??= {};
        const running = parseRevision(annotations[annotation]);
        if (!isLater(revision, running)) return;
        // Pods that were never restarted for a delivery need no restart for its recall.
        if (revision.step === "recall" && running.generation < revision.generation) return;
        annotations[annotation] = `${numberOf(revision)}`;
        if (await api.updateDeployment(deployment)) return;
      }
      const message = `The Deployment ${name} keeps changing.`;
      throw new PeppermillError("conflict", message, "Run it again.");
    },
  };
}
