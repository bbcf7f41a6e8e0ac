// Brings part of the page into line with a fresh copy, in place: focus, typed text and what is unfolded all stay.
// Elements are matched by id, or else by position. One with `data-keep` is left as it is.

const SETTLE_MS = 500;
const OPERATORS_OWN = new Set(["open", "aria-invalid", "aria-expanded"]);
const CONTROLS = "a, button, label, summary, input";

let pointer = null;
document.addEventListener("pointermove", (event) => (pointer = [event.clientX, event.clientY]));

const underPointer = () => pointer && document.elementFromPoint(...pointer)?.closest(CONTROLS);
const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;
const isInlineProblem = (node) => node.dataset?.inline !== undefined;

export function morph(region, fresh) {
  const before = underPointer();
  update(region, fresh);
  // A control that has slid under the pointer must not take the click that was meant for the one it displaced.
  const after = underPointer();
  if (after && after !== before) {
    after.classList.add("settling");
    setTimeout(() => after.classList.remove("settling"), SETTLE_MS);
  }
}

function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.hasAttribute("data-keep") && fresh.hasAttribute("data-keep")) return;
  if (node.classList.contains("settling")) fresh.classList.add("settling");
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OPERATORS_OWN.has(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  updateChildren(node, fresh);
}

function updateChildren(parent, fresh) {
  const old = [...parent.childNodes].filter((node) => !isInlineProblem(node));
  const candidates = Map.groupBy(old, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [candidates.get(keyOf(node))?.shift(), node]);
  for (const node of [...candidates.values()].flat()) node.remove();

  // An element that is moved loses the focus, so the elements are put in order first, and the text around them after.
  let next = parent.firstElementChild;
  for (const [match, node] of pairs.filter(([, each]) => each.nodeType === Node.ELEMENT_NODE)) {
    if (match && match === next) next = next.nextElementSibling;
    else parent.insertBefore(match ?? node, next);
  }
  let previous = null;
  for (const [match, node] of pairs) {
    const placed = match ?? node;
    const place = previous ? previous.nextSibling : parent.firstChild;
    if (placed.nodeType !== Node.ELEMENT_NODE && placed !== place) parent.insertBefore(placed, place);
    if (match) update(match, node);
    previous = placed;
  }
}
