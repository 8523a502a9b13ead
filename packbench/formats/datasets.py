"""Find the instances in nested JSON or in NumPy's arrays, and the family of each.

FunSearch keeps {dataset: {name: instance}}, and ReEvo and MCTS-AHD put an "l1_bound" beside the
instances. EoH keeps {length: [sizes, ...]}. The offline sets of ReEvo and MCTS-AHD are one array,
with a row for each instance.
"""

from collections.abc import Iterator, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from packbench.core.errors import InputError, counted, note, quoted, some_of
from packbench.core.instance import Instance
from packbench.formats import json_instance
from packbench.formats.request import Request

MAX_ROWS = 100_000
_MAX_DEPTH = 20
# So few values in each row may well be resources.
_FEW_COLUMNS = 5
_CAPACITY_KEYS = ("capacity", "capacities", "bin_capacity")
# These keys say nothing about what is under them, so no name is made of them.
_WRAPPERS = {"instances", "datasets", "dataset", "data", "demands", "items", "sizes", "arr_0"}
# These describe a dataset, and cannot change an answer.
_REMARKS = {"l1_bound", "num_items", "name", "description", "seed", "version"}

Key = str | int


class Dataset(list[Instance]):
    """The instances of one file, with the family of each, or "" where the file gives none."""

    families: list[str]


@dataclass(frozen=True)
class _Part:
    """A value in a document, with the keys that lead to it and any capacity given above it."""

    value: Any
    keys: tuple[Key, ...] = ()
    capacity: Any = None
    # It is the file's only list of sizes, so it takes the file's name.
    is_alone: bool = False

    def child(self, key: Key, **changes: Any) -> "_Part":
        inner = _Part(self.value[key], (*self.keys, key), self.capacity)
        return replace(inner, **changes)

    @property
    def path(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return "".join(steps).removeprefix(".")


def read_json(request: Request) -> list[Instance]:
    """Read every instance in a JSON file."""
    return read(request, json_instance.parse(request.source))


def read(request: Request, document: Any) -> Dataset:
    """Read every instance in a parsed file."""
    parts = list(_Finder(request).instances(_Part(document)))
    if not parts:
        raise request.source.error(None, "the file holds no instance.")
    places = [() if part.is_alone else part.keys for part in parts]
    labels = _labels(places, request.source.stem)
    dataset = Dataset(
        _instance(request, part, name) for part, (_, name) in zip(parts, labels, strict=True)
    )
    dataset.families = [family for family, _ in labels]
    return dataset


def _instance(request: Request, part: _Part, name: str) -> Instance:
    path = part.path
    if not isinstance(part.value, dict) or not json_instance.is_instance(part.value):
        fields = {"sizes": part.value, "capacity": part.capacity}
        return json_instance.read_instance(request, fields, name, path, path or "sizes")
    fields = part.value
    if part.capacity is not None and not {"capacity", "nodes"} & set(map(_plain, fields)):
        fields = fields | {"capacity": part.capacity}
    return json_instance.read_instance(request, fields, name, path)


def _labels(places: list[tuple[Key, ...]], stem: str) -> list[tuple[str, str]]:
    """Return a family and a name for each instance."""
    has_groups = len({keys[:-1] for keys in places}) > 1
    families = [_family(keys[:-1], stem, has_groups) for keys in places]
    names = [_name(keys, family or stem) for keys, family in zip(places, families, strict=True)]
    if len(set(names)) < len(names):
        # Each of FunSearch's Weibull sets has a "test_0".
        names = ["/".join(map(str, keys)) for keys in places]
    return list(zip(families, names, strict=True))


def _family(keys: tuple[Key, ...], stem: str, has_groups: bool) -> str:
    words = [str(key) for key in keys if _plain(key) not in _WRAPPERS]
    if all(word.isdecimal() for word in words):
        # A number, such as EoH's length, means little without the file's name.
        words = [stem, *words] if words and has_groups else []
    return "/".join(words)


def _name(keys: tuple[Key, ...], family: str) -> str:
    if not keys:
        return family
    return keys[-1] if isinstance(keys[-1], str) else f"{family}-{keys[-1]}"


def _plain(key: Key) -> str:
    return str(key).strip().lower()


def _is_list(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


def _depth(value: Any) -> int:
    """Return how many lists deep a value is, by the first member of each."""
    if isinstance(value, np.ndarray):
        return value.ndim
    depth = 0
    while isinstance(value, list):
        depth, value = depth + 1, value[0] if value else None
    return depth


def _holds_objects(value: Any) -> bool:
    """Whether there is an instance that is an object in here."""
    waiting = [value]
    while waiting:
        one = waiting.pop()
        if json_instance.is_instance(one):
            return True
        if isinstance(one, dict):
            waiting += one.values()
        elif isinstance(one, list) and {dict, list} & set(map(type, one)):
            waiting += one
    return False


class _Finder:
    """Walks a document down to its instances."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._rows = 0

    def instances(self, part: _Part) -> Iterator[_Part]:
        value = part.value
        if len(part.keys) > _MAX_DEPTH:
            raise self._request.source.error(None, "the instances are nested too deeply.")
        if isinstance(value, dict):
            yield from self._in_mapping(part)
        elif isinstance(value, list) and _holds_objects(value):
            for number in range(len(value)):
                yield from self._in_object(part.child(number))
        else:
            yield from self._in_rows(part)

    def _where(self, part: _Part) -> str:
        return ", ".join(filter(None, (self._request.source.label, part.path)))

    def _in_object(self, part: _Part) -> Iterator[_Part]:
        if not isinstance(part.value, dict) and not _holds_objects(part.value):
            raise json_instance.missing_sizes(self._where(part))
        return self.instances(part)

    def _in_mapping(self, part: _Part) -> Iterator[_Part]:
        value = part.value
        if value and all(map(json_instance.is_instance, value.values())):
            children = list(value)
        elif json_instance.is_instance(value) and not self._sizes_hold_rows(value):
            yield replace(part, value=_with_lists(value))
            return
        elif value and set(self._request.node_resources) >= value.keys():
            # A column for each resource.
            yield part
            return
        else:
            capacity = next((key for key in value if _plain(key) in _CAPACITY_KEYS), None)
            children = self._children(part, capacity)
            if capacity is not None:
                part = replace(part, capacity=_as_plain(value[capacity]))
        for key in children:
            is_alone = len(children) == 1 and _is_list(value[key]) and not part.keys
            yield from self.instances(part.child(key, is_alone=is_alone))

    def _sizes_hold_rows(self, value: dict[str, Any]) -> bool:
        """Whether an instance's sizes are an array that is really several instances."""
        sizes = value[json_instance.sizes_key_of(value)]
        capacity = next((value[key] for key in value if _plain(key) in _CAPACITY_KEYS), None)
        is_array = isinstance(sizes, np.ndarray)
        return is_array and self._has_rows(_Part(sizes, (), _as_plain(capacity)))

    def _children(self, part: _Part, capacity: str | None) -> list[str]:
        """Return the keys under which a mapping holds instances, and note the others."""
        value = {key: one for key, one in part.value.items() if key != capacity}
        if json_instance.is_instance(value):
            children = [json_instance.sizes_key_of(value)]
        elif _holds_objects(value):
            children = [
                key for key in value if _holds_objects(value[key]) or _has_capacity(value[key])
            ]
        else:
            # A flat list beside deeper ones has a figure for each instance, such as its optimum.
            depths = {
                key: 2 if isinstance(one, dict) else _depth(one) for key, one in value.items()
            }
            least = min(max(depths.values(), default=1), 2) or 1
            children = [
                key for key in value if depths[key] >= least and _plain(key) not in _REMARKS
            ]
        if not children:
            raise json_instance.missing_sizes(self._where(part))
        self._refuse_fields(part, value)
        if unread := [quoted(key) for key in value if key not in children]:
            self._note(part, f"{some_of(unread)} was not read, since it is not an instance.")
        return children

    def _refuse_fields(self, part: _Part, value: dict[str, Any]) -> None:
        """Refuse counts, rules and the like beside sizes that are not in the usual form."""
        has_columns = sum(_depth(one) == 1 for one in value.values()) > 1
        for key, one in value.items():
            is_column = has_columns and _plain(key) in json_instance.LIKE_COUNTS
            if (is_column or json_instance.is_field(key)) and not _holds_objects(one):
                raise InputError(
                    f"{self._where(part)}: {quoted(key)} belongs to one instance, beside its "
                    '"sizes". Write {"capacity": 4, "sizes": [3, 1]}.'
                )

    def _resources(self, part: _Part) -> int:
        """Return how many resources a node has."""
        request = self._request
        if request.offered:
            return len(request.offered.resources)
        capacity = part.capacity
        return len(capacity) if isinstance(capacity, Sized) and not isinstance(capacity, str) else 1

    def _has_rows(self, part: _Part) -> bool:
        """Whether each row of a list is an instance, and not one pod's resources."""
        value, depth = part.value, _depth(part.value)
        if depth != 2:
            return depth > 2
        widths = {value.shape[1]} if isinstance(value, np.ndarray) else set(map(_length, value))
        if widths != {self._resources(part)}:
            return self._resources(part) == 1 or self._has_row_capacities(part)
        if self._has_row_capacities(part) and len(value) > 1 and not self._request.has_nodes:
            raise InputError(
                f"{self._where(part)}: there could be a capacity for each row or for each column. "
                "Give `capacity=`."
            )
        return False

    @staticmethod
    def _has_row_capacities(part: _Part) -> bool:
        return _is_list(part.capacity) and len(part.capacity) == len(part.value)

    def _in_rows(self, part: _Part) -> Iterator[_Part]:
        if not self._has_rows(part):
            yield part
            return
        rows = len(part.value)
        self._rows += rows
        if self._rows > MAX_ROWS:
            raise InputError(
                f"{self._where(part)}: each row is an instance, and {self._rows:,} are more than "
                f"the limit of {MAX_ROWS:,}. For several resources, give a capacity for each."
            )
        is_flat = _depth(part.value) == 2
        is_narrow = is_flat and rows > _FEW_COLUMNS >= max(map(_length, part.value))
        if is_narrow and (self._request.has_nodes or part.capacity is not None):
            self._note(
                part,
                f"this was read as {counted(rows, 'instance')}, one in each row. If the columns "
                "are resources, give a capacity for each.",
            )
        by_row = self._has_row_capacities(part) and (is_flat or _depth(part.capacity) == 2)
        for row in range(rows):
            capacity = part.capacity[row] if by_row else part.capacity
            yield from self.instances(part.child(row, capacity=capacity))

    def _note(self, part: _Part, text: str) -> None:
        note(f"{self._where(part)}: {text}")


def _length(value: Any) -> int:
    return len(value) if _is_list(value) else 0


def _has_capacity(value: Any) -> bool:
    """Whether this is meant as an instance, though it may lack its sizes."""
    return isinstance(value, dict) and any(_plain(key) in _CAPACITY_KEYS for key in value)


def _as_plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _with_lists(instance: dict[str, Any]) -> dict[str, Any]:
    """Turn each array of an instance into a list, as in JSON, but for the sizes."""
    sizes = json_instance.sizes_key_of(instance)
    return {key: one if key == sizes else _as_plain(one) for key, one in instance.items()}
