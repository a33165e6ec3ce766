"""Draw docs/f1-and-speed.svg from the Accuracy table of docs/results.md, so that the two cannot disagree."""

import argparse
import re
from html import escape
from math import log10
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
LEFT, RIGHT, TOP, BOTTOM = 50, 675, 20, 290  # the plot area, in pixels
MIN_F1, MAX_F1 = 80, 94


def x_of(speed: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * (log10(speed) - 2) / 4, 1)


def y_of(f1: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * (f1 - MIN_F1) / (MAX_F1 - MIN_F1), 1)


def points() -> list[tuple[str, float, float]]:
    """Return the name, the F1 and the speed of each row that has both."""
    section = (DOCS / "results.md").read_text("utf-8").partition("\n## Accuracy\n")[2]
    table = re.search(r"(?m)(^\|.*\n)+", section)[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    return [(row[0], float(row[1]), float(row[-1].replace(",", ""))) for row in rows if row[1] and row[-1]]


def draw() -> str:
    parts = ['<rect width="720" height="340" fill="white"/>']
    for f1 in range(MIN_F1, MAX_F1 + 1, 2):
        parts.append(f'<path d="M{LEFT} {y_of(f1)}H{RIGHT}" stroke="#ddd"/><text x="25" y="{y_of(f1) + 4}">{f1}</text>')
    for speed in (10**power for power in range(2, 7)):
        parts.append(f'<path d="M{x_of(speed)} {TOP}V{BOTTOM}" stroke="#ddd"/>')
        parts.append(f'<text x="{x_of(speed)}" y="{BOTTOM + 18}" text-anchor="middle">{speed:,}</text>')
    parts.append('<text x="370" y="332" text-anchor="middle">Words a second on two CPU cores</text>')
    parts.append('<text transform="translate(14 155) rotate(-90)" text-anchor="middle">CoNLL-2003 test F1</text>')
    for name, f1, speed in points():
        x, y, colour = x_of(speed), y_of(f1), "#0b62c4" if name.startswith("hf-lstmcrf") else "#555"
        anchor = f'x="{x - 10}" text-anchor="end"' if x > 370 else f'x="{x + 10}"'
        parts.append(
            f'<g fill="{colour}"><circle cx="{x}" cy="{y}" r="5"/><text {anchor} y="{y + 4}">{escape(name)}</text></g>'
        )
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 340" font-family="sans-serif" font-size="12">'
    return "\n".join([opening, *parts, "</svg>\n"])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=DOCS / "f1-and-speed.svg", help="another file to write")


def run(args: argparse.Namespace) -> None:
    args.output.write_text(draw(), "utf-8")
