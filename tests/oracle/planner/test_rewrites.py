"""Each of the optimiser's rewrites shows in /explain, and gives DuckDB's answer."""

import re
from random import Random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oracle.compare import difference

SALES, ITEMS = 530_000, 2000
TOTALS = "select item, sum(price) as total from sale where day < {} group by item"
# A query, and a pattern that its steps must show, with "; " between them.
REWRITES = {
    "no cross product": (
        "select count(*) as n from item i, shop p, sale s where s.item = i.id and s.shop = p.id",
        r"^(?!.*join[^;]*\) \[)",
    ),
    "grouping before a pivot": (
        "pivot (select day % 7 as d, nullif(shop, 3) as s, nullif(item, 0) as i from sale "
        "where day < 40) on s using sum(i) a, count(*) b, avg(i) c, max(i) e, var_pop(i) f "
        "group by d",
        r"aggregate [^;]* by [^;]*; aggregate [^;]*filter",
    ),
    "grouping before a pivot of totals that cannot be combined": (
        "pivot (select day % 3 as d, (shop + day % 3) % 30 as s, nullif(item, 0) as i from sale "
        "where day < 9) on s using count(distinct i) a, median(i) b, max('k' || i) c, "
        "first(i order by i nulls first) e, string_agg(i order by i) f, min(i * 0.5) g group by d",
        r"aggregate [^;]*quantile[^;]* by [^;]*; aggregate [^;]*filter",
    ),
    "grouping before filtered totals of no rows": (
        "select count(*) as n, "
        + ", ".join(f"count(item) filter (shop = {n}) as c{n}" for n in range(9, 29))
        + " from sale where day * 2 <> day + day",
        r"aggregate [^;]* by [^;]*; aggregate [^;]*filter",
    ),
    **{
        f"grouping before making {name}": (
            f"select {keys}, count(*) n, round(avg(price), 6) a, max(item) filter (shop > 4) m "
            "from (select *, timestamp '2023-12-20' + interval 7 hour * nullif(day, 9) as t "
            "from sale) group by all",
            r"aggregate [^;]* by [^;]*; (derive [^;]*; )?aggregate [^;]* by ",
        )
        for name, keys in {
            "a month's text": "strftime(t, '%Y-%m') as k, shop",
            "an hour's text": "strftime(t, '%a %-H') as k",
            "a day's name": "dayname(t) as k, monthname(t) as l",
            "a label": "case when price < 0.1 then 'low' when day > 300 then 'late' end as k",
            "text that could fail": "case when shop > 2 then (shop * 6)::tinyint::varchar "
            "when shop < 0 then (day * 999)::tinyint::varchar end as k",
            "text of a signed zero": "((shop - 9) * 0.0::double)::varchar as k, "
            "(shop - 9) * 0.0::double as z",
        }.items()
    },
    **{
        f"numbers for the labels of {name}": (
            f"select {keys}, median(price) m, count(distinct item) n from (select *, "
            "case when day < 9 then 'new' when day < 99 then '' when day < 199 then null "
            "when shop = 3 then 'new' else 'old' end as age from sale) group by all",
            r"aggregate (?![^;]*'(a|new|Monday)')[^;]*; derive [^;]*'(a|new|Monday)'",
        )
        for name, keys in {
            "a derived column": "age, upper(age) as u, shop",
            "a list": "['a', null, 'b', 'a'][shop - 9] as k",
            "a choice of lists": "(case when day < 99 then ['a', 'b'] end)[shop - 9] as k",
            "lists in a list": "[['a'], null, ['b', 'a']][shop % 5][day % 3] as k",
            "days": "if(shop > 2, dayname(date '2024-01-01' + day::int), 'Monday') as k",
        }.items()
    },
    **{
        f"{operation} of distinct strings": (
            f"select 'n' || nullif(day * item, 7) as s, shop % 2 as k from sale {operation} "
            "select nullif(name, 'n9'), kind % 3 from item",
            rf"join [^;]*\({kind}",
        )
        for operation, kind in {"intersect": "semi", "except": "anti"}.items()
    },
    "counts by side that are no intersect": (
        "select s from (select name as s, false as side from item union all "
        "select 'n' || day, day > 9 from sale) group by s having count(*) filter (side) = 0",
        r"^(?!.*join)",
    ),
    "value in the other side's list": (
        "select count(*) as n, sum(id) as s from item join (select [shop, day, shop, null] as l "
        "from sale where item = 7) on id = any(l)",
        r"unnest [^;]*; .*join [^;]* on [^;]*element",
    ),
    "bound on a key": (
        "select sum(day) as n from sale, item where item = id and id between 5 and 9",
        r"scan sale [^;]*; filter #\d+ where item >= 5 and item <= 9",
    ),
    "arithmetic within range": (
        "select sum(day) as n from sale left join shop on shop = id where day * item + city > 9 "
        "and day * item > 7",
        r"scan sale [^;]*; filter #\d+ where day \* item > 7",
    ),
    "left join to anti": (
        "select * from item i left join sale s on s.item = i.id where s.item is null",
        r"\(anti",
    ),
    "left join dropped": (
        "select sum(day) as n from sale left join item on item = id",
        r"^(?!.*join)",
    ),
    "repeats ignored": ("select distinct kind from item, sale where item = id", r"\(semi"),
    "grouped before a join": (
        "select id, name, kind, sum(day) as n from item, sale where item = id group by all",
        r"aggregate[^;]* by item[^;]*; (?!.*aggregate).*join",
    ),
    "grouped before a left join": (
        "select id, count(day) as n from item left join sale on item = id group by id",
        r"aggregate[^;]* by item[^;]*; (?!.*aggregate).*\(left",
    ),
    "keys into a subquery": (
        "select count(*) as n from sale, item i where item = id and kind = 3 "
        "and day < (select avg(day) from sale where item = i.id)",
        r"^(?!.*scan sale.*scan sale).*share",
    ),
    "equal subqueries": (
        f"select count(*) as n from ({TOTALS.format(200)}) join ({TOTALS.format(200)}) "
        "using (item, total)",
        r"^(?!.*scan sale.*scan sale)",
    ),
    "readers' filters": (
        "with t as (select shop, day, count(*) as n from sale group by all) "
        "select sum(a.n - b.n) as n from t a join t b using (shop) where a.day = 1 and b.day = 2",
        r"scan sale [^;]*; filter #\d+ where day = \d or day = \d",
    ),
    "join on each side": (
        "select count(*) as n from (select item from sale union all select day from sale), item "
        "where item = id and kind = 3",
        r"join.*join.*union",
    ),
    "keys that follow from others": (
        "select shop, shop - 1 as s, shop % 2 = 0 as e, count(*) as n from sale group by all",
        r"aggregate[^;]* by shop \[",
    ),
    "sums of one moved value": (
        "select sum(day::int + 1) as a, sum(7 - day::int) as b, max(day) as c, "
        "sum(day::int + 2) filter (where shop > 50) as d from sale",
        r"aggregate[^;]* count\(cast\(day",
    ),
    "running totals": (
        "select id, (select sum(size) from item b where b.id < a.id) as n from item a",
        r"^(?!.*where id).*window",
    ),
    "nearest match": (
        "select id, (select size from item b where b.id < a.id order by id desc limit 1) as n "
        "from item a",
        r"lead\(.*join",
    ),
    "nulls that match": (
        "select count(*) as n from item a, item b where nullif(a.id, 1) = nullif(b.id, 2) "
        "or nullif(a.id, 1) is null and nullif(b.id, 2) is null",
        r"join[^;]* on ",
    ),
    "limit 0": ("select * from (select sum(day) as n from sale) limit 0", r"^(?!.*aggregate)"),
    "where false": ("select count(*) as n from sale, item where 1 = 0", r"^(?!.*join)"),
}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("rewrites"), np.random.default_rng(0)
    ids = np.arange(ITEMS)
    tables = {
        "sale": {
            "item": np.where(random.random(SALES) < 0.5, 0, random.integers(1900, size=SALES)),
            "shop": random.integers(20, size=SALES),
            "day": random.integers(365, size=SALES),
            "price": random.random(SALES),
        },
        "item": {"id": ids, "kind": ids % 50, "size": ids % 50, "name": [f"n{n}" for n in ids]},
        "shop": {"id": np.arange(20), "city": np.arange(20) % 3},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    return folder


@pytest.fixture
def server(shared_server, folder):
    return shared_server("--data", folder)


def answer(folder, sql):
    database = duckdb.connect(config={"threads": 1})
    for path in folder.glob("*.parquet"):
        database.read_parquet(str(path)).create_view(path.stem)
    return database.execute(sql).to_arrow_table()


def steps_of(server, sql):
    return [line.partition(" ")[2] for line in server.explain({"sql": sql})["steps"]]


@pytest.mark.parametrize("name", REWRITES)
def test_rewrite(server, folder, name):
    sql, pattern = REWRITES[name]
    assert re.search(pattern, "; ".join(steps_of(server, sql)))
    assert difference(server.arrow({"sql": sql}), answer(folder, sql), ordered=False) is None


@pytest.mark.parametrize("key", ["i * 7 % 1000", "'k' || i * 7 % 1000", "i * 7 % 1000 * 0.25"])
def test_keys_in_no_order_are_unique_until_one_repeats(start_server, key):
    server = start_server()
    server.post("/sql", f"create table t as select {key} as k from range(1000) r(i)".encode()).ok()
    sql = "select count(*) from t a left join t b using (k)"
    for is_unique, count in [(True, 1000), (False, 1003)]:
        assert any("join" in step for step in steps_of(server, sql)) != is_unique
        assert server.rows({"sql": sql}) == [[count]]
        server.post("/sql", b"insert into t from t limit 1 offset 500").ok()


def test_a_cached_plan_merges_only_what_is_equal(server):
    sql = f"select count(*) from ({TOTALS}) join ({TOTALS}) using (item, total) where item = 0"
    for days in [(200, 200), (200, 300), (300, 300), (310, 200), (200, 200), (250, 250)]:
        assert server.rows({"sql": sql.format(*days)}) == [[int(days[0] == days[1])]], days


def test_a_cached_plan_tells_labels_apart(server):
    sql = "select if(id < 5, '{}', '{}') as k, median(id) from shop group by k order by k"
    assert server.rows({"sql": sql.format("a", "b")}) == [["a", 2], ["b", 12]]
    assert server.rows({"sql": sql.format("c", "c")}) == [["c", 9.5]]
    assert server.rows({"sql": sql.format("e", "d")}) == [["d", 12], ["e", 2]]


def test_a_cached_plan_folds_only_what_still_holds(server):
    for value in [1, 2, 1, 3]:
        assert server.rows({"sql": f"select count(*) from shop where 2 = {value}"}) == [
            [20 * (value == 2)]
        ]


def test_samples_see_skew_and_correlation(server, folder):
    for condition in ["kind = 0", "kind < 10 and size < 10", "id > 1000"]:
        sql = f"select day, kind from sale, item where item = id and {condition}"
        estimated = int(re.search(r"~(\d+) rows", steps_of(server, sql)[-1])[1])
        assert 0.5 < estimated / answer(folder, sql).num_rows < 2, condition


@pytest.mark.parametrize(
    "parent", [lambda n: n - 1, lambda n: 0, lambda n: n // 2], ids=["chain", "star", "tree"]
)
def test_64_tables_in_any_order_need_no_cross_product(server, parent):
    tables = ", ".join(f"shop t{n}" for n in Random(0).sample(range(64), 64))
    joins = " and ".join(f"t{n}.id = t{parent(n)}.city" for n in range(1, 64))
    sql = f"select count(*) from {tables} where {joins}"
    assert all(" on " in step for step in steps_of(server, sql) if step.startswith("join"))
    assert server.rows({"sql": sql}) == [[20]]


def test_tables_that_are_all_joined_to_each_other(server):
    """They have more keys than fit the classes of equalities, and more than are sampled."""
    tables = ", ".join(f"shop t{n}" for n in Random(0).sample(range(26), 26))
    pairs = [(a, b) for a in range(26) for b in range(a)]
    joins = " and ".join(f"t{a}.id + {26 * a + b} = t{b}.id + {26 * a + b}" for a, b in pairs)
    sql = f"select count(*) from {tables} where {joins}"
    assert all(" on " in step for step in steps_of(server, sql) if step.startswith("join"))
    assert server.rows({"sql": sql}) == [[20]]


@pytest.mark.parametrize("keys", [[], [5], [2**20 - 1, 2**21], [2**20, 2**21 - 1], [2**21 + 99]])
def test_a_join_reads_the_segments_that_have_its_keys(shared_server, long_folder, keys):
    sql = (
        "select count(*) as n, coalesce(sum(id), 0)::bigint as s from long where id in "
        f"(select k from wanted where k in ({', '.join(map(str, [*keys, -7]))}) or k < -9)"
    )
    got = shared_server("--data", long_folder).arrow({"sql": sql}).to_pylist()
    assert got == [{"n": len(keys), "s": sum(keys)}]


@pytest.fixture(scope="session")
def long_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    wanted = [5, 2**20 - 1, 2**20, 2**21 - 1, 2**21, 2**21 + 99, -7]
    pq.write_table(pa.table({"id": np.arange(2**21 + 100)}), folder / "long.parquet")
    pq.write_table(pa.table({"k": wanted}), folder / "wanted.parquet")
    return folder
