// A draft's review: marking files as viewed, and choosing those to land. No key here lands or discards anything.

import { currentFile, focusOn, rowOf, tree } from "./changes.js";
import { writeComment } from "./comments.js";
import { toast } from "./controls.js";
import { refresh } from "./live.js";
import { mayPress } from "./typing.js";

const POLL_MS = 10_000;

const landing = document.querySelector("#landing form").elements;
const counter = document.getElementById("viewed-count");
const files = [...document.querySelectorAll(".file:has(.file-tools)")];
const markOf = (file) => file.querySelector(".file-tools input");
const boxOf = (row) => row.querySelector("input");

function showViewed() {
  const viewed = new Set(files.filter((file) => markOf(file).checked).map((file) => file.dataset.file));
  for (const row of tree?.querySelectorAll("[data-file]") ?? []) row.classList.toggle("viewed", viewed.has(row.dataset.file));
  if (counter) counter.textContent = viewed.size + Number(counter.dataset.elsewhere);
}

// One at a time, so that the last click is the one that is kept.
let marking = Promise.resolve();

function mark(file) {
  const viewed = markOf(file).checked;
  file.querySelector("details").open = !viewed;
  file.querySelector(".again")?.remove();
  file.scrollIntoView({ block: "nearest" });
  showViewed();
  const body = new URLSearchParams({ file: file.dataset.file, version: viewed ? file.dataset.version : "" });
  const send = () => fetch(document.getElementById("review").dataset.marks, { method: "POST", body, keepalive: true });
  marking = marking.then(send).catch(() => null).then((reply) => {
    if (reply?.status !== 204) toast("The mark was not saved. Check that the console is running.", true);
  });
}

function filesUnder(folder) {
  const found = [];
  for (let row = folder.nextElementSibling; Number(row?.dataset.depth) > folder.dataset.depth; row = row.nextElementSibling) {
    if (row.dataset.file) found.push(boxOf(row));
  }
  return found;
}

function choose(row) {
  if (!row.dataset.file) for (const box of filesUnder(row)) box.checked = boxOf(row).checked;
  showChosen();
}

function showChosen() {
  for (const folder of tree.querySelectorAll("li:not([data-file])")) {
    const boxes = filesUnder(folder);
    const checked = boxes.every((box) => box.checked);
    Object.assign(boxOf(folder), { checked, indeterminate: !checked && boxes.some((box) => box.checked) });
  }
  const rows = [...tree.querySelectorAll("[data-file]:has(:checked)")];
  const keys = rows.map((row) => row.dataset.file);
  for (const file of files) file.classList.toggle("chosen", keys.includes(file.dataset.file));
  landing.chosen.value = rows.map((row) => row.dataset.keys).join(" ");
  landing.way[1].disabled = !keys.length;
  landing.way.value = keys.length ? "chosen" : "all";
  document.getElementById("chosen-count").textContent = keys.length ? ` (${keys.length})` : "";
}

document.addEventListener("change", ({ target }) => {
  if (target.matches(".file-tools input")) mark(target.closest(".file"));
  else if (target.matches("#file-tree input")) choose(target.closest("li"));
});
landing.branch?.addEventListener("focus", () => (landing.way.value = "branch"));

document.addEventListener("keydown", (event) => {
  const file = currentFile();
  if (!mayPress(event) || event.defaultPrevented || event.repeat || !files.includes(file)) return;
  if (event.key === "v") {
    markOf(file).click();
    const next = markOf(file).checked && files.slice(files.indexOf(file)).find((each) => !markOf(each).checked);
    focusOn((next || file).querySelector("summary"));
  } else if (event.key === "x") boxOf(rowOf(file)).click();
  else if (event.key === "c") writeComment(file, document.activeElement.closest("tr"));
  else return;
  event.preventDefault();
});

showViewed();
// The Back button brings the ticks back, and the form has to agree with them.
if (files.length) window.addEventListener("pageshow", showChosen);
// A program in the draft can open a port or change a file with no action to announce it.
setInterval(() => document.querySelector("#commands[data-running]") && refresh(), POLL_MS);
