"""Arrow's rows as tuples of Python's values."""

import datetime
import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from sluice.frames import python_value, wide_integers, with_python_times

BATCH_ROWS = 1 << 14
FEW_ROWS = 100
_HAS_NUMPY = importlib.util.find_spec("numpy") is not None
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def rows_of(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    wide = wide_integers(table)

    def rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
        columns = list(map(_values, batch.columns))
        for place in wide:
            columns[place] = [None if value is None else int(value) for value in columns[place]]
        return zip(*columns, strict=True)

    return itertools.chain.from_iterable(map(rows, with_python_times(table).to_batches(BATCH_ROWS)))


def _values(array: pa.Array) -> Any:
    try:
        return _values_at_once(array)
    except OverflowError:  # a year that Python lacks
        return list(map(python_value, array))


def _values_at_once(array: pa.Array) -> Any:
    """NumPy makes dates and timestamps twenty times as fast as Arrow, and decimals twice."""
    kind = array.type
    is_instant = pa.types.is_timestamp(kind) and kind.unit != "ns"
    is_slow = is_instant or pa.types.is_date(kind) or pa.types.is_decimal(kind)
    if not (is_slow and _HAS_NUMPY and len(array) - array.null_count > FEW_ROWS):
        return array.to_pylist()
    import pyarrow.compute

    # This raises for a year that Python lacks, where NumPy would give an integer.
    least = pyarrow.compute.min_max(array).as_py()["min"]
    if not (is_instant and kind.tz):
        return array.to_numpy(zero_copy_only=False).tolist()
    spans = array.view(pa.duration(kind.unit)).to_numpy(zero_copy_only=False).tolist()
    return [None if span is None else (_EPOCH + span).astimezone(least.tzinfo) for span in spans]
