// A Worker's token is replaced in its target and nowhere else, and lasts as long as the first did.
import assert from "node:assert/strict";
import { FILE, observe } from "../../kit/workers.ts";
import { follow, mend, removeToken, tamper, withUsedWorker } from "../../kit/rollover.ts";

const test = withUsedWorker();
const DAY = 86_400_000;

/** Lets the Worker take the token that was just delivered, and gives that delivery. */
async function finish(home, gate) {
  await observe(gate, home.read(FILE));
  const [delivery] = (await home.ok("deliver recover")).deliveries;
  assert.equal(delivery.state, "completed");
  return delivery;
}

async function rotate(home, gate, words = "worker:a") {
  await home.ok(`deliver rotate ${words} --overlap 0s`);
  return finish(home, gate);
}

async function daysLeft(home) {
  const { expiresAt } = await home.ok("credential verify", home.read(FILE));
  return expiresAt && Math.round((Date.parse(expiresAt) - Date.now()) / DAY);
}

/** Makes every credential older, as if that many days had gone by. */
const age = (home, days) =>
  tamper(
    home,
    `UPDATE credentials SET created_at = created_at - ${days * DAY},
      expires_at = expires_at - ${days * DAY}`,
  );

test(
  "a rotation renews a Worker's lifetime, by name, by pepper and after its expiry",
  async (home, gate) => {
    await rotate(home, gate, "worker:a --expires 30d");
    await age(home, 7);
    await rotate(home, gate);
    assert.equal(await daysLeft(home), 30);
    await age(home, 7);
    await home.ok("key rotate");
    await rotate(home, gate, `--key ${home.firstKey}`);
    assert.equal(await daysLeft(home), 30);
    await age(home, 40);
    await rotate(home, gate);
    assert.equal(await daysLeft(home), 30);
    await rotate(home, gate, "worker:a --expires never");
    await rotate(home, gate);
    assert.equal(await daysLeft(home), null);
  },
);

test(
  "a Worker that kept its expiry through rotations gets the first one's lifetime",
  async (home, gate) => {
    await age(home, 300);
    const { expiresAt } = await home.ok("credential verify", home.read(FILE));
    await rotate(home, gate, `worker:a --expires ${expiresAt}`);
    assert.equal(await daysLeft(home), 65);
    await rotate(home, gate);
    assert.equal(await daysLeft(home), 365);
  },
);

test(
  "what would replace a delivered token behind its target's back points to peppermill-deliver",
  async (home, gate, old) => {
    for (const line of ["rollover start", "credential rotate"]) {
      assert.match(
        await home.fails(`${line} ${home.first.credentialId}`, 1, "wrong_state"),
        /`peppermill-deliver rotate worker:a`/,
      );
    }
    const byHand = await home.issue("--subject worker:a");
    await home.ok(`credential rotate ${byHand.credentialId}`);
    await home.ok(`credential revoke ${byHand.credentialId}`);

    await home.ok("key rotate");
    const drain = new RegExp(`peppermill-deliver rotate --key ${home.firstKey}`);
    assert.match((await home.ok(`rollover start --key ${home.firstKey}`)).hint, drain);
    assert.match(await home.fails(`gc key ${home.firstKey}`, 1, "key_in_use"), drain);
    assert.equal(await gate.status(old), 200);

    await home.sh(`rm {keyring,backup}/${home.firstKey}.pepper`);
    assert.match((await follow(home, "key_lost")).join(), drain);
    await observe(gate, home.read(FILE));
  },
);

test(
  "status has a Worker that is near its expiry rotated in its target",
  async (home, gate, old) => {
    await age(home, 360);
    assert.deepEqual(await mend(home, "credentials_expiring"), [
      "peppermill-deliver rotate worker:a",
    ]);
    assert.equal(await gate.status(old), 200);
    assert.equal(await daysLeft(home), 365);
    await observe(gate, home.read(FILE));
    await tamper(home, "UPDATE handovers SET overlap = 0");
    await home.ok("deliver recover");

    await rotate(home, gate, "worker:a --expires 3d");
    assert.deepEqual(await mend(home, "credentials_expiring"), [
      "peppermill-deliver rotate worker:a --expires 365d",
    ]);
  },
);

test(
  "after a restore, a rotation replaces the credential that was left with no token",
  async (home, gate) => {
    await removeToken(home, home.first);
    let delivered = await rotate(home, gate);
    assert.equal(delivered.predecessorId, home.first.credentialId);

    // This credential is that of a later delivery, which the restored database never saw.
    for (const byKey of [false, true]) {
      const tokenless = await home.issue("--subject worker:a --scope later");
      await removeToken(home, tokenless);
      await home.ok(`credential revoke ${delivered.credentialId}`);
      if (byKey) await home.ok("key rotate");
      else {
        // It may have an expiry from the backup, which has passed.
        await age(home, 400);
        Deno.writeTextFileSync(home.path(FILE), tokenless.token);
      }
      await home.fails(`rollover start ${tokenless.credentialId}`, 1, "wrong_state");
      delivered = await rotate(home, gate, byKey ? `--key ${home.firstKey}` : "worker:a");
      assert.equal(delivered.predecessorId, tokenless.credentialId);
      assert.equal(await gate.status(home.read(FILE), "?scope=later"), 200);
    }
  },
);
