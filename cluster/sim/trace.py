"""Read a trace: a table of pods, each with its requests, its start and its end."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

from packbench.cluster.kube.model import MAX_PODS, Pod, Template
from packbench.cluster.kube.quantities import MAX_AMOUNT, SCALES
from packbench.cluster.kube.selectors import equalities
from packbench.cluster.plan.node_types import STANDARD_RESOURCES
from packbench.cluster.sim import alibaba
from packbench.cluster.sim.model import NEVER, SECOND, Qos, Task, qos_of
from packbench.cluster.sim.times import holds_dates, read_times
from packbench.core.errors import InputError, note, quoted
from packbench.core.numbers import exact, read_number
from packbench.formats import titles
from packbench.formats.catalog import Catalog, whole_numbers
from packbench.formats.columns import Columns
from packbench.formats.matching import SLOTS, match_resources, match_titles
from packbench.formats.pod_table import asked_columns, named_columns, note_doubtful_rows
from packbench.formats.sheet import Sheet, find_sheet
from packbench.formats.size_column import SizeColumn, in_one_unit
from packbench.formats.text import Source
from packbench.formats.titles import Role

_Value = TypeVar("_Value")
_OPTIONAL = ("priority", "group", "namespace", "qos", "preemption_policy")
_USE = re.compile(
    r"(?:used?|usage|actual)_(.+)|(.+?)(?:_actual)?_(?:used?|usage|actual)(_.+|\(.+)?"
)
_CLASSES = {qos.name.replace("_", "").lower(): qos for qos in Qos}
_MAX_SCALE = 10**6
# The year 5138 in Unix time, in milliseconds.
_LATEST_EPOCH = 10**14
# Spreadsheets count days from 1900. These are the years 2010 to 2049, if read as seconds.
_SERIAL_DATES = range(40179 * SECOND, 54789 * SECOND)


def find_trace(source: Source) -> Sheet:
    """Return the table in a source, or raise an InputError if it is not a trace."""
    sheet = find_sheet(source, ("name", "start", "end", "start_time", "creation_time"))
    if sheet is None or not all(map(Columns(sheet).find, (titles.START, titles.END))):
        raise source.error(
            sheet.header_line if sheet else None,
            "a trace needs a header such as name,cpu,memory,start,end.",
        )
    if not sheet.rows:
        raise source.error(None, "there are no pods below the header.")
    return alibaba.as_trace(sheet)


class _Spec(NamedTuple):
    """The cells of a row that decide its template."""

    requests: tuple[int, ...]
    namespace: str
    group: str
    priority: int
    may_preempt: bool


class Trace:
    """A trace's table, read against the resources of a cluster and of a catalog.

    `named` has the only columns to read as requests, if the user named any.
    """

    def __init__(
        self,
        sheet: Sheet,
        in_cluster: Collection[str],
        catalog: Catalog | None,
        named: Sequence[str] | None,
    ) -> None:
        self.sheet, self._catalog = sheet, catalog
        self._in_cluster = list(in_cluster)
        self._on_sale = list(catalog.resources) if catalog else []
        self._where = sheet.source.at(sheet.header_line)
        columns = Columns(sheet, named or ())
        self._name = columns.take_name(titles.POD_NAME)
        self._start, self._end = (columns.take(one) or "" for one in (titles.START, titles.END))
        self._others = {
            one: columns.take(Role(one, (titles.letters_of(one),))) for one in _OPTIONAL
        }
        self._uses = self._take_uses(columns)
        self._count = columns.take_count(titles.POD_COUNT, titles.WEAK_POD_COUNT)
        # Each resource's requests, as they were written.
        self.requests = self._take_requests(columns, named)
        self._requests = {name: self._amounts(name, one) for name, one in self.requests.items()}
        columns.note_unused()
        note_doubtful_rows(sheet)

    def _resources(
        self, columns: Sequence[str], match: Callable[..., dict[str, str]]
    ) -> dict[str, str]:
        """Return the nodes' name for what each column holds, such as nvidia.com/gpu for gpu."""
        names = match_titles(columns, self._in_cluster, self._where)
        for column, title in match(columns, self._on_sale, self._where).items():
            standard = match_titles([title], STANDARD_RESOURCES, self._where)
            names.setdefault(column, standard.get(title, title))
        return names

    def _take_uses(self, columns: Columns) -> dict[str, tuple[str, str]]:
        """Return, by resource, each column of real use and its title without that word."""
        matches = {column: match for column in columns.free if (match := _USE.fullmatch(column))}
        plain = {one: match[1] or match[2] + (match[3] or "") for one, match in matches.items()}
        names = self._resources(list(plain.values()), match_titles)
        columns.use(column for column, title in plain.items() if title in names)
        columns.skip(plain, "no node has that resource")
        return {names[title]: (column, title) for column, title in plain.items() if title in names}

    def _take_requests(
        self, columns: Columns, named: Sequence[str] | None
    ) -> dict[str, SizeColumn]:
        columns.skip([SLOTS] if SLOTS not in (named or ()) else [])
        offered = list(dict.fromkeys([*self._in_cluster, *self._on_sale]))
        asked = named_columns(columns, named) if named else asked_columns(columns, offered)
        if not asked:
            raise InputError(f"{self._where}: no column gives a request, such as cpu.")
        columns.use(asked)
        names, requests = self._resources(asked, match_resources), {}
        for title in asked:
            column = SizeColumn(title, self.sheet.numbers(title, blank="0"), self.sheet.place)
            if title in names:
                requests[names[title]] = column
            elif any(self._amounts(title, column)):
                raise InputError(
                    f"{self._where}: pods ask for {quoted(title)}, which no node has. "
                    "`resources=` names the columns to read."
                )
        return requests

    def _amounts(self, resource: str, column: SizeColumn) -> list[Fraction]:
        """Return a column's amounts in the unit of the nodes: bytes, cores or the catalog's own."""
        offer = SizeColumn(resource, [], column.place)
        if self._catalog and (title := match_titles([resource], self._on_sale, self._where)):
            offer = self._catalog.column(self._on_sale.index(title[resource]))
        cells = list(map(str, in_one_unit(column, offer, base=True)[0]))
        return self.sheet.each(column.name, cells, lambda cell: exact(read_number(cell)))

    def _optional(self, name: str, read: Callable[[str], _Value]) -> list[_Value]:
        """Read a column. One that is missing is read as empty cells."""
        return self.sheet.each(name, self.sheet.text(self._others[name]), read)

    @property
    def is_dated(self) -> bool:
        return holds_dates(self.sheet, self._start)

    def scales(self) -> dict[str, int]:
        """Return the steps to a unit that make every request whole, such as half a GPU."""
        scales = dict(SCALES)
        for name, amounts in self._requests.items():
            usual, finer = scales.get(name, 1), 1
            for denominator in {amount.denominator for amount in amounts}:
                finer = min(
                    math.lcm(finer, denominator // math.gcd(denominator, usual)), _MAX_SCALE
                )
            # Bytes have no parts, and a million times as many would not fit.
            scales[name] = usual * (finer if max(amounts) < _MAX_SCALE else 1)
        return scales

    def tasks(self, scales: Mapping[str, int]) -> list[Task]:
        """Return the tasks, on the file's own clock. A pod with no end gets NEVER."""
        sheet, templates, uses = self.sheet, self._templates(scales), self._used(scales)
        counts = [1 if count is None else count for count in whole_numbers(sheet, self._count)]
        if sum(counts) > MAX_PODS:
            raise sheet.source.error(None, f"it has more than the limit of {MAX_PODS:,} pods.")
        names, classes = sheet.text(self._name), self._optional("qos", _qos)
        tasks = []
        for row, (start, end) in enumerate(self._lifetimes()):
            template, name = templates[row], names[row] or f"pod-{row + 1}"
            qos = qos_of(template) if (stated := classes[row]) is None else stated
            for copy in range(counts[row]):
                own = f"{name}-{copy}" if counts[row] > 1 else name
                pod = Pod(own, template, template.labels.get("app", ""), owner_kind="ReplicaSet")
                tasks.append(Task(pod, start, end, qos, uses[row]))
        return tasks

    def _lifetimes(self) -> list[tuple[int, int]]:
        sheet = self.sheet
        starts, ends = read_times(sheet, self._start), read_times(sheet, self._end)
        if any(ends) and holds_dates(sheet, self._end) != self.is_dated:
            raise sheet.source.error(
                sheet.rows[0][0], "start and end must both be seconds, or both timestamps."
            )
        if not self.is_dated and (starts[0] or 0) > _LATEST_EPOCH:
            note(
                f"{sheet.source.label}: its times look like milliseconds, but were read as seconds."
            )
        if not self.is_dated and _are_serial_dates([*starts, *ends]):
            note(
                f"{sheet.source.label}: its times look like a spreadsheet's day numbers, but were "
                "read as seconds. Give the cells a date format, or add (days) to the titles."
            )
        lifetimes = []
        for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if start is None:
                raise InputError(f"{sheet.place(row)}: start is empty.")
            if end is not None and end < start:
                raise InputError(f"{sheet.place(row)}: the pod ends before it starts.")
            lifetimes.append((start, NEVER if end is None else end))
        return lifetimes

    def _templates(self, scales: Mapping[str, int]) -> list[Template]:
        steps = [_steps(amounts, scales.get(name, 1)) for name, amounts in self._requests.items()]
        columns = (
            zip(*steps, strict=True) if steps else [()] * len(self.sheet.rows),
            self._optional("namespace", str),
            self._optional("group", str),
            self._optional("priority", _priority),
            self._optional("preemption_policy", _may_preempt),
        )
        specs = list(map(_Spec, *columns))
        templates = {spec: self._template(spec) for spec in dict.fromkeys(specs)}
        return [templates[spec] for spec in specs]

    def _template(self, spec: _Spec) -> Template:
        requests = dict(zip(self._requests, spec.requests, strict=True))
        labels = {"app": spec.group} if spec.group else {}
        return Template(
            spec.namespace or "default",
            labels,
            requests,
            scored_requests=requests,
            siblings=equalities(labels),
            priority=spec.priority,
            may_preempt=spec.may_preempt,
        )

    def _used(self, scales: Mapping[str, int]) -> list[dict[str, int]]:
        used: list[dict[str, int]] = [{} for _ in self.sheet.rows]
        for name, (column, title) in self._uses.items():
            written = SizeColumn(title, self.sheet.numbers(column, blank="0"), self.sheet.place)
            steps = _steps(self._amounts(name, written), scales.get(name, 1))
            for row, cell in enumerate(self.sheet.text(column)):
                if cell:
                    used[row][name] = steps[row]
        return used


def _are_serial_dates(times: Sequence[int | None]) -> bool:
    known = [time for time in times if time is not None]
    return any(time % SECOND for time in known) and all(time in _SERIAL_DATES for time in known)


def _steps(amounts: Sequence[Fraction], scale: int) -> list[int]:
    """Convert amounts to integer steps, rounding up."""
    # One more than any node has, so that a pod that is too large remains so.
    return [min(-(-one.numerator * scale // one.denominator), MAX_AMOUNT + 1) for one in amounts]


def _priority(cell: str) -> int:
    if not re.fullmatch(r"([+-]?\d{1,10}(\.0*)?)?", cell, re.ASCII):
        raise InputError(f"{quoted(cell)} is not a whole number of up to 10 digits.")
    return int(cell.partition(".")[0] or 0)


def _qos(cell: str) -> Qos | None:
    if cell and cell.lower() not in _CLASSES:
        raise InputError(f"{quoted(cell)} is not BestEffort, Burstable or Guaranteed.")
    return _CLASSES.get(cell.lower())


def _may_preempt(cell: str) -> bool:
    if cell.lower() not in ("", "never", "preemptlowerpriority"):
        raise InputError(f"{quoted(cell)} is not Never or PreemptLowerPriority.")
    return cell.lower() != "never"
