// Puts the API's refusals in a person's words. The API writes "field: cause", for a programmer.

import { sentence } from "./format.js";

// What the console's forms call each field. Any other field is a place in a file, and keeps its name.
const FIELDS = {
  viewer_id: "The viewer's ID",
  account_id: "The account's ID",
  author_id: "The author's ID",
  target_id: "The other account's ID",
  post_id: "The post's ID",
  post_external_id: "The post's external ID",
  about_post_id: "The post's ID",
  about_post_external_id: "The post's external ID",
  text: "The text",
  tags: "The tags",
  feed: "The feed",
  name: "The name",
  variant: "The variant",
  variants: "The variants",
  reason: "The reason",
  file: "The definition",
  expected_revision: "The revision",
};
// A cause that begins with its verb needs the field as its subject.
const NEEDS_SUBJECT = /^(must|can't|is|are|has|have|takes|needs|may)\b/;

export function inPlainWords(status, said, isWrite) {
  const doubt = isWrite ? " The change may have been made all the same, so look before you repeat it." : "";
  if (status === 0) return `The server does not answer. Is it still running?${doubt}`;
  if (status === 401) return "The server does not accept this key. It may be mistyped, or have been revoked.";
  if (status === 403 && said.startsWith("authorization:")) return `This needs a key with the scope ${said.match(/scope (.*)/)?.[1] ?? "admin"}.`;
  if (status === 429) return "The server is too busy, or this key has used up its quota. Try again in a moment.";
  if (status === 503 && said) return `The server can't do this just now, because ${said}.${doubt}`;
  if (status >= 500 || !said) return `The server failed with the status ${status}. Its log says why.${doubt}`;
  const [, unreadable] = said.match(/Failed to parse (\w+) field/) ?? [];
  if (unreadable) return `${subject(unreadable)} is not in a form that the server can read.`;
  const [, field, cause] = said.match(/^([\w.[\]-]+): (.*)/s) ?? [];
  if (!field) return sentence(said);
  if (NEEDS_SUBJECT.test(cause)) return sentence(`${subject(field)} ${cause}`);
  if (/^[\d,]+ \w+ is over/.test(cause)) return sentence(`${subject(field)} is too long: ${cause}`);
  return sentence(Object.hasOwn(FIELDS, field) ? cause : `In \`${field}\`: ${cause}`);
}

function subject(field) {
  const name = field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.hasOwn(FIELDS, name) ? FIELDS[name] : `\`${field}\``;
}
