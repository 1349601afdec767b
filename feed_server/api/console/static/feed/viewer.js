// The field in which a viewer is chosen, and what is said of one that does not exist.

import { get } from "../api.js";
import { conclusion, field, h } from "../dom.js";

/** `value` gives the ID in the field, without the spaces that a paste brings along. */
export function viewerField(label, viewer, { accountIds }) {
  const input = h("input", { id: "viewer", value: viewer, list: "accounts", required: true, pattern: ".*\\S.*", autocomplete: "off", spellcheck: "false", placeholder: "Account ID" });
  const suggestions = h("datalist", { id: "accounts" }, accountIds.map((value) => h("option", { value })));
  return { value: () => input.value.trim(), element: [field(label, input), suggestions] };
}

/** An ID that the server refuses, such as one that is too long, is no account's. */
export async function exists(viewer) {
  const answer = viewer && (await get("inspection/viewer", { viewerId: viewer }).catch((error) => (error.status === 400 ? {} : Promise.reject(error))));
  return Boolean(answer.exists);
}

/** `anyway` is the address that takes the ID for a new account, if the view has one. */
export function noSuchAccount(viewer, anyway) {
  if (!viewer) {
    const next = "Post and follow through the API, or run `homefeed import --follows follows.csv --posts posts.csv`.";
    return conclusion({ finding: "There are no accounts yet.", next });
  }
  return conclusion({
    tone: "warn",
    finding: ["No such account: ", h("bdi", viewer)],
    evidence: "No post, follow, event or import has named this ID. Capitals count.",
    next: "Correct the ID, or choose one of those that its field suggests.",
    actions: anyway && h("a.button", { href: anyway }, "Treat it as a new account"),
  });
}

/** Goes to an address, or shows it afresh if it is the present one. */
export function go(address, refresh) {
  if (location.hash === address) refresh();
  else location.hash = address;
}
