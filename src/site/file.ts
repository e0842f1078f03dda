/** A site as it is written, and its defaults. The bootstrap uses this, so it imports no library. @module */

export const DEFAULTS = {
  gate: "127.0.0.1:7480",
  postgres: ["127.0.0.1:5432"],
  account: "/var/run/secrets/kubernetes.io/serviceaccount",
  adapter: "files",
};

/** The settings that decide grants. `schema.ts` has them all. */
export interface SiteFile {
  home?: string;
  folders?: Partial<Folders>;
  workers?: string[];
  gate?: { listen?: string };
  postgres?: { hosts?: string[] };
  kubernetes?: { servers: string[]; account?: string };
  managers?: Record<
    string,
    { listen: string; address?: string; login?: { issuer: string; hosts?: string[] } }
  >;
  registries?: Record<string, { auth?: string[]; blobs?: string[] }>;
  outputs?: { adapter?: string; hosts?: string[] };
}

export const FOLDERS = [
  "keyring",
  "backup",
  "state",
  "usage",
  "outbox",
  "stages",
  "packages",
  "output-keys",
  "import",
  "config",
] as const;

export type Folder = typeof FOLDERS[number];
export type Folders = Record<Folder, string>;

/** Where each folder is. One that the site does not name lies in its home. */
export function placesOf({ home = ".", folders, workers }: SiteFile): {
  folders: Folders;
  workers: string[];
} {
  const inHome = (name: string) => tidy(`${home}/${name}`);
  const entries = FOLDERS.map((name) => [name, tidy(folders?.[name] ?? inHome(name))]);
  return {
    folders: Object.fromEntries(entries),
    workers: workers?.map(tidy) ?? [inHome("workers")],
  };
}

/** Resolves `.` and `..` and drops spare slashes, as Deno does before it compares paths. */
export function tidy(path: string): string {
  const root = path.startsWith("/") ? "/" : "";
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && (parts.at(-1) ?? (root || "..")) !== "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return root + parts.join("/") || ".";
}
