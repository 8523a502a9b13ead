"""One instance as a JSON object. `datasets` finds such objects in a larger document."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from packbench.core.arrays import Ints
from packbench.core.errors import InputError, note, quoted
from packbench.core.groups import Entries
from packbench.core.instance import Instance
from packbench.core.intake import MAX_PODS, NodeType
from packbench.core.numbers import Unit, spell
from packbench.core.scaling import Place
from packbench.formats.json_rules import PodConflict, RuleReader, as_list, rules_to_json
from packbench.formats.pod_limits import limit_at
from packbench.formats.request import Request
from packbench.formats.schema import convert
from packbench.formats.text import Source
from packbench.formats.titles import letters_of

# An instance is written in the oldest version that can hold it. Version 2 adds rules, and counts
# past the limit on listed pods.
PLAIN_VERSION = 1
VERSION = 2
_SIZE_KEYS = ("sizes", "items", "pods")
_NODE_KEYS = ("name", "capacity", "cost", "count")
LIKE_COUNTS = {"count", "demand", "demands", "quantity", "quantities", "replicas"}
_RULE_KEYS = ("max_pods", "conflicts", "max_per_node", "allowed_types")
_RULE_SPELLINGS = {letters_of(key): key for key in _RULE_KEYS} | {"nodetypes": "allowed_types"}
_LIKE_RULES = {"conflict", "incompatible", "antiaffinity", "maxitems", "maxpodspernode", "rules"}
# The keys of a pod that is an object, and the lists of the instance that they stand for.
_POD_KEYS = {
    "name": "names",
    "count": "counts",
    "value": "values",
    "max_per_node": "max_per_node",
    "allowed_types": "allowed_types",
}
_NOT_SPACE = re.compile(r"\S")


# These give the document's shape. `Instance` checks the numbers, as it does for every format.
@dataclass
class _NodeFields:
    capacity: Any
    name: Any = "node"
    cost: Any = 1
    count: Any = None
    max_pods: Any = None


@dataclass
class _InstanceFields:
    name: Any = ""
    capacity: Any = None
    nodes: list[_NodeFields] | None = None
    resources: list[Any] | None = None
    counts: list[Any] | None = None
    names: list[Any] | None = None
    maximize: str | None = None
    values: list[Any] | None = None
    max_pods: Any = None
    conflicts: list[Any] | dict[str, Any] | None = None
    max_per_node: list[Any] | dict[str, Any] | None = None
    allowed_types: list[Any] | dict[str, Any] | None = None
    arrivals: list[int] | None = None


def resembles(source: Source) -> bool:
    """Whether the file opens like JSON."""
    # Look past a comment or a code fence, so that the error is about those.
    lines = (line for _, line in source.lines if not line.startswith(("//", "/*", "```")))
    return next(lines, "").startswith(("{", "["))


def parse(source: Source, exact_numbers: bool = True) -> Any:
    """Parse JSON, or one JSON value a line. Decimals stay text, so that they stay exact."""

    def no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise source.error(None, f"the key {quoted(key)} appears twice in one object.")
            found[key] = value
        return found

    decoder = json.JSONDecoder(
        parse_float=str if exact_numbers else float, object_pairs_hook=no_repeats
    )
    text, position = source.text, 0
    values: list[Any] = []
    try:
        while (start := _NOT_SPACE.search(text, position)) or not values:
            value, position = decoder.raw_decode(text, start.start() if start else position)
            values.append(value)
    except json.JSONDecodeError as error:
        cause = f"this is not valid JSON at column {error.colno}: {error.msg}."
        raise source.error(error.lineno, cause) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise source.error(
            None, "the JSON is nested too deeply, or a number is too long."
        ) from None
    return values[0] if len(values) == 1 else values


def read(request: Request) -> list[Instance]:
    """Read a JSON file that is one instance, as those that packbench saves are."""
    return [read_instance(request, parse(request.source), request.source.stem, "")]


def is_instance(value: Any) -> bool:
    return isinstance(value, dict) and _sizes_key(_respelled(value)) is not None


def sizes_key_of(instance: dict[str, Any]) -> str:
    """Return the key of an instance's sizes, as it is spelled there."""
    wanted = _sizes_key(_respelled(instance))
    return [key for key in instance if key.strip().lower() == wanted][-1]


def is_field(key: str) -> bool:
    """Whether a key adds to the sizes of an instance, as counts and rules do."""
    (spelled,) = _respelled({key: None})
    return spelled in (*_RULE_KEYS, "counts", "values", "maximize", "nodes", "resources")


def missing_sizes(where: str) -> InputError:
    return InputError(f'{where}: sizes is missing. Write {{"capacity": 4, "sizes": [3, 1]}}.')


def _sizes_key(given: dict[str, Any]) -> str | None:
    # "pods" may also be a count, or the name of a whole instance.
    keys = (key for key in _SIZE_KEYS if key in given)
    return next((key for key in keys if key != "pods" or _is_list(given[key])), None)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


def _respelled(value: dict[str, Any]) -> dict[str, Any]:
    """Return an object with its keys in lower case, and each rule's in its usual spelling."""
    return {
        _RULE_SPELLINGS.get(letters_of(key), key.strip().lower()): field
        for key, field in value.items()
    }


def read_instance(
    request: Request, value: Any, name: str, path: str, sizes_path: str = ""
) -> Instance:
    """Read one instance, which is at `path` in its document, with its sizes at `sizes_path`."""
    source = request.source
    where = f"{source.label}, {path}" if path else source.label
    prefix = f"{path}." if path else ""
    given = _respelled(value) if isinstance(value, dict) else {}
    if (sizes_key := _sizes_key(given)) is None:
        raise missing_sizes(where)
    if given.get("version", VERSION) not in (PLAIN_VERSION, VERSION):
        version = given["version"]
        cause = "needs a newer packbench" if type(version) is int else "must be a whole number"
        raise source.error(None, f"version {quoted(version)} {cause}.")
    if isinstance(given.get("nodes"), int):
        # What `hunt` prints is an instance too. There, this is a count and not a catalog.
        del given["nodes"]

    def place(row: int) -> str:
        return f"{source.label}, {sizes_path or prefix + sizes_key}[{row}]"

    if isinstance(pods := given[sizes_key], list) and pods and isinstance(pods[0], dict):
        given = _from_pod_objects(given, sizes_key, place)
    fields = convert(given, _InstanceFields, where)
    _note_unread_keys(given, where, f"{source.label}, {prefix}nodes")
    _note_wrong_length(given.get("num_items"), given[sizes_key], where)
    nodes, rules = fields.nodes or [], RuleReader(given[sizes_key], fields.names, where)
    try:
        limits = [limit_at(f"nodes[{n}].max_pods", one.max_pods) for n, one in enumerate(nodes)]
        max_pods = limit_at("max_pods", fields.max_pods)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    instance = request.instance(
        given[sizes_key],
        place,
        fields.capacity,
        nodes=[NodeType(one.name, one.capacity, one.cost, one.count) for one in nodes] or None,
        name=str(fields.name or name),
        limits=limits,
        counts=fields.counts,
        maximize=fields.maximize,
        values=fields.values if (request.maximize or fields.maximize) == "value" else None,
        pod_names=fields.names,
        resources=[str(resource) for resource in fields.resources or []] or None,
        max_pods=max_pods,
        conflicts=rules.conflicts(fields.conflicts),
        max_per_node=rules.by_entry(fields.max_per_node, "max_per_node"),
        allowed_types=rules.by_entry(fields.allowed_types, "allowed_types"),
    )
    return instance if fields.arrivals is None else _in_order(instance, fields.arrivals, where)


def _from_pod_objects(given: dict[str, Any], sizes_key: str, place: Place) -> dict[str, Any]:
    """Return an instance whose pods are objects as one with a list for each of their keys."""
    pods = []
    for row, pod in enumerate(given[sizes_key]):
        if not isinstance(pod, dict):
            raise InputError(f"{place(row)}: {quoted(pod)} is not an object, as the first pod is.")
        pods.append(_respelled(pod))
    keys = list(dict.fromkeys(key for pod in pods for key in pod))
    lists: dict[str, Any] = {}
    for key in _POD_KEYS.keys() & keys:
        if _POD_KEYS[key] in given:
            raise InputError(f"{place(0)}: give {key} on the pods or beside them, not both.")
        lists[_POD_KEYS[key]] = [pod.get(key, {"name": "", "count": 1}.get(key)) for pod in pods]
    if "conflicts" in keys:
        if not isinstance(shared := given.get("conflicts") or [], list):
            raise InputError(f"{place(0)}: give conflicts on the pods or as a mapping, not both.")
        own = [
            PodConflict(row, other, f"{sizes_key}[{row}].conflicts")
            for row, pod in enumerate(pods)
            for other in as_list(pod.get("conflicts"))
        ]
        lists["conflicts"] = shared + own
    resources = [key for key in keys if key not in (*_POD_KEYS, "conflicts")]
    if "size" in resources:
        wanted = ", ".join(["size", *_POD_KEYS, "conflicts"])
        _note_unread(place(0).removesuffix("[0]"), set(resources) - {"size"}, wanted)
        return given | lists | {sizes_key: [pod.get("size") for pod in pods]}
    if not resources:
        raise InputError(f'{place(0)}: a pod needs a "size", or an amount of each resource.')
    return (
        given | lists | {sizes_key: {key: [pod.get(key, 0) for pod in pods] for key in resources}}
    )


def _in_order(instance: Instance, arrivals: list[int], where: str) -> Instance:
    """Return the instance with its pods in the order of `arrivals`, which lists their entries."""
    entries = np.arange(len(instance.entries.sizes))
    is_complete = len(arrivals) == instance.pods
    if not is_complete or sorted(arrivals) != instance.entries.by_pod(entries).tolist():
        raise InputError(f"{where}: arrivals must list each index of sizes once for each pod.")
    return instance.reordered(np.argsort(np.argsort(arrivals, kind="stable")))


def _note_wrong_length(announced: Any, sizes: Any, where: str) -> None:
    if isinstance(announced, int) and _is_list(sizes) and announced != len(sizes):
        message = f"{where}: num_items is {announced}, but {len(sizes)} are listed. All were read."
        note(message)


def _note_unread_keys(given: dict[str, Any], where: str, nodes_where: str) -> None:
    lists = {key for key, field in given.items() if _is_list(field)}
    _note_unread(where, lists & LIKE_COUNTS, "sizes and counts")
    _note_unread(
        where, [key for key in given if letters_of(key) in _LIKE_RULES], ", ".join(_RULE_KEYS)
    )
    node_keys = (*_NODE_KEYS, "max_pods")
    for node in given.get("nodes") or []:
        _note_unread(nodes_where, node.keys() - node_keys, ", ".join(node_keys))


def _note_unread(where: str, keys: Iterable[str], wanted: str) -> None:
    if unread := ", ".join(map(quoted, sorted(keys))):
        message = f"{where}: {unread} was not read. The keys are {wanted}."
        note(message)


def to_json(instance: Instance, listed_up_to: int = 0) -> dict[str, Any]:
    """Return the object that `read` turns back into this instance.

    Without rules, up to `listed_up_to` pods are written one by one, in place of their counts.
    """
    entries = instance.entries
    is_listed = entries.arrivals is not None or entries.pods <= listed_up_to
    if is_listed and entries.counts is not None and not entries.rules:
        # Without rules to tie them together, the pods can be listed as they arrive.
        entries = _listed(entries)
    single = len(instance.resources) == 1

    def by_row(table: Ints) -> list[Any]:
        columns = [_exact(unit, table[:, n].tolist()) for n, unit in enumerate(instance.units)]
        return columns[0] if single else [list(row) for row in zip(*columns, strict=True)]

    version = VERSION if entries.rules or entries.pods > MAX_PODS else PLAIN_VERSION
    document: dict[str, Any] = {"version": version, "name": instance.name}
    if instance.resources != ("size",):
        document["resources"] = list(instance.resources)
    capacities = by_row(instance.capacities)
    costs = _exact(instance.cost_unit, instance.costs.tolist())
    if (costs, instance.stock) == ([1], (None,)) and entries.rules.allowed_types is None:
        document["capacity"] = capacities[0]
    else:
        catalog = zip(instance.type_names, capacities, costs, instance.stock, strict=True)
        document["nodes"] = [dict(zip(_NODE_KEYS, node, strict=True)) for node in catalog]
    document["sizes"] = by_row(entries.sizes)
    if entries.counts is not None:
        document["counts"] = entries.counts.tolist()
    if entries.arrivals is not None:
        document["arrivals"] = entries.arrivals.tolist()
    if entries.values is not None:
        document["maximize"] = "value"
        document["values"] = _exact(instance.value_unit, entries.values.tolist())
    if entries.names is not None and any(entries.names):
        document["names"] = entries.names.tolist()
    return {**document, **rules_to_json(instance)}


def _listed(entries: Entries) -> Entries:
    """Return entries of one pod each, in arrival order."""
    arrivals = entries.by_pod(np.arange(len(entries.sizes)))
    return replace(entries, counts=None, arrivals=None).reordered(arrivals)


def _exact(unit: Unit, steps: Iterable[int]) -> list[int | str]:
    """Return whole amounts as numbers, and others as text, which no reader will round."""
    if unit.step == 1:
        return list(steps)
    values = (step * unit.step for step in steps)
    return [int(value) if value.denominator == 1 else spell(value) for value in values]
