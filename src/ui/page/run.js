// One run: what came of it, its audits, and its plan.

import { html } from "./dom.js";
import { bytes, count, duration } from "./format.js";
import { linkTo, outcomeOf } from "./links.js";
import { bar, stageTimes } from "./stages.js";
import { answerCard, badge, cells, command, errorText, note, quiet, table, time } from "./widgets.js";

const VERDICTS = {
  audit_failed: "An audit failed, so nothing was published. Readers see the rows that they saw before.",
  failed: "The run did not finish. Readers see only what was audited and committed whole.",
  sink_behind: "The tables were published, but a sink did not get all of the changes.",
  staged: "The run passed its audits and stopped on its branch, without publishing.",
};

function auditFinding(audit, place) {
  const rows = count(audit.failing_rows, "row");
  return [
    html("h3", {}, badge(audit.outcome), audit.name, quiet([`${rows} of `, html("a", { href: linkTo({ table: audit.table }) }, audit.table)])),
    audit.sample && html("div", { class: "sample" }, table(`sample-${place}`, audit.columns, audit.sample.map((values) => html("tr", {}, cells(...values))))),
  ];
}

/** An operator's inputs follow it in the list, one level deeper. */
function operatorTree(operators, depth = 0) {
  const items = [];
  while (operators[0]?.depth === depth) {
    const { operator, source, rule, repeated, stored_rows: stored } = operators.shift();
    const name = source && !operator.includes(source) ? `${operator} ${source}` : operator;
    const facts = repeated ? "as above" : [rule, stored !== undefined && `${count(stored, "row")} stored`].filter(Boolean).join("; ");
    items.push(html("li", {}, html("b", {}, name), " ", quiet(facts), operatorTree(operators, depth + 1)));
  }
  return items.length > 0 && html("ul", { class: "tree" }, items);
}

const targetPlan = (target) => [
  html("h3", {}, badge(target.strategy), html("a", { href: linkTo({ table: target.table }) }, target.table), quiet(target.reason)),
  operatorTree([...target.operators]),
];

function cost({ targets = [], data_bytes_read: read }) {
  const whole = targets.reduce((sum, target) => sum + target.recompute_bytes, 0);
  if (!whole) return html("p", { class: "cost" }, `It read ${bytes(read)}.`);
  const share = (read / whole).toLocaleString("en-US", { style: "percent", maximumSignificantDigits: 2 });
  return [
    html("p", { class: "cost" }, `It read ${bytes(read)}, which is ${share} of the ${bytes(whole)} that a full run reads of its sources.`),
    read > whole && note("It also read state and the target, which outweigh sources this small or a change this large."),
    bar([{ kind: "read", share: Math.min(read / whole, 1) }, { kind: "rest", share: Math.max(1 - read / whole, 0) }]),
  ];
}

function details(run) {
  const findings = (run.audits ?? []).filter((audit) => audit.outcome !== "passed");
  const passed = (run.audits ?? []).length - findings.length;
  const isExplained = findings.some((audit) => audit.outcome === "failed");
  const facts = [run.stages && `took ${duration(run.duration_ms)}`, passed > 0 && `${count(passed, "audit")} passed`];
  return [
    html("p", {}, badge(outcomeOf(run)), " Started ", time(run.started_ms), facts.filter(Boolean).map((fact) => ` · ${fact}`)),
    VERDICTS[outcomeOf(run)] && html("p", { class: "verdict" }, VERDICTS[outcomeOf(run)]),
    findings.map(auditFinding),
    run.error && (isExplained ? command(run.error.hint) : errorText(run.error)),
    (run.targets ?? []).map(targetPlan),
    run.stages && cost(run),
    stageTimes(run),
  ];
}

export function drawRun(id, answer) {
  const shownId = answer?.value ? answer.value.run_id : id;
  return answerCard("run", shownId ? `Run ${shownId}` : "Not run", answer, details);
}
