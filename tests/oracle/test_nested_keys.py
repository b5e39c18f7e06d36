"""Lists and structs as keys of groups, sorts and joins, and as what extremes compare."""

from random import Random

import pyarrow as pa
import pytest
from harness import same

from oracle.test_lists import COLUMNS, agree, random_table, uploaded

NESTED = [name for name, type_ in COLUMNS.items() if not isinstance(type_, str)]
NAN, INFINITY = float("nan"), float("inf")
EDGES = {
    "bytes": (pa.binary(), [b"", b"\0", b"\1", b"\0\0", b"\1\2", b"\2", b"\xff", b"a" * 300]),
    "small": (pa.int8(), [-128, -1, 0, 1, 127]),
    "unsigned": (pa.uint64(), [0, 127, 128, 2**63, 2**64 - 1]),
    "wide": (pa.decimal128(38, 0), [1 - 10**38, -(2**64), -1, 0, 2**64, 10**38 - 1]),
    "real": (pa.float64(), [-INFINITY, -1.5, 0.0, 5e-324, INFINITY, NAN]),
    "single": (pa.float32(), [-INFINITY, -1.5, 0.0, 2.0, NAN]),
    "day": (pa.date32(), [-700_000, 0, 20_000]),
}


def check(server, database, steps, sql):
    got = server.arrow({"from": "ragged", "steps": steps}).to_pylist()
    assert repr(got) == repr(database.execute(sql).to_arrow_table().to_pylist()), steps


def check_as_key(server, database, key, direction):
    order = f"{key} {direction}"
    steps = [{"sort": [order]}, {"select": ["id"]}]
    check(server, database, steps, f"select id from ragged order by {order}, id")
    steps = [{"aggregate": ["count(*) as c"], "by": [f"{key} as k"]}, {"sort": ["k"]}]
    sql = f"select {key} as k, count(*) as c from ragged group by k order by k"
    check(server, database, steps, sql)
    values = [f"count(distinct {key}) as c", f"min({key}) as low", f"max({key}) as high"]
    values += [f"arg_max({key}, id) as last", f"arg_min({key}, {key}) as least"]
    steps = [{"aggregate": values, "by": ["id % 3 as g"]}, {"sort": ["g"]}]
    sql = f"select id % 3 as g, {', '.join(values)} from ragged group by g order by g"
    check(server, database, steps, sql)
    right = {"from": "ragged", "steps": [{"select": [f"{key} as other"]}]}
    steps = [{"join": right, "on": f"{key} = other"}, {"aggregate": ["count(*) as c"]}]
    sql = f"select count(*) as c from ragged, (select {key} as other from ragged)"
    check(server, database, steps, f"{sql} where {key} = other")


@pytest.mark.seeds(2)
def test_random_values(server, seed):
    random = Random(seed)
    with uploaded(server, random_table(random)) as database:
        for key in [*NESTED, "list_filter(ns, lambda v: v > 0)", "flatten(nss)[1:2]", "long"]:
            direction = random.choice(["asc", "desc", "asc nulls first", "desc nulls first"])
            check_as_key(server, database, key, direction)
        for text in ("least(ns, ms)", "list_sort(ps)", "list_sort(nss, 'desc')", "list_max(qs)"):
            agree(server, database, text, text)
        agree(server, database, "list_min_by(nss, v -> v)", "list_min(nss)")


@pytest.mark.parametrize("name", EDGES)
def test_the_ends_of_each_type(server, name):
    type_, values = EDGES[name]
    random = Random(name)
    lists = [random.choices([*values, None], k=random.randint(0, 2)) for _ in range(200)]
    table = pa.table({"id": range(200), "l": pa.array(lists, pa.list_(type_))})
    with uploaded(server, table) as database:
        check_as_key(server, database, "l", "desc")


def test_zeros_are_one_key_and_histograms_take_lists(server):
    source = {"columns": {"l": [[0.0], [-0.0], [], None], "x": [1, 1, 1, 5]}}
    steps = [{"histogram": "x", "bins": 1, "range": [0, 2], "by": ["l"]}, {"filter": "count > 0"}]
    rows = server.rows(
        {"from": source, "steps": [*steps, {"sort": ["l"]}, {"select": ["l", "count"]}]}
    )
    assert same(rows, [[[], 1], [[0.0], 2], [None, 1]])
