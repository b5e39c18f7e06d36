"""Other libraries' frames as Arrow tables, and back. A library is imported only once it is used."""

import contextlib
import datetime
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

DAY_US, MONTH_DAYS = 86_400_000_000, 30
TICK_US = {"day": DAY_US, "s": 1_000_000, "ms": 1000, "us": 1}
CYCLE_YEARS, CYCLE_US = 400, 146_097 * DAY_US  # after which the calendar repeats


def table_of(data: Any) -> pa.Table:
    return _for_upload(_read(data))


def stream_of(data: Any) -> pa.RecordBatchReader | None:
    """For what gives its rows a batch at a time, and so may be larger than memory."""
    if isinstance(data, pa.Table) or _library(data):
        return None
    if not hasattr(data, "__arrow_c_stream__") and hasattr(data, "to_arrow"):  # as a Vortex file
        data = data.to_arrow()
    return pa.RecordBatchReader.from_stream(data) if hasattr(data, "__arrow_c_stream__") else None


def batches_of(
    source: pa.Table | pa.RecordBatchReader, most_rows: int
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    tables = [source] if isinstance(source, pa.Table) else (pa.table(batch) for batch in source)
    schema = _for_upload(source.schema.empty_table()).schema
    return schema, (b for table in tables for b in _for_upload(table).to_batches(most_rows))


def _as_int64(field: pa.Field) -> pa.Field:
    if b"sluice:integer" in (field.metadata or {}):
        return pa.field(field.name, pa.int64())
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_as_int64(inner) for inner in field.type]))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_as_int64(field.type.value_field)))
    return field


def with_integers(table: pa.Table) -> pa.Table:
    """Sums of integers travel as marked decimals. Each column of them that fits becomes int64."""
    for place, field in enumerate(table.schema):
        if (narrow := _as_int64(field)).type != field.type:
            with contextlib.suppress(pa.ArrowInvalid):
                table = table.set_column(place, narrow, table[place].cast(narrow.type))
    return table


def wide_integers(table: pa.Table) -> list[int]:
    return [
        n for n, field in enumerate(table.schema) if b"sluice:integer" in (field.metadata or {})
    ]


def with_python_times(table: pa.Table) -> pa.Table:
    """Python, pandas and Polars have no infinite dates, and no calendar intervals."""
    for place, field in enumerate(table.schema):
        if pa.types.is_interval(field.type):
            chunks = [_durations(chunk) for chunk in table[place].chunks]
            table = table.set_column(place, field.name, pa.chunked_array(chunks, pa.duration("us")))
        elif _may_be_infinite(field.type):
            chunks = [_finite(chunk) for chunk in table[place].chunks]
            table = table.set_column(place, field, pa.chunked_array(chunks, field.type))
    return table


def python_value(value: pa.Scalar) -> Any:
    """As in DuckDB's client, a time in a year that Python lacks becomes text."""
    with contextlib.suppress(OverflowError):
        return value.as_py()
    if isinstance(value, pa.StructScalar):
        return {name: python_value(member) for name, member in value.items()}
    if isinstance(value, pa.MapScalar):
        return [tuple(python_value(entry).values()) for entry in value.values]
    if isinstance(value, pa.ListScalar):
        return [python_value(element) for element in value.values]
    is_date = value.type == pa.date32()
    cycles, rest_us = divmod(value.value * TICK_US["day" if is_date else value.type.unit], CYCLE_US)
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=rest_us)
    rest = str(moment.date() if is_date else moment).removeprefix(str(moment.year))
    zone = "+00:00" if getattr(value.type, "tz", None) else ""
    year = moment.year + CYCLE_YEARS * cycles
    return f"{'-' * (year < 0)}{abs(year):04}{rest}{zone}"


def _may_be_infinite(kind: pa.DataType) -> bool:
    """In nanoseconds, the infinities are the ends of pandas' own range."""
    if pa.types.is_timestamp(kind):
        return bool(kind.unit != "ns")
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return kind == pa.date32() or any(map(_may_be_infinite, inner))


def _finite(array: pa.Array) -> pa.Array:
    """As in DuckDB's client, an infinity becomes the greatest or least value that Python has."""
    import pyarrow.compute as pc

    kind = array.type
    if not _may_be_infinite(kind):
        return array
    if pa.types.is_struct(kind):
        fields = [_finite(array.field(place)) for place in range(kind.num_fields)]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=array.is_null())
    if kind.num_fields:
        own, elements = array.buffers()[:2], [_finite(array.values)]
        return pa.Array.from_buffers(kind, len(array), own, offset=array.offset, children=elements)
    is_date = kind == pa.date32()
    ticks, infinity = (
        array.view(pa.int32() if is_date else pa.int64()),
        2 ** (kind.bit_width - 1) - 1,
    )
    found = pc.min_max(ticks).as_py().values()
    ends = datetime.date if is_date else datetime.datetime
    # An instant must have a local time in its zone too.
    margin = datetime.timedelta(days=bool(getattr(kind, "tz", None)))
    for tick, end in ((infinity, ends.max - margin), (-infinity, ends.min + margin)):
        if tick in found:
            array = pc.if_else(pc.equal(ticks, tick), pa.scalar(end, kind), array)
    return array


def _durations(intervals: pa.Array) -> pa.Array:
    """As in DuckDB, a month is 30 days."""
    import pyarrow.compute as pc

    def part(kind: pa.DataType, place: int) -> pa.Array:
        """Arrow has no function that takes an interval's 16 bytes apart."""
        parts = pa.list_(kind, intervals.type.bit_width // kind.bit_width)
        validity, values = intervals.buffers()
        count = (intervals.offset + len(intervals)) * parts.list_size
        words = pa.Array.from_buffers(kind, count, [None, values])
        lists = pa.Array.from_buffers(
            parts, len(intervals), [validity], offset=intervals.offset, children=[words]
        )
        return pc.list_element(lists, place).cast(pa.int64())

    days = pc.add(pc.multiply(part(pa.int32(), 0), MONTH_DAYS), part(pa.int32(), 1))
    rest_us = pc.divide(part(pa.int64(), 1), 1000)
    return pc.add_checked(pc.multiply_checked(days, DAY_US), rest_us).cast(pa.duration("us"))


def to_polars(table: pa.Table) -> Any:
    import polars

    wide = polars.nth(wide_integers(table))
    return polars.DataFrame(with_python_times(table)).with_columns(wide.cast(polars.Int128))


def _for_upload(table: pa.Table) -> pa.Table:
    """A UUID becomes marked text, which a column of strings takes too. Each slice of a string view
    would carry the bytes of all the rows."""
    for place, field in enumerate(table.schema):
        if isinstance(field.type, pa.UuidType):
            texts = [value and str(value) for value in table[place].to_pylist()]
            marked = pa.field(field.name, pa.string(), metadata={"sluice:text": "uuid"})
            table = table.set_column(place, marked, pa.array(texts, pa.string()))
        plain = _replaced(field.type, _without_view)
        if plain != field.type:
            table = table.set_column(place, field.with_type(plain), table[place].cast(plain))
    return table


def _without_view(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def _replaced(kind: pa.DataType, replace: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The same lists and structs, over other flat types."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_replaced(field.type, replace))

    if pa.types.is_struct(kind):
        return pa.struct([inner(field) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    return replace(kind)


def _library(data: Any) -> str | None:
    names = (kind.__module__.split(".")[0] for kind in type(data).__mro__)
    return next((name for name in names if name in _READERS), None)


def _read(data: Any) -> pa.Table:
    if library := _library(data):
        return _READERS[library](data)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        # Table.from_pylist would keep only the keys of the first row.
        return pa.Table.from_struct_array(pa.array(data))
    if (
        isinstance(data, Mapping)
        or hasattr(data, "__arrow_c_stream__")
        or hasattr(data, "__arrow_c_array__")
    ):
        return pa.table(data)
    raise TypeError(
        f"A table cannot be made of this {type(data).__name__}. Give a file's path, a pandas, "
        "Polars or Arrow table, an Awkward array of records, a dict of columns or a list of dicts."
    )


def _from_pandas(data: Any) -> pa.Table:
    import pandas

    frame = pandas.DataFrame(data)
    frame = frame.set_axis(frame.columns.to_flat_index(), axis="columns")
    # What a filter or a sort left of the row numbers is no data, nor is a copy of a column.
    index = frame.index
    is_numbering = index.names == [None] and index.dtype.kind in "iu"
    kept = (
        []
        if is_numbering
        else [i for i, name in enumerate(index.names) if not _repeats(frame, i, name)]
    )
    moved = frame.reset_index(level=kept) if kept else frame
    moved = moved.iloc[:, [*range(len(kept), moved.shape[1]), *range(len(kept))]]
    for place, kind in enumerate(moved.dtypes):
        if isinstance(kind, pandas.PeriodDtype):  # which Arrow would store as its ordinal
            moved.isetitem(place, moved.iloc[:, place].dt.to_timestamp())
    return pa.Table.from_pandas(moved, preserve_index=False)


def _repeats(frame: Any, level: int, name: Any) -> bool:
    import pandas

    return name in frame.columns and frame.index.get_level_values(level).equals(
        pandas.Index(frame[name])
    )


def _from_polars(data: Any) -> pa.Table:
    import polars

    frame = data.collect() if isinstance(data, polars.LazyFrame) else polars.DataFrame(data)
    for name, kind in frame.schema.items():
        if kind == polars.Object:  # which Arrow would store as its address
            raise TypeError(f"The column {name!r} holds Python objects. Convert it, or drop it.")
    # Arrow has no integers of 128 bits.
    return frame.with_columns(polars.col(polars.Int128).cast(polars.Decimal(38, 0))).to_arrow()


def _from_awkward(data: Any) -> pa.Table:
    import awkward

    return awkward.to_arrow_table(data, extensionarray=False)


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "awkward": _from_awkward}


def to_pandas(table: pa.Table) -> Any:
    """Arrow alone turns integers into floats beside a null, which rounds those past 2^53."""
    import pandas

    def nullable(kind: pa.DataType) -> Any:
        return pandas.api.types.pandas_dtype(
            str(kind).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
        )

    def series(column: pa.ChunkedArray) -> Any:
        is_whole = pa.types.is_integer(column.type) or column.type == pa.bool_()
        mapper = nullable if column.null_count and is_whole else None
        try:
            return column.to_pandas(types_mapper=mapper, integer_object_nulls=True)
        except (ValueError, OverflowError):  # a year that Python lacks
            return pandas.Series(list(map(python_value, column)), dtype=object)

    columns = dict(enumerate(map(series, with_python_times(table).columns)))
    for place in wide_integers(table):
        columns[place] = pandas.Series(
            [None if value is None else int(value) for value in table[place].to_pylist()],
            dtype=object,
        )
    # By place, since SQL may give two columns one name.
    return pandas.DataFrame(columns, copy=False).set_axis(table.column_names, axis="columns")


def to_awkward(table: pa.Table) -> Any:
    import awkward

    def without_idle_option(layout: Any, continuation: Any, **_: Any) -> Any:
        done = continuation()
        return done.content if isinstance(done, awkward.contents.UnmaskedArray) else done

    columns = [_without_decimals(column) for column in table.columns]
    array = awkward.from_arrow(pa.table(columns, names=table.column_names))
    return awkward.transform(without_idle_option, array, return_value="original")


def _without_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Awkward has none, and a sum of int64 is one."""

    def cast(whole: pa.DataType) -> pa.ChunkedArray:
        def number(kind: pa.DataType) -> pa.DataType:
            return kind if not pa.types.is_decimal(kind) else pa.float64() if kind.scale else whole

        return column.cast(_replaced(column.type, number))

    try:
        return cast(pa.int64())
    except pa.ArrowInvalid:
        return cast(pa.float64())
