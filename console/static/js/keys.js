// A key presses the visible control whose `data-key` names it; g and then a key follows the menu; j and k move among
// the elements marked `data-row`.

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";

// It waits for its second key however long that takes, since a late `a` would otherwise approve a card.
let afterG = false;

export const isTyping = (event) => event.target.matches(TYPING) || Boolean(document.querySelector("dialog[open]"));

function press(control) {
  if (control?.matches(TYPING)) control.focus();
  else control?.click();
  return Boolean(control);
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const from = rows.indexOf(document.activeElement);
  rows[from < 0 ? 0 : from + by]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) {
    event.target.form?.querySelector("button:not([type=button])")?.click();
    return event.preventDefault();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || !event.key || isTyping(event)) return;

  const key = CSS.escape(event.key);
  const inChord = afterG;
  afterG = event.key === "g";
  if (key === "j" || key === "k") return step(key === "j" ? 1 : -1);
  const control = inChord
    ? document.querySelector(`[data-go="${key}"]`)
    : [...document.querySelectorAll(`[data-key="${key}"]`)].find((each) => each.checkVisibility());
  if (!event.repeat && press(control)) event.preventDefault();
});
