"""A Matplotlib figure as an SVG, PDF or PNG file."""

import io
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from packbench.core.errors import note

STYLE: dict[Any, Any] = {
    # A dollar sign in a strategy's name is a dollar sign.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.25,
}
# A PDF is set in Matplotlib's own Times-like font, which suits a paper. Embedding it takes a
# fraction of the time that DejaVu Sans does, and it is narrower, so it fits the same layout.
_PDF_STYLE: dict[Any, Any] = {"font.sans-serif": ["STIXGeneral"]}


@dataclass(frozen=True)
class Picture:
    """A figure with its file name, title and caption."""

    name: str
    title: str
    caption: str
    figure: Figure

    def saved_as(self, kind: str) -> bytes:
        """Return it as a file of this kind, such as "svg"."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self._lay_out()
            content = self._drawn(kind)
        # An SVG file holds text, and whatever shows it brings the font.
        if kind != "svg" and any("Glyph" in str(one.message) for one in caught):
            message = "The font lacks some letters of the names. An SVG file keeps them."
            note(message)
        return content

    def _lay_out(self) -> None:
        """Lay the figure out once. Left to `savefig`, that would cost a whole extra drawing."""
        if engine := self.figure.get_layout_engine():
            with matplotlib.rc_context(STYLE):
                _without_ligatures(self.figure)
                engine.execute(self.figure)
                self.figure.set_layout_engine(None)

    def _drawn(self, kind: str) -> bytes:
        buffer = io.BytesIO()
        # Its own salt keeps its ids apart from those of the other pictures on a page.
        own: dict[Any, Any] = _PDF_STYLE if kind == "pdf" else {"svg.hashsalt": self.name}
        with matplotlib.rc_context(STYLE | own):
            blank = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else None
            self.figure.savefig(buffer, format=kind, metadata=blank)
        return buffer.getvalue()


def _without_ligatures(figure: Figure) -> None:
    """Keep Matplotlib 3.11 from embedding a PDF's font a second time, for the "fi" in "fit"."""
    if hasattr(Text, "set_fontfeatures"):
        for text in figure.findobj(Text):
            text.set_fontfeatures(["-liga"])
