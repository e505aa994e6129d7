// Wording.

// Some logs number their categories, and a bare number would read as an id.
const category = (place) => place.category?.replace(/^\d+$/, "Category $&");

export const title = (place) => place.name ?? category(place) ?? place.place;

// What tells a place apart from others with its title.
export const subtitle = (place) => (place.name != null ? category(place) : place.category != null ? place.place : null);

export function percent(chance) {
  if (chance < 0.001) return "<0.1%";
  return chance >= 0.995 ? ">99%" : `${(100 * chance).toFixed(chance < 0.0995 ? 1 : 0)}%`;
}

export function amount(visits) {
  if (visits < 0.01) return "<0.01";
  return visits < 9.95 ? visits.toFixed(visits < 0.995 ? 2 : 1) : Math.round(visits).toLocaleString("en");
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const span = (horizon) => counted(parseInt(horizon), horizon.endsWith("h") ? "hour" : "day");

// These times are readings of a local clock. Calling them UTC stops the browser from shifting them.
function reading(parts) {
  const format = new Intl.DateTimeFormat("en-GB", { ...parts, timeZone: "UTC" });
  return (localTime) => format.format(new Date(`${localTime}Z`));
}

const DAY = { weekday: "short", day: "numeric", month: "short" };
const TIME = { hour: "2-digit", minute: "2-digit" };
export const day = reading(DAY);
export const dayAndTime = reading({ ...DAY, ...TIME });
export const clock = reading({ ...DAY, year: "numeric", ...TIME });

export const asOf = (time) => `as of ${!time ? "the log's end" : time === "now" ? time : clock(time)}`;
