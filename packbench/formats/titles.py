"""The titles of columns: the one set of names that pods, catalogs, traces and events share."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from packbench.formats.units import MILLICORES, Dimension, Measure, find_unit, is_unit


class Role(NamedTuple):
    """What a column is for, and the titles that it may have, with the likeliest first."""

    meaning: str
    titles: tuple[str, ...]


def _role(meaning: str, titles: str) -> Role:
    return Role(meaning, tuple(titles.split()))


POD_NAME = _role("names", "name pod podname item label id itemname")
NODE_NAME = _role(
    "names",
    "apiname name type node instancetype sn nodetype nodename machinetype armskuname vmsize "
    "instance instancename vmname slug label id",
)
# These are names only where they hold no numbers.
DESCRIPTION = _role(
    "names", "description desc partname part piece mark workload service app task job file"
)
_COUNTS = "quantity qty demand copies counts quantities"
POD_COUNT = _role("counts", f"count replicas {_COUNTS} podcount itemcount")
STOCK = _role(
    "stocks", f"count stock replicas {_COUNTS} nodecount instock maxcount maxnodes inventory onhand"
)
# These are sizes where a table has no other.
WEAK_POD_COUNT = _role("counts", "pieces pcs frequency freq multiplicity instances")
WEAK_STOCK = _role("stocks", "max maximum maxsize available pieces pcs nodes")
VALUE = _role("values", "value profit")
POD_LIMIT = _role("pod limits", "maxpods maxpodspernode podlimit maxitems")
MINIMUM = _role("minimums", "min minimum minsize mincount minnodes")
PRIORITY = _role("priorities", "priority")
START = _role("starts", "start starttime creationtime arrival arrivaltime")
END = _role("ends", "end endtime deletiontime departure departuretime")
TIME = _role("times", "time timestamp")
ACTION = _role("actions", "action")
NODE = _role("nodes", "node nodes nodename")
_ROLES = POD_NAME, NODE_NAME, DESCRIPTION, POD_COUNT, STOCK, VALUE, START, END, TIME, ACTION
_KNOWN = {title for role in _ROLES for title in role.titles} | {"cost", "price"}

CPU, MEMORY, GPU, SIZE = "cpu", "memory", "gpu", "size"
# Each resource's dimension, and its other spellings.
_RESOURCES: dict[str, tuple[Dimension | None, str]] = {
    CPU: (Dimension.CPU, "cpus vcpu vcpus core cores vcore vcores cpucores virtualcpus"),
    MEMORY: (Dimension.BYTES, "mem ram"),
    GPU: (None, "gpus accelerator accelerators"),
    "ephemeral-storage": (Dimension.BYTES, "ephemeralstorage"),
    "disk": (Dimension.BYTES, "storage"),
    "length": (Dimension.LENGTH, "len lengths"),
    "width": (Dimension.LENGTH, "widths"),
    "height": (Dimension.LENGTH, "heights"),
    "weight": (Dimension.MASS, "weights mass"),
    "volume": (None, "volumes"),
    SIZE: (None, "sizes capacity"),
}
_SPELLINGS = {
    spelling: resource
    for resource, (_, others) in _RESOURCES.items()
    for spelling in (resource, *others.split())
}
_ASKED = "requests|requested|request|req"
_KNOWN_RESOURCE = re.compile(
    rf"(?:{_ASKED}|instance|node|pod|part|piece|item|cut|stock|bar|bin|numberof|noof|num)?"
    rf"(?P<spelling>{'|'.join(sorted(_SPELLINGS, key=len, reverse=True))})"
    rf"(?:{_ASKED}|count|size)?(?P<unit>[a-z0-9³]*?)(?:{_ASKED})?"
)
_BRACKETS = re.compile(r"(.+?)_?[(\[]_?(?:in_)?([^()\[\]]+?)_?[)\]]")
_LAST_WORD = re.compile(r"(.+?)[_,.-]+(?:in_)?([a-z]{2,12}|s)")
_LONGEST_TITLE = 200


class Title(NamedTuple):
    """What a title says: the resource, its dimension if that is known, and any unit."""

    resource: str
    dimension: Dimension | None = None
    unit: Measure | None = None


def column_name(cell: str) -> str:
    """Normalise a column's title: lower case, with underscores for spaces."""
    return re.sub(r"\s+", "_", cell.strip().lower())


def letters_of(title: str) -> str:
    """Return a title's letters alone, so that max-pods, max_pods and maxPods are one."""
    return re.sub(r"[\W_]", "", title.lower())


def is_known(title: str) -> bool:
    """Whether a title names a role or a resource that is known here."""
    return read_title(title).resource in _KNOWN or is_resource(title)


def rank_in(role: Role, title: str) -> int | None:
    """Return how early a title comes among those of a role, or None if it is not one of them."""
    stem = read_title(title).resource
    return role.titles.index(stem) if stem in role.titles else None


def is_resource(title: str) -> bool:
    """Whether a title names a resource that is known here, such as CPU or length."""
    return read_title(title).resource in _RESOURCES


@lru_cache(maxsize=4096)
def read_title(title: str) -> Title:
    """Find the resource and the unit in a title.

    >>> [read_title(one).resource for one in ("vCPUs", "Memory (GiB)", "nvidia.com/gpu", "x_mm")]
    ['cpu', 'memory', 'gpu', 'x']
    >>> read_title("memoryInMB").unit.name
    'MB'
    """
    # Kubernetes puts a vendor's domain before an extended resource.
    name = re.sub(r"^[\w-]+(\.[\w-]+)+/", "", column_name(title[:_LONGEST_TITLE]))
    name = name.replace("%", "percent")
    if match := _BRACKETS.fullmatch(name):
        resource, dimension, unit = read_title(match[1])
        word = match[2].rstrip(".").replace("i_b", "ib")
        is_plural = word == "s" and resource in _RESOURCES and resource != SIZE
        if is_plural or re.fullmatch(_ASKED, word) or not (is_unit(word) or letters_of(word)):
            return Title(resource, dimension, unit)
        unit = find_unit(word, dimension) or find_unit(word, _usual_dimension(word))
        if unit is None and dimension in (Dimension.CPU, Dimension.BYTES):
            # Not a unit, so it tells this column from the resource itself: "CPU (limit)".
            return Title(letters_of(name))
        unit = unit or Measure(word, Dimension.OTHER, Fraction(1))
        return Title(resource, unit.dimension, unit)
    return _known_resource(letters_of(name)) or _other_resource(name)


def _usual_dimension(word: str) -> Dimension:
    """Return what a lone letter measures in the title of a resource that does not say."""
    return Dimension.LENGTH if word == "m" else Dimension.MASS


def _known_resource(letters: str) -> Title | None:
    if find_unit(letters) == MILLICORES and letters not in ("milli", "millis"):
        return Title(CPU, Dimension.CPU, MILLICORES)
    if not (match := _KNOWN_RESOURCE.fullmatch(letters)):
        return None
    resource, word = _SPELLINGS[match["spelling"]], match["unit"]
    dimension = _RESOURCES[resource][0]
    if not word:
        return Title(resource, dimension)
    unit = find_unit(word, dimension) or find_unit(word.removeprefix("in"), dimension)
    if unit is None or resource == GPU or dimension not in (None, unit.dimension):
        return None
    return Title(resource, unit.dimension, unit)


def _other_resource(name: str) -> Title:
    match = _LAST_WORD.fullmatch(name)
    unit = find_unit(match[2]) if match else None
    if match is None or unit is None:
        return Title(letters_of(name))
    stem = letters_of(match[1])
    is_time = stem in (*START.titles, *END.titles, *TIME.titles, "duration")
    # "check_in", "replicas_min" and "shared_cores" do not end in a unit.
    if match[2] == "in" or (match[2] == "min" and not is_time) or unit.dimension is Dimension.CPU:
        return Title(letters_of(name))
    # "cpu_hours" is not the resource "cpu".
    return Title(letters_of(name) if stem in _SPELLINGS else stem, unit.dimension, unit)
