// Keeps a view up to date, and marks all of its figures as old, with their time, when it can't.

import { button, expected, fill, h, PATIENCE_MS, prose } from "./dom.js";
import { instant, timeOfDay } from "./format.js";

const main = document.querySelector("main");
const warning = document.getElementById("old");

/**
 * Runs `step` now and then every `seconds`, while the tab is in sight and until `signal` aborts. If it throws, or has not
 * succeeded for 9 s, the view is marked as old until it does, and `onOld` is given the time of the last success.
 */
export async function poll(signal, seconds, step, onOld) {
  let [time, timer, wake] = [];
  const giveUp = (cause) => {
    if (signal.aborted) return;
    markOld(time, cause);
    onOld?.(time);
  };
  const renew = () => {
    time = Date.now();
    clearTimeout(timer);
    timer = setTimeout(giveUp, PATIENCE_MS);
  };
  renew();
  document.addEventListener("visibilitychange", () => wake?.(), { signal });
  while (!signal.aborted) {
    try {
      if (!document.hidden) {
        await step();
        if (!signal.aborted) markCurrent();
        renew();
      }
    } catch (error) {
      clearTimeout(timer);
      giveUp(expected(error).message);
    }
    await new Promise((resolve) => setTimeout((wake = resolve), seconds * 1000));
  }
}

/** A view that says when it was read is as old as that, even if the server `answered` a poll later. */
export function markOld(answered, cause = "The server is not answering.") {
  const time = timeOfDay(main.querySelector(".as-of time")?.dateTime ?? answered);
  main.style.setProperty("--as-of", JSON.stringify(`as of ${time}`));
  main.classList.add("old");
  const text = h("p", h("strong", `Every figure here is from ${time}. `), prose(cause));
  if (warning.textContent !== text.textContent) fill(warning, text);
}

export function markCurrent() {
  main.classList.remove("old");
  fill(warning);
}

/** Shows the view afresh once `read` gives something other than `shown`. It waits for an open dialog, whose question names its own state. */
export function refreshOnChange({ signal, refresh }, shown, read) {
  poll(signal, 4, async () => {
    const hasChanged = (await read()) !== shown;
    if (hasChanged && !signal.aborted && !document.querySelector("dialog")) refresh();
  });
}

/** For figures that cost too much to poll: says when they were read. */
export const asOf = (refresh, time = Date.now()) =>
  h("span.as-of", "As of ", h("time", { datetime: new Date(time).toISOString() }, instant(time)), button("Refresh", refresh, "quiet"));
