// What moved between two orders of one feed.

import { badge, fill } from "../dom.js";

const TOP = 10;

/** Marks each post of `column` with how far it stands above or below its place in `other`. */
export function markMoves(column, other) {
  for (const [id, { place, element, moved }] of column.posts) {
    const twin = other.posts.get(id);
    const rise = twin && twin.place - place;
    const absent = other.isWhole ? "only here" : `not in top ${other.posts.size}`;
    fill(moved, !twin ? badge(absent) : rise ? badge(`${rise > 0 ? "↑" : "↓"} ${Math.abs(rise)}`, rise > 0 ? "good" : "bad") : badge("same"));
    moved.title = twin ? `Place ${twin.place} in ${other.title}` : `Not among the first ${other.posts.size} of ${other.title}`;
    element.onpointerenter = element.onpointerleave = ({ type }) => twin?.element.classList.toggle("twin", type === "pointerenter");
  }
}

/** In a sentence, how many of the first posts the two have in common. */
export function overlap(column, other) {
  const top = [...column.posts.keys()].slice(0, TOP);
  const shared = top.filter((id) => other.posts.get(id)?.place <= TOP).length;
  return top.length ? `${shared} of the top ${top.length} ${shared === 1 ? "is" : "are"} also in the top ${TOP} of ${other.title}.` : "";
}

/** The terms that a column's cards use. `there` names what it is compared with, if anything. */
export const cardTerms = (there) => ({
  "1, 2, 3": "A post's place in the feed.",
  ...(there && { "↑ 3": `It stands 3 places higher than in ${there}.`, "Not in top 40": "It is not among the posts that are loaded there." }),
  Score: "How much the model expects the viewer to engage. Mixing rules then move posts, so a lower score may come first. “Why?” names the rules.",
});
