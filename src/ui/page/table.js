// One table: its health, its quarantined rows, and its history.

import { html } from "./dom.js";
import { count, number } from "./format.js";
import { drawHealth } from "./health.js";
import { linkTo } from "./links.js";
import { answerCard, card, cells, errorText, note, table, time } from "./widgets.js";

const runLink = ({ pipeline, run_id: run }, pipelines) =>
  pipelines.some((each) => each.pipeline === pipeline)
    ? html("a", { href: linkTo({ pipeline, run }) }, `${pipeline} `, html("span", { class: "id" }, run))
    : (pipeline ?? "");

function drawHistory(snapshots, pipelines) {
  const amount = (value) => (value === null ? "" : number(value));
  const row = (snapshot) =>
    html(
      "tr",
      { id: `snapshot-${snapshot.snapshot_id}` },
      cells(time(Number(snapshot.time)), html("span", { class: "id" }, snapshot.snapshot_id), snapshot.operation ?? ""),
      cells(runLink(snapshot, pipelines), ...[snapshot.added_rows, snapshot.deleted_rows, snapshot.total_rows].map(amount)),
      cells([snapshot.note, snapshot.on_main === "false" && "not on main"].filter(Boolean).join(", ")),
    );
  return table("history-table", ["When", "Snapshot", "Operation", "By", "Added", "Deleted", "Rows", "Note"], snapshots.map(row));
}

function drawQuarantine({ table: name, count: total, rows }, pipelines) {
  if (rows.length === 0) return note("No row is set aside.");
  const row = (aside) =>
    html(
      "tr",
      {},
      cells(time(Number(aside.quarantined_at)), runLink(aside, pipelines), [aside.source, aside.line && `:${aside.line}`]),
      cells(aside.reason, html("span", { class: "id" }, aside.raw)),
    );
  return [
    html("p", {}, `${name} holds ${count(total, "row")}. Once the cause is mended, floeline replay tries them again.`),
    table("quarantine-table", ["When", "By", "From", "Reason", "Record"], rows.map(row)),
    total > rows.length && note(`These are the latest ${rows.length}. To see them all, read that table with floeline scan.`),
  ];
}

/** Gives what goes above the graph, and what goes below it. */
export function drawTable(name, reply, pipelines) {
  if (reply?.error) return [card("health", name, null, errorText(reply.error))];
  if (reply?.health.error?.kind === "not_found") return [card("health", name, null, note("It has not been created yet."))];
  return [
    answerCard("health", name, reply?.health, drawHealth),
    [
      answerCard("quarantine", "Quarantined rows", reply?.quarantine, (value) => drawQuarantine(value, pipelines)),
      answerCard("history", "Latest snapshots", reply?.history, (value) => drawHistory(value, pipelines)),
    ],
  ];
}
