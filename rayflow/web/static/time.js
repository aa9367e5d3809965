// Times, in the zone that the user has chosen.

import { h } from "./dom.js";

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zone = localStorage.zone ?? localZone;
const format = new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });

/** As `2027-01-31 23:59:00`. */
export const clock = (moment) => format.format(new Date(moment));

/** The moment that the value of a date and time field means in the chosen zone. */
export function fromField(value) {
  const asUtc = (text) => Date.parse(`${text.replace(" ", "T")}Z`);
  let guess = asUtc(value);
  // The second round corrects for a change of offset between the two.
  for (let round = 0; round < 2; round++) guess += asUtc(value) - asUtc(clock(guess));
  return new Date(guess).toISOString();
}

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60e3) return `${(ms / 1000).toFixed(1)} s`;
  const [big, unit, small, smallUnit] =
    ms < 3600e3
      ? [60e3, "min", 1000, "s"]
      : ms < 86400e3
        ? [3600e3, "h", 60e3, "min"]
        : [86400e3, "d", 3600e3, "h"];
  return `${Math.floor(ms / big)} ${unit} ${Math.floor((ms % big) / small)} ${smallUnit}`;
}

/** The milliseconds that a run or a task took, or has taken so far. */
export const took = ({ start_date, end_date }) =>
  start_date ? Math.max((end_date ? Date.parse(end_date) : Date.now()) - Date.parse(start_date), 0) : 0;

const WORDS = {
  since: (start_date) => duration(took({ start_date })),
  relative(moment) {
    const ms = Date.parse(moment) - Date.now();
    if (Math.abs(ms) < 60e3) return ms > 0 ? "within a minute" : "just now";
    const amount = duration(Math.abs(ms)).split(" ").slice(0, 2).join(" ");
    return ms > 0 ? `in ${amount}` : `${amount} ago`;
  },
};

const ticking = (kind, moment) =>
  h("time", { dateTime: moment, title: `${clock(moment)} ${zone}`, "data-ticks": kind }, WORDS[kind](moment));

export const when = (moment) => moment && h("time", { dateTime: moment, title: zone }, clock(moment));
export const relative = (moment) => moment && ticking("relative", moment);
export const lasted = (span) =>
  span.start_date &&
  span.try_number !== 0 &&
  (span.end_date ? h("time", null, duration(took(span))) : ticking("since", span.start_date));

setInterval(() => {
  for (const each of document.querySelectorAll("[data-ticks]"))
    each.textContent = WORDS[each.dataset.ticks](each.dateTime);
}, 1000);
