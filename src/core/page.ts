import { type Code, explain } from "./errors.ts";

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
