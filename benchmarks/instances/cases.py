"""Where a run's instances come from: generators, files and folders. They are made as needed."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import length_hint
from pathlib import Path
from typing import NamedTuple, Protocol

from packbench.benchmarks.instances.generators import Recipe
from packbench.core.errors import InputError, note, some_of
from packbench.core.instance import Instance
from packbench.core.intake import MAX_PODS, NodeType
from packbench.core.types import Capacity
from packbench.formats import json_instance, pickles
from packbench.formats.catalog import Catalog
from packbench.formats.datasets import Dataset
from packbench.formats.detect import read
from packbench.formats.request import Request
from packbench.formats.text import TABLE_SUFFIXES, Source, names_of, suffix_of

_INSTANCE_SUFFIXES = {".txt", ".json", ".jsonl", ".bpp", ".csp", ".dat", ".vbp", ".npz"}
# These never give a capacity.
_TABLE_SUFFIXES = {*TABLE_SUFFIXES, ".npy"}
# Beyond so many, instances are read again when their turn comes, so that memory stays flat.
_KEPT_INSTANCES = 2000


class Case(NamedTuple):
    """An instance, and the family under which tables group it."""

    family: str
    instance: Instance


class Cases(Protocol):
    """A source of instances that knows how many it has before it makes them."""

    def __len__(self) -> int: ...

    def make(self, seed: int) -> Iterator[Case]: ...


@dataclass(frozen=True)
class Generated:
    """So many instances from one generator."""

    recipe: Recipe
    count: int
    family: str
    # Its nodes replace the generator's own.
    reading: "Reading"

    def __len__(self) -> int:
        return self.count

    def make(self, seed: int) -> Iterator[Case]:
        for number in range(self.count):
            yield Case(self.family, self.reading.apply(self.recipe.make(seed, number)))


@dataclass(frozen=True)
class Given:
    """Instances that exist already. They may come from an iterator, of unknown length."""

    instances: Iterable[Instance]
    family: str = "instances"

    def __len__(self) -> int:
        return length_hint(self.instances)

    def make(self, seed: int) -> Iterator[Case]:
        for number, instance in enumerate(self.instances):
            yield Case(
                self.family, instance if instance.name else instance.renamed(f"instance-{number}")
            )


@dataclass(frozen=True)
class Variant:
    """Some cases under one value of a swept rule, which their families and names show."""

    cases: Cases
    label: str

    def __len__(self) -> int:
        return len(self.cases)

    def make(self, seed: int) -> Iterator[Case]:
        for family, instance in self.cases.make(seed):
            yield Case(f"{family}:{self.label}", instance.renamed(f"{instance.name}:{self.label}"))


@dataclass(frozen=True)
class Reading:
    """The arguments of `read`, to apply to every file of a run."""

    capacity: Capacity | None = None
    nodes: Sequence[NodeType] | Catalog | None = None
    input_format: str | None = None
    resources: Sequence[str] | None = None
    maximize: str | None = None
    max_pods: int | None = None

    @property
    def has_nodes(self) -> bool:
        return self.capacity is not None or self.nodes is not None

    def apply(self, instance: Instance) -> Instance:
        """Give a generated instance these nodes, objective and limit, as if it were a file."""
        if not self.has_nodes and self.maximize is None and self.max_pods is None:
            return instance
        source = Source(instance.name, instance.name, json.dumps(json_instance.to_json(instance)))
        return json_instance.read(self.request(source))[0]

    def request(self, source: Source) -> Request:
        return Request(
            source, self.capacity, self.nodes, self.resources, self.maximize, self.max_pods
        )

    def read(self, path: str | Path) -> list[Instance]:
        return read(
            path,
            self.capacity,
            self.nodes,
            input_format=self.input_format,
            resources=self.resources,
            maximize=self.maximize,
            max_pods=self.max_pods,
        )


@dataclass
class Files:
    """Instances from files. All are read at the start, so that a bad one stops the run early."""

    paths: Sequence[str | Path]
    reading: Reading
    family: str = ""
    _kept: dict[int, list[Instance]] = field(default_factory=dict)
    _count: int = 0

    def __post_init__(self) -> None:
        for position, path in enumerate(self.paths):
            instances = self.reading.read(path)
            if self._count < _KEPT_INSTANCES:
                self._kept[position] = instances
            self._count += len(instances)

    def __len__(self) -> int:
        return self._count

    def make(self, seed: int) -> Iterator[Case]:
        for position, path in enumerate(self.paths):
            instances = self._kept.get(position) or self.reading.read(path)
            shares_folder = len(instances) == 1 and len(self.paths) > 1
            default_family = (
                Path(path).absolute().parent.name if shares_folder else names_of(path)[1]
            )
            default_family = "stdin" if path == "-" else default_family
            own = instances.families if isinstance(instances, Dataset) else [""] * len(instances)
            for family, instance in zip(own, instances, strict=True):
                yield Case(self.family or family or default_family, instance)


def files_in(folder: Path, reading: Reading) -> list[Path]:
    """Return the instance files in a folder and below it."""
    visible = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(map(_is_hidden, path.relative_to(folder).parts))
    ]
    wanted = set(_INSTANCE_SUFFIXES)
    if reading.has_nodes:
        wanted |= _TABLE_SUFFIXES
    elif tables := [path.name for path in visible if suffix_of(path) in _TABLE_SUFFIXES]:
        names = some_of(tables, 3)
        kinds = "tables and arrays" if any(name.endswith(".npy") for name in tables) else "tables"
        message = f"{folder}: {kinds} are read only with `capacity=`. Not read: {names}."
        note(message)
    paths = [path for path in visible if suffix_of(path) in wanted]
    _note_pickles(folder, visible, paths)
    if not paths:
        raise InputError(f"{folder}: no file in this folder ends in {', '.join(sorted(wanted))}.")
    return paths


def _is_hidden(name: str) -> bool:
    # Excel keeps a lock file beside a workbook that is open.
    return name.startswith((".", "~$"))


def _note_pickles(folder: Path, files: list[Path], read: list[Path]) -> None:
    """Name the pickles that were not converted. With nothing else to read, say how to."""
    converted = {path.with_suffix("") for path in read}
    pickled = [path for path in files if path.suffix.lower() in pickles.SUFFIXES]
    if pickled and not read:
        raise pickles.refusal(str(pickled[0]))
    if names := [path.name for path in pickled if path.with_suffix("") not in converted]:
        message = (
            f"{folder}: pickles are never loaded. Name one by itself to see how to convert it. "
            f"Not read: {some_of(names, 3)}."
        )
        note(message)


def note_if_sorted(instance: Instance) -> bool:
    """Warn if the pods arrive largest first, and return whether they do."""
    entries = instance.entries
    if not 2 < instance.pods <= MAX_PODS:
        return False
    if entries.counts is None or entries.arrivals is not None:
        sizes = instance.sizes
    else:
        sizes = entries.sizes[entries.counts > 0]
    is_sorted = (sizes[1:] <= sizes[:-1]).all() and (sizes[0] != sizes[-1]).any()
    if is_sorted:
        note(
            f"{instance.name} is sorted, largest first, so online rules act like offline ones: "
            "first-fit equals FFD. Add `shuffle=True` for a random arrival order."
        )
    return bool(is_sorted)
