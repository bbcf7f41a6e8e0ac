// The live view asks for one frame after another, and only while it can be seen. In control, it passes gestures on.

import { toast } from "./controls.js";
import { root } from "./live.js";

const FRAME_MS = 100;
const MAX_SCROLL = 10_000;
const NAMED_KEY = /^(Enter|Tab|Escape|Backspace|Delete|Home|End|Page(Up|Down)|Arrow\w+|F\d+)$/;
const MODIFIERS = { Control: "ctrlKey", Shift: "shiftKey", Alt: "altKey", Meta: "metaKey" };

const [screen, picture, hands] = ["screen", "picture", "hands"].map((id) => document.getElementById(id));
const { run } = screen.dataset;

async function draw() {
  const reply = await fetch(`${root}screens/${run}/frame`).catch(() => null);
  if (reply?.headers.get("Content-Type") !== "image/jpeg") return;
  const frame = await createImageBitmap(await reply.blob());
  picture.getContext("2d").drawImage(frame, 0, 0);
  frame.close();
  picture.dataset.frames = Number(picture.dataset.frames ?? 0) + 1;
}

async function watch() {
  const began = performance.now();
  try {
    if (!document.hidden && "open" in screen.dataset) await draw();
  } finally {
    setTimeout(watch, began + FRAME_MS - performance.now());
  }
}

// Gestures go one at a time, so that they arrive in the order in which they were made.
const waiting = [];
let sent = Promise.resolve();

function send(gesture) {
  const last = waiting.at(-1);
  if (gesture.kind === "scroll" && last?.kind === "scroll" && Math.abs(last.pixels + gesture.pixels) <= MAX_SCROLL) {
    last.pixels += gesture.pixels;
    return;
  }
  waiting.push(gesture);
  sent = sent.then(async () => {
    const options = { method: "POST", body: JSON.stringify(waiting.shift()) };
    const reply = await fetch(`${root}api/v1/runs/${run}/screen/gestures`, options).catch(() => null);
    if (!reply?.ok) toast(reply ? (await reply.json()).detail : "The console does not answer.", true);
  });
}

function pointOf(event) {
  const box = picture.getBoundingClientRect();
  const scaled = (offset, shown, real) => Math.min(real - 1, Math.max(0, Math.round((offset / shown) * real)));
  return {
    x: scaled(event.clientX - box.left, box.width, picture.width),
    y: scaled(event.clientY - box.top, box.height, picture.height),
  };
}

function sendTyped(event) {
  if (event.isComposing || !hands.value) return;
  send({ kind: "type", text: hands.value });
  hands.value = "";
}

hands.addEventListener("input", sendTyped);
hands.addEventListener("compositionend", sendTyped);
hands.addEventListener("click", (event) => send({ kind: "click", ...pointOf(event) }));
hands.addEventListener("wheel", (event) => {
  event.preventDefault();
  send({ kind: "scroll", ...pointOf(event), pixels: Math.round(event.deltaY) });
});
hands.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.shiftKey) return hands.blur();
  // Pasting is left to the operator's own browser, whose clipboard then arrives as typed text.
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey && /^[a-uw-z0-9]$/i.test(event.key);
  if (event.isComposing || !(isShortcut || NAMED_KEY.test(event.key))) return;
  event.preventDefault();
  const held = Object.keys(MODIFIERS).filter((name) => event[MODIFIERS[name]]);
  send({ kind: "press", key: [...held, event.key].join("+") });
});

let controlled = !hands.hidden;
screen.addEventListener("refreshed", () => {
  if (!controlled && !hands.hidden) hands.focus();
  controlled = !hands.hidden;
});

// Handing back must not overtake the last keystrokes.
document.addEventListener("htmx:confirm", (event) => {
  if (event.target.id !== "release") return;
  event.preventDefault();
  sent.then(() => event.detail.issueRequest(true));
});

watch();
