// The form. A question is the values of its fields, with the place that was picked, if one was.

import { get } from "./api.js";
import { $, element } from "./dom.js";
import { picker } from "./picker.js";
import { counted, subtitle, title } from "./text.js";

const form = $("question");
const fields = form.elements;
const TEXTS = { about: "about", user: "user", search: "place", visit: "visit", window: "window", moment: "moment", at: "at", asOf: "as-of" };
const CHOICES = { newPlaces: "new-places", newVisitors: "new-visitors", inView: "in-view" };
let place = null;
let overview = {};
let lastRead = "";

// The form as it stands, which `fill` takes back.
export function values() {
  const read = (names, property) => Object.entries(names).map(([key, name]) => [key, fields[name][property]]);
  return { place, ...Object.fromEntries([...read(TEXTS, "value"), ...read(CHOICES, "checked")]) };
}

export function fill(question) {
  if (question.place) question = { ...question, search: title(question.place) };
  if ("place" in question) place = question.place;
  for (const [key, value] of Object.entries(question)) {
    if (key in TEXTS) fields[TEXTS[key]].value = value;
    if (key in CHOICES) fields[CHOICES[key]].checked = value;
  }
  arrange();
}

// Offers only what this model can answer.
export function suit(model) {
  overview = model;
  for (const each of form.querySelectorAll("[data-forecast]")) each.hidden = each.disabled = !model.forecasts;
  fill(model.forecasts ? {} : { about: "person", visit: fields.visit.value === "at" ? "at" : "" });
}

function arrange() {
  const about = fields.about.value;
  for (const each of form.querySelectorAll("[data-about]")) each.hidden = each.dataset.about !== about;
  $("at-field").hidden = about !== "person" || fields.visit.value !== "at";
  $("as-of-field").hidden = fields.moment.value !== "time";
}

function time(input) {
  const label = input.labels[0];
  if (label.hidden) return "";
  const name = label.textContent.trim();
  if (!input.value) throw new Error(`${name}: give the whole date, with the hour and minute.`);
  if (!input.validity.valid) throw new Error(`${name}: the year must be from ${parseInt(input.min)} to ${parseInt(input.max)}.`);
  return input.value;
}

// The question, with the service's names for its times. Throws if one of them is unusable.
export function read() {
  const question = values();
  lastRead = JSON.stringify(question);
  const [at, asOf] = [time($("at")), time($("as-of"))];
  const earliest = question.moment === "now" ? utcInHours(-12) : asOf; // no clock is further behind
  if (at && at < earliest) throw new Error("The visit cannot come before the question. Give it a later time.");
  const horizon = question.about === "place" ? question.window : question.visit.replace("at", "");
  return { ...question, user: question.user.trim(), search: question.search.trim(), at, horizon, as_of: asOf || question.moment };
}

export function whenChanged(ask, fail) {
  const row = (name, detail, checkins) => [element("span", "", element("b", "", name), " ", element("small", "", detail)), " ", element("small", "", counted(checkins, "check-in"))];
  const choose = (question) => {
    fill(question);
    ask();
  };
  picker($("user"), {
    find: (containing) => get("users", { containing }),
    describe: (match) => row(match.user, null, match.checkins),
    choose: ({ user }) => choose({ user }),
    fail,
  });
  picker($("place"), {
    find: (containing) => get("search", { containing }),
    describe: (match) => row(title(match), subtitle(match), match.checkins),
    choose: (match) => choose({ place: match }),
    fail,
  });
  $("place").addEventListener("input", () => (place = null));

  // A time starts near the question's, so that the calendar opens there.
  const end = () => overview.end?.slice(0, 16) ?? "";
  $("moment").addEventListener("change", () => ($("as-of").value ||= end()));
  $("visit").addEventListener("change", () => {
    if (fields.visit.value === "at") $("at").value ||= { now: utcInHours(24), time: $("as-of").value }[fields.moment.value] ?? end();
  });
  // A time that is half typed is no mistake until its field is left.
  for (const input of [$("at"), $("as-of")]) input.onblur = () => !usable(input) && ask();
  form.onchange = ({ target }) => {
    arrange();
    // A field also reports a change when it is left after a pick, and asking again would swallow the click that left it.
    if (JSON.stringify(values()) !== lastRead && (target.type !== "datetime-local" || usable(target))) ask();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
}

const utcInHours = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString().slice(0, 16);
const usable = (input) => input.value && input.validity.valid;
