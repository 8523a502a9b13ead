"""Training, validation and test instances, kept apart."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from packbench.benchmarks.instances.cases import Case
from packbench.benchmarks.instances.generators import Random
from packbench.core.errors import InputError, note
from packbench.core.instance import Instance
from packbench.core.intake import MAX_PODS

_Item = TypeVar("_Item")
_MAX_INSTANCES = 5000
_MIN_INSTANCES = 5
_PARTS, _MIN_PART = 20, 10
# Instances are dealt out in this order: test, training, validation, training, training.
_DEALING_ORDER = (2, 0, 1, 0, 0)


@dataclass(frozen=True)
class Splits(Generic[_Item]):
    training: list[_Item]
    validation: list[_Item]
    test: list[_Item]


def split(cases: Iterable[Case], random: Random) -> Splits[Case]:
    """Divide each family among the splits. The same pods in another order count once."""
    distinct = _distinct(itertools.islice(cases, _MAX_INSTANCES))
    if len(distinct) < _MIN_INSTANCES:
        distinct = _cut(distinct, random)
    families: dict[str, list[Case]] = defaultdict(list)
    for case in distinct:
        families[case.family].append(case)
    parts: tuple[list[Case], ...] = ([], [], [])
    shuffled = (
        members[n] for members in families.values() for n in random.permutation(len(members))
    )
    for case, part in zip(shuffled, itertools.cycle(_DEALING_ORDER), strict=False):
        parts[part].append(case)
    return Splits(*map(_interleaved, parts))


def _distinct(cases: Iterable[Case]) -> list[Case]:
    found: dict[str, Case] = {}
    for case in cases:
        instance = case.instance
        _check_tunable(instance)
        if instance.sizes.any():
            found.setdefault(instance.reordered(np.lexsort(instance.sizes.T)).fingerprint, case)
    return list(found.values())


def _check_tunable(instance: Instance) -> None:
    if instance.maximizes:
        raise InputError(f"{instance.name}: tune lowers cost, so it takes no fixed fleet.")
    if rules := instance.entries.rules.names:
        raise InputError(
            f"{instance.name}: tune takes no placement rules, and this has {', '.join(rules)}. "
            "Tune on instances without them."
        )
    if instance.pods > MAX_PODS:
        raise InputError(
            f"{instance.name}: tune places pods one by one, so it takes at most {MAX_PODS:,}, "
            f"not {instance.pods:,}. Scale the counts down."
        )


def _cut(cases: Sequence[Case], random: Random) -> list[Case]:
    """Deal the pods of a few instances into many smaller ones."""
    parts = []
    for family, instance in cases:
        count = min(instance.pods // _MIN_PART, _PARTS) or 1
        for number, pods in enumerate(np.array_split(random.permutation(instance.pods), count)):
            part = instance.reordered(pods).renamed(f"{instance.name}, part {number}")
            parts.append(Case(family, part))
    if len(parts) < _MIN_INSTANCES:
        raise InputError(
            f"tune needs {_MIN_INSTANCES} different instances, or "
            f"{_MIN_INSTANCES * _MIN_PART} pods, to keep training, validation and test apart."
        )
    message = f"There are few instances, so their pods were dealt into {len(parts)} smaller ones."
    note(message)
    return parts


def _interleaved(cases: Sequence[Case]) -> list[Case]:
    """Order cases so that any first few cover the families evenly."""
    turns: dict[str, itertools.count[int]] = defaultdict(itertools.count)
    return sorted(cases, key=lambda case: next(turns[case.family]))


def sample(instance: Instance, pods: int, random: Random) -> Instance:
    """Return so many of an instance's pods in a random order, with repeats if it has too few."""
    return instance.reordered(random.choice(instance.pods, pods, replace=pods > instance.pods))
