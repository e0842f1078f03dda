/** Fetching a bundle at the size limit, beside oras and beside a tiny one. @module */
import { openLab } from "../scripts/lib/lab.ts";
import { REGISTRY_LOGIN } from "../scripts/lib/registry.ts";
import { inTurns, measure, report, shell, WORK } from "./kit.ts";

/** Publishes so many files of so many random bytes, and leaves a pointer in NAME.json. */
const release = (name: string, files: number, bytes: number) =>
  `mkdir packages/src; for i in $(seq ${files}); do head -c ${bytes} /dev/urandom > packages/src/$i; done
  peppermill-package pack packages/src --name ${name} --release 1 --publisher acme; rm -r packages/src
  cat > ${name}.json <<END
{"format": 1, "projectId": "shop", "generation": 1, "planId": "p", "verifiedAt": "${
    new Date().toISOString()
  }", "lock": $(peppermill-package push packages/${name}-1.tar $REGISTRY/acme/${name})}
END`;

export async function packages(): Promise<void> {
  await using lab = await openLab();
  await shell(`${lab.enter}
    echo "{\\"keys\\": [$(peppermill-package keygen acme)]}" > config/publishers.json
    ${release("tiny", 1, 100)}
    ${release("large", 64, (4 << 20) - 1024)}`);
  const run = (line: string) => measure(line, WORK, 1, `${lab.enter}; rm -rf packages/out; sync`);
  const fetch = (name: string) =>
    run(`peppermill-package fetch --into packages/out < ${name}.json`);
  const { username, password } = REGISTRY_LOGIN;
  const pull = `oras pull --ca-file config/registry-ca.pem -u ${username} -p ${password} \\
    -o packages/out $REGISTRY/acme/large:1 2>/dev/null`;

  const [ours, theirs, synced] = await inTurns(
    async () => (await fetch("large")).time,
    async () => (await run(pull)).time,
    async () => (await run(`sh -c "${pull}; sync packages/out/*"`)).time,
  );
  report("`fetch` of 256 MiB, beside `oras pull`", "ms", ours, theirs, { most: 1.25 });
  report("… beside `oras pull` and `sync`, since `fetch` syncs", "ms", ours, synced);
  const [large, tiny] = [await fetch("large"), await fetch("tiny")];
  report("… its peak RSS, beside a tiny bundle's", "MiB", large.memory, tiny.memory, {
    mostOver: 32,
  });
}
