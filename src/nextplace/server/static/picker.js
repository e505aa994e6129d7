// A text field with suggestions, as ARIA's combobox. A datalist would lead with ids, and filter again by its own rules.

import { turns } from "./api.js";
import { element } from "./dom.js";

const PAUSE_MS = 150;

// `find(text)` gives the matches, `describe(match)` the nodes of one, and `choose(match)` takes the pick.
export function picker(input, { find, describe, choose, fail }) {
  const list = Object.assign(element("ul", "matches"), { id: `${input.id}-matches`, role: "listbox", ariaLabel: "Matches", tabIndex: -1 });
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list" }).setAttribute("aria-controls", list.id);
  input.closest(".picker").append(list);
  const takeTurn = turns();
  let matches, active, timer;

  function show(found) {
    matches = found;
    list.replaceChildren(...found.map((match, index) =>
      Object.assign(element("li", "", ...describe(match)), { id: `${list.id}-${index}`, role: "option", onclick: () => pick(match) })));
    list.hidden = !found.length;
    input.ariaExpanded = found.length > 0;
    activate(-1);
  }

  function activate(index) {
    active = index;
    [...list.children].forEach((option, each) => (option.ariaSelected = each === index));
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  function suggest(text) {
    const isLatest = takeTurn();
    clearTimeout(timer);
    activate(-1);
    timer = setTimeout(() => find(text).then((found) => isLatest() && show(found), fail), PAUSE_MS);
  }

  function close() {
    takeTurn();
    clearTimeout(timer);
    show([]);
  }

  function pick(match) {
    close();
    choose(match);
  }

  input.addEventListener("input", () => suggest(input.value.trim()));
  input.onfocus = () => input.select();
  input.onclick = () => list.hidden && suggest("");
  input.onblur = close;
  list.onmousedown = (event) => event.preventDefault(); // or the field would lose focus before the click
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const picking = event.key === "Enter" && active >= 0;
    if (step || picking) event.preventDefault();
    if (picking) pick(matches[active]);
    else if (step && list.hidden) suggest("");
    else if (step) activate(Math.min(Math.max(active + step, 0), matches.length - 1));
    else if (event.key === "Enter" || event.key === "Escape") close();
  };
  close();
}
