// A narrow screen shows one part of a view at a time.

import { button, h, terms } from "../dom.js";

/** Each of `parts` is a title and an element. The `meanings` of the cards' terms stay within reach of every part. */
export function switcher(parts, meanings) {
  const choose = (chosen) =>
    parts.forEach(([, part], index) => {
      part.classList.toggle("put-away", index !== chosen);
      tabs[index].setAttribute("aria-pressed", index === chosen);
    });
  const tabs = parts.map(([title], index) => button(title, () => choose(index)));
  choose(0);
  return h("div.switcher", tabs, h("details", h("summary", "How to read it"), terms(meanings)));
}
