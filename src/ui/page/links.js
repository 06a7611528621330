// The URL's fragment says what is shown, so every pipeline, run and table has a link that lasts.

/** Any of `pipeline` with `run`, `table` and `environments`; and `graph`, which is "all" or "near". */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (place) =>
  `#${new URLSearchParams(Object.entries({ graph: route().graph, ...place }).filter(([, value]) => value))}`;

/** A run that was held back has no id, and a staged one passes its id on to the record of its publishing. */
export const idOf = (run) => (run.run_id && run.outcome !== "staged" ? run.run_id : String(run.started_ms));

export const outcomeOf = (run) => (run.run_id ? run.outcome : "held_back");
