// Words each <time> relative to now, and gives the exact local time on hover. One with `data-clock` keeps its text.

const UNITS = [["y", 365 * 86400], ["d", 86400], ["h", 3600], ["m", 60]];
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

function relative(date) {
  const seconds = (Date.now() - date) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (!unit) return seconds > -5 ? "just now" : "in under a minute";
  const amount = Math.round(Math.abs(seconds) / unit[1]) + unit[0];
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

function word(within) {
  for (const time of within.querySelectorAll("time[datetime]")) {
    const date = new Date(time.dateTime);
    if (!("clock" in time.dataset)) time.textContent = relative(date);
    time.title = exact.format(date);
  }
}

// The console lays out days and clock times in this zone. A page that came before the cookie is read again once it is live.
const root = document.querySelector("meta[name=root]").content;
document.cookie = `zone=${exact.resolvedOptions().timeZone}; path=${root}; max-age=${400 * 86400}; samesite=lax`;

word(document);
setInterval(() => word(document), 20_000);
for (const name of ["refreshed", "htmx:load"]) document.addEventListener(name, (event) => word(event.target));
