// The Leaflet map and its bar. Leaflet treats a string as HTML, so it is only ever given elements.

import { $ } from "../dom.js";

export const map = L.map("map", {
  zoomControl: false, attributionControl: false, trackResize: false, zoomSnap: 0.25, minZoom: 1, maxZoom: 18,
}).setView([20, 0], 2);

$("scale").append(L.control.scale({ imperial: false, maxWidth: 70 }).addTo(map).getContainer());
$("zoom-in").onclick = () => map.zoomIn();
$("zoom-out").onclick = () => map.zoomOut();

export const located = (place) => place.lat != null;

// A position on the copy of the world that is nearest a longitude, so that the date line splits nothing.
export const beside = ({ lat, lon }, other) => L.latLng(lat, lon + 360 * Math.round((other - lon) / 360));

export const edges = (bounds) => ({
  south: bounds.getSouth(), west: bounds.getWest(), north: bounds.getNorth(), east: bounds.getEast(),
});
