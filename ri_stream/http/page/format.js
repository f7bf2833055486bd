// Numbers and times as text.

export const DAY_MS = 86_400_000;

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const rounded = (number) => (number >= 100 ? whole(number) : String(Number(number.toPrecision(2))));
export const percentage = (share) => `${rounded(100 * share)}%`;
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

const YEAR = { year: "numeric" };
const MONTH = { ...YEAR, month: "short" };
const DAY = { ...MONTH, day: "numeric" };
const MINUTE = { ...DAY, hour: "2-digit", minute: "2-digit" };
const inUtc = (parts) => new Intl.DateTimeFormat("en-GB", { ...parts, timeZone: "UTC" });

// Every time is in UTC, as the index's periods are. The server reads each of these forms.
const FORMATS = { year: inUtc(YEAR), month: inUtc(MONTH), week: inUtc(DAY), day: inUtc(DAY) };
const EXACT = inUtc(MINUTE);

// A time, as exact as a period is. Without one, it has its minute.
export const dateLabel = (time, period) => FORMATS[period]?.format(new Date(time)) ?? `${EXACT.format(new Date(time))} UTC`;

// A document's time. One at midnight was most likely given as a date alone.
export const timeLabel = (time) => dateLabel(time, new Date(time) % DAY_MS === 0 ? "day" : null);

export const tickLabel = (time, parts) => inUtc(parts).format(time);

// `until` is exclusive, so the years 1942 to 1946 read "1942 – 1945".
// An open end is that of the text, if the index's periods are given.
export function spanLabel(span, period, periods = []) {
  const since = span.since ?? periods[0]?.start;
  const until = span.until ?? periods.at(-1)?.end;
  const first = since && dateLabel(since, period);
  const last = until && dateLabel(new Date(until) - (period ? 1 : 0), period);
  if (first && last) return first === last ? first : `${first.replace(" UTC", "")} – ${last}`;
  if (first) return `the text since ${first}`;
  return last ? `the text up to ${last}` : "all the text";
}

// A span whose ends may lie anywhere, not only where periods begin.
export function exactSpanLabel({ since, until }) {
  const isWholeDays = [since, until].every((time) => !time || new Date(time) % DAY_MS === 0);
  return spanLabel({ since, until }, isWholeDays ? "day" : null);
}

// A span's label with its preposition, which is "on" for a single day.
export const during = (label) => `${/^\d+ \w+ \d+$/.test(label) ? "on" : "in"} ${label}`;

const snapshotNumber = (name) => (/^\d{6,}-/.test(name) ? `#${parseInt(name, 10)}` : name);
export const snapshotLabel = ({ name, created }) => `${snapshotNumber(name)}, ${dateLabel(created)}`;

// The shortest text that the API reads as this time.
export const timeParameter = (time) =>
  time && new Date(time).toISOString().replace(".000Z", "Z").replace(":00Z", "Z").replace("T00:00Z", "").replace(/-01-01$/, "");

export const spanParameters = ({ since, until }) => ({ since: timeParameter(since), until: timeParameter(until) });
