"""What a check found and what it tried, as text and as JSON."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from packbench.benchmarks.check.call import Call
from packbench.benchmarks.check.subjects import Fault
from packbench.core.errors import counted, some_of

_WIDTH = 100


@dataclass
class Failure:
    """One kind of fault, with the simplest call that shows it."""

    call: Call
    fault: Fault
    # How many calls of each family had this kind of fault.
    families: Counter[str] = field(default_factory=Counter)


@dataclass
class Report:
    """The outcome of a check. `tried` counts the calls of each family."""

    name: str
    failures: list[Failure] = field(default_factory=list)
    tried: Counter[str] = field(default_factory=Counter)
    most_pods: int = 0
    largest_capacity: int = 0
    notes: list[str] = field(default_factory=list)

    def text(self) -> str:
        """Return the lines as one text."""
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """Write each failure on a line that starts with its call, and then what was tried."""
        lines = []
        for failure in self.failures:
            lines.append(f"{failure.call.spelled(self.name)}: {failure.fault.text}")
            calls, where = failure.families.total(), some_of(list(failure.families), 3)
            lines.append(f"    {counted(calls, 'instance')} failed in this way: {where}.")
        families = ", ".join(f"{name} ({calls})" for name, calls in self.tried.items())
        tried = (
            f"Tried {counted(self.tried.total(), 'instance')}, with up to "
            f"{counted(self.most_pods, 'pod')} and capacities up to {self.largest_capacity:,}: "
            f"{families}."
        )
        outcome = lines or [f"{self.name} passed."]
        return [*outcome, "", *textwrap.wrap(tried, _WIDTH), *self.notes]

    def to_dict(self) -> dict[str, Any]:
        failures = [
            {
                "kind": one.fault.kind,
                "message": one.fault.text,
                "call": one.call.spelled(self.name),
                "sizes": one.call.values(),
                "capacity": one.call.value(one.call.capacity),
                "families": dict(one.families),
            }
            for one in self.failures
        ]
        return {
            "function": self.name,
            "passed": not self.failures,
            "failures": failures,
            "tried": dict(self.tried),
            "most_pods": self.most_pods,
            "largest_capacity": self.largest_capacity,
            "notes": self.notes,
        }
