"""Seeded random tables whose values call for every encoding.

A column is a pool of values and a pattern of picks from it. A long one is several such pieces, so
that its shape changes between row groups and segments.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray

from oracle.compare import kind_of

INTEGERS = [pa.type_for_alias(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)]
FLAT_TYPES = [
    *INTEGERS,
    *[pa.int32(), pa.int64(), pa.bool_(), pa.float32(), pa.float64(), pa.float64()],
    *[pa.decimal128(4, 1), pa.decimal128(9, 0), pa.decimal128(15, 2), pa.decimal128(38, 6)],
    *[pa.date32(), pa.time64("us"), pa.timestamp("us"), pa.timestamp("ms")],
    *[pa.timestamp("ns"), pa.timestamp("us", "UTC")],
    *[pa.string(), pa.string(), pa.string(), pa.binary()],
]
LIST_TYPES = [pa.list_(pa.int32()), pa.list_(pa.float64()), pa.list_(pa.string())]
WORDS = [
    "",
    "a",
    "A",
    "ab",
    "abc",
    "b",
    " ",
    "%",
    "_",
    "it's",
    "é",
    "É",
    "日本",
    "🙂",
    "https://x.org/",
]
DAY_US = 86_400_000_000
MAX_STRING_POOL = 200_000


def pick(random: Generator, choices: list[Any]) -> Any:
    return choices[random.integers(len(choices))]


def _whole(random: Generator, size: int, low: int, high: int, wild: bool) -> NDArray[np.int64]:
    """Integers from `low` to `high`; as their bits, where they are above int64."""
    if wild:
        edges = [low, low + 1, high - 1, high, 0, 1, (low + high) // 2, max(low, -1)]
        values = random.integers(low, high, size, np.uint64 if low == 0 else np.int64, True)
        where = random.integers(size, size=len(edges))
        values[where] = np.array(edges, values.dtype)
        return values.view(np.int64)
    span = min(2 ** int(random.integers(1, 25)), high - low)
    step = pick(random, [1, 1, 1, 10, 1000])
    base = pick(random, [0, 0, 1, -span // 2, -span, 1_000_000_007])
    offsets = np.arange(size) % span if random.random() < 0.3 else random.integers(span, size=size)
    return np.asarray(base + offsets * step).clip(max(low, -(2**62)), min(high, 2**62))


def _floats(random: Generator, size: int, type_: pa.DataType, wild: bool) -> pa.Array:
    dtype = np.dtype(f"f{type_.byte_width}")
    values = random.normal(pick(random, [0, 50]), pick(random, [1, 1000]), size)
    if random.random() < 0.7:
        values = values.round(random.integers(4))
    if wild:
        limits = np.finfo(dtype)
        odd = [np.nan, -np.nan, -0.0, 0.0, np.inf, -np.inf]
        if random.random() < 0.5:
            odd += [limits.max, limits.min, limits.smallest_subnormal]
        values[random.integers(size, size=len(odd))] = odd
    return pa.array(values.astype(dtype))


def _decimals(random: Generator, size: int, type_: pa.DataType, wild: bool) -> pa.Array:
    largest = 10 ** min(type_.precision, 18) - 1
    low = _whole(random, size, -largest, largest, wild)
    high = low >> 63
    if wild and type_.precision > 30:
        high = random.integers(-(2**36), 2**36, size)
    return pa.Array.from_buffers(type_, size, [None, pa.py_buffer(np.column_stack([low, high]))])


def _moments(random: Generator, size: int, type_: pa.DataType, wild: bool) -> pa.Array:
    first_day, days = (-60_000, 120_000) if wild else (pick(random, [-200, 10_900, 19_700]), 900)
    day = first_day + random.integers(days, size=size)
    if kind_of(type_) == "date":
        return pa.array(day.astype(np.int32), type_)
    step_us = pick(random, [1, 1_000_000, 3_600_000_000])
    time_us = random.integers(DAY_US, size=size) // step_us * step_us
    if kind_of(type_) == "time":
        return pa.array(time_us, type_)
    moment_us = day * DAY_US + time_us
    return pa.array(
        {"ms": moment_us // 1000, "us": moment_us, "ns": moment_us * 1000}[type_.unit], type_
    )


def _strings(random: Generator, size: int, type_: pa.DataType, wild: bool) -> pa.Array:
    words = pa.array(WORDS + ["long " * 60, "a\0b", "\n"] * wild)
    parts = [
        words.take(random.integers(len(words), size=size)) for _ in range(random.integers(1, 4))
    ]
    if size > 100:
        numbers = pa.array(random.integers(size * 4, size=size)).cast(pa.string())
        parts.insert(random.integers(len(parts) + 1), numbers)
    strings = pc.binary_join_element_wise(*parts, "").cast(type_)
    if type_ == pa.binary():
        return pc.replace_substring(strings, b"b", b"\xff")
    return strings


def pool(random: Generator, size: int, type_: pa.DataType, wild: bool) -> pa.Array:
    """Values to pick from. Wild ones reach the ends of the type, and NaN."""
    match kind_of(type_):
        case "bool":
            return pa.array(random.random(size) < 0.5)
        case "int":
            limits = np.iinfo(str(type_))
            return pa.array(_whole(random, size, limits.min, limits.max, wild).astype(str(type_)))
        case "float":
            return _floats(random, size, type_, wild)
        case "decimal":
            return _decimals(random, size, type_, wild)
        case "string" | "binary":
            return _strings(random, min(size, MAX_STRING_POOL), type_, wild)
    return _moments(random, size, type_, wild)


def _nulls(random: Generator, rows: int) -> NDArray[np.bool_]:
    match pick(random, ["none"] * 9 + ["few", "few", "half", "half", "stretch", "all"]):
        case "few":
            return random.random(rows) < 0.02
        case "half":
            return random.random(rows) < 0.5
        case "stretch":
            return abs(np.arange(rows) - random.integers(rows + 1)) < rows / 3
        case which:
            return np.full(rows, which == "all")


def picks(random: Generator, rows: int, values: pa.Array) -> pa.Array:
    """Rows picked from `values` in some pattern, perhaps with nulls."""
    size = len(values)
    indices = random.integers(size, size=rows)
    match pick(random, ["uniform", "uniform", "skewed", "hot", "runs", "sorted", "each"]):
        case "skewed":
            indices = (size * random.random(rows) ** 6).astype(np.int64)
        case "hot":
            indices[random.random(rows) < pick(random, [0.5, 0.99])] = 0
        case "runs":
            indices = indices[
                np.cumsum(random.random(rows) < pick(random, [0.002, 0.1])) % max(rows, 1)
            ]
        case "sorted":
            values, indices = values.sort(), np.sort(indices)
        case "each":
            indices = np.arange(rows) % size
    return values.take(pa.array(indices, mask=_nulls(random, rows)))


def _piece(random: Generator, rows: int, type_: pa.DataType, wild: bool) -> pa.Array:
    size = pick(random, [1, 2, 7, 7, 60, 300, 5000, rows + 1, rows + 1])
    outliers = wild and random.random() < 0.5
    values = picks(random, rows, pool(random, size, type_, wild and not outliers))
    if not outliers:
        return values
    rare = pool(random, 12, type_, True).take(random.integers(12, size=rows))
    return pc.if_else(random.random(rows) < 0.005, rare, values)


def column(random: Generator, rows: int, type_: pa.DataType) -> pa.Array:
    if kind_of(type_) == "list":
        lengths = random.poisson(pick(random, [0.3, 2]), rows)
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        elements = column(random, offsets[-1], type_.value_type)
        mask = pa.array((lengths == 0) & _nulls(random, rows))
        return pa.ListArray.from_arrays(offsets, elements, mask=mask)
    wild = random.random() < 0.3
    cuts = np.sort(random.integers(rows + 1, size=pick(random, [0, 0, 1, 3])))
    lengths = np.diff([0, *cuts, rows])
    return pa.concat_arrays([_piece(random, length, type_, wild) for length in lengths])


def dataset(seed: int, sizes: list[int], width: int = 10) -> dict[str, pa.Table]:
    """Tables `a`, `b`, … of these sizes.

    Each has a unique `id`, keys `k0` and `k1` whose values the tables share, and `width` further
    columns. A column's name starts with its table's.
    """
    random = np.random.default_rng(seed)
    key_types = [pick(random, INTEGERS + [pa.int64()] * 3), pick(random, FLAT_TYPES)]
    key_sizes = [3, 40, 1000, max(sizes) + 1]
    keys = [pool(random, pick(random, key_sizes), t, random.random() < 0.4) for t in key_types]
    tables = {}
    for name, rows in zip("abcdef", sizes, strict=False):
        ids = random.permutation(rows) if random.random() < 0.3 else np.arange(rows)
        columns = {"id": pa.array(ids)}
        for number, values in enumerate(keys):
            columns[f"k{number}"] = picks(
                random, rows, values.slice(random.integers(len(values)) // 3)
            )
        for number in range(width):
            type_ = pick(random, LIST_TYPES if number == 0 else FLAT_TYPES)
            columns[f"{kind_of(type_)}{number}"] = column(random, rows, type_)
        tables[name] = pa.table({f"{name}_{key}": values for key, values in columns.items()})
    return tables


def write(seed: int, tables: dict[str, pa.Table], folder: Path) -> None:
    """Writes each table as Parquet or Arrow, in one file or a folder of them."""
    random = np.random.default_rng(seed)
    for name, table in tables.items():
        parts = {folder / name: table}
        if random.random() < 0.2:
            (folder / name).mkdir()
            cut = random.integers(table.num_rows + 1)
            parts = {folder / name / "0": table[:cut], folder / name / "1": table[cut:]}
        for stem, part in parts.items():
            group_rows = max(1, part.num_rows // pick(random, [1, 1, 3, 7]))
            if random.random() < 0.7:
                dictionary = random.random() < 0.7
                pq.write_table(part, f"{stem}.parquet", group_rows, use_dictionary=dictionary)
            else:
                with pa.ipc.new_file(f"{stem}.arrow", part.schema) as writer:
                    writer.write_table(part, group_rows)


def plain_sample(rows: int) -> pa.Table:
    """A column of each common type, with values that a test can name."""
    random = np.random.default_rng(0)
    small = random.integers(100, size=rows)
    columns = {
        "id": np.arange(rows),
        "small": pa.array(small.astype(np.int8), mask=random.random(rows) < 0.1),
        "price": pa.array(random.integers(-500, 30000, rows) / 100).cast(pa.decimal128(9, 2)),
        "ratio": random.normal(0, 5, rows).round(2),
        "single": (small / 4).astype(np.float32),
        "word": [f"w{number}" for number in small],
        "text": [f"w{number}" for number in range(rows)],
        "day": pa.array((18262 + small).astype(np.int32), pa.date32()),
        "moment": pa.array((18262 * 24 + np.arange(rows)) * 3600 * 10**9, pa.timestamp("ns")),
    }
    return pa.table(columns)
