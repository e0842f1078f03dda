/** Advice names the edge's executables. On a cluster, others run the same commands. @module */

let onCluster = false;

export function adviseForCluster(): void {
  onCluster = true;
}

export function advice(text: string): string {
  if (!onCluster) return text;
  return text.replace(" restore --in-place", " restore").replace(
    /(?<=^|`)peppermill(-gc)? /g,
    (_, gc) => `peppermill-${gc ? "cluster-gc" : "admin"} `,
  );
}

export function withAdvice<Item extends { fix: string | null }>(item: Item): Item {
  return { ...item, fix: item.fix && advice(item.fix) };
}
