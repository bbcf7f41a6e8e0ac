// A page of changed files: moving among their lines by keyboard, and the tree that follows.

import { mayMove } from "./typing.js";

const CHANGED = ".added, .removed";
const NARROW = "(width < 1000px)";

export const tree = document.getElementById("file-tree");
export const currentFile = () => document.activeElement.closest(".file");
export const rowOf = (file) => tree.querySelector(`[data-file="${file.dataset.file}"]`);

export function focusOn(element) {
  if (element && !element.matches("summary")) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
  // A file's heading sticks to the top, so it is the file that has to be brought into view.
  if (element?.matches("summary")) element.closest(".file").scrollIntoView({ block: "start" });
  else element?.scrollIntoView({ block: "nearest" });
}

function step(selector, forward) {
  const side = forward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const from = document.activeElement;
  const rows = [...document.querySelectorAll(`.file > [open] .diff tr:is(${selector})`)];
  const isBeyond = (row) => !currentFile() || from.compareDocumentPosition(row) & side;
  focusOn(forward ? rows.find(isBeyond) : rows.findLast(isBeyond));
}

document.addEventListener("keydown", (event) => {
  if (!mayMove(event) || !tree) return;
  const onLine = event.target.matches(".diff tr");
  if (event.defaultPrevented) {
    if ("jk".includes(event.key) && currentFile()) focusOn(document.activeElement);
    return;
  }
  if (event.key === "n" || event.key === "p") step(`:not(${CHANGED}) + :is(${CHANGED})`, event.key === "n");
  else if (onLine && /^Arrow(Down|Up)$/.test(event.key)) step(`${CHANGED}, .same`, event.key === "ArrowDown");
  else return;
  event.preventDefault();
});

// From a line, j and k go on from its file.
window.addEventListener(
  "keydown",
  (event) => {
    if (mayMove(event) && "jk".includes(event.key)) currentFile()?.querySelector("summary").focus({ preventScroll: true });
  },
  { capture: true },
);

document.addEventListener("focusin", () => {
  if (!currentFile()) return;
  tree.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = rowOf(currentFile());
  row.ariaCurrent = "true";
  if (row.offsetTop < tree.scrollTop || row.offsetTop > tree.scrollTop + tree.clientHeight - row.offsetHeight) {
    tree.scrollTop = row.offsetTop - tree.clientHeight / 2;
  }
});

tree?.addEventListener("click", (event) => {
  const file = document.getElementById(event.target.closest("a")?.hash.slice(1));
  if (!file) return;
  event.preventDefault();
  file.querySelector("details").open = true;
  focusOn(file.querySelector("summary"));
});

const narrow = matchMedia(NARROW);
narrow.onchange = () => tree && (tree.open = !narrow.matches);
narrow.onchange();
