/** What sets the two managers apart. Everything else about an approval is common to them. @module */

export const MANAGERS = {
  worker: { purpose: "worker-credential-management", route: "/v1/worker-credentials" },
  package: { purpose: "plugin-package-management", route: "/v1/plugin-packages" },
} as const;

export type ManagerKind = keyof typeof MANAGERS;
export const MANAGER_KINDS = Object.keys(MANAGERS) as ManagerKind[];
