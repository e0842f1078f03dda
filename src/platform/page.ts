import { type Code, explain } from "./errors.ts";

/** Yields a whole listing, page by page. `list` gets the last item of the page before, if any. */
export async function* allPages<Item>(
  size: number,
  list: (last: Item | undefined, limit: number) => Promise<Item[]>,
): AsyncGenerator<Item[]> {
  let page: Item[] = [];
  do yield page = await list(page.at(-1), size); while (page.length === size);
}

/** Cuts `items` into pages of `size`. The last may be shorter, and none is empty. */
export function* inPages<Item>(items: Iterable<Item>, size: number): Generator<Item[]> {
  const page: Item[] = [];
  for (const item of items) if (page.push(item) === size) yield page.splice(0);
  if (page.length > 0) yield page;
}

/** An item of a page that could not be done. */
export interface Failed {
  id: string;
  code: Code;
  message: string;
  hint: string | null;
}

export interface Page<Result> {
  done: Result[];
  failed: Failed[];
}

/** Works through a page in order. One item that fails does not hold up the others. */
export async function forEachItem<Result>(
  ids: string[],
  work: (id: string) => Promise<Result>,
): Promise<Page<Result>> {
  const page: Page<Result> = { done: [], failed: [] };
  for (const id of ids) {
    try {
      page.done.push(await work(id));
    } catch (error) {
      const { code, message, hint } = explain(error);
      page.failed.push({ id, code, message, hint });
    }
  }
  return page;
}

/** Works until `limit` items are done. Failures do not count, or they could fill every page. */
export async function fillPage<Result>(
  limit: number,
  list: (after: string | undefined, limit: number) => Promise<string[]>,
  work: (id: string) => Promise<Result>,
): Promise<Page<Result> & { more: boolean }> {
  const page: Page<Result> = { done: [], failed: [] };
  let after: string | undefined;
  while (true) {
    const room = limit - page.done.length;
    const found = await list(after, room + 1);
    const ids = found.slice(0, room);
    if (ids.length === 0) return { ...page, more: found.length > 0 };
    const { done, failed } = await forEachItem(ids, work);
    page.done.push(...done);
    page.failed.push(...failed);
    after = ids.at(-1);
  }
}

/** As `fillPage`, for items that are already listed. */
export function fillFrom<Result>(
  limit: number,
  ids: string[],
  work: (id: string) => Promise<Result>,
): Promise<Page<Result> & { more: boolean }> {
  const list = (after: string | undefined, size: number) =>
    Promise.resolve(ids.slice(ids.indexOf(after!) + 1).slice(0, size));
  return fillPage(limit, list, work);
}

/** How many failures a page can pass over, where its items must be listed beforehand. */
export const SPARE = 100;
