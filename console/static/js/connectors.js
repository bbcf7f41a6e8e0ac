// The trust form stays as it was opened. This says when it is out of date, and fills in the server's proposals.

const health = document.getElementById("health");
const shown = health.dataset.digest;

health.addEventListener("refreshed", () => {
  document.getElementById("outdated").hidden = health.dataset.digest === shown;
});

document.getElementById("as-proposed")?.addEventListener("click", () => {
  for (const choice of document.querySelectorAll(".connector-held [data-proposal]")) {
    if (choice.value !== "held") choice.value = choice.dataset.proposal;
  }
});
