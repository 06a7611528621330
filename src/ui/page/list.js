// The list of pipelines, with those that need someone first.

import { html } from "./dom.js";
import { duration } from "./format.js";
import { linkTo } from "./links.js";
import { badge, note, words } from "./widgets.js";

const URGENCY = ["failing", "unknown", "held_back", "behind", "paused", "staged", "never_run", "measuring", "up_to_date"];

export const lagsOf = (pipeline) => [...pipeline.sources, ...pipeline.targets.flatMap((target) => target.sinks)];

const worstLagMs = (pipeline) => Math.max(0, ...lagsOf(pipeline).map((lag) => lag.lag_ms ?? 0));

/** Unlike the lag, it is the same whenever it was measured, so the list keeps its order. */
const behindSinceMs = (pipeline) => (pipeline.state === "behind" ? pipeline.measured_ms - worstLagMs(pipeline) : 0);

export const byUrgency = (pipelines) =>
  pipelines.toSorted(
    (a, b) =>
      URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state) ||
      behindSinceMs(a) - behindSinceMs(b) ||
      a.pipeline.localeCompare(b.pipeline, "en", { numeric: true }),
  );

function matches(pipeline, search) {
  const tables = [...lagsOf(pipeline).map((lag) => lag.address), ...pipeline.targets.map((target) => target.table)];
  const text = [pipeline.pipeline, words(pipeline.state), ...pipeline.tags.map((tag) => `tag:${tag}`), ...tables].join("\n").toLowerCase();
  return search.toLowerCase().split(" ").every((word) => text.includes(word));
}

export function drawList(pipelines, chosen, search) {
  const found = byUrgency(pipelines).filter((pipeline) => matches(pipeline, search));
  // The list is one stop for Tab. The arrow keys move within it.
  const stop = found.find((pipeline) => pipeline.pipeline === chosen) ?? found[0];
  const item = (pipeline) =>
    html(
      "a",
      {
        id: `listed-${pipeline.pipeline}`,
        href: linkTo({ pipeline: pipeline.pipeline }),
        tabindex: pipeline === stop ? "0" : "-1",
        "aria-current": pipeline.pipeline === chosen && "true",
      },
      html("span", { class: "name" }, pipeline.pipeline),
      pipeline.state === "behind" ? badge("behind", `${duration(worstLagMs(pipeline))} behind`) : badge(pipeline.state),
    );
  return found.length > 0 ? found.map(item) : note("No pipeline matches.");
}

export const drawSummary = ({ pipelines, faults }) => [
  faults.length > 0 && badge("failing", `${faults.length} not valid`),
  [...Map.groupBy(byUrgency(pipelines), (pipeline) => pipeline.state)].map(([state, members]) =>
    badge(state, `${members.length} ${words(state)}`),
  ),
];
