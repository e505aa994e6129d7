// A small bar chart of visits by period. An unseen slider picks a bar, for the keyboard and screen readers.

import { element } from "../dom.js";
import { amount, day, dayAndTime } from "../text.js";

// `periods` have a `start` and `visits`, and perhaps `low` and `high`. The busiest is picked at first.
export function chart(periods, hourly, picked = () => {}) {
  const name = hourly ? dayAndTime : day;
  const most = Math.max(...periods.map((each) => each.visits), 1e-9);
  // An interval's ends are whole numbers, and would dwarf bars that are all below 1.
  const ranged = most >= 1 && "high" in periods[0];
  const top = Math.max(most, ...periods.map((each) => (ranged ? each.high : 0)));
  const height = (visits) => `${(100 * visits) / top}%`;
  const readout = Object.assign(element("p", "readout"), { ariaHidden: true });
  const slider = Object.assign(element("input"), { type: "range", max: periods.length - 1, ariaLabel: hourly ? "Hour" : "Day" });

  const columns = periods.map(({ visits, low, high }, index) => {
    const [range, bar] = [element("i", "range"), element("i", "mean")];
    if (ranged) Object.assign(range.style, { bottom: height(low), height: height(high - low) });
    bar.style.height = height(visits);
    return Object.assign(element("span", "", range, bar), { onclick: () => (pick(index), slider.focus({ preventScroll: true })) });
  });

  function pick(index) {
    const { start, visits, low, high } = periods[index];
    const likely = high == null ? "" : ` (80%: ${low === high ? low : `${low} to ${high}`})`;
    readout.replaceChildren(element("span", "", name(start)), " ", element("span", "", element("b", "", amount(visits)), ` expected${likely}`));
    Object.assign(slider, { value: index, ariaValueText: readout.textContent });
    columns.forEach((column, each) => column.classList.toggle("picked", each === index));
    picked(index);
  }

  slider.oninput = () => pick(slider.valueAsNumber);
  pick(periods.reduce((best, each, index) => (each.visits > periods[best].visits ? index : best), 0));
  const ends = [periods[0], periods.at(-1)].map((each) => element("span", "", name(each.start)));
  return element("div", "chart", readout, element("div", "columns", slider, ...columns), element("p", "axis", ...ends));
}
