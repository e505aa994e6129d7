// Drawing. Leaflet treats a string as HTML, so it is only ever given elements.

import { counted, element, percent, title } from "./text.js";

const TRAIL_VISITS = 8;
const LARGEST_RADIUS = 30;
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
let bubbles = new Map();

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
  bubbles = new Map();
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
    const icon = L.divIcon({ className: "here", iconSize: [16, 16] });
    L.marker(at(last), { icon, keyboard: false, zIndexOffset: -1000 })
      .bindTooltip(element("span", "", `Last visit: ${title(last)}`))
      .addTo(drawn);
  }
  return true;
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
  const radius = SMALLEST_RADIUS + (LARGEST_RADIUS - SMALLEST_RADIUS) * Math.sqrt(share);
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
  if (prediction.rank <= 3) {
    const label = element("span", "", title(prediction), " ", element("b", "", percent(prediction.probability)));
    marker.bindTooltip(label, { permanent: true, direction: "top", offset: [0, 4 - radius], className: "label" });
  }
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
