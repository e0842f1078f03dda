// deno run --allow-read=FOLDER --allow-net=127.0.0.1:7480 worker.ts FOLDER/token http://127.0.0.1:7480
import { openWorker } from "@peppermill/peppermill/worker";

const [tokenFile, gate] = Deno.args;
using worker = openWorker({ tokenFile, gate });

// Ask for the token before each request. Here the service is the gate itself.
const response = await fetch(`${gate}/auth`, {
  headers: { authorization: `Bearer ${await worker.token()}` },
});
console.log(response.status, response.headers.get("x-auth-subject"));
