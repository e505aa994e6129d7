// Where a person goes, when they next check in, and where they have been.

import { get, post } from "../api.js";
import { element } from "../dom.js";
import { located } from "../map/map.js";
import { clock, counted, dayAndTime, percent, span } from "../text.js";
import { placeName, rankedPlaces, section } from "./lists.js";

const LISTED_VISITS = 8;

export async function aboutPerson({ user, at, as_of, horizon, newPlaces }, { forecasts }) {
  const [{ predictions, notices }, { checkins, visits }, waits] = await Promise.all([
    post("predict", { user, at, as_of, horizon, new_only: newPlaces, explain: true }),
    user ? get("history", { user, at, as_of }) : { checkins: 0, visits: [] },
    user && forecasts && !at ? post("when", { user, as_of }) : { predictions: [] },
  ]);
  const marks = predictions.map((each) => ({
    ...each, value: percent(each.probability), share: each.probability / (predictions[0].probability || 1),
  }));
  const [heading, aside] = horizon ? ["Chance of a visit", `within ${span(horizon)}`] : ["Likely next", at ? clock(at) : "at any time"];
  const lastIsMissing = visits.length > 0 && !located(visits.at(-1)) && [...visits, ...marks].some(located);
  if (lastIsMissing) notices.push("The last visit has no position, so the map does not show it.");
  return {
    subject: user ? `User ${user}` : "A stranger",
    ...(user && !checkins ? { warning: notices.join(" ") } : { notices }), // the id may be mistyped
    content: [
      checkins > 0 && waits.predictions.length > 0 && nextCheckin(waits.predictions[0]),
      marks.length > 0 && section("predictions", heading, aside, rankedPlaces(marks, forecasts)),
      checkins > 0 && section("visits", "Latest visits", `of ${counted(checkins, "check-in")}`, latest(visits, forecasts)),
    ],
    scene: { marks, visits, meaning: "Predicted" },
  };
}

function nextCheckin({ median, low, high, within_hour, within_day, within_week }) {
  const format = high?.slice(0, 4) === low?.slice(0, 4) ? dayAndTime : clock;
  const interval = low && (high ? `80% between ${format(low)} and ${format(high)}` : `90% after ${format(low)}, if at all`);
  const chances = Object.entries({ "an hour": within_hour, "a day": within_day, "a week": within_week });
  return section(
    "when", "Next check-in", median ? `around ${clock(median)}` : "unlikely within a year",
    element("ul", "chances", ...chances.map(([wait, chance]) => element("li", "", element("b", "", percent(chance)), ` within ${wait}`))),
    interval && element("p", "aside", interval),
  );
}

const latest = (visits, linked) =>
  element("ol", "plain", ...visits.slice(-LISTED_VISITS).reverse().map((visit) =>
    element("li", "", placeName(visit, linked), " ", element("time", "", clock(visit.local_time)))));
