// Keeps the page in step with the server, and with the URL's fragment.

import { fill, html } from "./dom.js";
import { drawEnvironments } from "./environments.js";
import { now, setServerTime } from "./format.js";
import { listKeys, panByDragging, reveal } from "./gestures.js";
import { drawGraph } from "./graph.js";
import { idOf, route } from "./links.js";
import { byUrgency, drawList, drawSummary } from "./list.js";
import { drawPipeline, drawRuns } from "./pipeline.js";
import { drawRun } from "./run.js";
import { ask } from "./server.js";
import { drawTable } from "./table.js";
import { badge, card, errorText, note, time } from "./widgets.js";

const REFRESH_MS = 2000;
/** The server reads only what it is asked for, so the first answers about something new are empty. */
const QUICK_REFRESHES_MS = [60, 120, 250, 500, 1000];
const OLD_MS = 60_000;

const [search, list, graph] = ["search", "list", "graph"].map((id) => document.getElementById(id));

let status = null;
let silence = null;
/** The latest reply about the run, the table or the environments, with the question that it answers. */
let detail = {};
/** Shown while the link names nothing. It stays once every pipeline has been read, so that the page does not jump. */
let fallback = null;
let zoom = 1;
let revealed = null;
let quickRefreshes = [...QUICK_REFRESHES_MS];
let timer = null;
let latestRefresh = 0;

function chosen() {
  const asked = route();
  const name = asked.pipeline ?? (asked.table || asked.environments ? null : fallback?.name);
  const pipeline = status?.pipelines.find((each) => each.pipeline === name);
  return { ...asked, name, pipeline, run: asked.run ?? (pipeline?.runs[0] && idOf(pipeline.runs[0])) };
}

function questionOf({ name, run, table, environments }) {
  if (name) return run ? ["run", { pipeline: name, run }] : null;
  return table ? ["table", { table }] : environments ? ["environments", {}] : null;
}

/** Gives what goes above the graph, and what goes below it. */
function drawSubject(choice) {
  const { name, pipeline, run, table, environments } = choice;
  const reply = detail.question === JSON.stringify(questionOf(choice)) ? detail.reply : null;
  if (pipeline) return [drawPipeline(pipeline, status.env), [run && drawRun(run, reply), drawRuns(pipeline, run)]];
  if (name) return [card("pipeline", name, null, note("There is no pipeline of that name here.", status.faults.length > 0 && " Its file may be one of those above."))];
  return table ? drawTable(table, reply, status.pipelines) : environments ? [drawEnvironments(reply)] : [];
}

function drawAge() {
  const times = status.pipelines.map((pipeline) => pipeline.as_of_ms).filter(Boolean);
  const oldestMs = Math.min(...times);
  if (times.length === 0) return badge("measuring", "reading…");
  return badge(silence ? "unknown" : now() - oldestMs > OLD_MS ? "behind" : "recent", ["as of ", time(oldestMs)]);
}

function show() {
  fill("trouble", [silence, ...(status?.faults ?? [])].filter(Boolean).map((error) => html("section", { class: "card" }, errorText(error))));
  if (!status) return;
  const choice = chosen();
  const [above, below] = drawSubject(choice);
  const { controls, drawing } = drawGraph(status.pipelines, { pipeline: choice.name, table: choice.table }, zoom);
  document.title = [choice.name ?? choice.table, "Floeline"].filter(Boolean).join(" · ");
  fill("project", status.project, status.env && [" ", badge("staged", `environment ${status.env}`)]);
  fill("summary", drawSummary(status));
  fill("age", drawAge());
  fill("list", drawList(status.pipelines, choice.name, search.value));
  fill("subject", above);
  fill("graph-controls", controls);
  fill("graph", drawing);
  fill("details", below);
  const view = JSON.stringify([choice.name, choice.table, choice.graph, zoom, fallback?.isSettled]);
  if (view !== revealed) [graph, list].forEach(reveal);
  revealed = view;
}

async function refresh() {
  clearTimeout(timer);
  const own = ++latestRefresh;
  if (!status || !document.hidden) {
    const reply = await ask("status", { pipeline: chosen().name });
    if (own !== latestRefresh) return;
    silence = reply.error;
    if (!silence) {
      status = reply;
      setServerTime(reply.now_ms);
      const isSettled = status.pipelines.every((pipeline) => pipeline.state !== "measuring");
      if (!fallback?.isSettled) fallback = { name: byUrgency(status.pipelines)[0]?.pipeline, isSettled };
      const question = questionOf(chosen());
      const answer = question && (await ask(...question));
      if (own !== latestRefresh) return;
      if (detail.question !== JSON.stringify(question)) quickRefreshes = [...QUICK_REFRESHES_MS];
      if (!answer?.error?.isSilent) detail = { question: JSON.stringify(question), reply: answer };
    }
  }
  timer = setTimeout(refresh, quickRefreshes.shift() ?? REFRESH_MS);
  show();
}

addEventListener("hashchange", () => {
  quickRefreshes = [...QUICK_REFRESHES_MS];
  show();
  refresh();
});
document.addEventListener("visibilitychange", refresh);
document.getElementById("graph-controls").addEventListener("click", ({ target }) => {
  const { width, height } = graph.querySelector("svg")?.viewBox.baseVal ?? {};
  const fitting = Math.min(graph.clientWidth / width, graph.clientHeight / height, 1) || 1;
  const wanted = { "zoom-in": zoom * 1.25, "zoom-out": zoom * 0.8, "zoom-fit": fitting, "graph-all": 1, "graph-near": 1 };
  zoom = Math.min(Math.max(wanted[target.id] ?? zoom, 0.05), 2);
  show();
});
search.addEventListener("input", show);
panByDragging(graph);
listKeys(search, list);
// Ages go on growing while a request hangs.
setInterval(() => status && fill("age", drawAge()), 1000);
refresh();
