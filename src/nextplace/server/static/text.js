// Wording. Users' text enters the page only through `element`, as text nodes and never as markup.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null));
  return made;
}

export const title = (place) => place.name ?? place.place;

export const percent = (chance) =>
  chance < 0.001 ? "<0.1%" : `${(100 * chance).toFixed(chance < 0.0995 ? 1 : 0)}%`;

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// These times are readings of the user's clock. Calling them UTC stops the browser from shifting them.
const CLOCK = new Intl.DateTimeFormat("en-GB", {
  weekday: "short", day: "numeric", month: "short", year: "numeric",
  hour: "2-digit", minute: "2-digit", timeZone: "UTC",
});
export const clock = (localTime) => CLOCK.format(new Date(`${localTime}Z`));
