"""Interpolated quantiles of decimals, against exact arithmetic."""

import math
import random
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FRACTIONS = ["0", "0.1", "0.3", "0.5", "0.7", "0.999", "1"]


def exact(units, fraction, is_descending, digits):
    ordered = sorted(units, reverse=is_descending)
    place = Fraction(fraction) * (len(ordered) - 1)
    first, second = ordered[math.floor(place)], ordered[math.ceil(place)]
    value = first + (second - first) * (place % 1)
    return (math.trunc if digits > 18 else math.ceil if is_descending else math.floor)(value)


def serve(start_server, folder, groups, digits, *flags):
    values = [Decimal(f"{each}e-2") for group in groups for each in group]
    keys = [key for key, group in enumerate(groups) for _ in group]
    table = pa.table({"k": keys, "d": pa.array(values, pa.decimal128(digits, 2))})
    pq.write_table(table, folder / "t.parquet")
    return start_server("--data", folder, *flags)


def answers(server, call, rest="group by k"):
    query = f"select distinct k, replace(({call})::varchar, '.', '') from t {rest} order by k"
    return [int(row[1]) for row in server.rows({"sql": query})]


def percentile(fraction, is_descending):
    return f"percentile_cont({fraction}) within group (order by d{' desc' * is_descending})"


@pytest.mark.parametrize("digits", [4, 9, 18, 38])
def test_the_last_digit(start_server, tmp_path, digits):
    chance, most = random.Random(digits), 10**digits - 1
    groups = [[-1, 0], [0, 1], [0, 10], [-most, most], [most - 1, most], [5]]
    for count in range(1, 60):
        groups.append([chance.randint(-most, most) // 10 * 10 for _ in range(count % 12 + 1)])
    server = serve(start_server, tmp_path, groups, digits)
    for fraction in FRACTIONS:
        for is_descending in (False, True):
            want = [exact(group, fraction, is_descending, digits) for group in groups]
            assert answers(server, percentile(fraction, is_descending)) == want
    want = [exact(group, "0.3", False, digits) for group in groups]
    assert answers(server, "quantile_cont(d, 0.3) over (partition by k)", "") == want
    want = [exact(group, "1/3", False, digits) for group in groups]
    assert answers(server, "quantile_cont(d, 0.3333333333333333e0)") == want
    want = [exact(group, "0.5", False, digits) for group in groups[:3]]
    assert answers(server, "list_median(list(d))", "where k < 3 group by k") == want


def test_groups_that_spill(start_server, tmp_path):
    chance = random.Random(1)
    groups = [[chance.randrange(-(10**16), 10**16) for _ in range(n)] for n in (300_002, 3)]
    server = serve(start_server, tmp_path, groups, 18, "--device-memory", "2MiB")
    for is_descending in (False, True):
        call = percentile("0.3", is_descending)
        assert answers(server, call) == [exact(each, "0.3", is_descending, 18) for each in groups]
