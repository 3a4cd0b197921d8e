"""An HTML page that is built from the top down. All text that it is given is escaped."""

import hashlib
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from io import StringIO
from itertools import groupby
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from tupleflow.experiments.analysis.units import formatted
from tupleflow.experiments.figures.style import short
from tupleflow.models.saving import save_file

MOST_ROWS = 12
MOST_COLUMNS = 16
_LONGEST_CELL = 70
_LONGEST_FACT = 14  # that fits one column
_HALF, _WIDE = 5.2, 10.6  # inches
_MARGINS = (0.85, 0.2, 0.48, 0.42)  # inches: left, right, bottom, top
_SEAL = b"<!-- tupleflow sha256 "
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Page:
    """`embedded` is for a notebook, whose viewers remove inline SVG but keep images."""

    def __init__(self, title: str, *, embedded: bool = False) -> None:
        self._title, self._embedded = title, embedded
        self._parts = [] if embedded else [_tag("h1", title)]

    def verdict(self, sentence: str, *, alarm: bool = False) -> None:
        self._parts.append(_tag("p", sentence, "verdict alarm" if alarm else "verdict"))

    def heading(self, text: str) -> None:
        self._parts.append(_tag("h2", text))

    def text(self, text: str) -> None:
        self._parts.append(_tag("p", text))

    def notes(self, sentences: Iterable[str]) -> None:
        if items := "".join(_tag("li", sentence) for sentence in sentences):
            self._parts.append(f"<ul>{items}</ul>")

    def facts(self, facts: Mapping[str, str], remarks: Mapping[str, str] | None = None) -> None:
        """Figures in large type, each under its label and above any remark on it."""
        tiles = (
            f'<div class="{"long" * (len(value) > _LONGEST_FACT)}">'
            f"{_tag('small', label)} {_tag('b', short(value, _LONGEST_CELL))}"
            f"{_tag('small', remarks[label]) if remarks and remarks[label] else ''}</div>"
            for label, value in facts.items()
        )
        self._parts.append(f'<div class="facts">{"".join(tiles)}</div>')

    def key(self, entries: Iterable[tuple[str, str, str]]) -> None:
        """One legend for the plots that follow. An entry is a symbol, its colour and a label."""
        spans = (
            f'<span><i style="color:{escape(colour)}">{escape(symbol)}</i>{escape(label)}</span> '
            for symbol, colour, label in entries
        )
        self._parts.append(f'<p class="key">{"".join(spans)}</p>')

    def plot(
        self,
        draw: Callable[[Axes], object],
        title: str,
        caption: str = "",
        *,
        wide: bool = False,
        height: float = 2.9,
        left: float = _MARGINS[0],
    ) -> None:
        """Call `draw(ax)`. Plots stand two abreast unless `wide`; `height` and `left` are inches.

        Margins are fixed, since measuring the labels would cost as much as drawing them.
        """
        svg = _svg(draw, _WIDE if wide else _HALF, height, left)
        if self._embedded:
            source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
            svg = f'<img alt="{escape(title)}" src="{source}">'
        words = f"<figcaption>{_tag('b', title)} {escape(caption)}</figcaption>" if title else ""
        self._parts.append(f'<figure class="{"wide" if wide else ""}">{words}{svg}</figure>')

    def table(self, table: pd.DataFrame, most: int = MOST_ROWS, *, units: bool = True) -> None:
        """The first rows and columns. With `units`, a column's name tells how to show it."""
        shown = table.iloc[:most, :MOST_COLUMNS]
        columns = []
        for name, values in shown.items():
            kind = "number" if values.dtype.kind in "iuf" else ""
            cells = (_cell(str(name), value, units) for value in values.tolist())
            head = _tag("th", short(name, _LONGEST_CELL), kind)
            columns.append([head, *(_tag("td", cell, kind) for cell in cells)])
        rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        self._parts.append(f'<div class="rows"><table>{rows}</table></div>')
        cuts = [
            f"{part:,} of {whole:,} {what}"
            for part, whole, what in zip(shown.shape, table.shape, ("rows", "columns"), strict=True)
            if part < whole
        ]
        if cuts:
            self.text(f"Showing {' and '.join(cuts)}.")

    @contextmanager
    def folded(self, title: str) -> Iterator[None]:
        """What is added inside shows only when the reader opens it."""
        self._parts.append(f"<details>{_tag('summary', title)}")
        yield
        self._parts.append("</details>")

    def html(self) -> str:
        """The page as one element, with styles that reach nothing outside it."""
        blocks = (
            ('<div class="plots">{}</div>' if plots else "{}").format("\n".join(parts))
            for plots, parts in groupby(self._parts, lambda part: part.startswith("<figure"))
        )
        styles = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
        return f'<div class="tupleflow"><style>{styles}</style>{"".join(blocks)}</div>'

    def save(self, path: str | Path) -> None:
        """Write the page. It replaces only a page that was saved like this and not edited since."""
        page = (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"{_tag('title', self._title)}</head><body>{self.html()}</body></html>\n"
        ).encode()
        save_file(Path(path), page + _seal(page), _is_as_saved, "a report")


def _seal(page: bytes) -> bytes:
    return _SEAL + hashlib.sha256(page).hexdigest().encode() + b" -->\n"


def _is_as_saved(content: bytes) -> bool:
    page, sealed, _ = content.rpartition(_SEAL)
    if sealed:
        return content == page + _seal(page)
    return _POLICY.encode() in content and b'<div class="tupleflow">' in content  # from 0.1.0


def _tag(name: str, text: str, kind: str = "") -> str:
    start = f'{name} class="{kind}"' if kind else name
    return f"<{start}>{escape(text)}</{name}>"


def _cell(column: str, value: object, units: bool) -> str:
    if value is pd.NA:
        value = None
    if not units and isinstance(value, int | float) and value == value:
        return f"{value:.12g}" if isinstance(value, float) else str(value)
    return short(formatted(column, value), _LONGEST_CELL)


def _svg(draw: Callable[[Axes], object], width: float, height: float, left: float) -> str:
    _, right, bottom, top = _MARGINS
    settings: dict[Any, Any] = {
        "svg.fonttype": "none",  # The browser sets the text, in any script.
        "svg.hashsalt": "tupleflow",  # The same result gives the same file.
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
        "text.parse_math": False,
        "axes.titley": 1.0,
    }
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # A user's dark theme would be unreadable on this page.
        mpl.rcParams.update(settings)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=144, frameon=False)
        across, up = width - left - right, height - bottom - top
        ax = figure.add_axes((left / width, bottom / height, across / width, up / height))
        ax.xaxis.set_label_coords(0.5, -0.26 / up)
        ax.yaxis.set_label_coords(-(left - 0.2) / across, 0.5)
        draw(ax)
        if not ax.axison:  # It has no labels to leave room for.
            ax.set_position((0.01, 0.08 / height, 0.98, (height - 0.46) / height))
        text = StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(figure).print_svg(text, metadata=blank)  # type: ignore[no-untyped-call]
    svg = text.getvalue()
    return svg[svg.index("<svg") :]
