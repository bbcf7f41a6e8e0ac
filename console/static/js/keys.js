// A key presses the visible control whose `data-key` names it; g and then a key follows the menu.

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";

// It waits for its second key however long that takes, since a late `a` would otherwise approve a card.
let afterG = false;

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
  const inChord = afterG;
  afterG = event.key === "g";
  if (!event.repeat && press(inChord ? `[data-go="${key}"]` : `[data-key="${key}"]`)) event.preventDefault();
});
