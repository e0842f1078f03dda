export const FOLDERS = [
  "keyring",
  "backup",
  "state",
  "usage",
  "outbox",
  "import",
  "config",
] as const;

export type Folder = typeof FOLDERS[number];

/** Where a home is. A build bakes this into each executable, as settings and as permissions. */
export interface Site {
  folders: Record<Folder, string>;
  gate: { host: string; port: number };
  sqlite: { journal: "wal" | "rollback" };
}

/** The part of a site that an edge home needs. */
export type EdgeSite = Pick<Site, "folders" | "sqlite">;

/** The folders of a home that lies whole under `home`. */
export function foldersUnder(home: string): Site["folders"] {
  const prefix = home === "." ? "" : `${home.replace(/\/+$/, "")}/`;
  return Object.fromEntries(FOLDERS.map((name) => [name, prefix + name])) as Site["folders"];
}

/** Declared by the build, in front of each bundle. */
declare const PEPPERMILL_SITE: Site;

export function bakedSite(): Site {
  return PEPPERMILL_SITE;
}
