import { capture } from "./task.ts";
import { requireTool } from "./tools.ts";

/** Leaves `ca.pem`, and a `.crt` and `.key` for `server` and `client`, in the folder. */
export async function makeCertificates(folder: string, names = "IP:127.0.0.1"): Promise<string> {
  const make = (name: string, out: string, ...more: string[]) =>
    capture(requireTool("openssl"), [
      ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30".split(" "),
      ...["-subj", `/CN=${name}`, "-keyout", `${name}.key`, "-out", out, ...more],
    ], { cwd: folder });
  const signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"];
  await make("ca", "ca.pem");
  await make("server", "server.crt", ...signed, "-addext", `subjectAltName=${names}`);
  await make("client", "client.crt", ...signed);
  return folder;
}
