"""The colours of a share of capacity, which every graph uses."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from tupleflow.experiments.figures.layers import Floats, Ints
from tupleflow.experiments.figures.style import INK, MUTED

SHADES = 20
_RAMP = LinearSegmentedColormap.from_list(
    "ror", ["#cfe3f2", "#8ec5e8", "#b5e0a8", "#f9c74f", "#c62828"]
)
PALETTE: list[Any] = [*map(tuple, _RAMP(np.linspace(0, 1, SHADES + 1))), "#5b1060", "#c4c9d0"]
OVER, UNLIMITED = SHADES + 1, SHADES + 2


def shades_of(ror: Floats) -> Ints:
    """Each ROR's index in the palette. Drawing a colour at a time keeps large pictures fast."""
    shade = np.where(ror > 1 + 1e-6, OVER, np.rint(np.clip(ror, 0, 1) * SHADES))
    return np.where(np.isnan(ror), UNLIMITED, shade).astype(np.intp)


def ink_on(ror: float) -> str:
    return "white" if ror > 0.87 else INK


def dots(x: Any, y: Any, shade: int, size: float) -> Line2D:
    return Line2D(x, y, ls="", marker="o", ms=size, mfc=PALETTE[shade], mec=MUTED, mew=0.6)


def scale_of(ror: Floats, what: str = "ROR") -> dict[str, Artist]:
    """The entries of a legend."""
    entries = {shade: f"{shade / SHADES:.0%}" for shade in range(0, SHADES + 1, SHADES // 4)}
    entries[0] = f"{what} 0%"
    special = {OVER: "over capacity", UNLIMITED: "no limit"}
    entries |= {shade: text for shade, text in special.items() if (shades_of(ror) == shade).any()}
    return {text: dots([], [], shade, 8) for shade, text in entries.items()}
