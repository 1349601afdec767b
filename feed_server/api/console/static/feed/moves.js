// What moved between two orders of one feed.

import { badge, fill, h, note } from "../dom.js";
import { plural } from "../format.js";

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

export function overlap(column, other) {
  const top = [...column.posts.keys()].slice(0, TOP);
  const shared = top.filter((id) => other.posts.get(id)?.place <= TOP).length;
  return [
    h("p", h("strong.large", `${shared} of ${top.length}`), ` top posts are also in the top ${TOP} of `, h("strong", other.title), "."),
    note(`Arrows compare each post with its place there, among the ${plural(other.posts.size, "post")} loaded.`),
  ];
}
