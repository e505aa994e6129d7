// Users' text enters the page only as text nodes, and never as markup.

export const $ = (id) => document.getElementById(id);

// Children that are null, undefined, false or "" are left out.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

// Asks the page for the answer to another question, such as `{ about: "person", user }`.
export const follow = (question) => document.dispatchEvent(new CustomEvent("follow", { detail: question }));
