// Keeps each `data-live="topics"` region up to date. The socket says only what changed; the page then reads it again.

import { morph } from "./morph.js";

export const root = document.querySelector("meta[name=root]").content;

const RECONNECT_MS = 1000;
// After each read a source rests, so that however busy the agents are, a page takes a small share of the console's time.
const REST_FACTOR = 4;
const ACTIVITY_REST_MS = 1000;
const SIGNED_OUT = 4401;

const sources = new Map();
const sourceOf = (region) => region.dataset.source ?? location.pathname + location.search;
const regions = () => [...document.querySelectorAll("[data-live]")];

class Source {
  due = Infinity;
  reading = false;
  readAt = -Infinity;
  took = 0;

  constructor(url) {
    this.url = url;
  }

  want(rest) {
    this.due = Math.min(this.due, this.readAt + Math.max(rest, this.took * REST_FACTOR));
    this.schedule();
  }

  schedule() {
    clearTimeout(this.timer);
    if (this.reading || this.due === Infinity) return;
    this.timer = setTimeout(() => this.read(), Math.max(0, this.due - performance.now()));
  }

  async read() {
    const began = (this.readAt = performance.now());
    [this.reading, this.due] = [true, Infinity];
    try {
      const reply = await fetch(this.url, { headers: { "Seatwarden-Refresh": "1" } });
      if (reply.redirected) location.reload();
      else if (reply.ok) this.show(new DOMParser().parseFromString(await reply.text(), "text/html"));
    } catch (error) {
      // The console is out of reach. The socket notices that too, and reads everything again once it is back.
      if (!(error instanceof TypeError)) throw error;
    } finally {
      [this.reading, this.took] = [false, Math.min(performance.now() - began, ACTIVITY_REST_MS)];
      this.schedule();
    }
  }

  show(page) {
    for (const region of regions().filter((each) => sourceOf(each) === this.url)) {
      const fresh = page.getElementById(region.id);
      // A control that awaits its reply must stay, since the reply is announced on it.
      const busy = region.querySelector(".htmx-request");
      busy?.addEventListener("htmx:afterRequest", () => this.want(0), { once: true });
      if (busy || !fresh) continue;
      morph(region, fresh);
      htmx.process(region);
      region.dispatchEvent(new CustomEvent("refreshed", { bubbles: true }));
    }
  }
}

function want(region, rest) {
  // A tab that nobody sees catches up when it is shown.
  if (document.hidden && !("urgent" in region.dataset)) return;
  const url = sourceOf(region);
  if (!sources.has(url)) sources.set(url, new Source(url));
  sources.get(url).want(rest);
}

export function refresh() {
  for (const region of regions()) want(region, 0);
}

function onMessage(message) {
  for (const region of regions()) {
    const { live, seat, rest } = region.dataset;
    const elsewhere = seat && !message.seats.includes(seat);
    const topics = live.split(" ").filter((topic) => message.topics.includes(topic));
    if (topics.some((topic) => topic !== "activity")) want(region, Number(rest ?? 0));
    else if (topics.length && !elsewhere) want(region, ACTIVITY_REST_MS);
  }
  for (const [action, text] of Object.entries(message.output)) {
    const output = document.getElementById(`output-${action}`);
    if (output && text) output.textContent = text;
    // A read that is under way may bring older output, or the element that this was for.
    for (const source of sources.values()) if (source.reading) source.want(ACTIVITY_REST_MS);
  }
  document.dispatchEvent(new CustomEvent("live", { detail: message }));
}

function setConnected(connected) {
  document.documentElement.toggleAttribute("data-connected", connected);
  document.getElementById("offline").hidden = connected;
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${root}live`);
  socket.onmessage = (event) => onMessage(JSON.parse(event.data));
  socket.onopen = () => {
    setConnected(true);
    // Whatever happened while there was no socket went untold.
    refresh();
  };
  socket.onclose = (event) => (event.code === SIGNED_OUT ? location.reload() : setTimeout(reconnect, RECONNECT_MS));
}

async function reconnect() {
  setConnected(false);
  const signedIn = await fetch(`${root}signed-in`).then((reply) => reply.json()).catch(() => null);
  if (signedIn === true) connect();
  else if (signedIn === false) location.reload();
  else setTimeout(reconnect, RECONNECT_MS);
}

connect();
document.addEventListener("visibilitychange", refresh);
document.addEventListener("done", refresh);
// Some things change with time alone, such as a chart of the last hour.
setInterval(refresh, 60_000);
