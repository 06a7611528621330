// The environments that the default catalog holds.

import { html } from "./dom.js";
import { count } from "./format.js";
import { answerCard, command, note, quiet } from "./widgets.js";

export function drawEnvironments(answer) {
  const draw = ({ name, tables }) => {
    const flags = `${answer.flags} --env ${name}`;
    return [
      html("h3", {}, name, quiet(count(tables.length, "table"))),
      note(tables.join(", ")),
      command(`floeline diff ${answer.path}${flags}\nfloeline ui ${answer.path}${flags}\nfloeline drop${flags} --yes`),
    ];
  };
  return answerCard("environments", "Environments", answer, (all) =>
    all.length > 0 ? all.map(draw) : note("There is none. floeline run --env NAME makes one."),
  );
}
