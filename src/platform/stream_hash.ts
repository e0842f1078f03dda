export interface StreamHash {
  update(piece: Uint8Array | string): unknown;
  digest(encoding: "hex"): string;
}

/** A native SHA-256, for large streams. It is loaded late, because it costs every command 6 MiB. */
export async function streamHash(): Promise<StreamHash> {
  return (await import("node:crypto")).createHash("sha256");
}
