// Modal dialogs. The browser keeps the focus inside, closes them on Escape and gives the focus back.

import { button, expected, failure, fill, h, loading } from "./dom.js";
import { toast, toastFailure } from "./toasts.js";

export function open(kind, title, ...content) {
  const dialog = h(`dialog.${kind}`, { "aria-label": title, onclose: () => dialog.remove() }, h("div.sheet", content));
  dialog.addEventListener("click", (event) => event.target === dialog && !dialog.ariaBusy && dialog.close());
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && dialog.ariaBusy && event.preventDefault());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function drawer(title, content) {
  const dialog = open("drawer", title, h("header", h("h2", title), button("Close", () => dialog.close())), content);
}

/**
 * Asks first, then runs `act`, which can't be called back: meanwhile the dialog offers no way out. A success shows
 * the toast `success`, and calls `done`. A refusal stays in the dialog. `extra` goes under the text.
 */
export function confirm({ title, text, extra, verb, act, success, done }) {
  const progress = h("div", { tabindex: -1 });
  const cancel = button("Cancel", () => dialog.close());
  const choices = h("div.row.end", cancel, button(verb, agree, "primary"));
  const dialog = open("question", title, h("h2", title), h("p", text), extra, progress, choices);

  async function agree() {
    [dialog.ariaBusy, choices.hidden] = ["true", true];
    fill(progress, loading("Working… This can't be cancelled.")).focus();
    try {
      await act();
      dialog.close();
      if (success) toast(success);
      done();
    } catch (error) {
      // Going to another address closes the dialog.
      if (!dialog.open) return toastFailure(error);
      [dialog.ariaBusy, choices.hidden, cancel.textContent] = [null, false, "Close"];
      fill(progress, failure(expected(error)));
    }
  }
}
