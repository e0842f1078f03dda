// A throwaway identity provider: oidc-provider, with the device flow. Its login page believes any
// name, and reports a second factor unless the name starts with "weak".
// Arguments: a port, and the folder of its certificates.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [port, certificates] = Deno.args;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
  format: "jwk",
});

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: ["worker", "package"].map((manager) => ({
    client_id: `peppermill-${manager}`,
    token_endpoint_auth_method: "none",
    grant_types: ["urn:ietf:params:oauth:grant-type:device_code"],
    response_types: [],
    redirect_uris: [],
  })),
  jwks: { keys: [key] },
  claims: { openid: ["sub", "acr", "amr", "auth_time"] },
  features: { deviceFlow: { enabled: true }, devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
});

provider.use(async (context, next) => {
  const { user_code: code, name } = context.query;
  if (context.path !== "/device") {
    await next();
    if (context.body?.device_code) context.body.interval = 1;
    return;
  }
  const device = await provider.DeviceCode.findByUserCode(`${code}`.replace("-", ""));
  if (!device) return void (context.body = "That code is unknown.");
  if (!name) {
    context.body =
      `<form><input type=hidden name=user_code value=${device.userCode}>Log in as <input name=name></form>`;
    return;
  }
  const grant = new provider.Grant({ accountId: name, clientId: device.clientId });
  grant.addOIDCScope("openid");
  const amr = name.startsWith("weak") ? ["pwd"] : ["pwd", "mfa"];
  const login = { accountId: name, scope: "openid", amr, authTime: Math.floor(Date.now() / 1000) };
  await Object.assign(device, { ...login, grantId: await grant.save() }).save();
  context.body = "You are logged in.";
});

const [cert, serverKey] = ["crt", "key"].map((kind) =>
  Deno.readTextFileSync(`${certificates}/server.${kind}`)
);
createServer({ cert, key: serverKey }, provider.callback()).listen(
  +port,
  "127.0.0.1",
  () => console.log("Listening"),
);
