// Drawing. Leaflet treats a string as HTML, so it is only ever given elements.

import { counted, element, percent, title } from "./text.js";

const TRAIL_VISITS = 8;
const LABELS = 5;
const SMALLEST_RADIUS = 10; // leaves room for the rank

const map = L.map("map", { zoomControl: false, zoomSnap: 0.25, minZoom: 1, maxZoom: 18 }).setView([20, 0], 2);
map.attributionControl.setPrefix(false);
L.control.zoom({ position: "bottomright" }).addTo(map);
L.control.scale({ imperial: false }).addTo(map);

const streets = L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", {
  attribution: '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors',
  referrerPolicy: "origin", // their servers ask for a referrer
});
const canvas = L.canvas({ pane: "tilePane" });
const backdrop = L.layerGroup().addTo(map);
const drawn = L.layerGroup().addTo(map);
const labels = L.layerGroup().addTo(map);
let bubbles = new Map();
let labelled = [];
map.on("zoomend", () => placeLabels());

const located = (place) => place.lat != null;
// The copy of a longitude that is nearest another, so that nothing is split by the date line.
const beside = (lon, other) => lon + 360 * Math.round((other - lon) / 360);

export function showStreets(shown) {
  shown ? streets.addTo(map) : streets.remove();
  shown ? backdrop.remove() : backdrop.addTo(map);
}

export function whenMoved(placesIn) {
  let latest = 0;
  map.on("moveend", async () => {
    const mine = ++latest;
    const box = map.getBounds().pad(0.2);
    const positions = await placesIn({
      south: box.getSouth(), west: box.getWest(), north: box.getNorth(), east: box.getEast(),
    });
    if (mine !== latest) return;
    backdrop.clearLayers();
    const style = { renderer: canvas, radius: 2, stroke: false, fillColor: "#8892a4", fillOpacity: 0.42, interactive: false };
    for (const [lat, lon] of positions) L.circleMarker([lat, beside(lon, box.getCenter().lng)], style).addTo(backdrop);
  });
}

export function highlight(rank, on) {
  bubbles.get(rank)?.getElement()?.classList.toggle("lit", on);
}

export function reveal(rank) {
  bubbles.get(rank)?.openPopup();
}

// Returns whether anything had a position.
export function draw(allVisits, allPredictions) {
  const [visits, predictions] = [allVisits.filter(located), allPredictions.filter(located)];
  drawn.clearLayers();
  labels.clearLayers();
  bubbles = new Map();
  labelled = [];
  const last = visits.at(-1);
  const anchor = last ?? predictions[0];
  if (!anchor) return false;
  const at = (place) => L.latLng(place.lat, beside(place.lon, anchor.lon));

  const points = [anchor, ...predictions].map(at);
  const margin = Math.min(80, map.getSize().y / 7);
  map.fitBounds(L.latLngBounds(points), { padding: [margin, margin], maxZoom: 16, animate: false });

  drawVisits(visits, at);
  const best = Math.max(...predictions.map((each) => each.probability), 1e-9);
  for (const prediction of predictions) {
    const share = prediction.probability / best;
    if (last) {
      const style = { className: "arc", weight: 1 + 3.5 * share, opacity: 0.22 + 0.5 * share, interactive: false };
      L.polyline(arc(at(last), at(prediction)), style).addTo(drawn);
    }
    bubbles.set(prediction.rank, bubble(prediction, at(prediction), share).addTo(drawn));
  }
  if (last) {
    // When the last place is also a prediction, its mark becomes a ring around the bubble.
    const again = bubbles.get(predictions.find((each) => each.place === last.place)?.rank);
    const size = again ? 2 * radiusOf(again) + 8 : 18;
    const icon = L.divIcon({ className: again ? "here ring" : "here", iconSize: [size, size] });
    L.marker(at(last), { icon, keyboard: false, zIndexOffset: -1000 })
      .bindTooltip(element("span", "", `Last visit: ${title(last)}`))
      .addTo(drawn);
  }
  labelled = predictions.slice(0, LABELS);
  placeLabels();
  return true;
}

const radiusOf = (marker) => marker.getIcon().options.iconSize[0] / 2;
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// Each label takes the first side of its bubble where it covers nothing, or is left out.
function placeLabels() {
  labels.clearLayers();
  const taken = [...document.querySelectorAll(".bubble, .here:not(.ring), #legend, #streets")].map((each) => each.getBoundingClientRect());
  const frame = map.getContainer().getBoundingClientRect();
  for (const prediction of labelled) {
    const marker = bubbles.get(prediction.rank);
    const gap = radiusOf(marker);
    for (const [direction, offset] of Object.entries({ top: [0, -gap], right: [gap, 0], left: [-gap, 0], bottom: [0, gap] })) {
      const content = element("span", "", title(prediction), " ", element("b", "", percent(prediction.probability)));
      const label = L.tooltip(marker.getLatLng(), { content, direction, offset, permanent: true, opacity: 1, className: "label" });
      const box = label.addTo(labels).getElement().getBoundingClientRect();
      if (box.left >= frame.left && box.right <= frame.right && !taken.some((other) => overlap(box, other))) {
        taken.push(box);
        break;
      }
      label.getElement().hidden = true; // or it would fade out in view
      labels.removeLayer(label);
    }
  }
}

function drawVisits(visits, at) {
  L.polyline(visits.slice(-TRAIL_VISITS).map(at), { className: "trail", weight: 1.5, interactive: false }).addTo(drawn);
  const counts = new Map();
  for (const visit of visits) counts.set(visit.place, [visit, (counts.get(visit.place)?.[1] ?? 0) + 1]);
  for (const [visit, count] of counts.values()) {
    L.circleMarker(at(visit), { className: "visit", radius: Math.min(3 + Math.sqrt(count), 12), weight: 1 })
      .bindTooltip(element("span", "", `${title(visit)}: ${counted(count, "visit")}`))
      .addTo(drawn);
  }
}

function bubble(prediction, position, share) {
  const largest = map.getSize().x < 600 ? 22 : 32;
  const radius = SMALLEST_RADIUS + (largest - SMALLEST_RADIUS) * Math.sqrt(share);
  const face = element("span", "", String(prediction.rank));
  face.style.fontSize = `${Math.round(7 + radius * 0.4)}px`;
  const icon = L.divIcon({ className: "bubble", html: face, iconSize: [2 * radius, 2 * radius] });
  const popup = element(
    "div", "popup",
    element("b", "", `${title(prediction)} · ${percent(prediction.probability)}`),
    prediction.reason && element("p", "", prediction.reason),
  );
  // Smaller bubbles lie on top, so that none is hidden.
  const marker = L.marker(position, { icon, title: title(prediction), zIndexOffset: 100 * prediction.rank });
  return marker.bindPopup(popup, { closeButton: false, offset: [0, 10 - radius] });
}

function arc(from, to) {
  const [a, b] = [map.project(from, 18), map.project(to, 18)];
  const bow = L.point(b.y - a.y, a.x - b.x).multiplyBy(0.6);
  return Array.from({ length: 25 }, (_, step) => {
    const t = step / 24;
    return map.unproject(a.add(b.subtract(a).multiplyBy(t)).add(bow.multiplyBy(t * (1 - t))), 18);
  });
}
