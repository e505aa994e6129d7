// Asks the form's question and shows its answer. The tab's history holds the questions, and the address holds nothing.

import { aboutCity } from "./answers/city.js";
import { aboutPerson } from "./answers/person.js";
import { aboutPlace } from "./answers/place.js";
import { get, turns, useToken } from "./api.js";
import { $, element } from "./dom.js";
import * as map from "./map/map.js";
import * as form from "./question.js";
import { asOf, counted } from "./text.js";

const REFRESH_MS = 10_000;
// Each gives a `subject`, perhaps a `detail`, the `content` of the panel, `notices`, and a `scene` for the map.
// A `warning` goes under the form, which on a phone is all that is in view.
const ANSWERS = { person: aboutPerson, place: aboutPlace, city: aboutCity };
const takeTurn = turns();
let overview = null;

function wait(waiting) {
  $("answer").replaceChildren();
  $("answer").ariaBusy = waiting;
  $("status").textContent = waiting ? "Predicting…" : "";
  document.body.classList.toggle("waiting", waiting);
  map.clear();
}

function fail({ message }) {
  takeTurn();
  wait(false);
  $("error").textContent = message;
  $("error").scrollIntoView({ block: "nearest" });
}

async function ask() {
  const isLatest = takeTurn();
  try {
    $("error").textContent = "";
    wait(true);
    await refresh();
    if (!isLatest()) return;
    history.replaceState(form.values(), "");
    const question = form.read();
    const { subject, detail, content, notices = [], warning = "", scene } = await ANSWERS[question.about](question, overview);
    if (!isLatest()) return;
    wait(false);
    $("error").textContent = warning;
    $("status").append(subject, " ", element("small", "", detail && `${detail} · `, asOf(question.as_of)));
    const unmapped = map.draw(scene, overview) ? [] : ["Nothing here has a position, so there is no map."];
    $("answer").append(...[...new Set(notices), ...unmapped].map((text) => element("p", "notice", text)), ...content.filter(Boolean));
  } catch (error) {
    if (isLatest()) fail(error);
  }
}

async function refresh() {
  overview = await get("overview");
  $("model").textContent = `${overview.model} · ${counted(overview.checkins, "check-in")} · ${counted(overview.users, "user")}`;
  form.suit(overview);
}

// New check-ins only change the header. A removal or a refit may have made the answer untrue.
// Of a model in shards the revision is that of one, so a removal from another shows only in the count.
async function keepUp() {
  if (document.hidden || $("question").hidden) return;
  const before = overview;
  await refresh().catch(() => ($("model").textContent &&= "The service does not answer"));
  if (overview.revision !== before.revision || overview.checkins < before.checkins) ask();
}

async function start(token) {
  try {
    useToken(token);
    await refresh();
    form.fill(history.state ?? { user: (await get("users"))[0]?.user ?? "" });
    $("reference").target = token ? "_blank" : ""; // leaving this page would forget the token
    if (!$("unlock").hidden) $("status").focus({ preventScroll: true });
    $("unlock").hidden = true;
    $("question").hidden = false;
    await ask();
  } catch (error) {
    fail(error);
  }
}

document.addEventListener("locked", ({ detail }) => {
  fail({ message: detail });
  $("model").textContent = "";
  $("question").hidden = $("stage").hidden = true;
  $("unlock").hidden = false;
  $("token").focus();
  $("token").select();
});
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  start($("token").value);
};

document.addEventListener("follow", ({ detail }) => {
  history.pushState(null, "");
  form.fill(detail);
  $("status").focus(); // the link that had the focus is about to go
  ask();
});
window.onpopstate = ({ state }) => {
  if (!state || $("question").hidden) return;
  form.fill(state);
  ask();
};
form.whenChanged(ask, fail);
map.whenMoved(() => form.values().about === "city" && form.values().inView && ask());
setInterval(keepUp, REFRESH_MS);
window.onfocus = keepUp;

function startFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? $("token").value;
  history.replaceState(history.state, "", location.pathname);
  start(token);
}
window.onhashchange = startFromAddress;
startFromAddress();
