// The floor: the least that any gate on this runtime does. It reads the header and answers.
// With a keyring as its argument it is the ceiling of the design: it forms groups, reads each key
// once for a group and makes one HMAC for a request, but parses, looks up and checks nothing.
const headers = { "x-auth-subject": "user:1234", "x-auth-credential": "0123456789abcdef" };

function floor(request) {
  return new Response(null, { status: request.headers.get("authorization") ? 200 : 401, headers });
}

async function ceiling(folder) {
  const { keyFolder } = await import("../src/core/files/key_folder.ts");
  const { keyReader } = await import("../src/core/files/key_reader.ts");
  const { materialDigest, Pepper } = await import("../src/core/keys/pepper.ts");
  const keyring = keyReader(folder);
  const keys = keyFolder(folder).list().map((keyId) => ({
    keyId,
    digest: materialDigest(keyring.read(keyId)),
  }));
  const allHeaders = { ...headers, "x-auth-scopes": "read write" };
  const waiting = [];

  function answerAll() {
    const peppers = keys.map((key) => Pepper.open(keyring, key));
    for (const { token, resolve } of waiting.splice(0)) {
      peppers[0].matches(token.slice(7, -6), keys[0].digest);
      resolve(new Response(null, { headers: allHeaders }));
    }
  }
  return (request) => {
    const token = request.url && request.headers.get("authorization");
    return new Promise((resolve) =>
      waiting.push({ token, resolve }) === 1 && setImmediate(answerAll)
    );
  };
}

Deno.serve({
  hostname: "127.0.0.1",
  port: 0,
  onListen: ({ port }) => console.log(`Listening on http://127.0.0.1:${port}`),
}, Deno.args[0] ? await ceiling(Deno.args[0]) : floor);
