"""One look for every figure, and saving as PNG and PDF."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from surveytao.figures.fonts import add_fallbacks
from surveytao.tables.writing import staged

INK, MUTED, RULE, PANEL = "#1b1f24", "#5c6670", "#d5dade", "#f5f6f8"
ACCENT, BAND, WARNING = "#17518c", "#b3cde6", "#b3261e"
CHAINS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")  # Okabe and Ito's colour-blind-safe set
HEADER_INCHES = 0.85
_MAX_PIXELS = 30_000

_STYLE: Any = {
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,  # a label with dollar signs is text, not a formula
    "axes.edgecolor": RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "pdf.fonttype": 42,
}


@contextmanager
def figure(
    stem: Path, width: float, height: float, title: str, caption: str, is_simulated: bool = False
) -> Iterator[Figure]:
    """Yield a figure with `height` inches free under its heading, then save it beside `stem`."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font"
        )  # add_fallbacks says it once
        page = Figure((width, height + HEADER_INCHES))

        def write(inches_down: float, text: str, x: float = 0.25, **style: Any) -> None:
            top = height + HEADER_INCHES - inches_down
            page.text(x, top, text, transform=page.dpi_scale_trans, va="top", **style)

        write(0.18, title, size=13, weight="bold")
        write(0.46, caption, color=MUTED)
        if is_simulated:
            write(0.46, "SIMULATED DATA", width - 0.25, ha="right", color=WARNING, weight="bold")
        yield page
        with staged(stem.parent) as staging:
            png, dpi = staging / f"{stem.name}.png", min(130, _MAX_PIXELS / (height + 1))
            about = {"Title": title, "Description": caption}  # the report reads these
            add_fallbacks(page)
            page.savefig(png, dpi=dpi, metadata=about)
            if add_fallbacks(page):  # some ticks get their labels only when drawn
                page.savefig(png, dpi=dpi, metadata=about)
            page.savefig(staging / f"{stem.name}.pdf", metadata={"CreationDate": None})
