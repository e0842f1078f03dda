import { ROOT } from "../../scripts/lib/task.ts";
import { SCRATCH, scratch, sh } from "./process.ts";

export const STORY = Deno.readTextFileSync(`${ROOT}/tests/deploy/story.sh`);
export const STORY_ENDS = /issued 200\nrotated 200\nrolled over 401 200\n/;

/** Runs a script with no network but its own loopback. Whatever it started ends with it. */
export function offline(script, options) {
  return sh(
    `exec unshare --net --mount --pid --fork --mount-proc bash -euo pipefail -c "$SCRIPT"`,
    {
      ...options,
      env: { ...options?.env, SCRIPT: `busybox ip link set lo up\n${script}` },
    },
  );
}

/** A fresh clone, through a git URL, of the files as they are now. */
export async function freshClone() {
  const cwd = scratch();
  await sh(
    `mkdir origin; (cd '${ROOT}'; cp -r .deno-version LICENSE *.md deno.* cli deploy docs scripts src "$OLDPWD/origin")
    git -C origin init -q; git -C origin add .
    git -C origin -c user.name=test -c user.email=test@example.com commit -qm test
    git clone -q "file://$PWD/origin" clone`,
    { cwd },
  );
  return `${cwd}/clone`;
}

/** The folder with the release's archives, which are made once for the whole run. */
export async function archives() {
  const out = `${SCRATCH}/release`;
  const make = `[ -e ${out}/SHA256SUMS ] || deno task release --out ${out}`;
  await sh(`flock ${out}.lock sh -c '${make}'`, { cwd: ROOT });
  return out;
}
