// deno run --allow-read=HOME/keyring,HOME/state --allow-sys=uid --allow-net=127.0.0.1:3000 serve.ts HOME 3000
import { protect } from "@peppermill/peppermill/protect";
import { openHome } from "@peppermill/peppermill/verify";

const home = openHome(Deno.args[0]);

Deno.serve(
  { hostname: "127.0.0.1", port: Number(Deno.args[1]) },
  protect(home, (_request, { subject }) => new Response(`Hello, ${subject}`), { scopes: ["read"] }),
);
