"""A catalog's rows as Kubernetes nodes, with their resources, labels and taints."""

import contextlib
import math
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from packbench.cluster.ecs.interfaces import is_interface_limit
from packbench.cluster.kube.model import HOSTNAME, INSTANCE_TYPE, Cluster, Node
from packbench.cluster.kube.node_labels import LEGACY_LABELS
from packbench.cluster.kube.quantities import MAX_AMOUNT, SCALES, Amounts
from packbench.cluster.kube.selectors import Taint
from packbench.cluster.plan.allocatable import DEFAULT_PODS
from packbench.cluster.plan.hardware import ARCH, CAPACITY_TYPE, is_arm_type
from packbench.core import registry
from packbench.core.errors import InputError, note, quoted, some_of
from packbench.core.intake import NodeType
from packbench.core.numbers import exact, read_number
from packbench.core.scaling import read_distinct
from packbench.core.spec import TRUTH
from packbench.formats.catalog import Catalog
from packbench.formats.matching import lacking, match_resources, match_titles
from packbench.formats.pod_limits import MAX_PODS
from packbench.formats.size_column import SizeColumn, in_one_unit
from packbench.formats.titles import CPU, MEMORY, Role, read_title
from packbench.formats.units import BASE_UNITS, Dimension

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# What a node is taken to have unless its type says otherwise.
_DEFAULT_AMOUNTS = {"pods": DEFAULT_PODS, "ephemeral-storage": MAX_AMOUNT}
STANDARD_RESOURCES = (CPU, MEMORY, *_DEFAULT_AMOUNTS)
_EXTENDED_RESOURCE = re.compile(r"[\w-]+(\.[\w-]+)+/.+|hugepages-.+")
_LABELS, _TAINTS = Role("labels", ("labels",)), Role("taints", ("taints",))
_ARCH, _SPOT = Role("architectures", ("arch", "architecture")), Role("spot", ("spot",))
_ARCH_SPELLINGS = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "arm": "arm64"}


class StockedType(NamedTuple):
    """A node type, and how many such nodes can be had. None is no limit."""

    node: Node
    stock: int | None


@dataclass(frozen=True)
class Demand:
    """What pods ask for of each resource, and which resources a catalog must therefore have."""

    requests: Mapping[str, SizeColumn] = field(default_factory=dict)
    required: Collection[str] = ()


def demand_of(cluster: Cluster, optional: Collection[str] = ()) -> Demand:
    """Return a cluster's demand. A catalog may lack the `optional` resources."""
    amounts: dict[str, set[int]] = {}
    for template in dict.fromkeys(pod.template for pod in (*cluster.pods, *cluster.daemons)):
        for name, amount in template.requests.items():
            if amount:
                amounts.setdefault(name, set()).add(amount)
    requests = {
        name: _requests(name, [Fraction(one, cluster.scales.get(name, 1)) for one in sorted(some)])
        for name, some in amounts.items()
    }
    # A dump's own nodes may go on serving a device, and a DaemonSet may be only for such nodes.
    served = {name for node in cluster.nodes for name in node.allocatable}
    asked = {name for pod in cluster.pods for name, n in pod.template.requests.items() if n}
    devices = asked - served - {*_DEFAULT_AMOUNTS, *optional}
    return Demand(requests, [name for name in requests if name in (CPU, MEMORY) or name in devices])


def _requests(name: str, amounts: list[Fraction]) -> SizeColumn:
    """Return amounts from manifests, which are in bytes or cores."""
    dimension = Dimension.BYTES if name.startswith("hugepages-") else read_title(name).dimension
    unit = BASE_UNITS.get(dimension) if dimension else None
    return SizeColumn(name, amounts, lambda _: "The manifests", unit)


def scaled_amounts(written: Mapping[str, object], scales: Mapping[str, int] = SCALES) -> Amounts:
    """Convert quantities to integers in each resource's smallest unit, rounding down."""
    scaled = {
        name: exact(read_number(value)) * scales.get(name, 1) for name, value in written.items()
    }
    return {name: min(math.floor(value), MAX_AMOUNT) for name, value in scaled.items()}


def read_node_types(
    catalog: Catalog, scales: Mapping[str, int] = SCALES, demand: Demand | None = None
) -> list[StockedType]:
    """Read a catalog, with its columns `labels`, `taints`, `arch` and `spot`.

    Rows that only repeat another at a higher price are taken out of the catalog.
    """
    capacities, used = _capacities(catalog, demand or Demand())
    labels, taint_cells = _labels(catalog), _lists_in(catalog, _TAINTS)
    types = []
    for row, kind in enumerate(catalog.types):
        amounts = scaled_amounts({name: cells[row] for name, cells in capacities.items()}, scales)
        if not any(amounts.values()):
            raise InputError(f"{catalog.sheet.place(row)}: a node's capacity must be above 0.")
        taints = [read_taint(item, catalog.sheet.place(row)) for item in taint_cells[row]]
        types.append(StockedType(_template_node(kind, amounts, labels[row], taints), kind.count))
    catalog.note_unused(used)
    return _with_own_names(_without_dearer_copies(catalog, types))


def _capacities(catalog: Catalog, demand: Demand) -> tuple[dict[str, list[object]], list[str]]:
    """Return each resource's amounts in bytes or cores, and the titles of their columns."""
    where = catalog.sheet.source.at(catalog.sheet.header_line)
    titles = match_resources(list(demand.requests), catalog.resources, where)
    if missing := [name for name in demand.required if name not in titles]:
        way_out = "Add it, with 0 where a type has none."
        raise InputError(lacking(missing[0], catalog, way_out))
    rest = [title for title in catalog.resources if title not in titles.values()]
    titles |= match_titles([name for name in STANDARD_RESOURCES if name not in titles], rest, where)
    for title in catalog.resources:
        is_special = _EXTENDED_RESOURCE.fullmatch(title) or is_interface_limit(title)
        if is_special and title not in titles.values():
            titles[title] = title
    capacities = {name: _amounts(catalog, name, title, demand) for name, title in titles.items()}
    if registry.extensions():
        # A scheduler plug-in may look at any resource.
        for title in catalog.resources:
            if title not in titles.values():
                with contextlib.suppress(InputError):
                    capacities[title] = _amounts(catalog, title, title, demand)
                    titles[title] = title
    return capacities, list(titles.values())


def _amounts(catalog: Catalog, resource: str, title: str, demand: Demand) -> list[object]:
    column = catalog.column(catalog.resources.index(title))
    requests = demand.requests.get(resource) or _requests(resource, [])
    cells = list(in_one_unit(requests, column, base=True)[1])
    read_distinct(cells, lambda row: f"{column.place(row)}, {title}")
    return cells


def _template_node(
    kind: NodeType, amounts: Amounts, labels: Mapping[str, str], taints: Sequence[Taint]
) -> Node:
    named = {HOSTNAME: kind.name, INSTANCE_TYPE: kind.name, "ecs.instance-type": kind.name}
    implied = "arm64" if is_arm_type(kind.name) else "amd64"
    arch = labels.get(ARCH) or labels.get(LEGACY_LABELS[ARCH], implied)
    for_ecs = {"ecs.os-type": "linux", "ecs.cpu-architecture": arch.replace("amd64", "x86_64")}
    assert isinstance(kind.capacity, Mapping)
    # Kubernetes counts pods as a resource.
    slots = scaled_amounts({"pods": kind.capacity[MAX_PODS]}) if kind.capacity else {}
    return Node(
        kind.name,
        _DEFAULT_AMOUNTS | amounts | slots,
        {ARCH: arch, **for_ecs, **named, **labels},
        tuple(taints),
        kind=kind.name,
        cost=exact(read_number(kind.cost)),
    )


def _without_dearer_copies(catalog: Catalog, types: list[StockedType]) -> list[StockedType]:
    """Keep the cheapest of rows that differ only in price, as those for several regions do."""
    cheapest: dict[Hashable, int] = {}
    for row, (node, stock) in enumerate(types):
        parts = frozenset(node.allocatable.items()), frozenset(node.labels.items()), node.taints
        key = (node.kind, *parts) if stock is None else row
        if key not in cheapest or node.cost < types[cheapest[key]].node.cost:
            cheapest[key] = row
    kept = sorted(cheapest.values())
    if len(kept) < len(types):
        dropped = sorted(set(range(len(types))) - set(kept))
        names = some_of(list(dict.fromkeys(types[row].node.kind for row in dropped)))
        note(f"{catalog.label}: of the rows that repeat a type, the cheapest was read: {names}.")
        catalog.keep(kept)
    return [types[row] for row in kept]


def _with_own_names(types: list[StockedType]) -> list[StockedType]:
    """Rename rows of one name, such as one for each zone. Each has a stock of its own."""
    named, seen = [], set()
    for number, (node, stock) in enumerate(types, start=1):
        own = replace(node, name=f"{node.name}.{number}") if node.kind in seen else node
        named.append(StockedType(own, stock))
        seen.add(node.kind)
    return named


def read_taint(text: str, place: str) -> Taint:
    """Parse key=value:effect. An error names `place`."""
    pair, _, effect = text.rpartition(":")
    if effect not in _EFFECTS:
        raise InputError(
            f"{place}: a taint is key=value:effect, and "
            f"{quoted(effect)} is not one of {', '.join(_EFFECTS)}."
        )
    return Taint(*_key_and_value(pair), effect)


def _key_and_value(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    return key, value


def _labels(catalog: Catalog) -> list[dict[str, str]]:
    """Return each row's labels, with those that its `arch` and `spot` stand for."""
    rows = zip(_lists_in(catalog, _ARCH), _spot(catalog), _lists_in(catalog, _LABELS), strict=True)
    labels = []
    for words, is_spot, pairs in rows:
        own = {ARCH: arch} if (arch := _architecture(words)) else {}
        if is_spot:
            own[CAPACITY_TYPE] = "spot"
        labels.append(own | dict(map(_key_and_value, pairs)))
    return labels


def _architecture(words: list[str]) -> str | None:
    """Return Kubernetes' name for a cell such as "i386, x86_64". "64-bit" names none."""
    if any("bit" in word for word in words):
        words = [word for word in words if word.lower() in _ARCH_SPELLINGS]
    names = [_ARCH_SPELLINGS.get(word.lower(), word.lower()) for word in words]
    return "amd64" if "amd64" in names else next(iter(names), None)


def _spot(catalog: Catalog) -> list[bool]:
    sheet, columns = catalog.sheet, catalog.columns
    title = next(iter(columns.find(_SPOT)), None)
    cells = [cell.lower() or "no" for cell in sheet.text(title)]
    if title is None or (columns.holds_numbers(title) and not TRUTH.keys() >= set(cells)):
        # In a price list, this column is the spot price.
        return [False] * len(cells)
    columns.use([title])
    for row, cell in enumerate(cells):
        if cell not in TRUTH:
            raise InputError(f"{sheet.place(row)}: spot is true or false, not {quoted(cell)}.")
    return [TRUTH[cell] for cell in cells]


def _lists_in(catalog: Catalog, role: Role) -> list[list[str]]:
    """Split each cell of an optional column at commas, semicolons and spaces."""
    cells = catalog.sheet.text(catalog.columns.take(role))
    return [cell.replace(",", " ").replace(";", " ").split() for cell in cells]
