// Keeps the page in step with the server, and with the URL's fragment, which holds what the user has selected.

import { badge, errorText, fill, html, words } from "./dom.js";
import { drawGraph } from "./graph.js";
import { drawHealth } from "./health.js";
import { drawLag, drawPipeline } from "./runs.js";

const REFRESH_MS = 5000;
const HEALTH_REFRESH_MS = 30_000;

let pipelines = [];
/** By table: the latest reply, and when to ask again. */
const healths = new Map();

async function ask(path) {
  try {
    return await (await fetch(path)).json();
  } catch {
    return { error: { message: "Floeline is not answering, so this page is out of date.", hint: "Run floeline ui again." } };
  }
}

/** A slow catalog is asked less often, so that an open page never keeps it busy. */
const restAfter = (startedMs, leastMs) => Math.max(leastMs, 10 * (Date.now() - startedMs));

function choices() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const pipeline =
    pipelines.find((next) => next.pipeline === asked.get("pipeline")) ??
    pipelines.find((next) => next.state === "failing") ??
    pipelines.at(-1);
  return { pipeline, table: asked.get("table") ?? pipeline.targets[0]?.table, run: asked.get("run") };
}

function linkTo(change) {
  const { pipeline, table, run } = choices();
  const kept = change.pipeline ? {} : { pipeline: pipeline.pipeline, table, run };
  return `#${new URLSearchParams(Object.entries({ ...kept, ...change }).filter(([, value]) => value))}`;
}

async function showHealth(table) {
  const known = healths.get(table) ?? {};
  fill("health", drawHealth(table, known.reply));
  if (Date.now() < known.dueMs) return;
  const startedMs = Date.now();
  healths.set(table, { ...known, dueMs: Infinity });
  const reply = await ask(`api/health?${new URLSearchParams({ table })}`);
  healths.set(table, { reply, dueMs: Date.now() + restAfter(startedMs, HEALTH_REFRESH_MS) });
  if (choices().table === table) fill("health", drawHealth(table, reply));
}

function show() {
  if (pipelines.length === 0) return;
  const { pipeline, table, run } = choices();
  const byState = Map.groupBy(pipelines, (next) => next.state);
  fill("summary", [...byState].map(([state, members]) => badge(state, `${members.length} ${words(state)}`)));
  fill("graph", drawGraph(pipelines, { pipeline: pipeline.pipeline, table }, linkTo));
  fill("pipeline", drawPipeline(pipeline, run, linkTo));
  fill("lag", drawLag(pipeline));
  table ? showHealth(table) : fill("health");
}

/** Whether redrawing would lose the user's text selection or keyboard focus. */
const isInUse = () => !getSelection().isCollapsed || document.querySelector("main :focus-visible");

async function refresh() {
  const startedMs = Date.now();
  if (pipelines.length === 0 || !document.hidden) {
    const reply = await ask("api/status");
    const errors = reply.error ? [reply.error] : reply.faults;
    fill("trouble", errors.map((error) => html("section", { class: "card" }, errorText(error))));
    if (!reply.error) {
      pipelines = reply.pipelines;
      fill("project", reply.project);
      if (!isInUse()) show();
    }
  }
  setTimeout(refresh, restAfter(startedMs, REFRESH_MS));
}

addEventListener("hashchange", show);
refresh();
