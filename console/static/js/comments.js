// Comments on a review's lines: the form for a new one, and a copy of each stored one under its line.

import { focusOn } from "./changes.js";

const LINES = ".added, .removed, .same";

const stored = document.getElementById("comments");
// There the old lines are those of an earlier review, which a comment cannot name.
const isSince = "since" in document.getElementById("review").dataset;

const takesComments = (file) => Boolean(file?.querySelector(".file-tools"));
const isRemoved = (row) => row.matches(".removed");
const numberOf = (row) => row.cells[isRemoved(row) ? 0 : 1].textContent;

// Puts the element under the line, or else at the top of the file, and returns what holds it.
function insert(element, file, row) {
  const holder = document.createElement(row ? "tr" : "div");
  holder.className = "remark";
  (row ? Object.assign(holder.insertCell(), { colSpan: 4 }) : holder).append(element);
  let before = row ?? file.querySelector("summary");
  while (before.nextElementSibling?.matches(".remark")) before = before.nextElementSibling;
  before.after(holder);
  htmx.process(holder);
  return holder;
}

export function writeComment(file, row) {
  if (!row?.matches(LINES) || (isSince && isRemoved(row))) row = null;
  const form = document.importNode(document.getElementById("comment-form").content, true).firstElementChild;
  form.elements.file.value = file.dataset.file;
  form.elements.line.value = row ? numberOf(row) : "";
  form.elements.removed.value = row && isRemoved(row) ? "true" : "";
  file.querySelector("details").open = true;
  const holder = insert(form, file, row);
  const close = () => {
    holder.remove();
    focusOn(row ?? file.querySelector("summary"));
  };
  form.querySelector("[type=button]").onclick = close;
  // The event has yet to reach the document, which reads the comments again.
  form.addEventListener("done", () => setTimeout(close));
  form.addEventListener("keydown", (event) => {
    if (event.key === "Escape") form.elements.text.value ? focusOn(row ?? file.querySelector("summary")) : close();
  });
  form.elements.text.focus({ preventScroll: true });
  form.scrollIntoView({ block: "nearest" });
}

function lineOf(comment, file) {
  const removed = "removed" in comment.dataset;
  if (comment.dataset.version !== file.dataset.version || (isSince && removed)) return null;
  const isIt = (row) => isRemoved(row) === removed && numberOf(row) === comment.dataset.line;
  return [...file.querySelectorAll(`tr:is(${LINES})`)].find(isIt);
}

function place() {
  const copies = new Map([...document.querySelectorAll("[data-copy]")].map((copy) => [copy.dataset.copy, copy]));
  for (const comment of stored.children) {
    const file = document.getElementById(`file-${comment.dataset.file}`);
    if (!takesComments(file)) continue;
    const row = lineOf(comment, file);
    // A copy stays where it is, unless its line has just been fetched.
    if (copies.get(comment.id)?.matches(row ? "tr" : "div")) copies.delete(comment.id);
    else insert(comment.firstElementChild.cloneNode(true), file, row).dataset.copy = comment.id;
  }
  for (const copy of copies.values()) copy.remove();
}

document.addEventListener("click", ({ target }) => {
  const file = target.closest(".file");
  if (!takesComments(file)) return;
  if (target.matches("[data-comments]")) writeComment(file, null);
  else if (target.matches(`tr:is(${LINES}) > td:not(:last-child)`)) writeComment(file, target.parentElement);
});
stored.addEventListener("refreshed", place);
document.addEventListener("htmx:afterSettle", place);
place();
