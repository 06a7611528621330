// The small parts that all views share.

import { html } from "./dom.js";
import { ago, duration } from "./format.js";

const TONES = {
  good: ["up_to_date", "published", "passed", "incremental"],
  bad: ["failing", "failed", "audit_failed", "unknown"],
  notice: ["behind", "held_back", "sink_behind", "paused", "staged", "rolled_back", "warned", "quarantined", "waived", "recompute"],
};
const SLOW_MS = 3000;

/** The tone, which picks a colour, for a pipeline's state or the outcome of a run or an audit. */
export const toneOf = (code) => Object.keys(TONES).find((tone) => TONES[tone].includes(code)) ?? "neutral";

export const words = (code) => code.replaceAll("_", " ");

export const badge = (code, text = words(code)) => html("span", { class: `badge ${toneOf(code)}` }, text);

export const quiet = (text) => html("span", { class: "quiet" }, text);

export const note = (...text) => html("p", { class: "quiet" }, text);

export const command = (text) => html("pre", { class: "hint" }, text);

export const errorText = (error) => [html("pre", {}, error.message), error.hint && command(error.hint)];

export const card = (id, title, aside, ...children) =>
  html("section", { id, class: "card" }, html("h2", {}, html("span", {}, title), aside), children);

export const time = (timeMs) =>
  html("time", { title: new Date(timeMs).toISOString() }, ago(timeMs));

/** `rows` are `tr` elements. The table scrolls sideways by itself, also by keyboard. */
export const table = (id, headings, rows) =>
  html(
    "div",
    { id, class: "scrolls", tabindex: 0 },
    html("table", {}, html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text))), rows),
  );

export const cells = (...values) => values.map((value) => html("td", {}, value === null ? quiet("NULL") : value));

/** A card for one of the server's answers, with its age and with what keeps it from being newer. */
export function answerCard(id, title, answer, draw) {
  const isSlow = answer?.waiting_ms > SLOW_MS;
  const age = answer?.as_of_ms ? ["read ", time(answer.as_of_ms)] : !answer?.error && "reading…";
  return card(
    id,
    title,
    html("span", {}, isSlow && badge("unknown", `no answer for ${duration(answer.waiting_ms)}`), " ", quiet(age)),
    answer?.error && errorText(answer.error),
    answer?.value && draw(answer.value),
  );
}
