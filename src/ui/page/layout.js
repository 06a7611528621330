// The graph of sources, pipelines, tables and sinks, and where its parts go.

import dagre from "./dagre.esm.js";

export const NODE = { width: 190, height: 46 };
const LABEL = { width: 84, height: 16, labelpos: "c" };

const keyOf = (kind, label, scope = "") => JSON.stringify([kind, label, scope]);

export function connect(pipelines) {
  const nodes = new Map();
  const edges = new Map();
  const node = (kind, label, scope) => {
    const key = keyOf(kind, label, scope);
    if (!nodes.has(key)) nodes.set(key, { key, kind, label });
    return nodes.get(key);
  };
  const edge = (from, to, lag) => {
    const key = from.key + to.key;
    // A table that is read under two names has one edge, with the greater lag.
    if (!edges.has(key) || lag?.error || lag?.lag_ms > edges.get(key).lag?.lag_ms) edges.set(key, { key, from, to, lag });
  };
  for (const pipeline of pipelines) {
    const own = Object.assign(node("pipeline", pipeline.pipeline), { pipeline });
    for (const lag of pipeline.sources) edge(node(lag.kind, lag.address), own, lag);
    for (const target of pipeline.targets) {
      const table = Object.assign(node("table", target.table), { target: pipeline.is_read && target });
      edge(own, table);
      for (const lag of target.sinks) edge(table, node(lag.kind, lag.address, target.table), lag);
    }
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

/** A node with the pipelines that feed it or read from it, and the tables between. */
export function neighbourhood({ nodes, edges }, centre) {
  const kept = new Set([centre]);
  for (const [near, far] of [["from", "to"], ["to", "from"]]) {
    let reached = new Set([centre]);
    for (let step = 0; step < 2; ++step) {
      reached = new Set(edges.filter((edge) => reached.has(edge[near])).map((edge) => edge[far]));
      reached.forEach((node) => kept.add(node));
    }
  }
  return {
    nodes: nodes.filter((node) => kept.has(node)),
    edges: edges.filter((edge) => kept.has(edge.from) && kept.has(edge.to)),
  };
}

let latest = {};

/** Each lag has a place of its own, whether or not it is shown, so the layout changes only when the graph does. */
export function layOut({ nodes, edges }) {
  const shape = JSON.stringify([nodes.map((node) => node.key), edges.map((edge) => edge.key)]);
  if (latest.shape !== shape) {
    const placed = new dagre.graphlib.Graph();
    placed.setGraph({ rankdir: "LR", nodesep: 14, ranksep: 28, edgesep: 8, marginx: 8, marginy: 8 });
    for (const node of nodes) placed.setNode(node.key, { ...NODE });
    for (const edge of edges) placed.setEdge(edge.from.key, edge.to.key, edge.lag ? { ...LABEL } : {});
    dagre.layout(placed);
    latest = { shape, placed };
  }
  return latest.placed;
}
