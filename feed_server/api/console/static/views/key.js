// Asks for an admin key, once the server has refused a call.

import { hasKey, keepKey } from "../api.js";
import { failure, field, form, h, note, panel } from "../dom.js";

export function keyView(refusal, retry) {
  const key = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const enter = () => {
    keepKey(key.value.trim());
    retry();
  };
  return h(
    "div.narrow",
    panel(
      "This server needs an admin key",
      null,
      hasKey() && failure(refusal),
      form("form.row.bottom", enter, field("Admin key", key), h("button.primary", "Open the console")),
      note("It is kept until you close this tab. To make one:"),
      h("code", "homefeed key create console --scope admin"),
    ),
  );
}
