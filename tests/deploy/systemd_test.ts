import assert from "node:assert/strict";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { archives, STORY, STORY_ENDS } from "../kit/deploy.ts";
import { commandsOf } from "../kit/guides.ts";
import { exec, scratch, sh, testWith } from "../kit/process.ts";

const units = Array.from(Deno.readDirSync(`${ROOT}/deploy/systemd`), ({ name }) => name)
  .filter((name) => /\.(service|timer)$/.test(name)).map((name) => name.replace("@", "@key"));

const SCRIPT =
  `start_service() { (caddy respond --listen 127.0.0.1:3000 'Hello, {http.request.header.X-Auth-Subject}' &>/dev/null &); sleep 1; }
${commandsOf("docs/install-systemd.md")}
echo " $(curl -so /dev/null -w '%{http_code}' http://127.0.0.1:8080/)"

# An upgrade keeps the home and the site. Without a site it would have to guess, and refuses.
peppermill/deploy/systemd/install.sh &> /dev/null
mv /etc/peppermill/site.json .; peppermill/deploy/systemd/install.sh 2>&1 || true; mv site.json /etc/peppermill
peppermill() { runuser -u peppermill -- $CLOCK peppermill "$@"; }
CLOCK=
${STORY}
cd /etc/systemd/system
systemd-analyze verify --recursive-errors=no ${units.join(" ")} 2>&1
for unit in ${units.filter((name) => name.endsWith(".service")).join(" ")}; do
  systemd-analyze security --offline=true --threshold=20 $unit > /dev/null
done
cd /

# Its own root, as its own user, with no Deno grant in the way.
as_gate() {
  nsenter -t "$(systemctl show -p MainPID --value peppermill-gate)" -m setpriv \\
    --reuid peppermill --regid peppermill --clear-groups "$@" 2>&1
}
as_gate touch /var/lib/peppermill/usage/bait
as_gate touch /var/lib/peppermill/keyring/bait || true

ID=$(peppermill credential issue --subject user:bob --json | field credentialId)
started=$(peppermill rollover start "$ID" --overlap 0s --json)
peppermill rollover ack "$(echo "$started" | field rolloverId)" < "$(echo "$started" | field path)" &> /dev/null
systemctl start peppermill-{rollover,status,gc}.service
echo "due $(peppermill rollover show "$(echo "$started" | field rolloverId)" --json | field state)"

# A home whose first pepper was retired long ago.
systemctl stop peppermill-gate
rm /var/lib/peppermill/{state,keyring,usage}/* /mnt/peppermill-backup/keys/*.pepper
CLOCK="faketime -f -40d"
KEY=$(peppermill init --json | field keyId)
peppermill key rotate > /dev/null
CLOCK=
peppermill clock confirm > /dev/null
systemctl start "peppermill-destroy@$KEY"
echo "key files $(ls /var/lib/peppermill/keyring/* /mnt/peppermill-backup/keys/*.pepper | wc -l)"
echo "timers $(systemctl list-timers --no-legend 'peppermill-*' | wc -l)"`;

const UNIT = `[Unit]
Requires=sysinit.target
After=sysinit.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
KillSignal=SIGKILL
WorkingDirectory=/root
Environment=PATH=/opt:/usr/local/bin:/usr/bin:/usr/sbin HOME=/root
ExecStart=bash -euo pipefail /script
ExecStopPost=journalctl --no-pager -u peppermill-*
StandardOutput=append:/log`;

testWith(
  ["mounts", "systemd-nspawn", "busybox", "faketime", "caddy"],
  "under real systemd the guide works, every unit is sound, the edge's run, and the gate cannot write the keyring",
  async () => {
    const root = scratch();
    assert.deepEqual(units.filter((name) => /destroy.*timer/.test(name)), []);
    await sh(
      `chmod 755 .; mkdir -p usr etc/systemd/system root; ln -s usr/{bin,sbin,lib,lib64} .
      cp -rL /etc/{os-release,pam.d,security,login.defs} etc
      chmod 700 root; cp ${await archives()}/*x86_64.tar.gz root
      echo root:x:0:0::/root:/bin/sh > etc/passwd; echo root:x:0: > etc/group
      echo 127.0.0.1 localhost > etc/hosts
      echo "$SCRIPT" > script; echo "$UNIT" > etc/systemd/system/test.service`,
      { cwd: root, env: { SCRIPT, UNIT } },
    );
    const { stdout, stderr } = await exec([
      ..."timeout 300 systemd-nspawn --boot --register=no --keep-unit --private-network".split(" "),
      ...["--console=pipe", "--link-journal=no", `--directory=${root}`],
      ...[
        "--bind-ro=/usr",
        "--tmpfs=/usr/local:mode=755",
        "--tmpfs=/mnt/peppermill-backup:mode=755",
      ],
      ...[
        `--bind-ro=${findTool("caddy")}:/opt/caddy`,
        "systemd.unit=test.service",
        "systemd.firstboot=no",
      ],
    ]);
    const log = await Deno.readTextFile(`${root}/log`).catch(() => stdout + stderr);
    const ending =
      "touch: .*keyring/bait.*Read-only file system\ndue completed\nkey files 2\ntimers 3\n";
    assert.match(
      log,
      /Hello, user:alice 401\nerror: Peppermill is installed, and there is no/,
      log,
    );
    assert.match(log, new RegExp(STORY_ENDS.source + ending), log);
  },
);
