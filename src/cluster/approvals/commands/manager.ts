import { type Command, command } from "../../../core/commands/command.ts";
import { runResident } from "../../../core/commands/resident.ts";
import type { Connection } from "../../../core/sql/query.ts";
import { LARGEST_PEM, readHanded, readPublic, required } from "../../../platform/input.ts";
import { boundedLog } from "../../../platform/log.ts";
import { managerFiles, type Site } from "../../../site/site.ts";
import { Database } from "../../postgres/database.ts";
import { postgresStore } from "../../postgres/store.ts";
import { serveManager } from "../adapters/serve.ts";
import { admissions } from "../adapters/sql_admission.ts";
import type { ApprovalTx } from "../approval.ts";
import { LARGEST_KEYSET } from "../keyset.ts";
import { type ManagerKind, MANAGERS } from "../kinds.ts";
import { manage, type ManagedActions } from "../manage.ts";
import { Manager } from "../manager.ts";

export function managerCommand<Action, Tx extends ApprovalTx<Action>>(
  site: Site,
  kind: ManagerKind,
  ports: (db: Connection) => Tx,
  actions: ManagedActions<Tx, Action>,
): Command {
  const role = `${kind}-manager` as const;
  return command({
    brief: "Serve plans and their approval over TLS 1.3, until SIGTERM or SIGINT",
    details: `It is disabled unless the site has \`managers.${kind}\`, and then opens nothing.`,
    examples: [`peppermill-${role}`],
    options: {},
    async run(_, out) {
      const settings = site.managers[kind];
      if (!settings) {
        return out.record({ status: "disabled" }, `The site has no \`managers.${kind}\`.`);
      }
      const files = managerFiles(kind);
      const read = (name: keyof typeof files, most = LARGEST_PEM) =>
        required(
          `${site.folders.config}/${files[name]}`,
          (path) => (name === "key" ? readHanded : readPublic)(path, most),
        );
      const pem = (name: keyof typeof files) => new TextDecoder().decode(read(name));
      const listener = {
        address: settings.listen,
        route: MANAGERS[kind].route,
        certificate: pem("certificate"),
        key: pem("key"),
        clients: settings.clientCertificates ? pem("clients") : undefined,
      };

      await using database = new Database(site, role, { connections: 4 });
      const store = postgresStore(database, ports);
      const manager = new Manager({
        kind,
        quota: settings.quota,
        readKeyset: () => read("keyset", LARGEST_KEYSET),
        admissions: admissions(database, kind),
        manage: (user, request) => manage(store, actions, user, request),
      });
      await runResident(
        out,
        (log, onListen) => serveManager(manager, { ...listener, onListen }, boundedLog(log)),
      );
    },
  });
}
