// The count of what waits, in the tab's title; and a notification when it rises while the operator looks elsewhere.

const title = document.title;
// A notification says no more than a count, since it shows on a locked screen.
const KINDS = [
  { id: "pending", tag: "approvals", one: "An action is waiting for you.", many: "actions are waiting for you." },
  { id: "unsettled", tag: "unknown", one: "An action's outcome is unknown.", many: "actions have an unknown outcome." },
  { id: "submitted", tag: "reviews", one: "A draft is waiting for review.", many: "drafts are waiting for review." },
  { id: "asking", tag: "agents", one: "An agent has finished or asked something.", many: "agents have finished or asked something." },
];
const count = (kind) => Number(document.getElementById(kind.id)?.textContent ?? 0);

let known = KINDS.map(count);

function notify(kind) {
  const body = count(kind) === 1 ? kind.one : `${count(kind)} ${kind.many}`;
  new Notification("Seatwarden", { body, tag: kind.tag, renotify: true }).onclick = () => {
    window.focus();
    document.getElementById(kind.id).closest("a:not([aria-current])")?.click();
  };
}

function update() {
  const counts = KINDS.map(count);
  const total = counts.reduce((sum, each) => sum + each);
  document.title = total ? `(${total}) ${title}` : title;
  if (!document.hasFocus() && window.Notification?.permission === "granted") {
    KINDS.filter((_, index) => counts[index] > known[index]).forEach(notify);
  }
  known = counts;
}

update();
document.addEventListener("refreshed", update);

const offer = document.getElementById("notify");
if (offer && window.Notification?.permission === "default") {
  offer.hidden = false;
  offer.onclick = async () => (offer.hidden = (await Notification.requestPermission()) !== "default");
}
