"""Find out which format a file is in, and read it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from packbench.core.errors import InputError, note, quoted
from packbench.core.instance import Instance
from packbench.core.intake import NodeType
from packbench.core.types import Capacity
from packbench.formats import (
    bpplib,
    conflict_list,
    datasets,
    json_instance,
    number_list,
    numpy_file,
    orlib,
    pickles,
    pod_table,
    variable_size,
    vbp,
)
from packbench.formats.catalog import Catalog, parse_capacity, read_catalog, refuse_both
from packbench.formats.request import Request
from packbench.formats.text import Source, as_source, load_bytes, names_of

READERS: dict[str, Callable[[Request], list[Instance]]] = {
    "bpplib": bpplib.read,
    "orlib": orlib.read,
    "vbp": vbp.read,
    "conflicts": conflict_list.read,
    "variable-size": variable_size.read,
    "json": datasets.read_json,
    "csv": pod_table.read,
    "list": number_list.read,
}


def read(
    path: str | os.PathLike[str],
    capacity: Capacity | None = None,
    nodes: Sequence[NodeType] | Catalog | str | os.PathLike[str] | None = None,
    *,
    input_format: str | None = None,
    resources: Sequence[str] | None = None,
    maximize: str | None = None,
    max_pods: int | None = None,
) -> list[Instance]:
    r"""Read the instances in a file of any format.

    Parameters
    ----------
    path
        The file, or "-" for standard input. It may be in gzip, and a table may be an .xlsx workbook
        or a Parquet file. A pickle is never loaded: the error says how to convert it.
    capacity
        One node type, in place of the file's own: a number, a list or mapping by resource, or
        text such as "cpu=4,memory=16Gi". A table or a bare list needs this or `nodes`.
    nodes
        Node types, in place of the file's own: a list of `NodeType`, or the path of a catalog.
    input_format
        One of "bpplib", "orlib", "vbp", "conflicts", "variable-size", "json", "csv" and "list".
        By default it is detected. NumPy's .npy and .npz files always are.
    resources
        The columns of a table to read as sizes. By default, they follow the nodes' resources.
    maximize
        "pods" or "value", to place the most on the nodes in stock if not all pods fit.
    max_pods
        The most pods on a node, in place of the file's own limit.

    Returns
    -------
    list of Instance
        One for each instance in the file, in order.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("pods.csv").write_text("name,cpu,count\nweb,500m,3\ndb,3,1\n")
    >>> (instance,) = read("pods.csv", capacity=4)
    >>> instance.pods, instance.resources, instance.pod_name(3)
    (4, ('cpu',), 'db')
    """
    if input_format is not None and input_format not in READERS:
        raise InputError(
            f"There is no input format {quoted(input_format)}. Use one of: {', '.join(READERS)}."
        )
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {quoted(path)}.")
    refuse_both(capacity, nodes)
    if isinstance(capacity, str):
        capacity = parse_capacity(capacity)
    catalog = read_catalog(nodes) if isinstance(nodes, str | os.PathLike) else nodes
    file = "-" if path == "-" else Path(path)
    raw, (label, stem) = load_bytes(file), names_of(file)
    if pickles.resembles(raw):
        raise pickles.refusal(label)
    is_numpy = numpy_file.resembles(raw)
    source = Source(label, stem, "", has_lines=False) if is_numpy else as_source(raw, file)
    request = Request(source, capacity, catalog, resources, maximize, max_pods)
    if is_numpy:
        return datasets.read(request, numpy_file.parse(raw, label))
    del raw
    return READERS[input_format or _detect(request)](request)


def _detect(request: Request) -> str:
    """Return the name of the file's format."""
    source = request.source
    if not source.lines:
        raise source.error(None, "the file is empty.")
    if json_instance.resembles(source):
        return "json"
    if vbp.resembles(source):
        return "vbp"
    if orlib.resembles(source):
        return "orlib"
    if bpplib.resembles(source):
        return "bpplib" if _is_bpplib(request) else "list"
    if variable_size.resembles(source):
        return "variable-size"
    if conflict_list.resembles(source):
        return "conflicts" if _is_conflict_list(request) else "list"
    return "csv" if pod_table.resembles(request) else "list"


def _is_bpplib(request: Request) -> bool:
    """Tell a BPPLIB file from a bare list of numbers, or raise InputError if it could be either."""
    # Only a bare list needs the user's capacity.
    source = request.source
    if not request.has_nodes:
        return True
    if not bpplib.count_matches(source):
        return False
    if len(source.lines) > 2 and len(source.lines[2][1].split()) == 2:
        return True
    raise source.error(
        None,
        f"this could be a list of {len(source.lines)} sizes, or a BPPLIB file of "
        f"{len(source.lines) - 2} pods with capacity {source.lines[1][1]}. "
        'Add `input_format="list"` or `input_format="bpplib"`.',
    )


def _is_conflict_list(request: Request) -> bool:
    """Tell a file with conflicts from a bare list of numbers, and note a doubtful list."""
    source = request.source
    if not request.has_nodes:
        return True
    count_matches = conflict_list.count_matches(source)
    # So few lines could count up by chance.
    is_long = len(source.lines) > 3
    if count_matches != is_long:
        note(
            f"{source.label} was read as a bare list of sizes. If its lines are an id, a size and "
            'conflicts, add `input_format="conflicts"`.'
        )
    return count_matches and is_long
