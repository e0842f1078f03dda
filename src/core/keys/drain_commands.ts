/** The commands that replace the credentials on a pepper, for hints. @module */

export function drainCommand(keyId: string): string {
  return `peppermill rollover start --key ${keyId}`;
}

export function drainWorkersCommand(keyId: string): string {
  return `peppermill-deliver rotate --key ${keyId}`;
}

export function drainAdvice(keyId: string): string {
  return `\`${drainCommand(keyId)}\` (for a cluster's Workers, \`${drainWorkersCommand(keyId)}\`)`;
}
