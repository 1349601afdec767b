// Modal dialogs. The browser keeps the focus inside, closes them on Escape and gives the focus back.

import { button, expected, failure, fill, h } from "./dom.js";

function open(kind, title, ...content) {
  const dialog = h(`dialog.${kind}`, { "aria-label": title, onclose: () => dialog.remove() }, h("div.sheet", content));
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function drawer(title, content) {
  const dialog = open("drawer", title, h("header", h("h2", title), button("Close", () => dialog.close())), content);
}

/** Asks first, then runs `act`. A refusal stays in the dialog, and `done` follows a success. */
export function confirm({ title, text, verb, act, done }) {
  const problem = h("div");
  const yes = button(verb, agree, "primary");
  const choices = h("div.row.end", button("Cancel", () => dialog.close()), yes);
  const dialog = open("question", title, h("h2", title), h("p", text), problem, choices);

  async function agree() {
    yes.disabled = true;
    try {
      await act();
      dialog.close();
      done();
    } catch (error) {
      fill(problem, failure(expected(error)));
      yes.disabled = false;
    }
  }
}
