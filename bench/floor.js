// The floor: the least that any gate on this runtime does. It reads the header and answers.
Deno.serve({
  hostname: "127.0.0.1",
  port: 0,
  onListen: ({ port }) => console.log(`Listening on http://127.0.0.1:${port}`),
}, (request) =>
  new Response(null, {
    status: request.headers.get("authorization") ? 200 : 401,
    headers: { "x-auth-subject": "user:1234", "x-auth-credential": "0123456789abcdef" },
  }));
