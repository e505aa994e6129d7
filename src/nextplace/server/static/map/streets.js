// Street tiles: the only requests to another site, and only after a press of the button.

import { $ } from "../dom.js";
import { map } from "./frame.js";

const HOST = "tile.openstreetmap.org";
const tiles = L.tileLayer(`https://${HOST}/{z}/{x}/{y}.png`, { referrerPolicy: "origin" }); // their servers ask for one
const report = (text) => ($("streets-error").textContent = text);
let failed = false;

tiles.on({
  loading: () => (failed = false),
  tileerror: () => {
    failed = true;
    report(`Streets did not load from ${HOST}. You may be offline, or it may be blocked or busy.`);
  },
  load: () => failed || report(""),
  remove: () => report(""),
});

$("streets").onclick = () => {
  const shown = !map.hasLayer(tiles);
  shown ? tiles.addTo(map) : tiles.remove();
  $("streets").firstElementChild.textContent = shown ? "Hide streets" : "Show streets";
  $("credit").hidden = !shown;
};
