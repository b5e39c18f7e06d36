"""Compares two Arrow tables by value: floats to a tolerance, everything else exactly.

The widths of types may differ, since the server widens where DuckDB does not; their kinds may not.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import Plan

TOLERANCE = {pa.float32(): 1e-5, pa.float64(): 1e-9}
# A sum that nearly cancels keeps the rounding of its terms.
ABSOLUTE_TOLERANCE = 1e-7


def kind_of(type_: pa.DataType) -> str:
    types = pa.types
    if types.is_dictionary(type_):
        return kind_of(type_.value_type)
    kinds = {
        "bool": types.is_boolean(type_),
        "int": types.is_integer(type_),
        "decimal": types.is_decimal(type_),
        "float": types.is_floating(type_),
        "date": types.is_date(type_),
        "time": types.is_time(type_),
        "timestamp": types.is_timestamp(type_),
        "string": types.is_string(type_) or types.is_large_string(type_),
        "binary": types.is_binary(type_) or types.is_large_binary(type_),
        "list": types.is_list(type_) or types.is_large_list(type_),
    }
    return next((kind for kind, holds in kinds.items() if holds), str(type_))


def _common_type(got: pa.DataType, want: pa.DataType) -> pa.DataType | None:
    kinds = {kind_of(got), kind_of(want)}
    if got == want:
        return pa.bool_() if want == pa.null() else want
    if kinds <= {"int", "decimal"}:
        return pa.decimal256(76, max(getattr(type_, "scale", 0) for type_ in (got, want)))
    if len(kinds) > 1:
        return None
    return {"float": pa.float32(), "time": pa.time64("ns")}.get(kinds.pop(), want)


def _comparable(column: pa.ChunkedArray, type_: pa.DataType) -> pa.Array:
    if pa.types.is_nested(type_):
        return pa.array(map(repr, column.to_pylist()), pa.large_string())
    return column.cast(type_).combine_chunks()


def _sorted(columns: list[pa.Array]) -> list[pa.Array]:
    # Floats come last, and coarsely at first, so that their rounding does not reorder the rows.
    floats = [column for column in columns if column.type in TOLERANCE]
    keys = [column for column in columns if column.type not in TOLERANCE]
    keys += [column.cast(pa.float32(), safe=False) for column in floats] + floats
    table = pa.table(keys, names=[str(n) for n in range(len(keys))])
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return [column.take(order) for column in columns]


def _first_unequal_row(got: pa.Array, want: pa.Array) -> int | None:
    if got.type in TOLERANCE:
        a, b = [side.to_numpy(zero_copy_only=False) for side in (got, want)]
        with np.errstate(all="ignore"):
            close = np.isclose(a, b, TOLERANCE[got.type], ABSOLUTE_TOLERANCE, equal_nan=True)
        equal = pa.array(close, pa.bool_())
    else:
        equal = pc.equal(got, want).fill_null(True)
    row = pc.index(pc.and_(equal, pc.equal(got.is_null(), want.is_null())), False).as_py()
    return None if row < 0 else int(row)


def _show(columns: list[pa.Array], row: int) -> str:
    return str([column.slice(row, 1).to_string(skip_new_lines=True)[1:-1] for column in columns])


def difference(got: pa.Table, want: pa.Table, ordered: bool) -> str | None:
    """Says how the tables differ, or None if they agree."""
    if got.column_names != want.column_names:
        return f"columns {got.column_names}, expected {want.column_names}"
    if got.num_rows != want.num_rows:
        return f"{got.num_rows} rows, expected {want.num_rows}"
    ours, theirs = [], []
    for name, left, right in zip(want.column_names, got.columns, want.columns, strict=True):
        common = _common_type(left.type, right.type)
        if common is None:
            return f"{name} is {left.type}, expected {right.type}"
        ours.append(_comparable(left, common))
        theirs.append(_comparable(right, common))
    if not ordered:
        ours, theirs = _sorted(ours), _sorted(theirs)
    for name, left, right in zip(want.column_names, ours, theirs, strict=True):
        if (row := _first_unequal_row(left, right)) is not None:
            return (
                f"{name} differs in row {row}{'' if ordered else ' once sorted'}:"
                f"\n  got      {_show(ours, row)}\n  expected {_show(theirs, row)}"
            )
    return None


def sorted_difference(got: pa.Table, want: pa.Table, plan: Plan) -> str | None:
    """For a plan whose last sort, if it has one, is on result columns and may have ties."""
    sorts = [step["sort"] for step in plan.get("steps", []) if "sort" in step]
    keys = [key.split()[0] for key in sorts[-1]] if sorts else []
    found = difference(got, want, ordered=False)
    return found or (difference(got.select(keys), want.select(keys), True) if keys else None)
