// The visits expected everywhere in each hour, and the busiest places of the hour that is picked.

import { get } from "../api.js";
import { element } from "../dom.js";
import * as map from "../map/map.js";
import { amount, dayAndTime } from "../text.js";
import { chart } from "./chart.js";
import { rankedPlaces, section } from "./lists.js";

const LISTED_PLACES = 10;

export async function aboutCity({ as_of, inView }) {
  const area = inView ? map.area() : null;
  const { hours, places, notices } = await get("city", { as_of, ...area });
  const subject = area ? "The area on the map" : "All places";
  if (!hours.length) return { subject, notices, content: [], scene: { marks: [] } };

  // Sizes are on one scale for the whole day, so that a quiet hour looks quiet.
  const most = Math.max(...places.flatMap((place) => place.visits), 1e-9);
  const busiest = element("div");
  let scene;

  function showHour(hour) {
    const marks = places
      .toSorted((a, b) => b.visits[hour] - a.visits[hour])
      .map((place, index) => ({ ...place, rank: index + 1, value: amount(place.visits[hour]), share: place.visits[hour] / most }));
    const listed = marks.slice(0, LISTED_PLACES);
    busiest.replaceChildren(section("busiest", "Busiest places", `visits, ${dayAndTime(hours[hour].start)}`, rankedPlaces(listed, true)));
    scene = { marks: listed, crowd: marks.slice(LISTED_PLACES), meaning: "Expected visits", still: Boolean(area) };
    if (busiest.isConnected) map.draw({ ...scene, still: Boolean(area) || map.shows(listed) });
  }

  const total = `${amount(hours.reduce((sum, each) => sum + each.visits, 0))} visits in 24 hours`;
  const content = [section("footfall", "Expected footfall", total, chart(hours, true, showHour)), busiest];
  return { subject, notices, content, scene };
}
