// Draws an answer's scene. `marks` are its ranked places, `visits` a person's past, and `crowd` more places with a `share`.
// With `choosing`, a click on a place asks about it. With `still`, the view stays as it is.

import { $, button, element, follow } from "../dom.js";
import { counted, subtitle, title } from "../text.js";
import { whenClicked } from "./backdrop.js";
import { drawBubbles, markerOf } from "./bubbles.js";
import { beside, edges, located, map } from "./frame.js";
import "./streets.js";

export { located };

const TRAIL_VISITS = 8;
const EMPTY = { marks: [], visits: [], crowd: [] };
const shapes = L.layerGroup().addTo(map);
let scene = EMPTY;
let linked = false;
let steering = false;

L.Popup.mergeOptions({ closeButton: false, maxWidth: 260, maxHeight: 220 });

export const area = () => ($("stage").hidden ? null : edges(map.getBounds()));
export const shows = (places) => places.filter(located).every((place) => map.getBounds().contains(beside(place, map.getCenter().lng)));
export const highlight = (rank, on) => markerOf(rank)?.getElement().classList.toggle("lit", on);

export function reveal(rank) {
  if (markerOf(rank)?.openPopup()) $("stage").scrollIntoView({ block: "nearest" });
}

// For moves that the user makes, and not those that bring a scene or a popup into view.
export function whenMoved(react) {
  let forPopup = false;
  map.on("autopanstart", () => (forPopup = true));
  map.on("moveend", () => {
    if (!steering && !forPopup) react();
    forPopup = false;
  });
}

export function clear() {
  scene = EMPTY;
  map.closePopup();
  render();
}

// Returns false, and hides the map, if the scene has places and none has a position.
export function draw(given, { forecasts = linked } = {}) {
  [scene, linked] = [{ ...EMPTY, ...given }, forecasts];
  const places = [...scene.marks, ...scene.visits, ...scene.crowd];
  if (!places.length) return true;
  const mapped = places.some(located);
  $("stage").hidden = !mapped;
  if (mapped) {
    drawLegend();
    frame();
  }
  return mapped;
}

function drawLegend() {
  const { marks, visits, meaning } = scene;
  const keys = { marked: marks.length && meaning, last: lastVisit() && "Last visit", visited: visits.length && "Visited", other: "Other places" };
  $("legend").replaceChildren(...Object.entries(keys).filter(([, text]) => text).map(([key, text]) => element("li", "", element("i", `key-${key}`), text)));
}

const lastVisit = () => scene.visits.slice(-1).find(located);

function frame() {
  const wanted = [...scene.marks, ...scene.visits.slice(-1)].filter(located);
  const places = wanted.length ? wanted : [...scene.visits, ...scene.crowd].filter(located);
  steering = true;
  map.invalidateSize();
  if (places.length && !scene.still && !(scene.choosing && map.getZoom() >= 12 && shows(places))) {
    const margin = Math.min(80, map.getSize().y / 7);
    const bounds = L.latLngBounds(places.map((place) => beside(place, places[0].lon)));
    map.fitBounds(bounds, { padding: [margin, margin], maxZoom: scene.choosing ? 15 : 16, animate: false });
  }
  steering = false;
  render();
}

// A new width needs a new fit. The height also changes as the bar or a phone's keyboard does, and that keeps the view.
new ResizeObserver(() => {
  if ($("stage").hidden) return;
  if (map.getSize().x !== $("map").clientWidth) return frame();
  steering = true;
  map.invalidateSize();
  steering = false;
}).observe($("map"));

function render() {
  const [marks, visits, crowd] = [scene.marks, scene.visits, scene.crowd].map((places) => places.filter(located));
  const [last, middle] = [lastVisit(), map.getCenter().lng];
  const at = (place) => beside(place, middle);
  shapes.clearLayers();
  drawVisits(visits, at);
  drawCircles(crowd.map((place) => ({ ...place, radius: 2 + 20 * Math.sqrt(place.share) })), at, "crowd");
  for (const mark of last ? marks : []) {
    const style = { className: "arc", weight: 1 + 3.5 * mark.share, opacity: 0.22 + 0.5 * mark.share, interactive: false };
    L.polyline(arc(at(last), at(mark)), style).addTo(shapes);
  }
  drawBubbles(marks, last, at, popup);
}

function drawVisits(visits, at) {
  L.polyline(visits.slice(-TRAIL_VISITS).map(at), { className: "trail", weight: 1.5, interactive: false }).addTo(shapes);
  const places = [...Map.groupBy(visits, (visit) => visit.place).values()]
    .map((all) => ({ ...all[0], value: counted(all.length, "visit"), radius: Math.min(3 + Math.sqrt(all.length), 12) }));
  drawCircles(places, at, "visit");
}

// The places at one position share a circle and its popup. Smaller circles lie on top.
function drawCircles(places, at, className) {
  const bySize = places.toSorted((a, b) => b.radius - a.radius);
  for (const all of Map.groupBy(bySize, ({ lat, lon }) => `${lat},${lon}`).values()) {
    L.circleMarker(at(all[0]), { className, radius: all[0].radius, weight: 1 }).bindPopup(() => element("div", "", ...all.map(popup))).addTo(shapes);
  }
}

function arc(from, to) {
  const [a, b] = [map.project(from, 18), map.project(to, 18)];
  const bow = L.point(b.y - a.y, a.x - b.x).multiplyBy(0.6);
  return Array.from({ length: 25 }, (_, step) => {
    const t = step / 24;
    return map.unproject(a.add(b.subtract(a).multiplyBy(t)).add(bow.multiplyBy(t * (1 - t))), 18);
  });
}

function popup(place) {
  return element(
    "div", "popup",
    element("b", "", title(place), place.value && ` · ${place.value}`),
    ...[subtitle(place), place.reason].map((text) => text && element("p", "", text)),
    linked && !(scene.choosing && place === scene.marks[0]) && button("link", () => follow({ about: "place", place }), "Visitors and footfall"),
  );
}

whenClicked((position, places) => {
  if (scene.choosing && places.length === 1) return follow({ about: "place", place: places[0] });
  const content = element("div", "", ...places.map((place) => popup({ ...place, value: counted(place.checkins, "check-in") })));
  L.popup().setLatLng(position).setContent(content).openOn(map);
});
