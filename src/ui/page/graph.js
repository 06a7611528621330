// Draws the graph from left to right.

import { html, svg } from "./dom.js";
import { ago, bytes, duration } from "./format.js";
import { connect, layOut, neighbourhood, NODE } from "./layout.js";
import { linkTo, route } from "./links.js";
import { toneOf, words } from "./widgets.js";

/** A larger project opens on the chosen pipeline's neighbours. */
const MOST_SHOWN_UNASKED = 8;

function detailOf({ kind, pipeline, target }) {
  if (pipeline) return words(pipeline.state);
  if (!target) return kind;
  if (target.updated_ms === null) return target.exists ? "empty" : "not created yet";
  return `${target.size_bytes === null ? "" : `${bytes(target.size_bytes)} · `}${ago(target.updated_ms)}`;
}

function drawEdge({ from, to, lag }, placed) {
  const [start, end] = [from, to].map((node) => placed.node(node.key));
  const own = placed.edge(from.key, to.key);
  const points = [{ x: start.x + NODE.width / 2, y: start.y }, ...own.points.slice(1, -1), { x: end.x - NODE.width / 2, y: end.y }];
  const curves = points.slice(1).map((point, before) => {
    const middle = (points[before].x + point.x) / 2;
    return `C${middle},${points[before].y} ${middle},${point.y} ${point.x},${point.y}`;
  });
  const tone = lag?.error ? "bad" : lag?.pending > 0 ? "notice" : "neutral";
  return svg(
    "g",
    { class: `edge ${tone}` },
    svg("path", { d: `M${points[0].x},${points[0].y} ${curves.join(" ")}` }),
    tone !== "neutral" && svg("text", { x: own.x, y: own.y + 4 }, lag.error ? "unknown" : duration(lag.lag_ms)),
  );
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `600 12.5px ${getComputedStyle(document.body).fontFamily}`;

/** Keeps the end, which is where the names of one namespace differ. */
function shortened(label, width) {
  const letters = [...label];
  while (ruler.measureText(label).width > width) {
    letters.shift();
    label = `…${letters.join("")}`;
  }
  return label;
}

function drawNode(node, placed, isChosen) {
  const isLink = node.kind === "pipeline" || node.kind === "table";
  const inset = node.pipeline ? 32 : 12;
  const { x, y } = placed.node(node.key);
  return svg(
    isLink ? "a" : "g",
    {
      id: `node-${node.key}`,
      class: `node ${isLink ? node.kind : "outside"} ${node.pipeline ? toneOf(node.pipeline.state) : ""}`,
      href: isLink && linkTo({ [node.kind]: node.label }),
      transform: `translate(${x - NODE.width / 2},${y - NODE.height / 2})`,
      "aria-current": isChosen && "true",
    },
    svg("title", {}, node.label),
    svg("rect", { ...NODE, rx: node.pipeline ? NODE.height / 2 : 8 }),
    node.pipeline && svg("circle", { cx: 19, cy: NODE.height / 2, r: 5 }),
    svg("text", { x: inset, y: 20, class: "label" }, shortened(node.label, NODE.width - inset - 10)),
    svg("text", { x: inset, y: 36, class: "detail" }, detailOf(node)),
  );
}

/** `chosen` has a `pipeline` or a `table`. Gives the controls and the drawing. */
export function drawGraph(pipelines, chosen, zoom) {
  const whole = connect(pipelines);
  const centre = whole.nodes.find((node) => chosen[node.kind] === node.label);
  const isNear = centre && (route().graph ?? (pipelines.length > MOST_SHOWN_UNASKED ? "near" : "all")) === "near";
  const graph = isNear ? neighbourhood(whole, centre) : whole;
  const choice = (extent, text, isCurrent) =>
    html("a", { id: `graph-${extent}`, href: linkTo({ ...route(), graph: extent }), "aria-current": isCurrent && "true" }, text);
  const controls = [
    choice("all", "Whole project", !isNear),
    centre && choice("near", "Neighbours", isNear),
    html("button", { id: "zoom-fit" }, "Fit"),
    html("button", { id: "zoom-out", "aria-label": "Zoom out" }, "−"),
    html("button", { id: "zoom-in", "aria-label": "Zoom in" }, "+"),
  ];
  if (graph.nodes.length === 0) return { controls };
  const placed = layOut(graph);
  const { width, height } = placed.graph();
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width: width * zoom, height: height * zoom },
    svg("g", {}, graph.edges.map((edge) => drawEdge(edge, placed))),
    svg("g", {}, graph.nodes.map((node) => drawNode(node, placed, node === centre))),
  );
  return { controls, drawing };
}
