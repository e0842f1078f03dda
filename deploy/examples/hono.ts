// deno run --allow-read=HOME/keyring,HOME/state --allow-sys=uid --allow-net=127.0.0.1:3000 hono.ts HOME 3000
import { protect } from "@peppermill/peppermill/protect";
import { openHome, type Principal } from "@peppermill/peppermill/verify";
import { Hono, type MiddlewareHandler } from "hono";

type Env = { Variables: { principal: Principal } };

const home = openHome(Deno.args[0]);

function requireScopes(...scopes: string[]): MiddlewareHandler<Env> {
  return (c, next) =>
    protect(home, async (_request, principal) => {
      c.set("principal", principal);
      await next();
      return c.res;
    }, { scopes })(c.req.raw);
}

const app = new Hono<Env>();
app.get("/", requireScopes("read"), (c) => c.text(`Hello, ${c.var.principal.subject}`));

Deno.serve({ hostname: "127.0.0.1", port: Number(Deno.args[1]) }, app.fetch);
