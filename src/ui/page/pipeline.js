// One pipeline: what it needs from the user, its lag, and its recent runs.

import { html } from "./dom.js";
import { count, duration, number } from "./format.js";
import { idOf, linkTo, outcomeOf } from "./links.js";
import { stageBar, stageLegend } from "./stages.js";
import { badge, card, cells, command, errorText, note, quiet, table, time } from "./widgets.js";

const runLink = (pipeline, id, text = id) =>
  html("a", { class: "id", href: linkTo({ pipeline: pipeline.pipeline, run: id }) }, text);

const shellWord = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function lagRow(role, lag) {
  let state = lag.note ? quiet(lag.note) : badge("up_to_date", "caught up");
  if (lag.error) state = badge("unknown");
  if (lag.pending > 0) state = badge("behind", `${duration(lag.lag_ms)} · ${count(lag.pending, lag.unit)}`);
  const name = lag.kind === "table" ? html("a", { href: linkTo({ table: lag.address }) }, lag.address) : lag.address;
  return [html("div", { class: "lag" }, quiet(role), html("span", { title: lag.name }, name), state), lag.error && errorText(lag.error)];
}

const targetRows = (target) => [
  html("div", { class: "lag" }, quiet("target"), html("a", { href: linkTo({ table: target.table }) }, target.table)),
  target.sinks.map((lag) => lagRow("sink", lag)),
];

export function drawPipeline(pipeline, env) {
  const staged = pipeline.targets.find((target) => target.staged_run)?.staged_run;
  const subject = shellWord(pipeline.file) + (env && ` --env ${env}`);
  const [latest] = pipeline.runs;
  const quarantined = pipeline.runs.reduce((sum, run) => sum + (run.outcome === "published" ? (run.quarantined ?? 0) : 0), 0);
  return card(
    "pipeline",
    [pipeline.pipeline, badge(pipeline.state)],
    quiet([pipeline.file, pipeline.as_of_ms && [" · read ", time(pipeline.as_of_ms)]]),
    pipeline.error && errorText(pipeline.error),
    latest?.error && html("p", {}, latest.run_id ? "Its latest run failed " : "It was held back ", time(latest.started_ms), ": ", latest.error.message.split("\n")[0].replace(/:$/, ".")),
    quarantined > 0 &&
      html("p", {}, `Its recent runs quarantined ${count(quarantined, "row")}. The page of its target lists those that are still set aside.`),
    pipeline.rolled_back_to && [
      html("p", {}, "It is paused, since it was rolled back to run ", runLink(pipeline, pipeline.rolled_back_to), "."),
      command(`floeline run ${subject} --resume`),
    ],
    staged && [
      html("p", { class: "staged" }, "Run ", runLink(pipeline, staged), " is staged. It has passed its audits, and readers do not see it yet."),
      command(`floeline publish ${subject}`),
    ],
    html("div", { id: "lag" }, pipeline.sources.map((lag) => lagRow("source", lag)), pipeline.targets.map(targetRows)),
  );
}

const rowChanges = (run) =>
  ["inserted", "updated", "deleted", "quarantined"]
    .filter((change) => run[change] > 0)
    .map((change) => html("div", {}, `${number(run[change])} `, quiet(change)));

export function drawRuns(pipeline, shownId) {
  const longestMs = Math.max(1, ...pipeline.runs.map((run) => run.duration_ms ?? 0));
  const row = (run) => {
    const link = runLink(pipeline, idOf(run), run.run_id || "not run");
    link.id = `run-${idOf(run)}-${run.outcome}`;
    return html(
      "tr",
      { id: `row-${idOf(run)}-${run.started_ms}`, "aria-current": idOf(run) === shownId && "true" },
      cells(link, time(run.started_ms), badge(outcomeOf(run)), rowChanges(run), run.stages ? duration(run.duration_ms) : ""),
      html("td", { class: "wide" }, run.stages ? stageBar(run, longestMs) : quiet("no record of its times")),
    );
  };
  return card(
    "runs",
    "Recent runs",
    null,
    pipeline.runs.length > 0
      ? [table("run-table", ["Run", "Started", "Outcome", "Rows", "Took", "Stages"], pipeline.runs.map(row)), stageLegend()]
      : note(pipeline.is_read ? "No run is recorded yet." : "Reading…"),
  );
}
