// The count of what waits, in the tab's title; and a notification when it rises while the operator looks elsewhere.

const title = document.title;
const count = () => Number(document.getElementById("pending")?.textContent ?? 0);

let known = count();

function notify() {
  // It says no more than the count, since a notification shows on a locked screen.
  const body = count() === 1 ? "An action is waiting for you." : `${count()} actions are waiting for you.`;
  new Notification("Seatwarden", { body, tag: "approvals", renotify: true }).onclick = () => {
    window.focus();
    document.getElementById("pending").closest("a:not([aria-current])")?.click();
  };
}

function update() {
  document.title = count() ? `(${count()}) ${title}` : title;
  if (count() > known && !document.hasFocus() && window.Notification?.permission === "granted") notify();
  known = count();
}

update();
document.addEventListener("refreshed", update);

const offer = document.getElementById("notify");
if (offer && window.Notification?.permission === "default") {
  offer.hidden = false;
  offer.onclick = async () => (offer.hidden = (await Notification.requestPermission()) !== "default");
}
