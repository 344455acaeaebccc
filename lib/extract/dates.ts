/** Printed dates, as ISO 8601. One that could be read in two ways is refused. */
import { fold } from "../derive/values.ts";
import { InputError } from "../errors.ts";

const months = Array.from({ length: 12 }, (_, month) =>
  new Date(Date.UTC(2000, month)).toLocaleString("en", { month: "long", timeZone: "UTC" }).toLowerCase(),
);
const timeOfDay = /[ t,]+\d\d?:\d\d(:\d\d)?( ?[ap]m)?$/;
const weekday = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /;

export function toDate(text: string, order?: string): string {
  const date = fold(text)
    .replace(timeOfDay, "")
    .replace(weekday, "")
    .replace(/(?<=\d)(st|nd|rd|th)\b( of\b)?/, "");
  const parts = date.match(/\d+|[a-z]+/g) ?? [];
  const readings = (orders: string[]) => [
    ...new Set(orders.flatMap((each) => (parts.length === 3 ? read(parts, each) : []))),
  ];
  // An order settles a tie. A date that it cannot explain, such as one with a month's name, is still read if it is plain.
  const preferred = order ? readings([order]) : [];
  const [first, second] = preferred.length > 0 ? preferred : readings(["dmy", "mdy", "ymd"]);
  if (!first) throw new InputError(`"${text}" is not a date`);
  if (second) throw new InputError(`"${text}" could be ${first} or ${second}: give the field a dateOrder`);
  return first;
}

function read(parts: string[], order: string): string[] {
  const [day = "", month = "", year = ""] = [..."dmy"].map((unit) => parts[order.indexOf(unit)]);
  const named = month.length >= 3 ? months.findIndex((name) => name.startsWith(month)) + 1 : 0;
  if (!/^\d\d?$/.test(day) || !/^(\d\d|\d{4})$/.test(year) || !(named || /^\d\d?$/.test(month))) return [];
  // As POSIX reads a year of two digits.
  const century = year.length === 4 ? "" : Number(year) < 69 ? "20" : "19";
  const iso = `${century}${year}-${String(named || month).padStart(2, "0")}-${day.padStart(2, "0")}`;
  return new Date(iso).toJSON()?.startsWith(iso) ? [iso] : [];
}
