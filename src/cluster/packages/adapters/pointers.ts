/** A package's active pointer is one ConfigMap, `package-<project>.<name>`, with the key `active.json`. @module */
import { canonical, parseJson } from "../../../platform/json.ts";
import type { KubernetesApi } from "../../kubernetes/api.ts";
import type { ExecutorParts } from "../converge.ts";
import { Pointer } from "../formats.ts";

const KEY = "active.json";

export function pointers(api: KubernetesApi, namespace: string): ExecutorParts["look"] {
  return async (projectId, packageName) => {
    const name = `package-${projectId}.${packageName}`;
    const found = await api.getConfigMap(namespace, name);
    const text = found?.data?.[KEY];
    return {
      pointer: text === undefined ? "absent" : parsePointer(text),
      async replace(pointer) {
        const data = { ...found?.data, [KEY]: canonical(pointer) };
        return !!await (found
          ? api.updateConfigMap({ ...found, data })
          : api.createConfigMap({ metadata: { namespace, name }, data }));
      },
    };
  };
}

function parsePointer(text: string): Pointer | "malformed" {
  try {
    return parseJson(Pointer, new TextEncoder().encode(text), KEY);
  } catch {
    return "malformed";
  }
}
