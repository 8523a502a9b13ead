"""Packings as pictures: a column for each node or pattern, and a box for each pod."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from packbench.core.arrays import Ints
from packbench.core.errors import counted
from packbench.core.instance import Instance
from packbench.core.packing import CheckedPacking
from packbench.core.patterns import Patterns, spans_from
from packbench.core.result import Result
from packbench.formats.picture import STYLE, Picture
from packbench.formats.table import shortened
from packbench.formats.terminal import printable
from packbench.formats.wording import Wording

_LABELLED_NODES = 26
_DRAWN_RESOURCES = 4
_MOST_RESOURCES = 10
_NAME_LETTERS = 10
# More equal pods than this on one node are drawn as one block.
_SEPARATE_PODS = 50
# Past this many boxes on one node, the rest are drawn as one block.
_MOST_BOXES = 100


def pattern_picture(result: Result, kind: str, wording: Wording = str) -> bytes:
    """Return an SVG or PNG picture of a packing's commonest patterns."""
    packing = result._packing
    assert packing is not None
    shown, distinct = _commonest(packing.patterns, _LABELLED_NODES - 1)
    resources = len(packing.instance.resources)
    figure = side_by_side(
        [(result.strategy, replace(packing, form=shown))], wording, _MOST_RESOURCES
    )
    figure.set_size_inches(max(6, 1.5 + 0.6 * len(shown)), 2.5 + 2 * len(figure.axes))
    figure.set_dpi(150)
    notes = [
        f"{_proved(result)} Each column is a pattern, above its number of nodes.",
        "Grey is waste.",
    ]
    if len(shown) < distinct:
        notes[-1] += (
            f" These are the {len(shown)} commonest of {distinct:,} patterns, "
            f"with {shown.nodes:,} of the nodes."
        )
    if resources > _MOST_RESOURCES:
        notes.append(f"The first {_MOST_RESOURCES} of {resources} resources are drawn.")
    figure.axes[-1].set_xlabel(wording("\n".join(notes)), fontsize=8)
    for axes in figure.axes:
        _label_copies(axes, packing.instance, shown)
        axes.label_outer()
    return Picture("packing", "", "", figure).saved_as(kind)


def _proved(result: Result) -> str:
    bound = result.lower_bound if result.value is None else result.upper_bound
    return "It is optimal." if result.status == "optimal" else f"The bound is {bound:,}."


def _commonest(patterns: Patterns, most: int) -> tuple[Patterns, int]:
    """Merge equal patterns. Return the `most` commonest, and how many there are in all."""
    # Patterns are told apart by a 64-bit hash, since a million of them would be slow to list.
    groups, types = patterns.groups.max(initial=0) + 1, patterns.node_types.max(initial=0) + 1
    salts = np.random.default_rng(0).integers(2**63, size=groups + types)
    hashes = salts[groups + patterns.node_types]
    np.add.at(hashes, patterns.rows, salts[patterns.groups] * patterns.amounts)
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    copies = np.zeros(len(firsts), np.int64)
    np.add.at(copies, kinds, patterns.copies)
    chosen = np.lexsort((firsts, -copies))[:most]
    lengths = np.diff(patterns.starts)[firsts[chosen]]
    places = spans_from(patterns.starts[firsts[chosen]], lengths)
    shown = Patterns(
        np.cumsum([0, *lengths]),
        patterns.groups[places],
        patterns.amounts[places],
        copies[chosen],
        patterns.node_types[firsts[chosen]],
    )
    return shown, len(firsts)


def side_by_side(
    packings: Sequence[tuple[str, CheckedPacking]],
    wording: Wording,
    most_resources: int = _DRAWN_RESOURCES,
) -> Figure:
    """Draw packings of one instance, with a column for each node or for each pattern."""
    instance = packings[0][1].instance
    resources = min(len(instance.resources), most_resources)
    # The copies of each pattern are written upright below it, so they need height.
    digits = max(len(str(packing.patterns.copies.max(initial=1))) - 1 for _, packing in packings)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(10, 0.8 + (1.9 + 0.1 * digits) * resources), layout="tight")
        widths = [len(packing.patterns) + 1 for _, packing in packings]
        labelled = max(widths) <= _LABELLED_NODES
        grid = figure.subplots(
            resources, len(packings), squeeze=False, sharey="row", width_ratios=widths
        )
        for column, (label, packing) in enumerate(packings):
            title = f"{printable(label)}: {wording(_totals(packing))}"
            # With its height given, Matplotlib does not measure the axes to place it.
            grid[0, column].set_title(title, loc="left", y=1)
            for resource in range(resources):
                _draw(grid[resource, column], instance, resource, packing.patterns, labelled)
                _label_columns(grid[resource, column], instance, packing.patterns, labelled)
                # The columns share the first one's axis.
                grid[resource, column].yaxis.set_visible(not column)
        for axes, name in zip(grid[:, 0], instance.resources, strict=False):
            axes.set_ylabel(printable(name))
            axes.locator_params("y", nbins=4)
    return figure


def _totals(packing: CheckedPacking) -> str:
    instance, nodes = packing.instance, counted(packing.nodes, "node")
    shown = instance.shown_objective(packing.objective)
    if instance.maximizes:
        return f"{nodes}, value {shown}"
    return nodes if shown == packing.nodes else f"{nodes}, cost {shown}"


def _draw(
    axes: Axes, instance: Instance, resource: int, patterns: Patterns, labelled: bool
) -> None:
    unit, sizes = instance.units[resource], instance.groups.sizes
    capacities = instance.capacities[patterns.node_types, resource] * float(unit.step)
    shades = (sizes / np.maximum(instance.capacities.max(axis=0), 1)).mean(axis=1)
    boxes, box_groups = [], []
    tallest = capacities.max(initial=0)
    for column, fill in enumerate(patterns.fills()):
        bottom = 0.0
        for group, pods, load in _blocks(fill.pods, sizes[:, resource]):
            height = float(load * unit.step)
            boxes.append(_box(column, bottom, height))
            box_groups.append(group)
            if labelled and height > tallest / 14:
                text = _block_label(instance, resource, group, pods)
                if height > tallest / 9 and pods and (name := _group_name(instance, group)):
                    text = f"{name}\n{text}"
                middle = column, bottom + height / 2
                axes.text(*middle, text, ha="center", va="center", fontsize=6.5, in_layout=False)
            bottom += height
    colours = matplotlib.colormaps["YlGnBu"](
        0.15 + 0.35 * shades[box_groups] / shades.max(initial=1e-300)
    )
    outlines = [_box(column, 0, capacity) for column, capacity in enumerate(capacities)]
    line = min(0.8, 30 / (len(patterns) + 1))
    axes.add_collection(PolyCollection(outlines, facecolors="#e9e9e9", linewidths=0))
    axes.add_collection(
        PolyCollection(boxes, facecolors=colours, edgecolors="white", linewidths=line)
    )
    axes.set(
        xlim=(-0.6, len(patterns) - 0.4),
        ylim=(0, float(instance.capacities[:, resource].max() * unit.step) or 1),
    )


def _blocks(pods: Mapping[int, int], sizes: Ints) -> Iterator[tuple[int, int, int]]:
    """Yield the group, the number of pods and the load of each box. A mixed box has 0 pods."""
    groups, boxes = sorted(pods), 0
    for place, group in enumerate(groups):
        amount, size = pods[group], int(sizes[group])
        if boxes >= _MOST_BOXES:
            yield group, 0, sum(pods[rest] * int(sizes[rest]) for rest in groups[place:])
            return
        each = amount if amount > _SEPARATE_PODS else 1
        yield from [(group, each, each * size)] * (amount // each)
        boxes += amount // each


def _block_label(instance: Instance, resource: int, group: int, pods: int) -> str:
    if not pods:
        return "others"
    size = _short(instance.units[resource].show(instance.groups.sizes[group, resource]))
    return f"{size} ×{pods:,}" if pods > 1 else size


def _group_name(instance: Instance, group: int) -> str:
    """Return the name of a group's pods, cut to fit a box, or "" if they share none."""
    if instance.entries.names is None:
        return ""
    names = instance.entries.names[instance.groups.of_entry == group]
    return _short(names[0]) if (names == names[0]).all() else ""


def _short(name: str) -> str:
    return shortened(printable(name), _NAME_LETTERS)


def _label_columns(axes: Axes, instance: Instance, patterns: Patterns, labelled: bool) -> None:
    is_grouped = patterns.nodes > len(patterns)
    if is_grouped and labelled:
        _label_copies(axes, instance, patterns)
        return
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    if is_grouped:
        axes.set_xlabel("patterns, each drawn once")


def _label_copies(axes: Axes, instance: Instance, patterns: Patterns) -> None:
    labels = [f"×{copies:,}" for copies in patterns.copies.tolist()]
    is_crowded = len(labels) > 3 and (len(labels) > 12 or max(map(len, labels)) > 6)
    if len(instance.type_names) > 1:
        types = (_short(instance.type_names[kind]) for kind in patterns.node_types)
        labels = [f"{label}\n{name}" for label, name in zip(labels, types, strict=True)]
    axes.set_xticks(range(len(labels)), labels, rotation=90 if is_crowded else 0, parse_math=False)


def _box(node: int, bottom: float, height: float) -> list[tuple[float, float]]:
    left, right, top = node - 0.44, node + 0.44, bottom + height
    return [(left, bottom), (right, bottom), (right, top), (left, top)]
