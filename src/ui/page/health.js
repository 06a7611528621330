// A table's files and indexes: a heat map of its partitions, and what `floeline doctor` finds.

import { html } from "./dom.js";
import { bytes, count, number } from "./format.js";
import { command, note, quiet } from "./widgets.js";

// The least number of files that compaction would save, for each shade.
const SHADES = [0, 1, 4, 16, 64];

const shadeOf = (partition) => SHADES.findLastIndex((least) => partition.files_saved >= least);

const describe = (partition) =>
  `${partition.name || "The whole table"}: ${count(partition.data_files, "data file")}, ` +
  `${count(partition.delete_files, "delete file")}, ${bytes(partition.bytes)}. ` +
  (partition.files_saved > 0 ? `Compaction would save ${count(partition.files_saved, "file")}.` : "Healthy.");

function heatMap({ partitions, partition_count: total }) {
  const cell = (partition) => html("i", { class: `shade-${shadeOf(partition)}`, title: describe(partition) });
  const byName = new Intl.Collator("en", { numeric: true });
  const size = partitions.length > 400 ? "tiny" : partitions.length > 60 ? "small" : "large";
  return [
    html(
      "div",
      { class: `heat ${size}`, role: "img", "aria-label": "Partitions by health" },
      partitions.toSorted((a, b) => byName.compare(a.name, b.name)).map(cell),
    ),
    html(
      "p",
      { class: "legend" },
      "files to save",
      SHADES.map((least, shade) => html("span", { class: "key" }, html("i", { class: `shade-${shade}` }), least ? `${least}+` : "0")),
      total > partitions.length && `the worst ${number(partitions.length)} of ${number(total)}`,
    ),
    html("p", { class: "caption" }, describe(partitions[0])),
  ];
}

const figure = (value, name) => html("div", {}, html("b", {}, value), quiet(name));

const finding = (found) =>
  html("div", { class: "finding" }, html("p", {}, `${found.problem}. ${found.advice}`), found.command && command(found.command));

const index = ({ columns, segments, bytes: size, covered_rows: covered, uncovered_rows: uncovered }) =>
  html(
    "p",
    { class: "index" },
    html("b", {}, `Index on ${columns.join(", ")}: `),
    `${count(segments, "segment")}, ${bytes(size)}. It covers ${number(covered)} of ${count(covered + uncovered, "row")}.`,
  );

export const drawHealth = (health) => [
  html(
    "div",
    { class: "figures" },
    figure(bytes(health.totals.bytes), "of data"),
    figure(number(health.partition_count), health.partition_count === 1 ? "partition" : "partitions"),
    figure(number(health.totals.data_files), "data files"),
    figure(number(health.totals.delete_files), "delete files"),
    figure(number(health.snapshots), "snapshots"),
    figure(`v${health.format_version}`, "format"),
  ),
  health.partitions.length > 0 && heatMap(health),
  health.indexes.length > 0 ? health.indexes.map(index) : note("It has no index."),
  health.findings.length > 0 ? health.findings.map(finding) : note("Nothing needs mending."),
];
