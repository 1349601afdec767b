// Calls of the HTTP API, with the admin key if one was given. The key lasts as long as the tab.

const KEY = "homefeed-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** `status` is HTTP's, or 0 if no answer came. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** `fields` go into the query of a GET or DELETE, and otherwise into the body. */
export async function call(method, path, fields = {}) {
  const url = new URL(`v1/${path}`, document.baseURI);
  const request = { method, headers: hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {} };
  if (method === "GET" || method === "DELETE") {
    url.search = new URLSearchParams(Object.entries(fields).flatMap(([name, values]) => [values].flat().map((value) => [name, value])));
  } else {
    request.headers["Content-Type"] = "application/json";
    request.body = JSON.stringify(fields);
  }
  const response = await fetch(url, request).catch(() => {
    throw new Refusal(0, "The server does not answer. Is it still running?");
  });
  // A success may have no body, and a proxy's refusal may not be JSON.
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(response.status, body.error?.message ?? `The server answered ${response.status}.`);
  return body;
}

export const get = (path, fields) => call("GET", path, fields);

/** Runs `step` now and then every `seconds`, while the tab is in sight and until `signal` aborts. */
export async function poll(signal, seconds, step) {
  while (!signal.aborted) {
    if (!document.hidden) await step();
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}
