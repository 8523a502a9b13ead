"""Choose the end of an axis of ratios, so that one bad strategy does not flatten the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_low

from packbench.formats.table import shortened
from packbench.formats.terminal import printable

# A strategy is off the scale if it is this many times as far above 1 as the median strategy,
_FACTOR = 5
# and if its ratio is above this.
_HARMLESS = 1.1
_NAME_LETTERS = 36


def short_name(strategy: str) -> str:
    return shortened(printable(strategy), _NAME_LETTERS)


@dataclass(frozen=True)
class Scale:
    # The largest ratio that each strategy has in the plot.
    tops: Mapping[str, float]
    # The largest ratio on the scale.
    top: float

    @staticmethod
    def of(tops: Mapping[str, float]) -> "Scale":
        """Return the scale, which holds at least half of the strategies."""
        above = [top for top in tops.values() if top > 1]
        if not above:
            return Scale(tops, 1)
        typical = max(median_low(tops.values()), min(above))
        limit = max(_HARMLESS, 1 + _FACTOR * (typical - 1))
        return Scale(tops, max(top for top in above if top <= limit))

    @property
    def limits(self) -> tuple[float, float]:
        span = self.top - 1 or 0.02
        return 1 - 0.03 * span, 1 + 1.1 * span

    def exceeded_by(self, strategy: str) -> bool:
        return self.tops.get(strategy, 1) > self.top

    def label(self, strategy: str) -> str:
        """Return a strategy's name, and how far it goes if that is off the scale."""
        if self.exceeded_by(strategy):
            return f"{short_name(strategy)}\n(off scale, to {self.tops[strategy]:.2f})"
        return short_name(strategy)
