// The form and the lists. Neither the token nor the chosen user is kept in the address or in storage.

import * as map from "./map.js";
import { clock, counted, element, percent, title } from "./text.js";

const LISTED_VISITS = 8;
const $ = (id) => document.getElementById(id);

async function call(path, { query, body } = {}) {
  const headers = {};
  if ($("token").value) headers.Authorization = `Bearer ${$("token").value.trim()}`;
  if (body) headers["Content-Type"] = "application/json";
  const address = query ? `${path}?${new URLSearchParams(query)}` : path;
  const reply = await fetch(address, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The service does not answer. Is nextplace serve still running?");
  });
  const locked = reply.status === 401;
  $("unlock").hidden = !locked;
  $("question").hidden = locked;
  if (locked) throw new Error($("token").value ? "That is not the token." : "Enter the token that the service was started with.");
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply.json();
}

function say(text) {
  $("message").textContent = text;
  $("message").hidden = !text;
}

const reporting = (action) => (event) => {
  if (event?.type === "submit") event.preventDefault();
  action().catch((error) => say(error.message));
};

async function suggestUsers() {
  const users = await call("users", { query: { containing: $("user").value } });
  $("users").replaceChildren(...users.map(({ user, checkins }) => new Option(counted(checkins, "check-in"), user)));
  return users;
}

let latest = 0;

async function predict() {
  const mine = ++latest;
  const [user, at, as_of] = [$("user").value.trim(), $("at").value, $("as-of").value];
  const asked = { ...(user && { user }), ...(at && { at }), ...(as_of && { as_of }) };
  $("any-time").hidden = !at && !as_of;
  const [answer, history] = await Promise.all([
    call("predict", { body: { ...asked, new_only: $("new-only").checked, explain: true } }),
    user ? call("history", { query: asked }) : { checkins: 0, visits: [] },
  ]).catch((error) => {
    if (mine === latest) show({ predictions: [] }, { checkins: 0, visits: [] }, at);
    throw error;
  });
  if (mine !== latest) return;
  show(answer, history, at);
  say(answer.notices.join(" "));
}

function show({ predictions }, { checkins, visits }, at) {
  $("next").hidden = !predictions.length;
  $("when").textContent = at ? clock(at) : "at any time";
  $("predictions").replaceChildren(...predictions.map((each) => predictionRow(each, predictions[0].probability)));
  $("past").hidden = !visits.length;
  $("total").textContent = `of ${counted(checkins, "check-in")}`;
  $("visits").replaceChildren(...visits.slice(-LISTED_VISITS).reverse().map(visitRow));
  $("no-positions").hidden = map.draw(visits, predictions) || !predictions.length;
}

function predictionRow(prediction, best) {
  const bar = element("i");
  bar.style.width = `${best ? (100 * prediction.probability) / best : 0}%`;
  const button = element(
    "button", "",
    element("span", "rank", String(prediction.rank)),
    element("span", "place", element("b", "", title(prediction)), prediction.category && element("small", "", prediction.category)),
    element("span", "chance", percent(prediction.probability)),
    element("span", "bar", bar),
    prediction.reason ? element("span", "reason", prediction.reason) : null,
  );
  button.onpointerenter = () => map.highlight(prediction.rank, true);
  button.onpointerleave = () => map.highlight(prediction.rank, false);
  button.onclick = () => {
    $("stage").scrollIntoView({ block: "nearest", behavior: "smooth" });
    map.reveal(prediction.rank);
  };
  return element("li", "", button);
}

const visitRow = (visit) => element("li", "", element("span", "", title(visit)), element("time", "", clock(visit.local_time)));

async function start() {
  const { model, checkins, users } = await call("health");
  $("model").textContent = `${model} · ${counted(checkins, "check-in")} · ${counted(users, "user")}`;
  $("user").value ||= (await suggestUsers())[0]?.user ?? "";
  await predict();
}

map.whenMoved((box) => call("places", { query: box }).catch(() => []));
$("unlock").onsubmit = reporting(start);
$("question").onsubmit = $("question").onchange = reporting(predict);
$("user").oninput = reporting(suggestUsers);
$("user").onfocus = () => $("user").select();
$("any-time").onclick = reporting(() => {
  $("at").value = $("as-of").value = "";
  return predict();
});
$("streets").onclick = () => {
  const shown = $("streets").getAttribute("aria-pressed") !== "true";
  $("streets").setAttribute("aria-pressed", shown);
  $("streets").firstElementChild.textContent = shown ? "Hide streets" : "Show streets";
  map.showStreets(shown);
};
const handed = new URLSearchParams(location.hash.slice(1)).get("token");
if (handed) {
  $("token").value = handed;
  window.history.replaceState(null, "", location.pathname);
}
reporting(start)();
