// How many will come to a place, and who.

import { get, post } from "../api.js";
import { button, element, follow } from "../dom.js";
import { amount, percent, span, subtitle, title } from "../text.js";
import { chart } from "./chart.js";
import { rankedRow, section } from "./lists.js";

const LISTED_VISITORS = 10;

export async function aboutPlace({ place: picked, search, horizon, as_of, newVisitors }) {
  // A picked place is looked up again, since it may have been renamed, moved or removed.
  const [place] = await get("search", { containing: picked?.place ?? search });
  if (picked && place?.place !== picked.place) throw new Error(`The model no longer holds ${title(picked)}.`);
  if (!place) throw new Error(search ? `No place has “${search}” in its name or category, or as its id.` : "The model holds no places.");

  const hourly = horizon.endsWith("h");
  const asked = { place: place.place, horizon, as_of };
  const [footfall, audience] = await Promise.all([
    post("footfall", { ...asked, every: hourly ? "1h" : "1d" }),
    post("audience", { ...asked, n: LISTED_VISITORS, new_only: newVisitors }),
  ]);
  const [periods, visitors] = [footfall.predictions, audience.predictions];
  const total = periods.length ? `${amount(periods.reduce((sum, each) => sum + each.visits, 0))} visits in ${span(horizon)}` : "";
  return {
    subject: title(place),
    detail: subtitle(place),
    notices: [...footfall.notices, ...audience.notices],
    content: [
      periods.length > 0 && section("footfall", "Expected footfall", total, chart(periods, hourly)),
      visitors.length > 0 && section("audience", "Likeliest visitors", `within ${span(horizon)}`, rankedVisitors(visitors)),
    ],
    scene: { marks: [{ ...place, value: total, share: 0.15 }], meaning: "This place", choosing: true },
  };
}

const rankedVisitors = (visitors) =>
  element("ol", "ranked", ...visitors.map(({ rank, user, probability }) => rankedRow(
    element("span", "rank person", String(rank)),
    element("span", "place", button("name", () => follow({ about: "person", user }), user)),
    percent(probability),
    probability,
  )));
