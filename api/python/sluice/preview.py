"""The first rows of a result, as a notebook shows them."""

from html import escape

import pyarrow as pa

from sluice.frames import python_value, with_python_times

SHOWN_ROWS = 10
SHOWN_CHARACTERS = 100


def preview_html(table: pa.Table) -> str:
    """`table` has one row more than is shown, if the result has."""
    head = "".join(
        f"<th>{_text(field.name)}<br><small>{_text(field.type)}</small></th>"
        for field in table.schema
    )
    rows = "".join(
        f"<tr>{''.join(map(_cell, row))}</tr>"
        for row in zip(*with_python_times(table[:SHOWN_ROWS]).columns, strict=True)
    )
    count = len(table)
    note = (
        f"The first {SHOWN_ROWS} rows" if count > SHOWN_ROWS else f"{count} row{'s'[: count != 1]}"
    )
    # The classes keep Jupyter from reading text between two dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table><p>{note}</p></div>"
    )


def _cell(value: pa.Scalar) -> str:
    return f"<td>{_text(python_value(value))}</td>" if value.is_valid else "<td><i>null</i></td>"


def _text(value: object) -> str:
    text = str(value)
    return escape(text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS))
