/** The OCI Distribution API, for one repository. @module */
import { createHash } from "node:crypto";
import type { Site } from "../../../site/site.ts";
import {
  describe,
  type Descriptor,
  Index,
  MEDIA,
  ociDigest,
  type RepositoryReader,
  type RepositoryWriter,
} from "../artifact.ts";
import { bytesOf, parsePart, refuse } from "../formats.ts";
import { RegistryHttp } from "./registry_http.ts";

const MOST_PAGES = 32;

/** Where a registry with no referrers API has their index. */
const fallbackTag = (digest: string) => digest.replace(":", "-");

function connect(site: Site, repository: string, actions: string) {
  const [, host, name] = /^([^/]+)\/(.*)$/.exec(repository)!;
  const http = new RegistryHttp(site, host.replace(/:443$/, ""), `repository:${name}:${actions}`);
  const base = `/v2/${name}`;
  async function document(path: string, accept: string, optional?: boolean) {
    const response = await http.send(path, { headers: { accept }, optional });
    const bytes = await http.document(response);
    return response.ok ? { bytes, response } : undefined;
  }
  const manifest = async (reference: string) =>
    (await document(`${base}/manifests/${reference}`, `${MEDIA.manifest}, ${MEDIA.index}`))?.bytes;
  async function fallbackIndex(digest: string) {
    const bytes = await manifest(fallbackTag(digest));
    return bytes && parsePart(Index, bytes, "The index of referrers");
  }
  return { http, base, document, manifest, fallbackIndex };
}

export function repositoryReader(site: Site, repository: string): RepositoryReader {
  const { http, base, document, manifest, fallbackIndex } = connect(site, repository, "pull");
  return {
    async manifest(digest) {
      if (!/^sha256:[0-9a-f]{64}$/.test(digest)) refuse("A digest is malformed.");
      const bytes = await manifest(digest);
      if (bytes && ociDigest(bytes) !== digest) {
        refuse(`The manifest ${digest} has another digest.`);
      }
      return bytes;
    },
    async *blob({ digest, size }) {
      const response = await http.send(`${base}/blobs/${digest}`, { blob: size });
      if (!response.ok) {
        await response.body?.cancel();
        throw http.failure(`has no blob ${digest}`);
      }
      const hash = createHash("sha256");
      let seen = 0;
      for await (const piece of http.read(response)) {
        if ((seen += piece.length) > size) {
          refuse(`The blob ${digest} is longer than its ${size} bytes.`);
        }
        hash.update(piece);
        yield piece;
      }
      if (seen < size) throw http.failure(`gave only ${seen} of a blob's ${size} bytes`);
      if (`sha256:${hash.digest("hex")}` !== digest) {
        refuse(`The blob ${digest} has another digest.`);
      }
    },
    async referrers(digest, artifactType) {
      const found: Descriptor[] = [];
      const query = new URLSearchParams({ artifactType });
      let next: string | undefined = `${base}/referrers/${digest}?${query}`;
      for (let pages = 0; next; pages++) {
        const page = await document(next, MEDIA.index, true);
        if (!page && pages === 0) return (await fallbackIndex(digest))?.manifests ?? [];
        if (!page) throw http.failure("lost a page");
        if (pages === MOST_PAGES) throw http.failure(`gives pages without end: over ${MOST_PAGES}`);
        found.push(...parsePart(Index, page.bytes, "The list of referrers").manifests);
        const link = /<([^>]+)>[^,]*rel="?next/.exec(page.response.headers.get("link") ?? "")?.[1];
        next = link && URL.parse(link, page.response.url)?.href;
      }
      return found;
    },
  };
}

export function repositoryWriter(site: Site, repository: string): RepositoryWriter {
  const { http, base, manifest, fallbackIndex } = connect(site, repository, "pull,push");

  /** Gives the reply's headers, or undefined for a 404. */
  async function call(...args: Parameters<typeof http.send>): Promise<Headers | undefined> {
    const response = await http.send(...args);
    await response.body?.cancel();
    return response.ok ? response.headers : undefined;
  }

  async function put(path: string, type: string, body: () => BodyInit, blob: number) {
    const headers = { "content-type": type, "content-length": `${blob}` };
    const reply = await call(path, { method: "PUT", headers, body, blob });
    if (reply) return reply;
    throw http.failure("has no such repository");
  }

  const putDocument = (reference: string, type: string, bytes: Uint8Array<ArrayBuffer>) =>
    put(`${base}/manifests/${reference}`, type, () => bytes, bytes.length);

  return {
    resolveTag: (tag) => manifest(tag).then((bytes) => bytes && ociDigest(bytes)),
    async putBlob({ digest, size }, open) {
      const uploads = `https://${http.host}${base}/blobs/uploads/`;
      const location = (await call(uploads, { method: "POST" }))?.get("location");
      if (!location) throw http.failure("has no such repository");
      const url = new URL(location, uploads);
      url.search += `${url.search ? "&" : ""}digest=${digest}`;
      await put(url.href, "application/octet-stream", open, size);
    },
    async putManifest(value, tag) {
      const bytes = bytesOf(value);
      const descriptor = describe(MEDIA.manifest, bytes);
      const reply = await putDocument(tag ?? descriptor.digest, MEDIA.manifest, bytes);
      const { subject, artifactType, annotations } = value;
      if (!subject || reply.has("oci-subject")) return;

      // This registry does not list referrers itself, so the index under the fall-back tag must.
      const index = await fallbackIndex(subject.digest) ??
        { schemaVersion: 2, mediaType: MEDIA.index, manifests: [] };
      if (index.manifests.some(({ digest }) => digest === descriptor.digest)) return;
      const manifests = [...index.manifests, { ...descriptor, artifactType, annotations }];
      await putDocument(fallbackTag(subject.digest), MEDIA.index, bytesOf({ ...index, manifests }));
    },
  };
}
