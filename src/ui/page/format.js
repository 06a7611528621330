export const number = (value) => Number(value).toLocaleString("en-US");

export const count = (value, noun) => `${number(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;

export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 5);
  return power === 0 ? `${value} B` : `${(value / 1024 ** power).toFixed(1)} ${" KMGTP"[power]}B`;
}

const UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

/** In its two largest units, such as "2 min 50 s". */
export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.floor(ms / 1000);
  const place = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], smaller] = UNITS.slice(place);
  const rest = smaller && Math.floor((seconds % size) / smaller[1]);
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${smaller[0]}` : ""}`;
}

/** Times are the server's, whose clock may differ from the browser's, as over a tunnel. */
let serverAheadMs = 0;

export const setServerTime = (timeMs) => (serverAheadMs = timeMs - Date.now());

export const now = () => Date.now() + serverAheadMs;

export function ago(timeMs) {
  const seconds = Math.max(Math.floor((now() - timeMs) / 1000), 0);
  return `${seconds < 10 ? `${seconds} s` : duration(seconds * 1000)} ago`;
}
