/** What `state/` holds beyond the database after 10,000 commands beside a gate. @module */
import { emptyHome, report, serve, shell } from "./kit.ts";

export async function logSize(): Promise<void> {
  const home = await emptyHome("log-size");
  await using gate = await serve(["peppermill-gate"], { cwd: home });
  const sizes = await shell(
    `for i in $(seq 10000); do
      token=$(peppermill credential issue --subject user:$i 2>/dev/null | grep -o 'pmill_\\S*')
      curl -fso /dev/null -H "X-API-Key: $token" ${gate.url}/auth
    done
    du -sk state | cut -f1; du -k state/peppermill.db | cut -f1`,
    home,
  );
  const [folder, database] = sizes.split("\n").map((size) => +size / 1024);
  report("`state/` after 10,000 commands, beside its database", "MiB", folder, database, {
    mostOver: 1,
  });
}
