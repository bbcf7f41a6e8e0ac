// Keyboard shortcuts. A key presses the visible control whose `data-key` names it; g and then a key follows the menu;
// j and k move among the elements marked `data-row`.
//
// A key that answers a card counts only if it stands alone, so the first letter of a word answers nothing.

import { FIELDS, expectMore, expectWriting, mayMove, mayPress } from "./typing.js";

const ALONE_MS = 400;
const ANSWERS = ".answers button:not([type=button])";

// It waits for its second key however long that takes, since a late `a` would otherwise approve a card.
let afterG = false;
// The answer whose key is waiting to be found alone.
let held = null;

// A card's fields are dead while its buttons are.
const isDead = (control) => control.disabled || Boolean(control.closest(".answers form")?.querySelector("button:disabled"));
const isLive = (control) => control.checkVisibility() && !isDead(control);

function letGo() {
  clearTimeout(held?.timer);
  held?.control.classList.remove("held");
  held = null;
}

function hold(control) {
  const timer = setTimeout(() => {
    letGo();
    if (isLive(control)) control.click();
  }, ALONE_MS);
  held = { control, timer };
  control.classList.add("held");
}

function press(control) {
  if (control.matches(FIELDS)) control.focus();
  else if (control.matches(ANSWERS)) hold(control);
  else control.click();
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const from = rows.indexOf(document.activeElement);
  rows[from < 0 ? 0 : from + by]?.focus();
}

// Whether the key was a shortcut.
function follow(key) {
  const inChord = afterG;
  afterG = key === "g" && !inChord;
  if (afterG) return true;
  const named = [...document.querySelectorAll(`[data-${inChord ? "go" : "key"}="${CSS.escape(key)}"]`)];
  const control = inChord ? named[0] : named.find(isLive);
  if (control) press(control);
  else if (named.length && named.every((each) => each.matches(FIELDS))) expectWriting();
  return Boolean(control);
}

document.addEventListener("pointerdown", letGo);
document.addEventListener("keydown", (event) => {
  if (held && !event.repeat) {
    letGo();
    if (event.key !== "Escape") expectMore();
    return event.preventDefault();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) {
    event.target.form?.querySelector("button:not([type=button])")?.click();
    return event.preventDefault();
  }
  if (mayMove(event) && (event.key === "j" || event.key === "k")) {
    afterG = false;
    step(event.key === "j" ? 1 : -1);
    event.preventDefault();
  } else if (mayPress(event) && !event.repeat && follow(event.key)) {
    event.preventDefault();
  }
});
