// What every page's script needs: elements built without markup, and calls to the server.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "circle", "text", "polygon", "pattern"]);

/** A new element. Strings among `children` stay text, so no name can become markup. */
export function element(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

export const byId = (id) => document.getElementById(id);

/** `fetch`, but anything other than success throws an Error that says why. */
export async function request(address, options = {}) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw new Error("the server does not answer; check that softbio is still running");
  }
  if (response.status === 401) location.assign("/sign-in");
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.detail ?? `the server answered ${response.status}`);
}

/** GET, or send `body` as JSON by `method`. Returns the answer's JSON. */
export async function requestJson(address, method = "GET", body = undefined) {
  const headers = { "content-type": "application/json" };
  return (await request(address, { method, headers, body: JSON.stringify(body) })).json();
}

/** Show `text` in a notice, or hide the notice if there is none. */
export function notify(notice, text) {
  notice.hidden = !text;
  if (notice.textContent !== (text ?? "")) notice.textContent = text ?? "";
}
