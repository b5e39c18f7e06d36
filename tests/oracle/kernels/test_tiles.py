"""Operations that the CPU runs a tile at a time, on values around the edges of their vectors."""

import datetime
import math
from decimal import Decimal
from random import Random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import same

from oracle.test_lists import agree, uploaded


def numbered(**columns):
    return pa.table({"id": range(len(next(iter(columns.values())))), **columns})


def answers(server, call):
    return [row[0] for row in server.rows({"from": "ragged", "steps": [{"select": [call]}]})]


@pytest.mark.seeds(1)
def test_powers_are_the_librarys(server, effort, seed):
    random = Random(seed)
    edges = [5e-324, 2.0**-1022, 2**-0.5, 1 - 2.0**-53, 1.0, 1 + 2.0**-52, 2**0.5, 1e300]
    pairs = [(x, y) for x in edges for y in (0.0, 5e-324, 0.03, 0.9)]
    pairs += [(float(x), float(y)) for x in range(1, 30) for y in range(-3, 11)]
    pairs += [(2.0, y) for y in (-745.0, -708.5, -699.9, 699.9, 709.7)]
    for _ in range(effort.rows(20_000)):
        x = random.choice([random.lognormvariate(0, 9), random.uniform(0.6, 1.5)])
        pairs.append(
            (x, random.uniform(-1, 1) * random.choice([0.5, 9, 200 / (1 + abs(math.log(x)))]))
        )
    xs, ys = zip(*pairs, strict=True)
    # CUDA's may be off in the last place, which for the least float is all of it.
    is_cpu = server.get("/health").json["backend"] == "cpu"
    tolerance = {"rel_tol": 0} if is_cpu else {"rel_tol": 1e-14, "abs_tol": 1e-323}
    with uploaded(server, numbered(x=xs, y=ys)):
        for call, want in [
            ("ln(x)", [math.log(x) for x in xs]),
            ("exp(y)", [math.exp(y) for y in ys]),
            ("pow(x, y)", [x**y for x, y in pairs]),
            ("pow(y, 2)", [y * y for y in ys]),
        ]:
            for pair, got, wanted in zip(pairs, answers(server, call), want, strict=True):
                assert math.isclose(got, wanted, **tolerance), (call, pair)


def test_powers_of_unusual_values(server):
    values = [0.0, -1.0, -2.0, 0.5, 3.0, 800.0, -800.0, math.inf, -math.inf, math.nan]
    table = numbered(x=[x for x in values for _ in values], y=values * len(values))
    with uploaded(server, table) as database:
        for call in ("exp(x)", "pow(x, y)"):
            answer = database.execute(f"select {call} from ragged order by id").fetchall()
            want = [
                x if math.isfinite(x) else "NaN" if x != x else f"{'-' * (x < 0)}Infinity"
                for (x,) in answer
            ]
            assert same(answers(server, call), want, 1e-14), call
        logs = answers(server, "ln(y)")
        assert logs[:2] + logs[7:10] == ["-Infinity", "NaN", "Infinity", "NaN", "NaN"]


def test_numbers_and_times_as_text(server):
    numbers = [10**power + step for power in range(21) for step in (-1, 0)] + [2**63 - 1, 2**63]
    numbers += [-number for number in numbers]
    columns = {
        f"d{scale}": pa.array(
            [Decimal(n).scaleb(-scale) for n in numbers], pa.decimal128(38, scale)
        )
        for scale in (0, 1, 8, 17, 18, 19)
    }
    days = [-719163, -719162, -1, 0, 11016, 2932896, 2932897]
    days = [days[place % len(days)] for place in range(len(numbers))]
    columns["day"] = pa.array(days, pa.date32())
    ticks = [day * 86_400 * 10**6 + 10 ** (place % 11) for place, day in enumerate(days)]
    columns["moment"] = pa.array(ticks, pa.timestamp("us"))
    with uploaded(server, numbered(**columns)) as database:
        for name in columns:
            agree(server, database, f"{name}::varchar", f"{name}::varchar")


def test_times_from_text(server):
    moments = [datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 31, 23, 59, 59)]
    texts = [*map(str, moments), "2024-02-29", "2023-02-29", "1969-12-31T23:59:59.5", ""]
    with uploaded(server, numbered(s=texts)) as database:
        for type_ in ("date", "timestamp"):
            call = f"try_cast(s as {type_})::varchar"
            agree(server, database, call, call)


def test_a_character_changes_case_alike_in_short_and_long_strings(server):
    codes = [code for code in range(1, 0x1F000) if not 0xD800 <= code < 0xE000]
    texts = ["".join(map(chr, codes[at : at + 13])) for at in range(0, len(codes), 13)]
    with uploaded(server, numbered(s=texts)):
        for name in ("lower", "upper"):
            padded = answers(server, f"{name}(s || '{'-' * 64}')")
            assert answers(server, f"{name}(s)") == [text[:-64] for text in padded]


def test_strings_as_keys_and_in_pairs(server):
    random = Random(0)
    texts = ["a" * length + end for length in range(70) for end in ("", "b")]
    table = numbered(s=random.choices(texts, k=3000), t=random.choices(texts, k=3000))
    with uploaded(server, table) as database:
        for call in ("s < t", "s > t", "s || '' = t"):
            agree(server, database, call, call)
        # The number keeps the key from being worked out once for each distinct string.
        key = "substring(s, 1, id + 99) as k"
        steps = [{"aggregate": ["count(*)"], "by": [key]}, {"sort": ["k"]}]
        want = database.execute(f"select {key}, count(*) from ragged group by k order by k")
        assert server.rows({"from": "ragged", "steps": steps}) == list(map(list, want.fetchall()))


def test_lists_of_every_length(server):
    random = Random(0)
    lengths = [*range(40), 1023, 1, 0, 0, 1024, 0, 1025, 3000, *[0] * 1100, *[1] * 900, 2]
    values = [-(2**63), 2**63 - 1, *range(-20, 20)]
    lists = [random.choices(values, k=length) for length in lengths]
    with uploaded(server, numbered(l=pa.array(lists, pa.list_(pa.int64())))) as database:
        for call in (
            "list_sort(l)",
            "list_transform(l, lambda x, i: x % 5 + i * id)",
            "list_contains(l, 7)",
        ):
            agree(server, database, call, call)


@pytest.mark.parametrize("type_, base", [("int32", 0), ("int64", 2**40)])
def test_dictionaries_of_every_size(server, type_, base):
    random = Random(0)
    for size in (1, 2, 16, 17, 32, 33, 64, 65, 128, 129, 700):
        values = [base + random.randrange(2**30) for _ in range(size)]
        codes = random.choices(range(size), k=1100)
        for order in (codes, sorted(codes)):
            column = {
                "encoding": "dict",
                "codes": order,
                "values": {"type": type_, "values": values},
            }
            rows = server.rows({"from": {"columns": {"x": column}}})
            assert rows == [[values[code]] for code in order], size


def test_patched_rows_of_whole_blocks(start_server, tmp_path):
    """A compiled kernel leaves them out of its unrolled steps, and takes them afterwards."""
    rows, random = 70_000, np.random.default_rng(0)
    table = pa.table(
        {
            name: np.where(random.random(rows) < share, 2**40, 0)
            + random.integers(2**16, size=rows)
            for name, share in (("a", 0.01), ("b", 0.015))
        }
    )
    pq.write_table(table, tmp_path / "t.parquet")
    server, values = start_server("--data", tmp_path), ["sum(a)", "max(b)", "count(*)"]
    got = server.rows({"from": "t", "steps": [{"filter": "b > 30000"}, {"aggregate": values}]})
    want = duckdb.from_arrow(table).filter("b > 30000").aggregate(", ".join(values)).fetchall()
    assert list(map(tuple, got)) == want
    for column in server.get("/tables/t").json["columns"]:
        assert "patched" in column["encoding"]


@pytest.mark.parametrize("size", [9, 2**31, 2**52, 2**52 + 1, 2**62])
def test_division_near_the_limits_of_floats(server, size):
    random = Random(size)
    near = [size, size - 1, size // 3, 7, 1]
    pairs = [(sign * a, b) for a in [*near, 0] for b in near for sign in (1, -1)]
    pairs += [
        (random.randint(-size, size), random.randint(1, size) >> random.randrange(52) or 1)
        for _ in range(2000)
    ]
    a, b = zip(*pairs, strict=True)
    with uploaded(server, numbered(a=a, b=b)):
        assert answers(server, "a // b") == [abs(x) // y * (-1 if x < 0 else 1) for x, y in pairs]


@pytest.mark.parametrize("spread", [1, 400, 15_000, 700_000])
def test_months_near_and_far_apart(server, spread):
    random = Random(spread)
    days = [
        datetime.date(1969, 12, 31) + datetime.timedelta(random.randint(-spread, spread) // 2)
        for _ in range(3000)
    ]
    with uploaded(server, numbered(d=days)):
        assert answers(server, "date_trunc('month', d)::date") == [
            str(day.replace(day=1)) for day in days
        ]
