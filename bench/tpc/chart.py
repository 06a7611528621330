"""The chart of a refresh's cost against the size of the change."""

import statistics
from collections.abc import Callable
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bench.chart import BLUE, GREY, STYLE
from bench.tpc.results import Refreshed, Results

COLOURS = {"newest-oldest": BLUE, "scattered": "#c8641b", "dimensions": "#2e9160"}


def _draw_panel(panel: Axes, results: Results, title: str, cost: Callable[[str, Refreshed], float]) -> None:
    for kind, colour in COLOURS.items():
        costs = {
            refresh.size: [cost(name, each) for name, each in touched.items()]
            for refresh in results.refreshes
            if refresh.kind == kind and (touched := results.touched(refresh))
        }
        if sizes := sorted(costs):
            panel.plot(sizes, [statistics.median(costs[size]) for size in sizes], "o-", color=colour, label=kind)
            panel.plot(sizes, [max(costs[size]) for size in sizes], ":", color=colour)
    panel.axhline(1, color=GREY, linewidth=0.8)
    panel.set(xscale="log", yscale="log", frame_on=False)
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{share * 100:g}%"))
        axis.set_minor_formatter(NullFormatter())
    panel.tick_params(which="both", colors=GREY)
    panel.set_xlabel("Size of the change", color=GREY)
    panel.set_title(title, fontsize=10, fontweight="bold")


def draw(results: Results, title: str, file: Path) -> None:
    def time_share(name: str, each: Refreshed) -> float:
        return each.run.seconds / results.duckdb[name].seconds

    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9, 3.6), layout="constrained")
        left, right = figure.subplots(1, 2)
        _draw_panel(left, results, "Bytes read, as a share of a full run's", lambda _, each: each.byte_share)
        _draw_panel(right, results, "Time, as a share of DuckDB's from scratch", time_share)
        left.legend(frameon=False)
        figure.suptitle(f"{title}: the median query, and the worst (dotted)", fontsize=10)
        figure.savefig(file, transparent=True, metadata={"Date": None, "Creator": None})
