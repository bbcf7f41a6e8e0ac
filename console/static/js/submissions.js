// Each change is sent once: a double click is one click, and a control that awaits its reply sends nothing more.
// A request whose reply was lost is sent again under the same key, by which the console knows it.

const keys = new WeakMap();
// The controls that await a reply, or whose reply is taking the browser to another page.
let busy = new WeakSet();

document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button[hx-post], form button:not([type=button])")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

document.addEventListener(
  "htmx:confirm",
  (event) => {
    if (!busy.has(event.detail.elt)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

document.addEventListener("htmx:configRequest", ({ detail: { elt, verb, headers } }) => {
  if (verb !== "post") return;
  if (!keys.has(elt)) keys.set(elt, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  headers["Idempotency-Key"] = keys.get(elt);
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (requestConfig.verb !== "post") return;
  busy.add(elt);
  xhr.addEventListener("loadend", () => {
    if (xhr.status) keys.delete(elt);
    if (!xhr.getResponseHeader("HX-Redirect")) busy.delete(elt);
    const revision = xhr.getResponseHeader("Seatwarden-Revision");
    if (revision) elt.elements.revision.value = revision;
  });
});

// The Back button can bring a page back just as it was left.
window.addEventListener("pageshow", () => (busy = new WeakSet()));
