/** The OAuth device flow, RFC 8628. @module */
import {
  customFetch,
  discovery,
  initiateDeviceAuthorization,
  None,
  pollDeviceAuthorizationGrant,
} from "openid-client";
import { PeppermillError } from "../../../platform/errors.ts";
import { reasonOf } from "../../../platform/https.ts";
import type { LoginSite } from "../../../site/site.ts";

/** Has the user log in at the OIDC provider, and gives the assertion that it issued. */
export async function logIn(
  { issuer, clientId, parameters, token }: LoginSite,
  client: Deno.HttpClient,
  show: (url: string, code: string) => void,
): Promise<string> {
  try {
    // The library brings its own time-out, and follows no redirect.
    const config = await discovery(new URL(issuer), clientId, undefined, None(), {
      [customFetch]: (url, options) => fetch(url, { ...options as RequestInit, client }),
    });
    // `max_age` makes the provider say when the user logged in, and ask again if that was long ago.
    const device = await initiateDeviceAuthorization(config, {
      scope: "openid",
      max_age: "60",
      ...parameters,
    });
    show(device.verification_uri_complete ?? device.verification_uri, device.user_code);
    const assertion = (await pollDeviceAuthorizationGrant(config, device))[token];
    if (assertion) return assertion;
    throw new Error(`the provider gave no ${token}`);
  } catch (thrown) {
    const error = thrown as Error & { error?: string };
    if ([error, error.cause].some((one) => one instanceof Deno.errors.NotCapable)) {
      throw new PeppermillError(
        "sandbox_refused",
        `The provider uses another host: ${reasonOf(error).replace(/, run again.*/, "")}.`,
        "Add it to the manager's `login.hosts` in the site.",
      );
    }
    throw new PeppermillError(
      "unauthenticated",
      `The login at ${issuer} failed: ${error.error ?? reasonOf(error)}.`,
    );
  }
}
