/** A package's active pointer is one ConfigMap, `package-<project>.<name>`, with the key `active.json`. @module */
import { canonical, parseJson } from "../../../platform/json.ts";
import type { KubernetesApi } from "../../kubernetes/api.ts";
import type { Converger } from "../converge.ts";
import { Pointer } from "../formats.ts";

const KEY = "active.json";

export function pointers(api: KubernetesApi, namespace: string): Converger["look"] {
  return async (projectId, packageName) => {
    const name = `package-${projectId}.${packageName}`;
    const found = await api.getConfigMap(namespace, name);
    const text = found?.data?.[KEY];
    const read = () => parseJson(Pointer, new TextEncoder().encode(text), KEY);
    return {
      pointer: text === undefined ? undefined : await Promise.try(read).catch(() => null),
      async replace(pointer) {
        const data = { ...found?.data, [KEY]: canonical(pointer) };
        return !!await (found
          ? api.updateConfigMap({ ...found, data })
          : api.createConfigMap({ metadata: { namespace, name }, data }));
      },
    };
  };
}
