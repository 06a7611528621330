// Where a run's time went. Stages are coloured by the part of a run that they belong to.

import { html, svg } from "./dom.js";
import { duration } from "./format.js";

const PHASES = [
  ["plan", /^Planning/],
  ["audit", /^Auditing/],
  ["commit", /^(Committing|Delivering)/],
  ["write", /^(Writing|Saving)/],
  ["merge", /^(Probing|Resolving)/],
  ["read", /./],
];
const LEGEND = { plan: "plan", read: "read and query", merge: "merge", write: "write", audit: "audit", commit: "commit" };

const phaseOf = (stage) => PHASES.find(([, pattern]) => pattern.test(stage.name))[0];
const keyed = (phase, text) => html("span", { class: "key" }, html("i", { class: phase }), text);

/** `parts` have a class, a title, and a share of the whole width. */
export function bar(parts) {
  let start = 0;
  const draw = ({ kind, title, share }) => {
    start += share;
    return svg("rect", { class: kind, x: `${100 * (start - share)}%`, width: `${100 * share}%`, height: "100%" }, svg("title", {}, title));
  };
  return svg("svg", { class: "bar", "aria-hidden": "true" }, parts.map(draw));
}

export function stageBar(run, longestMs) {
  const byPhase = Object.groupBy(run.stages, phaseOf);
  const part = (phase) => ({
    kind: phase,
    title: byPhase[phase].map((stage) => `${stage.name}: ${duration(stage.duration_ms)}`).join("\n"),
    share: byPhase[phase].reduce((sum, stage) => sum + stage.duration_ms, 0) / longestMs,
  });
  return bar(Object.keys(LEGEND).filter((phase) => phase in byPhase).map(part));
}

export const stageLegend = () =>
  html("p", { class: "legend" }, Object.entries(LEGEND).map(([phase, text]) => keyed(phase, text)));

export const stageTimes = (run) =>
  html(
    "p",
    { class: "legend" },
    (run.stages ?? [])
      .filter((stage) => stage.duration_ms > 0)
      .map((stage) => keyed(phaseOf(stage), `${stage.name} ${duration(stage.duration_ms)}`)),
  );
