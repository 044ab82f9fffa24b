"""What a notebook shows. Every text from a file is escaped, and every table is cut short."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import Any

from . import _core
from ._errors import Error

_MOST_ROWS = 40
# Colours are left to the page, so that the tables suit light and dark themes alike.
_CELL = "padding:2px 10px;white-space:pre;font-family:monospace;text-align:"
_RULE = "border-bottom:1px solid rgba(128,128,128,.5)"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str]) -> str:
    """The first few names, for a repr."""
    return ", ".join([repr(name[:60]) for name in names[:3]] + ["..."] * (len(names) > 3))


def _text(value: str) -> str:
    return html.escape(_core.printable(value if len(value) <= 200 else value[:200] + "..."))


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return _text(value or "")
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def _title(text: str) -> str:
    """A repr, without its brackets."""
    return f'<div style="margin-bottom:4px"><code>{html.escape(text[1:-1])}</code></div>'


def table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], most: int = _MOST_ROWS
) -> str:
    """A column whose name starts with ">" is aligned to the right. Empty ones are left out."""
    listed = list(rows)
    cells = [[_cell(value) for value in row] for row in listed[:most]]
    used = [i for i in range(len(columns)) if any(row[i] for row in cells)]

    def line(tag: str, texts: Sequence[str], style: str = "") -> str:
        sides = ["right" if name.startswith(">") else "left" for name in columns]
        inner = (f'<{tag} style="{_CELL}{sides[i]};{style}">{texts[i]}</{tag}>' for i in used)
        return f"<tr>{''.join(inner)}</tr>"

    head = line("th", [name.lstrip(">") for name in columns], _RULE)
    body = "".join(line("td", row) for row in cells)
    inside = f"<thead>{head}</thead><tbody>{body}</tbody>"
    grid = f'<table style="border-collapse:collapse;color:inherit">{inside}</table>'
    more = f"<div>and {len(listed) - most:,} more</div>" * (len(listed) > most)
    return f"<div>{_title(title)}{grid if cells else ''}{more}</div>"


def _type_of(handle: _core.Tensor) -> str:
    return handle.dtype if handle.layout == "dense" else handle.layout


def archive(title: str, native: _core.Archive | None) -> str:
    rows = (
        (
            "  " * depth + label,
            f"{times}×" if times > 1 else None,
            first and _type_of(first),
            first and str(list(first.shape)),
            elements,
            _core.format_size(size),
        )
        for depth, label, times, elements, size, first in (
            [] if native is None else _core.module_tree(native)
        )
    )
    columns = ["module", ">times", "dtype", "shape", ">parameters", ">size"]
    return table(title, columns, rows, 2 * _MOST_ROWS)


def tensor(title: str, handle: _core.Tensor) -> str:
    """Only the values at its edges are read."""
    alone = _core.Archive()
    alone.add(handle.name or "", handle)
    try:
        values = _core.show(alone, "")
    except Error as error:
        values = str(error)
    return f"<div>{_title(title)}<pre>{html.escape(values[:20_000])}</pre></div>"


class Plan(dict[str, Any]):
    """What a dry run would write: a dict with the fields of the command's JSON."""

    def __repr__(self) -> str:
        files = self["files"]
        sizes = [file["size"] for file in files]
        facts = [
            self["format"],
            count(len(files), "file"),
            count(sum(len(file["tensors"]) for file in files), "tensor"),
            *([] if None in sizes else [_core.format_size(sum(sizes))]),
            *([count(len(self["losses"]), "warning")] if self["losses"] else []),
        ]
        return f"<tenfold plan: {', '.join(facts)}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        rows: list[Sequence[Any]] = [
            (file["path"], len(file["tensors"]), file["size"] and _core.format_size(file["size"]))
            for file in self["files"]
        ]
        rows += [(f"{name} (copied)", None, None) for name in self.get("copied", ())]
        losses = "".join(f"<div>{_text(loss)}</div>" for loss in self["losses"][:_MOST_ROWS])
        return table(repr(self), ["file", ">tensors", ">size"], rows) + losses
