/** `peppermill-package`: publishing, verifying and fetching. @module */
import { argument, command, misuse } from "../../../core/commands/command.ts";
import type { Tree } from "../../../core/commands/program.ts";
import { readInput } from "../../../core/commands/terminal.ts";
import { optional, required, withDefault } from "../../../core/operations/parameter.ts";
import { DnsLabel, Duration, Path } from "../../../platform/fields.ts";
import { parseJson } from "../../../platform/json.ts";
import { formatInstant, HOUR } from "../../../platform/time.ts";
import type { Site } from "../../../site/site.ts";
import type { Fill } from "../adapters/compare.ts";
import { pack, readPacked } from "../adapters/pack.ts";
import { repositoryWriter } from "../adapters/repository.ts";
import { siteResolver } from "../adapters/resolver.ts";
import { makeSigner, readSigner } from "../adapters/signer.ts";
import { putAt, switchTo } from "../adapters/unpack.ts";
import {
  LARGEST_DOCUMENT,
  Lock,
  lockDigest,
  Pointer,
  relocate,
  Repository,
  Version,
} from "../formats.ts";
import { publish } from "../publish.ts";

export function packageCommands(site: Site): Tree {
  const work = site.folders.packages;
  const keyPath = (publisher: string) => `${work}/${publisher}.key`;
  const publisher = required(DnsLabel, "PUBLISHER", "The publisher's name");
  const routes = {
    keygen: () =>
      command({
        brief: "Make a publisher's signing key, and print its entry for a trust file",
        details: "The signing key is packages/PUBLISHER.key. One that exists is kept.",
        examples: ["peppermill-package keygen acme"],
        options: {
          publisher: argument(publisher),
          validFor: withDefault(Duration, "D", "The entry's period of validity", "2y"),
        },
        async run({ publisher, validFor }, out) {
          const made = await makeSigner(keyPath(publisher));
          const { keyId, publicKey } = await readSigner(keyPath(publisher));
          // It is valid from an hour ago, because other machines' clocks may be behind.
          const notBefore = formatInstant(Date.now() - HOUR);
          const notAfter = formatInstant(Date.now() + validFor);
          out.lines([{ publisher, keyId, publicKey, notBefore, notAfter }]);
          const state = made ? "is new" : "was already there";
          out.note(
            `${keyPath(publisher)} ${state}. Add the line to \`keys\` in config/publishers.json.`,
          );
        },
      }),
    pack: () =>
      command({
        brief: "Pack a folder into packages/NAME-VERSION.tar, the same to the byte each time",
        examples: [
          "peppermill-package pack packages/src --name greeter --release 1.0.0 --publisher acme",
        ],
        options: {
          folder: argument(required(Path, "FOLDER", "In the packages folder")),
          name: required(DnsLabel, "NAME", "The package's name"),
          release: required(Version, "VERSION", "Its version"),
          publisher,
        },
        async run({ folder, name, release: version, publisher }, out) {
          const path = `${work}/${name}-${version}.tar`;
          const { manifest, bundle } = await pack(folder, { name, version, publisher }, path);
          out.record({ path, files: manifest.files.length, ...bundle });
        },
      }),
    push: () =>
      command({
        brief: "Push a bundle and its signature, and print its lock",
        examples: [
          "peppermill-package push packages/greeter-1.0.0.tar registry.example.com/acme/greeter > greeter.lock",
        ],
        options: {
          bundle: argument(required(Path, "BUNDLE", "What `pack` made")),
          repository: argument(
            required(Repository, "REPOSITORY", "HOST/NAME, of a listed registry"),
          ),
        },
        async run({ bundle, repository }, out) {
          const packed = await readPacked(bundle);
          const signer = await readSigner(keyPath(packed.manifest.publisher));
          out.lines([
            await publish(repositoryWriter(site, repository), repository, packed, signer),
          ]);
        },
      }),
    verify: () =>
      command({
        brief: "Check the whole package that the lock on stdin names",
        examples: ["peppermill-package verify < greeter.lock"],
        options: {
          from: optional(Repository, "REPOSITORY", "A copy, in the place of the lock's repository"),
        },
        async run({ from }, out) {
          const input = await readInput(LARGEST_DOCUMENT, "The lock");
          const lock = relocate(parseJson(Lock, input, "The lock"), from);
          const { digest: evidence, manifest } = await siteResolver(site).resolve(lock, Date.now());
          const { name, version, publisher, keyId } = lock;
          out.record({
            name,
            version,
            publisher,
            keyId,
            lockDigest: lockDigest(lock),
            evidence,
            files: manifest.files.length,
          });
        },
      }),
    fetch: () =>
      command({
        brief: "Verify the package that an active pointer names, and unpack it",
        examples: [
          "peppermill-package fetch --into packages/greeter < active.json",
          "peppermill-package fetch --pointer packages/pointer/active.json --as packages/greeter",
        ],
        options: {
          pointer: optional(Path, "FILE", "The pointer, in the packages folder (default: stdin)"),
          into: optional(Path, "FOLDER", "Unpack below it, and switch FOLDER/current atomically"),
          as: optional(Path, "FOLDER", "Unpack to exactly this path, while nothing uses it"),
        },
        async run({ pointer: path, into, as }, out) {
          if (!into === !as) throw misuse("Give either --into or --as.");
          const input = await readInput(LARGEST_DOCUMENT, "The pointer", path);
          const pointer = parseJson(Pointer, input, "The pointer");
          const { lock, generation, verifiedAt } = pointer;
          const resolver = siteResolver(site);
          // A signing key that has expired since the install does not stop a restart. A revoked one does.
          const fill: Fill = (sink) => resolver.resolve(lock, Date.parse(verifiedAt), sink);
          const placed = into
            ? await switchTo(into, pointer, fill)
            : await putAt(as!.replace(/\/+$/, ""), fill);
          out.record({
            name: lock.name,
            version: lock.version,
            generation,
            lockDigest: lockDigest(lock),
            ...placed,
          });
        },
      }),
  };
  return { brief: "Publish, verify and fetch signed packages", routes };
}
