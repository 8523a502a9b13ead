"""Gives each column of a table at most one role, and names the rest in one note."""

import re
from collections.abc import Collection, Iterable

from packbench.core.errors import note
from packbench.formats.sheet import Sheet
from packbench.formats.titles import DESCRIPTION, Role, letters_of, rank_in

# Numbers that describe a row. They are sizes only if the other table names them, or none else are.
_INCIDENTAL = re.compile(
    r"(id|index|idx|no|nr|number|row|line|pos|position|order|rank|node|bin|priority|start|end|group"
    r"|namespace|min|spot|zone|age|ready|restarts|year|date|time|duration|value|profit|unnamed\d*|)"
    r"|.*(limits?|used|usage|percent|price|cost|time|timestamp)(?:[kmgt]i?b?|m|cores|usd|eur)?"
    r"|(total|limits?|price|cost).+"
)


def is_incidental(title: str) -> bool:
    """Whether a column of numbers is seldom a resource, as an index, a limit or a date is."""
    return bool(_INCIDENTAL.fullmatch(letters_of(title))) or title.endswith("_id")


class Columns:
    """The columns of a sheet that have no role yet.

    Those in `sizes` were named as resources, so they take no other role.
    """

    def __init__(self, sheet: Sheet, sizes: Collection[str] = ()) -> None:
        self.sheet = sheet
        self.free = [title for title in dict.fromkeys(sheet.header) if title]
        self._sizes = sizes
        self._unused = dict.fromkeys(self.free, "")
        self._is_numeric: dict[str, bool] = {}

    def holds_numbers(self, title: str) -> bool:
        if title not in self._is_numeric:
            self._is_numeric[title] = self.sheet.holds_numbers(title)
        return self._is_numeric[title]

    @property
    def numeric(self) -> list[str]:
        """The free columns that hold numbers."""
        return [title for title in self.free if self.holds_numbers(title)]

    def find(self, role: Role) -> list[str]:
        """Return the free columns that could have a role, with the likeliest first."""
        ranks = {title: rank_in(role, title) for title in self.free if title not in self._sizes}
        found = {title: rank for title, rank in ranks.items() if rank is not None}
        return sorted(found, key=found.__getitem__)

    def take(self, role: Role) -> str | None:
        """Give a role to the likeliest column. Others of that kind are left unused."""
        return self._first(self.find(role), role)

    def take_name(self, role: Role) -> str | None:
        """Return the column of names, or else one that describes each row in words."""
        worded = [title for title in self.find(DESCRIPTION) if not self.holds_numbers(title)]
        return self.take(role) or self._first(worded, role)

    def take_count(self, role: Role, weak: Role) -> str | None:
        """Return the column of counts. A `weak` title will do if another column has sizes."""
        found = [title for title in self.find(weak) if self.holds_numbers(title)]
        if not any(title not in found and not is_incidental(title) for title in self.numeric):
            found = []
        return self.take(role) or self._first(found, weak)

    def _first(self, titles: list[str], role: Role) -> str | None:
        if not titles:
            return None
        self.use(titles[:1])
        self.skip(titles[1:], f"{role.meaning} come from {self.sheet.quoted(titles[0])}")
        return titles[0]

    def use(self, titles: Iterable[str]) -> None:
        """Record that some columns are read."""
        for title in list(titles):
            self.skip([title])
            self._unused.pop(title, None)

    def skip(self, titles: Iterable[str], reason: str = "") -> None:
        """Keep some columns from any role. The note gives the reason."""
        for title in list(titles):
            if title in self.free:
                self.free.remove(title)
                self._unused[title] = reason

    def note_unused(self, used: Collection[str] = ()) -> None:
        """Name the columns that have no role, but for those in `used`."""
        sheet = self.sheet
        unused = [
            f"{sheet.quoted(title)} ({reason})" if reason else sheet.quoted(title)
            for title, reason in self._unused.items()
            if title not in used
        ]
        untitled = [n for n, title in enumerate(sheet.header) if not title and any(sheet.cells(n))]
        unused += [f"column {n + 1} (it has no title)" for n in untitled]
        if unused:
            subject = "this column was" if len(unused) == 1 else "these columns were"
            note(f"{sheet.source.label}: {subject} not used: {', '.join(unused)}.")
