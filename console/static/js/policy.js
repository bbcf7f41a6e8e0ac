// The policy editor: line numbers, the line of a mistake, and a draft that is not lost by accident.

const draft = document.getElementById("draft");
const text = draft.elements.toml;
const lines = document.getElementById("lines");
const review = document.getElementById("review");
const trial = document.getElementById("try");

let saved = false;

function number() {
  const count = text.value.split("\n").length;
  while (lines.children.length < count) lines.append(document.createElement("li"));
  while (lines.children.length > count) lines.lastChild.remove();
  text.rows = count + 1;
}

// A verdict is on one text and one call, and must not outlast either.
function dropVerdict() {
  if (!trial) return;
  htmx.trigger(trial, "htmx:abort");
  document.getElementById("decision").replaceChildren();
}

function onEdit() {
  dropVerdict();
  number();
  lines.querySelector(".bad")?.classList.remove("bad");
  // A review is of one text, and its Save button must not outlast that text.
  htmx.trigger(draft, "htmx:abort");
  review.replaceChildren();
}

function pointAt(line) {
  const before = text.value.split("\n").slice(0, line - 1);
  const start = before.reduce((length, each) => length + each.length + 1, 0);
  text.focus({ preventScroll: true });
  text.setSelectionRange(start, start);
  lines.children[line - 1]?.classList.add("bad");
  lines.children[line - 1]?.scrollIntoView({ block: "nearest" });
}

number();
text.addEventListener("input", onEdit);

trial?.addEventListener("input", dropVerdict);

document.addEventListener("problem", (event) => {
  const line = event.detail.message.match(/^line (\d+): /);
  if (line) pointAt(Number(line[1]));
});

draft.addEventListener("htmx:beforeOnLoad", (event) => (saved = Boolean(event.detail.xhr.getResponseHeader("HX-Redirect"))));
window.addEventListener("beforeunload", (event) => {
  if (!saved && text.value !== text.defaultValue) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-rule]");
  if (!button) return;
  text.value = [text.value.trimEnd(), button.dataset.rule].filter(Boolean).join("\n\n");
  button.disabled = true;
  onEdit();
  lines.lastChild.scrollIntoView({ block: "nearest" });
  draft.requestSubmit();
});

// Choosing a tool fills in its arguments, unless the operator has typed some.
trial?.elements.tool.addEventListener("input", ({ target }) => {
  const { args } = trial.elements;
  const example = [...target.list.options].find((option) => option.value === target.value);
  if (example) args.defaultValue = example.dataset.args;
});
