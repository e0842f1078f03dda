// The recipes of deploy/, unchanged but for their ports and one required scope, in the real proxies.
import assert from "node:assert/strict";
import { ROOT } from "../../scripts/lib/task.ts";
import { findTool } from "../../scripts/lib/tools.ts";
import { Home, request } from "../kit/home.ts";
import { freePort, range, scratch, spawn, testWith, until } from "../kit/process.ts";

const PROXIES = {
  nginx: {
    recipe: "nginx/peppermill.conf",
    start(dir) {
      const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) =>
        `${kind}_temp_path ${dir}/${kind};`
      );
      Deno.writeTextFileSync(
        `${dir}/nginx.conf`,
        `daemon off; master_process off; user ${
          Deno.uid() === 0 ? "root" : "ignored"
        }; pid ${dir}/pid; error_log stderr; events {}
        http { access_log off; ${paths.join(" ")} include ${dir}/recipe.yml; }`,
      );
      return ["-p", dir, "-e", "stderr", "-c", `${dir}/nginx.conf`];
    },
  },
  caddy: {
    recipe: "caddy/Caddyfile",
    start(dir) {
      Deno.writeTextFileSync(`${dir}/Caddyfile`, "{\n\tadmin off\n}\nimport recipe.yml\n");
      return ["run", "--config", `${dir}/Caddyfile`];
    },
  },
  traefik: {
    recipe: "traefik/peppermill.yml",
    start: (
      dir,
      port,
    ) => [
      `--entrypoints.web.address=127.0.0.1:${port}`,
      `--providers.file.filename=${dir}/recipe.yml`,
      "--global.checknewversion=false",
      "--global.sendanonymoususage=false",
    ],
  },
};

async function startProxy(name, gate, service, query) {
  const [dir, port] = [scratch(), freePort()];
  const ports = { 8080: port, 7480: new URL(gate.url).port, 3000: service.addr.port };
  const recipe = Deno.readTextFileSync(`${ROOT}/deploy/${PROXIES[name].recipe}`)
    .replace(/:(8080|7480|3000)\b/g, (_, usual) => `:${ports[usual]}`)
    .replace(/\/auth\??(?=;?$)/m, (path) => query ? `/auth${query}` : path);
  Deno.writeTextFileSync(`${dir}/recipe.yml`, recipe);
  const proxy = spawn([findTool(name), ...PROXIES[name].start(dir, port)], {
    env: { HOME: dir, XDG_DATA_HOME: dir, XDG_CONFIG_HOME: dir },
  });
  proxy.get = (token, { path = "/", headers, ...init } = {}) =>
    request(`http://127.0.0.1:${port}${path}`, {
      ...init,
      headers: { ...token && { authorization: `Bearer ${token}` }, ...headers },
    });
  await until(async () => {
    assert.ok(!proxy.ended, proxy.stdout + proxy.stderr);
    return (await proxy.get().catch(() => null))?.status === 401;
  });
  return proxy;
}

for (const name of Object.keys(PROXIES)) {
  testWith(
    [name],
    `behind ${name}, headers cannot be forged and each refusal arrives as itself`,
    async () => {
      const home = await Home.init();
      const orphaned = await home.issue("--scope read");
      await home.ok("key rotate");
      const scopes = range(64).map((i) => `${i}`.padEnd(128, "s"));
      const [reader, bare, limited, large] = await home.issueMany([
        { subject: "user:é", scopes: ["read"] },
        { subject: "user:b" },
        { subject: "user:c", scopes: ["read"], rate: "1/h" },
        { subject: "user:d", scopes },
      ]);
      await home.sh(`rm keyring/${home.firstKey}.pepper`);
      await using gate = await home.gate();
      let served = 0;
      await using service = Deno.serve(
        { hostname: "127.0.0.1", port: 0, onListen() {} },
        async (request) => {
          served++;
          const headers = [...request.headers].filter(([name, value]) =>
            /^x.auth.(subject|credential|scopes)/.test(name) && value
          );
          return Response.json({ ...Object.fromEntries(headers), body: await request.text() });
        },
      );
      const forged = {
        "X-Auth-Subject": "user:admin",
        "X-Auth-Credential": "c",
        "X-Auth-Scopes": "admin",
        "X_Auth_Scopes": "admin",
        "X-Auth_Subject": "user:admin",
      };

      await using open = await startProxy(name, gate, service, "");
      const seen = async (token, init) => JSON.parse((await open.get(token, init)).body);
      assert.deepEqual(
        await seen(reader.token, {
          method: "POST",
          body: "sent",
          path: "/a?page=2&scope=x",
          headers: forged,
        }),
        {
          "x-auth-subject": "user:%C3%A9",
          "x-auth-credential": reader.credentialId,
          "x-auth-scopes": "read",
          body: "sent",
        },
      );
      assert.deepEqual(await seen(null, { headers: { ...forged, "x-api-key": bare.token } }), {
        "x-auth-subject": "user:b",
        "x-auth-credential": bare.credentialId,
        body: "",
      });
      assert.equal((await seen(large.token))["x-auth-scopes"].length, 64 * 129 - 1);

      await using scoped = await startProxy(name, gate, service, "?scope=read");
      assert.equal((await scoped.get(limited.token)).status, 200);
      served = 0;
      const refusals = await Promise.all(
        [null, bare.token, limited.token, orphaned.token].map((token) =>
          scoped.get(token, { headers: forged })
        ),
      );
      const [noToken, noScope, overRate, noPepper] = refusals.map(({ status }) => status);
      assert.deepEqual(
        { noToken, noScope, overRate, noPepper },
        { noToken: 401, noScope: 403, overRate: 429, noPepper: 503 },
      );
      assert.equal(refusals[0].headers["www-authenticate"], 'Bearer error="invalid_token"');
      assert.ok(refusals[2].headers["retry-after"] > 3500);
      await gate.stop();
      assert.ok((await scoped.get(reader.token)).status >= 500);
      assert.equal(served, 0);
    },
  );
}
