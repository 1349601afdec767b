// The field in which a viewer is chosen.

import { field, h } from "../dom.js";

export function viewerField(label, viewer, { accountIds }) {
  const input = h("input", { id: "viewer", value: viewer, list: "accounts", required: true, autocomplete: "off", spellcheck: "false", placeholder: "Account ID" });
  const suggestions = h("datalist", { id: "accounts" }, accountIds.map((value) => h("option", { value })));
  return { input, element: [field(label, input), suggestions] };
}

/** Goes to an address, or shows it afresh if it is the present one. */
export function go(address, refresh) {
  if (location.hash === address) refresh();
  else location.hash = address;
}
