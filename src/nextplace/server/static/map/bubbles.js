// The ranked places. A bubble that would overlap a better one moves aside, with a line back to its place.

import { element } from "../dom.js";
import { title } from "../text.js";
import { map } from "./frame.js";
import { spread } from "./spread.js";

const LABELS = 5;
const SMALLEST_RADIUS = 12; // room for the rank, and for a finger
const LAST_VISIT_RADIUS = 9;
const RING = 4;

const markers = L.layerGroup().addTo(map);
const annotations = L.layerGroup().addTo(map);
let bubbles = [];
let fixed = [];
map.on("zoomend resize", () => arrange());

export const markerOf = (rank) => bubbles.find((each) => each.mark.rank === rank)?.marker;

// `at` gives a place's position, and `popup` its content. `last` is the last visit, if it has a position.
export function drawBubbles(marks, last, at, popup) {
  markers.clearLayers();
  bubbles = marks.map((mark, index) => bubble(mark, at(mark), index, mark.place === last?.place, popup));
  fixed = [];
  if (last && !marks.some((mark) => mark.place === last.place)) {
    const icon = L.divIcon({ className: "last", iconSize: [2 * LAST_VISIT_RADIUS, 2 * LAST_VISIT_RADIUS] });
    L.marker(at(last), { icon, keyboard: false, title: `Last visit: ${title(last)}` }).bindPopup(() => popup(last)).addTo(markers);
    fixed = [{ position: at(last), radius: LAST_VISIT_RADIUS }];
  }
  arrange();
}

function bubble(mark, position, index, isLast, popup) {
  const largest = map.getSize().x < 600 ? 21 : 30;
  const radius = Math.round(SMALLEST_RADIUS + (largest - SMALLEST_RADIUS) * Math.sqrt(mark.share));
  const face = element("span", "", mark.rank && String(mark.rank));
  face.style.fontSize = `${Math.round(7 + radius * 0.4)}px`;
  const icon = L.divIcon({ className: isLast ? "bubble again" : "bubble", html: face, iconSize: [2 * radius, 2 * radius] });
  // Leaflet adds a marker's height on the screen to this.
  const marker = L.marker(position, { icon, title: title(mark), zIndexOffset: 1e6 - 1e4 * index })
    .bindPopup(() => popup(mark), { offset: [0, 10 - radius] })
    .addTo(markers);
  marker.getElement().ariaLabel = [mark.rank, title(mark), mark.value, isLast && "the last visit"].filter(Boolean).join(", ");
  return { mark, position, marker, radius: radius + (isLast ? RING : 0) };
}

function arrange() {
  annotations.clearLayers();
  const circle = ({ position, radius }) => ({ ...map.latLngToContainerPoint(position), radius });
  spread(bubbles.map(circle), fixed.map(circle), map.getSize()).forEach(({ x, y }, index) => {
    const { marker, position } = bubbles[index];
    const moved = !map.latLngToContainerPoint(position).equals([x, y]);
    marker.setLatLng(moved ? map.containerPointToLatLng([x, y]) : position);
    if (!moved) return;
    L.polyline([position, marker.getLatLng()], { className: "leader", weight: 1.5, interactive: false }).addTo(annotations);
    L.circleMarker(position, { className: "pin", radius: 2.5, stroke: false, interactive: false }).addTo(annotations);
  });
  const taken = markers.getLayers().map((each) => each.getElement().getBoundingClientRect());
  for (const each of bubbles.slice(0, map.getSize().x < 600 ? LABELS - 2 : LABELS)) label(each, taken);
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;

// A label takes the first side of its bubble where it covers nothing, or is left out.
function label({ mark, marker, radius }, taken) {
  const frame = map.getContainer().getBoundingClientRect();
  const sides = { top: [0, -radius], right: [radius, 0], left: [-radius, 0], bottom: [0, radius] };
  for (const [direction, offset] of Object.entries(sides)) {
    const content = element("span", "", element("span", "", title(mark)), " ", element("b", "", mark.value));
    const tooltip = L.tooltip(marker.getLatLng(), { content, direction, offset, permanent: true, opacity: 1, className: "label" });
    const shown = Object.assign(tooltip.addTo(annotations).getElement(), { ariaHidden: true });
    tooltip.on("remove", () => shown.remove()); // or it would fade out in view
    const box = shown.getBoundingClientRect();
    if (inside(box, frame) && !taken.some((other) => overlap(box, other))) return void taken.push(box);
    annotations.removeLayer(tooltip);
  }
}
