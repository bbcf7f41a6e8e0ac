// A run's transcript stays at its end while it grows, unless the operator has scrolled away to read.

const NEAR_PX = 60;
// A card arrives unasked, so it takes no click that was meant for what stood there before.
const DEAD_MS = 700;

const transcript = document.querySelector(".transcript");
const end = transcript.querySelector(".composer");
let following = !location.search;

document.addEventListener("scroll", () => (following = end.getBoundingClientRect().top < innerHeight + NEAR_PX), true);
new ResizeObserver(() => following && end.scrollIntoView({ block: "nearest" })).observe(transcript);

transcript.addEventListener("htmx:afterSwap", ({ target }) => {
  if (!target.matches(".held")) return;
  // Several cards may show at once, so no key stands for any of them.
  for (const control of target.querySelectorAll("[data-key]")) delete control.dataset.key;
  const buttons = [...target.querySelectorAll("button:enabled")];
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), DEAD_MS);
});

transcript.addEventListener("click", ({ target }) => target.closest("[data-shuts]")?.closest(".drawer").replaceChildren());
