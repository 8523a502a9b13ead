"""Convert Alibaba's 2023 GPU trace (Weng and others, USENIX ATC 2023) to a trace and a catalog."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from packbench.core.errors import InputError, note, quoted
from packbench.formats.sheet import Sheet

_CLASSES = {"BE": "BestEffort", "LS": "Burstable"}


def files_in(folder: Path) -> tuple[Path, Path | None] | None:
    """Return a folder's list of pods and its list of nodes, if it holds this trace."""
    pods = _find_list(folder, "pod", "default")
    return None if pods is None else (pods, _find_list(folder, "node", "all_node"))


def _find_list(folder: Path, kind: str, preferred: str) -> Path | None:
    path = folder / f"openb_{kind}_list_{preferred}.csv"
    return path if path.exists() else min(folder.glob(f"openb_{kind}_list*.csv"), default=None)


def _integers(sheet: Sheet, column: str) -> list[int]:
    cells = sheet.numbers(column, blank="0", whole=True)
    for row, cell in enumerate(cells):
        if not (cell.isascii() and cell.isdigit() and len(cell) < 20):
            raise InputError(f"{sheet.place(row)}, {column}: {quoted(cell)} is not a whole number.")
    return list(map(int, cells))


def _sizes(sheet: Sheet) -> dict[str, list[str]]:
    return {
        "cpu": [f"{amount}m" for amount in _integers(sheet, "cpu_milli")],
        "memory": [f"{amount}Mi" for amount in _integers(sheet, "memory_mib")],
    }


def _with_columns(sheet: Sheet, columns: dict[str, list[str]]) -> Sheet:
    rows = zip(sheet.rows, zip(*columns.values(), strict=True), strict=False)
    return replace(
        sheet, header=list(columns), rows=[(line, list(cells)) for (line, _), cells in rows]
    )


def as_trace(sheet: Sheet) -> Sheet:
    """Convert the list of pods to a trace. Any other sheet is returned as it is."""
    if not {"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "qos"} <= set(sheet.header):
        return sheet
    message = "A node's GPUs are pooled, so a part of a GPU need not fit on one device."
    note(message)
    gpus = zip(_integers(sheet, "num_gpu"), _integers(sheet, "gpu_milli"), strict=True)
    kept = ("name", "creation_time", "deletion_time")
    columns = {name: sheet.text(name) for name in kept if name in sheet.header} | _sizes(sheet)
    columns["gpu"] = [f"{count * share}m" for count, share in gpus]
    columns["qos"] = [_CLASSES.get(cell, cell) for cell in sheet.text("qos")]
    return _with_columns(sheet, columns)


def as_catalog(sheet: Sheet) -> Sheet:
    """Convert the list of nodes to a catalog. Any other sheet is returned as it is."""
    # Nodes of one shape become one type, with their number as its stock.
    if not {"sn", "cpu_milli", "memory_mib", "gpu", "model"} <= set(sheet.header):
        return sheet
    shapes = Counter(
        zip(*_sizes(sheet).values(), _integers(sheet, "gpu"), sheet.text("model"), strict=True)
    )
    columns = {
        "name": [f"{model or 'cpu'}-{number}" for number, (*_, model) in enumerate(shapes, 1)],
        "cpu": [shape[0] for shape in shapes],
        "memory": [shape[1] for shape in shapes],
        "gpu": [str(shape[2]) for shape in shapes],
        "count": list(map(str, shapes.values())),
    }
    return _with_columns(sheet, columns)
