// The floor: the least that any gate on this runtime does. It reads the header and answers.
// With `deferred` it also reads the URL, and answers a turn later with the gate's three headers.
// That is the cost of forming groups at all, before any token is looked at.
const headers = { "x-auth-subject": "user:1234", "x-auth-credential": "0123456789abcdef" };

function floor(request) {
  return new Response(null, { status: request.headers.get("authorization") ? 200 : 401, headers });
}

const waiting = [];
const allHeaders = { ...headers, "x-auth-scopes": "read write" };

function answerAll() {
  for (const resolve of waiting.splice(0)) resolve(new Response(null, { headers: allHeaders }));
}

function deferred(request) {
  if (!request.url || !request.headers.get("authorization")) return floor(request);
  return new Promise((resolve) => waiting.push(resolve) === 1 && setImmediate(answerAll));
}

Deno.serve({
  hostname: "127.0.0.1",
  port: 0,
  onListen: ({ port }) => console.log(`Listening on http://127.0.0.1:${port}`),
}, Deno.args[0] === "deferred" ? deferred : floor);
