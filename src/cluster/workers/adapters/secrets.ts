/** Deliveries to Secrets. Each stage is an immutable Secret in a namespace that holds nothing else. @module */
import { digest } from "../../../platform/digest.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import type { KubernetesSite } from "../../../site/site.ts";
import type { KubernetesApi, Secret } from "../../kubernetes/api.ts";
import { MOST_STAGES, type Stage, type Transport } from "../delivery.ts";
import type { SecretTarget } from "../target.ts";

/** Its value is the delivery's ID, which has only letters and digits. */
const STAGE_LABEL = "peppermill/stage";

const ROLL_ATTEMPTS = 8;

const bytes = (text: string) => new TextEncoder().encode(text);
const encode = (text: string) => bytes(text).toBase64();
const decode = (data?: string) =>
  data ? new TextDecoder().decode(Uint8Array.fromBase64(data)) : undefined;

/** Names are in lower case, and IDs are not. */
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
        throw new PeppermillError(
          "conflict",
          `The Secret ${name} changed, and was not deleted.`,
          "Run it again.",
        );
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
        // Only stages count towards the bound, or others could cut the list short unnoticed.
        secrets.push(...page?.items.filter(isStage) ?? []);
        from = page?.metadata?._continue;
      } while (from && secrets.length <= MOST_STAGES);
      return secrets.map(stageOf);
    },
    async look({ namespace, secret: name, key }) {
      const secret = await api.getSecret(namespace, name);
      if (!secret) return undefined;
      const fence = `peppermill/${key}.generation`;
      const seen = decode(secret.data?.[key]);
      return {
        content: seen,
        generation: Number(secret.metadata!.annotations?.[fence]) || 0,
        // The Secret goes back whole, so whatever others put in it stays.
        async replace(content, generation) {
          const data = { ...secret.data };
          if (content === undefined) delete data[key];
          else if (content !== seen) data[key] = encode(content);
          const annotations = { ...secret.metadata!.annotations, [fence]: `${generation}` };
          return !!await api.updateSecret({
            ...secret,
            metadata: { ...secret.metadata, annotations },
            data,
          });
        },
      };
    },
    async roll({ namespace, secret, key, deployment: name }, generation) {
      const mark = `peppermill/generation-${digest("target", secret, key).slice(0, 12)}`;
      for (let attempt = 0; name && attempt < ROLL_ATTEMPTS; attempt++) {
        // A Deployment that is made later starts with the token anyway.
        const deployment = await api.getDeployment(namespace, name);
        if (!deployment) return;
        const annotations = (deployment.spec!.template.metadata ??= {}).annotations ??= {};
        const rolled = Number(annotations[mark]) || 0;
        const undoesNothing = !Number.isInteger(generation) && rolled < Math.floor(generation);
        if (rolled >= generation || undoesNothing) return;
        annotations[mark] = `${generation}`;
        if (await api.updateDeployment(deployment)) return;
      }
      if (name) {
        throw new PeppermillError(
          "conflict",
          `The Deployment ${name} keeps changing.`,
          "Run it again.",
        );
      }
    },
  };
}
