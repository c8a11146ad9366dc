"""A report's blocks as HTML, Markdown and LaTeX. All text is escaped, since it may hold the name of a user's method."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from trainer.compare.findings import Figure, Table
from xapp.text import printable


class Heading(NamedTuple):
    """A heading, of level 1 to 3."""

    level: int
    text: str


type Block = Heading | Figure | Table | list[str] | str
"""A list is bullets, and a string is a paragraph."""

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff }
body { max-width: 66rem; margin: auto; padding: 1rem }
h2 { margin-top: 3rem; border-bottom: 1px solid #ccd }
figure { margin: 1.5rem 0; overflow-x: auto }
figcaption { color: #4a5563; font-size: .9rem }
img { max-width: 100% }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #dde; text-align: left }
.number { white-space: nowrap } .holds { background: #dcf3e2 } .fails { background: #fbe0e0 }
"""
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"${sign}$" for sign in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "β": r"$\beta$",
    "–": "--",
    "†": r"$\dagger$",
}


def html(title: str, blocks: Iterable[Block]) -> str:
    """Return the report as one HTML page."""
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    body = "\n".join(map(_html, blocks))
    return (
        f'<!doctype html>\n<html lang="en">{head}<title>{escape(title)}</title><style>{_STYLE}</style>\n{body}</html>\n'
    )


def markdown(blocks: Iterable[Block]) -> str:
    """Return the report as Markdown."""
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def show(table: Table) -> None:
    """Print a table in the terminal."""
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in table.header:
        drawn.add_column(Text(printable(heading)), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(printable(str(cell))) for cell in row))
    print(printable(table.caption))
    Console().print(drawn)


def latex(table: Table) -> str:
    """Return a tabular for the booktabs package."""

    def line(cells: Sequence[object]) -> str:
        return " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    begin = rf"\begin{{tabular}}{{{'l' * len(table.header)}}}"
    rows = map(line, table.rows)
    return "\n".join([begin, r"\toprule", line(table.header), r"\midrule", *rows, r"\bottomrule", "\\end{tabular}\n"])


def _html(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"<h{level}>{escape(text)}</h{level}>"
        case Figure(name, caption):
            links = f'<a href="plots/{name}.pdf">PDF</a> <a href="plots/{name}.csv">CSV</a>'
            image = f'<img src="plots/{name}.png" alt="{escape(caption)}">'
            return f"<figure>{image}<figcaption>{escape(caption)} {links}</figcaption></figure>"
        case Table(name, caption, header, rows):
            links = f'<a href="tables/{name}.tex">LaTeX</a> <a href="tables/{name}.csv">CSV</a>'
            head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
            body = "\n".join(f"<tr>{line}</tr>" for line in (head, *("".join(map(_cell, row)) for row in rows)))
            return f"<figure><figcaption>{escape(caption)} {links}</figcaption><table>{body}</table></figure>"
        case list():
            return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in block)}</ul>"
        case _:
            return f"<p>{escape(block)}</p>"


def _cell(cell: object) -> str:
    text = str(cell)
    kind = "holds" if text in ("holds", "the sign holds") else "fails" if text.startswith("does not hold") else "text"
    return f'<td class="{kind if isinstance(cell, str) else "number"}">{escape(text)}</td>'


def _markdown(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {_plain(text)}"
        case Figure(name, caption):
            return f"![{_plain(caption)}](plots/{name}.png)\n\n{_plain(caption)}"
        case Table(_, caption, header, rows):
            lines = (f"| {' | '.join(map(_plain, row))} |" for row in (header, ["---"] * len(header), *rows))
            return "\n".join([_plain(caption), "", *lines])
        case list():
            return "\n".join(f"- {_plain(item)}" for item in block)
        case _:
            return _plain(block)


def _plain(cell: object) -> str:
    return re.sub(r"[\\`*_\[\]|&$~]|<(?! )", r"\\\g<0>", " ".join(str(cell).split()))
