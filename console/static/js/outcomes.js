// Shows what became of the cards that were approved on this page, and follows each until it has ended.
// What went well gives way to the next answer. Anything else stays until it is dismissed.

import { refresh, root } from "./live.js";

// They are named in an address, which has a limited length.
const MAX_FOLLOWED = 150;

const region = Object.assign(document.createElement("div"), { id: "outcomes", role: "status" });
let followed = [];

function follow(ids) {
  followed = [...new Set(ids)].slice(0, MAX_FOLLOWED);
  region.replaceChildren();
  region.dataset.source = `${root}approvals/outcomes?${new URLSearchParams({ ids: followed.join(" ") })}`;
  if (followed.length) region.dataset.live = "approvals activity";
  else delete region.dataset.live;
  refresh();
}

function onAnswer({ detail: { approved } }) {
  if (!approved?.length) return;
  const settled = [...region.querySelectorAll("[data-settled]")].map((line) => line.dataset.settled);
  if (!region.isConnected) (document.querySelector("[data-outcomes]") ?? document.querySelector("main")).prepend(region);
  follow([...approved, ...followed.filter((id) => !settled.includes(id))]);
}

document.addEventListener("done", onAnswer);
// Some cards of a batch may have been approved although others were refused.
document.addEventListener("problem", onAnswer);
region.addEventListener("click", ({ target }) => target.closest("button") && follow([]));
