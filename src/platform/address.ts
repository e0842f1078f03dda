/** A host that starts with a slash is the folder of a PostgreSQL socket. */
export interface Address {
  host: string;
  port: number;
}

export function formatAddress({ host, port }: Address): string {
  if (host.startsWith("/")) return `${host}/.s.PGSQL.${port}`;
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
