"""The shapes' results as a chart: a panel for each, with medians as bars and the spread as whiskers."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.report import Result

_COLUMNS = 2
_COLOURS = {
    (True, True): ("#2563eb", "a process for each task, each state committed"),
    (False, True): ("#93b4f5", "tasks share a process"),
    (False, False): ("#b8bec9", "tasks share a process, and do not wait for a commit"),
}


def draw(
    results: Sequence[Result], guarantees: Mapping[str, tuple[bool, bool]], note: str, file: Path
) -> None:
    measures = dict.fromkeys((one.measure, one.unit, one.higher_is_better) for one in results)
    panels = [[one for one in results if one.measure == measure] for measure, _, _ in measures]
    rows = [max(map(len, panels[first : first + _COLUMNS])) + 1 for first in range(0, len(panels), _COLUMNS)]
    figure = Figure(figsize=(11, 1.2 + 0.36 * (sum(rows) + len(rows))), layout="constrained")
    grid = figure.add_gridspec(math.ceil(len(panels) / _COLUMNS), _COLUMNS, height_ratios=rows)
    for place, (panel, (measure, unit, higher_is_better)) in enumerate(zip(panels, measures, strict=True)):
        panel.sort(key=lambda one: one.median, reverse=not higher_is_better)
        axes = figure.add_subplot(grid[place])
        bars = axes.barh(
            [one.system for one in panel],
            [one.median for one in panel],
            xerr=[
                *zip(
                    *((one.median - min(one.samples), max(one.samples) - one.median) for one in panel),
                    strict=True,
                )
            ],
            color=[_COLOURS[guarantees[one.system]][0] for one in panel],
        )
        axes.bar_label(bars, [f"{one.median:,.1f}" for one in panel], padding=3)
        axes.set_title(f"{measure}, {unit} ({'more' if higher_is_better else 'less'} is better)", loc="left")
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    legend = [Patch(color=colour, label=label) for colour, label in _COLOURS.values()]
    figure.legend(handles=legend, loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    figure.supxlabel(note, fontsize="x-small", wrap=True)
    figure.savefig(file)
