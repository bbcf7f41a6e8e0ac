// A key presses the visible control whose `data-key` names it; g and then a key follows the menu.

const CHORD_MS = 1200;
const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";

let chordUntil = 0;

export const isTyping = (event) => event.target.matches(TYPING) || Boolean(document.querySelector("dialog[open]"));

function press(selector) {
  const control = [...document.querySelectorAll(selector)].find((each) => each.checkVisibility());
  if (control?.matches(TYPING)) control.focus();
  else control?.click();
  return Boolean(control);
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) {
    event.target.form?.querySelector("button:not([type=button])")?.click();
    return event.preventDefault();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || !event.key || isTyping(event)) return;

  const key = CSS.escape(event.key);
  const inChord = event.timeStamp < chordUntil;
  chordUntil = event.key === "g" ? event.timeStamp + CHORD_MS : 0;
  // A key that is held down repeats only where that is harmless.
  const selector = inChord ? `[data-go="${key}"]` : `[data-key="${key}"]${event.repeat ? "[data-repeats]" : ""}`;
  if (press(selector)) event.preventDefault();
});
