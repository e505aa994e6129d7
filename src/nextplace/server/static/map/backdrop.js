// The model's other places, as grey dots that can be clicked.

import { get, turns } from "../api.js";
import { $ } from "../dom.js";
import { beside, edges, map } from "./frame.js";

const ROUNDING = 1e-5; // of the dots' positions, in degrees
const REACH_PIXELS = 9;

map.createPane("backdrop").style.zIndex = 300; // between the tiles and the answer
const renderer = L.canvas({ pane: "backdrop", tolerance: REACH_PIXELS - 2 });
const dots = L.featureGroup().addTo(map);
const takeTurn = turns();
const report = (error) => ($("places-error").textContent = error ? `Cannot show the other places. ${error.message}` : "");

map.on("moveend", async () => {
  if ($("stage").hidden) return;
  const isLatest = takeTurn();
  const positions = await get("places", edges(map.getBounds().pad(0.2))).catch((error) => void report(error));
  if (!positions || !isLatest()) return;
  report(null);
  dots.clearLayers();
  const style = { renderer, radius: 2, stroke: false, fillColor: "#8892a4", fillOpacity: 0.42, bubblingMouseEvents: false };
  const middle = map.getCenter().lng;
  for (const [lat, lon] of positions) L.circleMarker(beside({ lat, lon }, middle), style).addTo(dots);
});

// Calls back with the position of the dot nearest a click, and all the places that are there.
export function whenClicked(found) {
  dots.on("click", ({ originalEvent }) => {
    const click = map.mouseEventToLayerPoint(originalEvent);
    const distance = (dot) => map.latLngToLayerPoint(dot.getLatLng()).distanceTo(click);
    const position = dots.getLayers().reduce((a, b) => (distance(b) < distance(a) ? b : a)).getLatLng();
    const { lat, lng } = position;
    get("search", { south: lat - ROUNDING, north: lat + ROUNDING, west: lng - ROUNDING, east: lng + ROUNDING })
      .then((places) => places.length && found(position, places), report);
  });
}
