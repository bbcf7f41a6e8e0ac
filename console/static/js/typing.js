// Tells shortcuts from text that has missed its field. Such text presses nothing, whatever letters it holds.

import { toast } from "./controls.js";

export const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio])";

const PAUSE_MS = 1200;
const NO_FIELD = "There is no field for what you type, so it was ignored. Press Esc to use the shortcuts again.";
const NO_SHORTCUT = "That looked like typing, so it was ignored. Pause, or press Esc, to use the shortcuts again.";

// The operator entered a field, or asked for one, and has not left it. It may have gone, or never have been there.
let writing = false;
// A key that did nothing is taken for the start of a word, which lasts until the keyboard is still.
let strayUntil = 0;
let ignored = null;
let stray = null;

const inField = (event) => event.target.matches(FIELDS) || Boolean(document.querySelector("dialog[open]"));
const isPlain = (event) => Boolean(event.key) && !(event.ctrlKey || event.metaKey || event.altKey);

// Whether the key may move about the page, and whether it may also press something.
export const mayMove = (event) => isPlain(event) && !inField(event) && event !== ignored;
export const mayPress = (event) => mayMove(event) && event !== stray;

export function expectWriting() {
  writing = true;
  toast(NO_FIELD, true);
}

export function expectMore() {
  strayUntil = performance.now() + PAUSE_MS;
  toast(NO_SHORTCUT, true);
}

function stop() {
  [writing, strayUntil] = [false, 0];
}

function classify(event) {
  // Enter and the space bar press whichever button has the focus.
  const presses = event.key === "Enter" || event.key === " ";
  if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) event.preventDefault();
  if (event.key === "Escape" || event.key === "Tab") return stop();
  if (inField(event)) {
    const sends = event.key === "Enter" && !(isPlain(event) && event.target.matches("textarea"));
    writing = event.target.matches(FIELDS) && !sends;
  } else if (isPlain(event) && (writing || performance.now() < strayUntil)) {
    if (writing) {
      ignored = event;
      expectWriting();
    } else if (event.key !== "j" && event.key !== "k") {
      stray = event;
      expectMore();
    }
    if (presses) event.preventDefault();
    if (event.key === "Enter") writing = false;
  }
}

window.addEventListener("keydown", classify, { capture: true });
// This runs last, and a shortcut prevents the default of its key.
window.addEventListener("keydown", (event) => {
  const unused = mayPress(event) && !event.defaultPrevented && !event.repeat;
  if (unused && /^\S$/u.test(event.key)) strayUntil = performance.now() + PAUSE_MS;
});
window.addEventListener("pointerdown", stop, { capture: true });
window.addEventListener("focusin", ({ target }) => (writing = target.matches(FIELDS)));
