// Calls to the service. Every failure becomes an error that names its cause. The token is kept only in memory.

let token = "";
let accepted = false;

// A refusal for want of the token, from whichever call, is announced as the event "locked".
function locked(message) {
  document.dispatchEvent(new CustomEvent("locked", { detail: message }));
  return new Error(message);
}

export function useToken(typed) {
  const text = typed.trim();
  const odd = text.match(/[^!-~]/u)?.[0];
  if (odd) {
    const what = /\s/.test(odd) ? "a space" : `the character ${odd}`;
    throw locked(`This has ${what} in it, but a token has only Latin letters, digits and plain punctuation. Copy it again, with no quotes.`);
  }
  [token, accepted] = [text, false];
}

function whyLocked() {
  if (!token) return "Enter the token that the service was started with.";
  return accepted ? "The service's token has changed. Enter the new one." : "That is not the service's token.";
}

function whyNoAnswer({ ok, status, statusText }) {
  const said = `${status} ${statusText}`.trim();
  if (ok) return "Something other than nextplace answered, such as a proxy's sign-in page. Reload this page.";
  if (status === 500) return `The service failed (${said}). Its terminal shows why.`;
  return `A proxy answered ${said} in place of the service. Is nextplace serve running behind it?`;
}

async function call(address, options) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(address, { ...options, headers }).catch(() => {
    throw new Error("The service does not answer. Is nextplace serve still running?");
  });
  const content = await reply.json().catch(() => null);
  if (reply.status === 401 && content?.detail) throw locked(whyLocked());
  if (!reply.ok || content === null) throw new Error(typeof content?.detail === "string" ? content.detail : whyNoAnswer(reply));
  accepted = true;
  return content;
}

const given = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null && value !== ""));

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(given(query))}`);
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(given(body)) });

// For work that newer work may overtake. Each call gives a check of whether it is still the latest.
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}
