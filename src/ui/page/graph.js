// Draws the graph of sources, pipelines, tables and sinks, from left to right.

import { svg, toneOf, words } from "./dom.js";
import { ago, bytes, duration } from "./format.js";

const WIDTH = 204;
const HEIGHT = 48;
const COLUMN = WIDTH + 72;
const ROW = HEIGHT + 16;
const MARGIN = 4;
const LONGEST_LABEL = 27;

function describeTarget(target, nowMs) {
  if (target.updated_ms === null) return target.exists ? "empty" : "not created yet";
  return `${target.size_bytes === null ? "" : `${bytes(target.size_bytes)} · `}${ago(target.updated_ms, nowMs)}`;
}

/** The pipelines come in dependency order, so each node's column is known when it is first met. */
function connect(pipelines) {
  const nodes = new Map();
  const edges = [];
  const node = (kind, label, column, scope = "") => {
    const key = JSON.stringify([kind, label, scope]);
    if (!nodes.has(key)) nodes.set(key, { kind, label, column, detail: kind });
    return nodes.get(key);
  };
  for (const pipeline of pipelines) {
    const inputs = pipeline.sources.map((lag) => node(lag.kind, lag.address, 0));
    const own = node("pipeline", pipeline.pipeline, 1 + Math.max(0, ...inputs.map((input) => input.column)));
    Object.assign(own, { detail: words(pipeline.state), tone: toneOf(pipeline.state) });
    inputs.forEach((from, place) => edges.push({ from, to: own, lag: pipeline.sources[place] }));
    for (const target of pipeline.targets) {
      const table = node("table", target.table, 0);
      table.column = Math.max(table.column, own.column + 1);
      table.detail = describeTarget(target, pipeline.measured_ms);
      edges.push({ from: own, to: table });
      for (const lag of target.sinks) {
        edges.push({ from: table, to: node(lag.kind, lag.address, table.column + 1, target.table), lag });
      }
    }
  }
  return { nodes: [...nodes.values()], edges };
}

/** An edge that skips columns gets an empty place in each, so that it passes behind no node. */
function addWaypoints({ nodes, edges }) {
  for (const origin of nodes.filter((node) => node.column === 0)) {
    const readers = edges.filter((edge) => edge.from === origin).map((edge) => edge.to.column);
    origin.column = readers.length > 0 ? Math.min(...readers) - 1 : 0;
  }
  for (const edge of edges) {
    edge.route = [edge.from];
    for (let column = edge.from.column + 1; column < edge.to.column; ++column) edge.route.push({ column });
    nodes.push(...edge.route.slice(1));
    edge.route.push(edge.to);
  }
}

/** Each column is centred, and ordered by the mean height of what feeds it. Gives the size of the whole. */
function place({ nodes, edges }) {
  const columns = [];
  for (const node of nodes) (columns[node.column] ??= []).push(Object.assign(node, { feeds: [] }));
  for (const { route } of edges) route.slice(1).forEach((node, before) => node.feeds.push(route[before]));
  const rows = Math.max(...columns.filter(Boolean).map((column) => column.length));
  const level = ({ feeds }) => (feeds.length ? feeds.reduce((sum, feed) => sum + feed.y, 0) / feeds.length : rows * ROW);
  for (const column of columns.filter(Boolean)) {
    column.sort((a, b) => level(a) - level(b));
    column.forEach((node, row) => {
      node.x = MARGIN + node.column * COLUMN;
      node.y = MARGIN + (row + (rows - column.length) / 2) * ROW;
    });
  }
  return { width: (columns.length - 1) * COLUMN + WIDTH + 2 * MARGIN, height: (rows - 1) * ROW + HEIGHT + 2 * MARGIN };
}

function drawEdge({ route, lag }) {
  const middle = (node) => node.y + HEIGHT / 2;
  const bend = (COLUMN - WIDTH) / 2;
  const curves = route.slice(1).map((to, before) => {
    const from = route[before];
    return `H${from.x + WIDTH} C${to.x - bend},${middle(from)} ${to.x - bend},${middle(to)} ${to.x},${middle(to)}`;
  });
  const tone = lag?.error ? "bad" : lag?.pending > 0 ? "notice" : "neutral";
  const [from, to] = route.slice(-2);
  return svg(
    "g",
    { class: `edge ${tone}` },
    svg("path", { d: `M${route[0].x + WIDTH},${middle(route[0])} ${curves.join(" ")}` }),
    tone !== "neutral" &&
      svg("text", { x: to.x - bend, y: Math.min(middle(from), middle(to)) - 7 }, lag.error ? "?" : duration(lag.lag_ms)),
  );
}

function drawNode(node, chosen, linkTo) {
  const letters = [...node.label];
  const label = letters.length > LONGEST_LABEL ? `…${letters.slice(1 - LONGEST_LABEL).join("")}` : node.label;
  const isLink = node.kind === "pipeline" || node.kind === "table";
  const inset = node.kind === "pipeline" ? 36 : 14;
  return svg(
    isLink ? "a" : "g",
    {
      class: `node ${isLink ? node.kind : "outside"} ${node.tone ?? ""}`,
      href: isLink && linkTo({ [node.kind]: node.label }),
      "aria-current": chosen[node.kind] === node.label && "true",
    },
    svg("title", {}, node.label),
    svg("rect", { x: node.x, y: node.y, width: WIDTH, height: HEIGHT, rx: node.kind === "pipeline" ? HEIGHT / 2 : 8 }),
    node.kind === "pipeline" && svg("circle", { cx: node.x + 21, cy: node.y + HEIGHT / 2, r: 5 }),
    svg("text", { x: node.x + inset, y: node.y + 21, class: "label" }, label),
    svg("text", { x: node.x + inset, y: node.y + 37, class: "detail" }, node.detail),
  );
}

export function drawGraph(pipelines, chosen, linkTo) {
  const graph = connect(pipelines);
  addWaypoints(graph);
  const { width, height } = place(graph);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, style: { maxWidth: `${width}px`, minWidth: `${width * 0.7}px` } },
    graph.edges.map(drawEdge),
    graph.nodes.filter((node) => node.kind).map((node) => drawNode(node, chosen, linkTo)),
  );
}
