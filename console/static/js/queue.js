// The approval queue. The list is live; a card, once shown, is never changed or replaced under the operator's hand.
//
// A card is known by its action's id and its digest. Its buttons are dead for a moment whenever it appears without
// having been clicked, so that a key or click that was meant for something else cannot answer it.

import { refresh } from "./live.js";
import { mayMove, mayPress } from "./typing.js";

const AFTER_STEP_MS = 250;
const AFTER_ANSWER_MS = 350;
const AFTER_ARRIVAL_MS = 700;
const LOAD_MS = 20_000;

const list = document.getElementById("rows");
const holder = document.getElementById("cards");
const several = document.getElementById("several");

const rows = () => [...list.querySelectorAll("li")];
const keyOf = (element) => element.id.replace(/^\w+-/, "");
// Ids begin with the time, so they compare in the order of the list.
const idOf = (key) => key.split("-")[0];
const rowOf = (key) => document.getElementById(`row-${key}`);
const cardOf = (key) => document.getElementById(`card-${key}`);
const selected = () => rows().filter((row) => row.querySelector(":checked")).map(keyOf);
const shownCards = () => [...holder.children].filter((card) => !card.hidden);
const isInUse = (field) => field.value !== field.defaultValue || field === document.activeElement;
const hasTyping = (card) => [...card.querySelectorAll("input, textarea")].some(isInUse);

let current = holder.firstElementChild && keyOf(holder.firstElementChild);
// The id of the card that is or last was current, and whether it has been in the list: a link may name one further on.
let place = "";
let listed = false;
let requests = 0;
let liveFrom = 0;
let revival = null;
// The other cards that the last answer releases. They leave the list one by one, so the cursor may meet one on its way.
let released = [];
const loading = new Set();
const failed = new Set();

function pick(row, deadMs = 0, reveal = true) {
  [current, listed] = [keyOf(row), true];
  failed.delete(current);
  show(deadMs);
  row.scrollIntoView({ block: "nearest" });
  // A tick leaves the cards where the operator was reading them.
  if (reveal || shownCards().length < 2) holder.parentElement.scrollTop = 0;
  if (reveal) revealCurrent();
}

// Among selected cards, it may be far down.
function revealCurrent() {
  if (shownCards().length > 1) cardOf(current)?.scrollIntoView({ block: "start" });
}

async function fetchCard(url) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(LOAD_MS) });
  return reply.ok && new DOMParser().parseFromString(await reply.text(), "text/html").querySelector(".card");
}

async function load(key, deadMs) {
  if (loading.has(key) || failed.has(key)) return;
  loading.add(key);
  const card = await fetchCard(rowOf(key).dataset.card).catch(() => false);
  loading.delete(key);
  if (card === false) {
    failed.add(key);
    return show();
  }
  // With another digest, or none, the action has moved on, and the list is about to say so.
  if (card?.id !== `card-${key}`) return refresh();
  holder.insertBefore(card, [...holder.children].find((other) => other.id > card.id) ?? null);
  htmx.process(card);
  card.dispatchEvent(new CustomEvent("refreshed", { bubbles: true }));
  show(card.hidden ? 0 : deadMs);
  if ("unselected" in card.dataset) revealCurrent();
}

// Checking whether a card still works takes the console some time, so only the current one is kept up to date.
function watchObstacle(card, watched) {
  const { dataset } = card.querySelector(".obstacle");
  if (watched === "live" in dataset) return;
  if (watched) {
    dataset.live = card.dataset.topics;
    refresh();
  } else {
    card.dataset.topics = dataset.live;
    delete dataset.live;
  }
}

function show(deadMs = 0) {
  const now = performance.now();
  liveFrom = Math.max(liveFrom, now + deadMs);
  clearTimeout(revival);
  if (now < liveFrom) revival = setTimeout(show, liveFrom - now);
  const all = rows();
  const chosen = selected();
  const wanted = [...new Set([...chosen, current])].filter(Boolean);
  for (const key of wanted) if (!cardOf(key) && rowOf(key)) load(key, deadMs);

  for (const row of all) {
    row.ariaCurrent = keyOf(row) === current ? "true" : null;
    if (row.ariaCurrent) [place, listed] = [idOf(current), true];
  }
  const missing = wanted.filter((key) => !cardOf(key));
  const ready = !requests && now >= liveFrom && !missing.length;
  for (const card of [...holder.children]) {
    card.hidden = !wanted.includes(keyOf(card));
    card.toggleAttribute("data-unselected", chosen.length > 0 && !chosen.includes(keyOf(card)));
    watchObstacle(card, keyOf(card) === current);
    if (card.hidden && !rowOf(keyOf(card)) && !card.querySelector(".htmx-request")) card.remove();
    for (const button of card.querySelectorAll(".answers button")) button.disabled = !ready || "gone" in card.dataset;
  }

  several.hidden = !chosen.length;
  for (const button of several.querySelectorAll("button")) button.disabled = !ready;
  for (const size of several.querySelectorAll(".size")) size.textContent = chosen.length;
  showStale();
  const checked = chosen.length > 0 && chosen.length === all.length;
  Object.assign(document.getElementById("all"), { checked, indeterminate: chosen.length > 0 && !checked });
  document.getElementById("none-waiting").hidden = wanted.length + all.length > 0;
  document.getElementById("none-chosen").hidden = wanted.length > 0 || !all.length;
  const broken = missing.some((key) => failed.has(key));
  document.getElementById("not-loaded").hidden = !broken;
  document.getElementById("loading").hidden = broken || !missing.length;
}

// Such a card may be far down among the selected ones.
function showStale() {
  const count = selected().filter((key) => cardOf(key)?.querySelector(".lasting")).length;
  document.getElementById("stale-count").textContent = count;
  document.getElementById("some-stale").hidden = !count;
}

// The first row at or after the cursor, however many rows have gone from before it.
const rowAtPlace = () => rows().find((row) => idOf(keyOf(row)) >= place);

function onListChanged() {
  failed.clear();
  const all = rows();
  const arrivedFirst = !current && !document.getElementById("none-waiting").hidden;
  const typing = cardOf(current) && hasTyping(cardOf(current));
  const wasReleased = current && released.includes(idOf(current)) && !typing;
  const answered = holder.querySelector("[data-answered]:not([hidden])") || wasReleased;
  if (current && !rowOf(current) && (listed || answered)) {
    if (answered && all.length) return pick(rowAtPlace() ?? all.at(-1), AFTER_ANSWER_MS);
    if (!answered && typing) cardOf(current).dataset.gone = "";
    else current = null;
  }
  const selectionLost = !several.hidden && !selected().length;
  if (arrivedFirst && all.length) pick(all[0], AFTER_ARRIVAL_MS);
  else show(selectionLost ? AFTER_ARRIVAL_MS : 0);
}

function step(by) {
  const all = rows();
  const index = rowAtPlace() ? all.indexOf(rowAtPlace()) : all.length;
  const from = rowOf(current) || by < 0 ? index + by : index;
  if (all.length) pick(all[Math.max(0, Math.min(from, all.length - 1))], AFTER_STEP_MS);
}

function selectAll(checked) {
  for (const box of list.querySelectorAll("[name=card]")) box.checked = checked;
}

list.addEventListener("refreshed", onListChanged);
holder.addEventListener("refreshed", showStale);

list.addEventListener("click", (event) => {
  if (!event.target.closest("li a") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  pick(event.target.closest("li"));
});

list.addEventListener("change", ({ target }) => {
  if (target.name === "seat") return target.form.submit();
  if (target.id === "all") selectAll(target.checked);
  // On a phone the list scrolls with the cards, and must stay where it is for the next tick.
  if (target.name === "card" && target.checked) pick(target.closest("li"), 0, false);
  else show();
});

document.addEventListener("click", ({ target }) => {
  target.closest("[data-shuts]")?.closest(".drawer").replaceChildren();
  if (target.id === "clear") {
    selectAll(false);
    show(AFTER_STEP_MS);
  }
  if (target.closest("#reload")) {
    failed.clear();
    show(AFTER_STEP_MS);
  }
});

several.addEventListener("done", () => (document.getElementById("shared-note").value = ""));
// A file that is changed in an editor sends no word, and the operator then comes back from that editor.
window.addEventListener("focus", refresh);

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches("input, textarea")) event.target.blur();
  if (mayMove(event) && (event.key === "j" || event.key === "k")) step(event.key === "j" ? 1 : -1);
  if (mayPress(event) && event.key === "x" && rowOf(current)) {
    event.preventDefault();
    if (!event.repeat) rowOf(current).querySelector("input").click();
    show(AFTER_STEP_MS);
  }
});

// Nothing can be pressed while a request is out: what is typed ahead of a form must not answer the card.
holder.parentElement.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
  // The cards are marked as the answer leaves, since the list may lose them before its reply is back.
  const answered = requestConfig.verb === "post" ? shownCards().filter((card) => !("unselected" in card.dataset)) : [];
  for (const card of answered) card.dataset.answered = "";
  const { formData } = requestConfig;
  const widens = answered.length && ![null, "once"].includes(formData.get("scope"));
  released = widens ? formData.getAll("release").map((each) => each.split(":")[0]) : released;
  requests += 1;
  show();
  xhr.addEventListener("loadend", () => {
    const done = "done" in JSON.parse(xhr.getResponseHeader("HX-Trigger") ?? "{}");
    if (!done) for (const card of answered) delete card.dataset.answered;
    if (!done && widens) released = [];
    requests -= 1;
    show(done ? AFTER_ANSWER_MS : 0);
  });
});

show();
rowOf(current)?.scrollIntoView({ block: "nearest" });
