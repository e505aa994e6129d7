// The parts that answers are built from.

import { button, element, follow } from "../dom.js";
import { highlight, located, reveal } from "../map/map.js";
import { subtitle, title } from "../text.js";

export const section = (id, heading, aside, ...content) =>
  Object.assign(element("section", "", element("h2", "", heading, " ", element("span", "", aside)), ...content), { id });

export function placeName(place, linked) {
  const name = linked ? button("name", () => follow({ about: "place", place }), title(place)) : element("b", "name", title(place));
  const detail = subtitle(place);
  return element("span", "place", name, " ", detail && Object.assign(element("small", "", detail), { title: detail }));
}

// `share` is the length of the row's bar, from 0 to 1.
export function rankedRow(badge, name, value, share, ...notes) {
  const bar = element("i");
  bar.style.width = `${100 * share}%`;
  return element("li", "", badge, name, element("span", "value", value), element("span", "meter", bar), ...notes);
}

// `marks` are places with a `rank`, a `value` in words, a `share` of the best one's, and perhaps a `reason`.
export function rankedPlaces(marks, linked) {
  const anyLocated = marks.some(located);
  return element("ol", "ranked", ...marks.map((mark) => {
    const badge = located(mark)
      ? Object.assign(button("rank", null, String(mark.rank)), { ariaLabel: `Show number ${mark.rank} on the map` })
      : element("span", "rank", String(mark.rank));
    const row = rankedRow(
      badge, placeName(mark, linked), mark.value, mark.share,
      mark.reason && element("span", "reason", mark.reason),
      anyLocated && !located(mark) && element("span", "note", "Not on the map: it has no position."),
    );
    row.onpointerenter = () => highlight(mark.rank, true);
    row.onpointerleave = () => highlight(mark.rank, false);
    row.onclick = () => reveal(mark.rank);
    return row;
  }));
}
