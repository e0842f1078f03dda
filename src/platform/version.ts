/** The same as in deno.json, which a test checks. Importing that would put all of it in each bundle. */
export const VERSION = "0.1.0";
