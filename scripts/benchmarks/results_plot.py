"""Draw docs/f1-and-speed.svg from the README's table of figures, so that the two cannot disagree."""

import argparse
import re
from collections.abc import Iterator
from html import escape
from math import log10
from pathlib import Path
from statistics import mean

ROOT = Path(__file__).parents[2]
WIDTH, HEIGHT = 880, 330
PANEL_WIDTH, TOP, BOTTOM = 360, 36, 280  # in pixels
# Each panel's title, left edge, F1 ticks, and the columns of the table whose mean it shows.
PANELS = (
    ("200 to 500 labelled sentences: mean F1 of four data sets", 40, range(60, 86, 5), slice(1, 5)),
    ("14,000 labelled sentences: F1 on CoNLL-2003", 480, range(80, 96, 3), slice(5, 6)),
)


def read_table() -> list[list[str]]:
    """Return the cells of each row: a name, five F1 scores, a size and a speed."""
    section = (ROOT / "README.md").read_text("utf-8").partition("\n## Figures\n")[2]
    table = re.search(r"(?m)(^\|.*\n)+", section)[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def draw_panel(title: str, left: int, ticks: range, columns: slice) -> Iterator[str]:
    def x_of(speed: float) -> float:
        return round(left + PANEL_WIDTH * (log10(speed) - 2) / 4, 1)

    def y_of(f1: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (f1 - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    yield f'<text x="{left}" y="20" font-weight="bold">{title}</text>'
    yield f'<text x="{left + PANEL_WIDTH // 2}" y="{HEIGHT - 10}" text-anchor="middle">Words a second</text>'
    for f1 in ticks:
        yield f'<path d="M{left} {y_of(f1)}h{PANEL_WIDTH}" stroke="#ddd"/>'
        yield f'<text x="{left - 8}" y="{y_of(f1) + 4}" text-anchor="end">{f1}</text>'
    for speed in (10**power for power in range(2, 7)):
        yield f'<path d="M{x_of(speed)} {TOP}V{BOTTOM}" stroke="#ddd"/>'
        yield f'<text x="{x_of(speed)}" y="{BOTTOM + 18}" text-anchor="middle">{speed:,}</text>'
    label_y = 0.0
    for f1, name, speed in sorted(
        ((mean(map(float, row[columns])), row[0].replace("`", ""), row[-1]) for row in read_table()), reverse=True
    ):
        x, y = x_of(float(speed.replace(",", ""))), y_of(f1)
        colour = "#0b62c4" if name.startswith("hf-lstmcrf") else "#555"
        if x > left + PANEL_WIDTH / 2:
            label_y = max(y + 4, label_y + 14)  # below the label above it
            label = f'x="{x - 10}" y="{label_y:.1f}" text-anchor="end"'
        else:
            label = f'x="{x}" y="{y + 20}" text-anchor="middle"'
        yield f'<g fill="{colour}"><circle cx="{x}" cy="{y}" r="5"/><text {label}>{escape(name)}</text></g>'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "f1-and-speed.svg", help="another file to write")


def run(args: argparse.Namespace) -> None:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" style="font: 12px sans-serif">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        *(line for panel in PANELS for line in draw_panel(*panel)),
    ]
    args.output.write_text("\n".join([*lines, "</svg>\n"]), "utf-8")
