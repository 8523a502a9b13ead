"""The report's plots."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import (
    LogLocator,
    MaxNLocator,
    NullLocator,
    ScalarFormatter,
    StrMethodFormatter,
)

from packbench.benchmarks.analysis.statistics import ratios_of
from packbench.benchmarks.experiment.rows import Row
from packbench.benchmarks.experiment.saved import SavedRun
from packbench.benchmarks.report.outliers import Scale, short_name
from packbench.formats.picture import STYLE, Picture
from packbench.formats.table import show_seconds
from packbench.formats.terminal import printable
from packbench.formats.wording import Wording

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("-", "--", "-.", ":")
_MOST_POINTS = 400

Curve = tuple[Sequence[float], Sequence[float]]


def new_axes(height: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, height), layout="tight")
    return figure, figure.subplots()


def plots(saved: SavedRun, strategies: Sequence[str], wording: Wording = str) -> list[Picture]:
    rows = {
        name: [row for rows in saved.by_strategy[name].values() for row in rows]
        for name in strategies
    }
    is_proved = all(row["optimum"] is not None for row in saved.rows if row["ratio_high"])
    ratio = "ratio to the optimum" if is_proved else "ratio to the best bound"
    with matplotlib.rc_context(STYLE):
        return [
            _distributions(rows, ratio),
            _performance_profiles(saved, strategies),
            _ratio_by_size(rows, ratio, wording),
            _time_by_size(rows, wording),
            _proved_over_time(saved, rows),
        ]


def _distributions(rows: dict[str, list[Row]], label: str) -> Picture:
    ratios = {
        name: [row["ratio_high"] for row in own if row["ratio_high"]] for name, own in rows.items()
    }
    scale = Scale.of({name: max(own, default=1) for name, own in ratios.items()})
    figure, axes = new_axes(max(3.2, 0.8 + 0.3 * len(rows)))
    for place, (name, own) in enumerate(ratios.items()):
        if own:
            low, first, middle, third, high = np.percentile(own, [0, 25, 50, 75, 100])
            colour = COLOURS[place % len(COLOURS)]
            axes.plot([low, high], [place, place], color=colour, marker="|", linewidth=1)
            axes.barh(place, third - first, 0.5, first, color=colour, alpha=0.6)
            axes.plot(middle, place, "o", color="white", markeredgecolor=colour)
            if scale.exceeded_by(name):
                axes.plot(scale.limits[1], place, ">", color=colour, clip_on=False)
    axes.set_yticks(range(len(rows)), [scale.label(name) for name in rows])
    axes.set(xlabel=label, xlim=scale.limits, ylim=(len(rows) - 0.4, -0.6))
    _ratio_axis(axes.xaxis)
    axes.grid(axis="x")
    caption = "The median, the middle half and the whole range."
    return Picture("ratios", "Ratio distributions", caption, figure)


def _ratio_axis(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ScalarFormatter(useOffset=False))


def draw_curves(
    axes: Axes, curves: dict[str, Curve], label: Callable[[str], str] = printable, **style: Any
) -> None:
    lines = [
        axes.plot(
            *curve, color=COLOURS[n % len(COLOURS)], linestyle=_DASHES[n % len(_DASHES)], **style
        )[0]
        for n, curve in enumerate(curves.values())
    ]
    axes.grid()
    labels = [label(name) for name in curves]
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    # A long legend needs a taller figure.
    figure, lines_of_text = axes.get_figure(), sum(1 + text.count("\n") for text in labels)
    assert isinstance(figure, Figure)
    figure.set_figheight(max(figure.get_figheight(), 0.8 + 0.2 * lines_of_text))


def _cumulative(values: Sequence[float], start: float, end: float, scale: float) -> Curve:
    """Return the steps of how many values are at most x, thinned out if there are many."""
    ordered = np.sort(values)
    points = np.unique(
        [start, *ordered[:: max(len(ordered) // _MOST_POINTS, 1)], *ordered[-1:], end]
    )
    return points.tolist(), (np.searchsorted(ordered, points, side="right") * scale).tolist()


def _performance_profiles(saved: SavedRun, strategies: Sequence[str]) -> Picture:
    ratios = {name: ratios_of(saved.by_strategy[name]) for name in strategies}
    factors = {
        name: [
            ratio / min(other.get(key, math.inf) for other in ratios.values())
            for key, ratio in own.items()
            if math.isfinite(ratio)
        ]
        for name, own in ratios.items()
    }
    scale = Scale.of({name: max(own, default=1) for name, own in factors.items()})
    end = max(scale.limits[1], *scale.tops.values())
    figure, axes = new_axes()
    curves = {
        name: _cumulative(own, 1, end, 100 / len(ratios[name])) for name, own in factors.items()
    }
    draw_curves(axes, curves, scale.label, drawstyle="steps-post")
    axes.set(xlabel="factor of the best strategy's cost", xlim=scale.limits)
    axes.set(ylabel="instances within it, %", ylim=(0, 103))
    _ratio_axis(axes.xaxis)
    caption = "Higher is better. A failed instance is never within any factor."
    return Picture("profiles", "Performance profiles", caption, figure)


def _ratio_by_size(rows: dict[str, list[Row]], label: str, wording: Wording) -> Picture:
    curves = {name: _means_by_size(own, "ratio_high") for name, own in rows.items()}
    scale = Scale.of({name: max(means, default=1) for name, (_, means) in curves.items()})
    figure, axes = _against_size(curves, scale.label, wording)
    axes.set(ylabel=f"mean {label}", ylim=scale.limits)
    _ratio_axis(axes.yaxis)
    return Picture("ratio-by-size", "Ratio against size", "Similar sizes are pooled.", figure)


def _time_by_size(rows: dict[str, list[Row]], wording: Wording) -> Picture:
    curves = {name: _means_by_size(own, "seconds") for name, own in rows.items()}
    figure, axes = _against_size(curves, short_name, wording)
    _time_axis(axes, "y", any(sizes for sizes, _ in curves.values()))
    return Picture("time-by-size", "Time against size", "The mean time of one solve.", figure)


def _means_by_size(rows: Sequence[Row], field: str) -> Curve:
    by_size = defaultdict(list)
    for row in rows:
        if row[field] and row["pods"]:
            by_size[round(math.log2(row["pods"]) * 4)].append(row)
    bands = [band for _, band in sorted(by_size.items())]
    sizes = [median(row["pods"] for row in band) for band in bands]
    return sizes, [fmean(row[field] for row in band) for band in bands]


def _against_size(
    curves: dict[str, Curve], label: Callable[[str], str], wording: Wording
) -> tuple[Figure, Axes]:
    figure, axes = new_axes()
    draw_curves(axes, curves, label, marker="o", markersize=3.5)
    axes.set_xlabel(wording("pods"))
    sizes = [size for xs, _ in curves.values() for size in xs]
    if sizes and max(sizes) > 20 * min(sizes):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.7g}"))
        axes.xaxis.set_minor_locator(NullLocator())
    return figure, axes


def _time_axis(axes: Axes, which: str, has_points: bool) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_label_text("time")
    if has_points:
        axes.set(**{f"{which}scale": "log"})
        low, high = axis.get_view_interval()
        axis.set_major_formatter(lambda seconds, _: show_seconds(seconds))
        if high < 5 * low:
            axis.set_major_locator(MaxNLocator(5))
        elif high < 100 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        # Minor ticks would be most of the work of drawing the figure.
        axis.set_minor_locator(NullLocator())


def _proved_over_time(saved: SavedRun, rows: dict[str, list[Row]]) -> Picture:
    times = {
        name: [
            rows[0]["seconds"]
            for rows in saved.by_strategy[name].values()
            if rows[0]["status"] == "optimal"
        ]
        for name in rows
    }
    if "exact" not in times:
        keys = {key for trials in saved.by_strategy.values() for key in trials}
        optima = (saved.optima.get(problem) for *_, problem in keys)
        if proved := [one["seconds"] for one in optima if one and one["status"] == "optimal"]:
            times["exact"] = proved
    every = [max(seconds, 1e-6) for own in times.values() for seconds in own] or [1e-3]
    figure, axes = new_axes()
    curves = {
        name: _cumulative(own, min(every) / 2, max(every) * 2, 1) for name, own in times.items()
    }
    draw_curves(axes, curves, short_name, drawstyle="steps-post")
    _time_axis(axes, "x", True)
    axes.set_ylabel("instances proved optimal")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    caption = "By the strategy's own bound. A heuristic proves only what meets the volume bound."
    return Picture("proved", "Instances proved against time", caption, figure)
