"""Infinite dates and timestamps, against DuckDB."""

from itertools import product
from operator import eq, ge, gt, le, lt, ne

import duckdb
import pytest

ROWS = """
select i, s::date d, s::timestamp t, s::timestamptz z, s::timestamp_ns n, [s::date] l,
  'Asia/Tokyo' place
from (values (1, 'infinity'), (2, '-infinity'), (3, '2024-02-29'), (4, null)) v(i, s)
"""
OF_ANY = """
x; x::date; x::timestamp; year(x); dayname(x); last_day(x); epoch(x); epoch_ms(x)
x + interval 1 month; x - interval 1 day; date_trunc('month', x); time_bucket(interval 1 day, x)
strftime(x, '%Y'); date_diff('day', x, '2024-03-01'); date_sub('month', x, '2025-03-01'); to_json(x)
isinf(x); isfinite(x); x = 'infinity'; x > '-infinity'; x in ('infinity', '2024-02-29'); [x]
coalesce(x, 'infinity'); greatest(x, '2020-01-01'); x < '2030-01-01'; year(x) > 2000
x = 'infinity'::date
year(x) is null; max(x) over (); lag(x) over (order by i)
"""
OTHERS = """
d + 1; d - 1; l; l::timestamp[]; d = t; t <= d
t::timestamp_ms; t = n; t at time zone 'Asia/Tokyo'; t at time zone place
age(t, timestamp '2020-01-01'); julian(d); julian(t)
time_bucket(interval 1 day, timestamp '2024-03-01 10:00:00', t)
'infinity'::date + i; year('-infinity'::date); 'infinity'::date::timestamp; 'Infinity'::timestamp
"""
QUERIES = [
    *(
        f"select i, {each} from (select i, {column} x from t)"
        for column in "dtzn"
        for each in OF_ANY.strip().replace("\n", ";").split(";")
    ),
    *(f"select i, {each} from t" for each in OTHERS.strip().replace("\n", ";").split(";")),
    "select min(d), max(t), count(year(d)), count(distinct z) from t",
    "select year(d), count(*) from t group by all",
    "select l, count(*) from t group by all",
    "select i from t where year(d) > 2000",
    "select i from t where year(t) < 2030",
    "select a.i, b.i from t a join t b on a.d + 1 >= b.d",
    "select a.i, b.i from t a asof join t b on a.t >= b.t",
    "select i, count(*) over (order by t range interval 1 day preceding) from t",
    "select i, count(*) over (order by d range interval 1 day preceding) from t",
]


@pytest.fixture
def duck():
    connection = duckdb.connect()
    connection.execute(f"set timezone = 'UTC'; create table t as {ROWS}")
    return connection


@pytest.fixture
def loaded(start_server, duck, tmp_path):
    duck.table("t").write_parquet(str(tmp_path / "t.parquet"))
    return start_server("--data", tmp_path)


def test_functions(loaded, duck):
    wrong = []
    for query in QUERIES:
        as_text = f"select columns(*)::varchar from ({query})"
        want = [list(row) for row in duck.execute(as_text).fetchall()]
        reply = loaded.post("/plan", {"sql": as_text}).json
        got = reply.get("rows") or [reply.get("detail")]
        if sorted(got, key=str) != sorted(want, key=str):
            wrong.append((query, got, want))
    assert not wrong, "\n".join(map(str, wrong))


def test_replies_and_differences(loaded):
    query = "select d, z, l, d - date '2020-01-01' n, t - timestamp '2020-01-01' m from t limit 2"
    want = [[name, name, [name], None, None] for name in ("infinity", "-infinity")]
    assert loaded.rows({"sql": query}) == want
    assert b"\n-infinity,-infinity," in loaded.post("/sql?format=csv", query.encode()).body
    means = "select avg(t) filter (i <> 2), avg(d) filter (i <> 1), avg(t) filter (i = 3) from t"
    assert loaded.rows({"sql": means}) == [["infinity", "-infinity", "2024-02-29T00:00:00"]]
    for row, name in [(1, "infinity"), (2, "-infinity")]:
        tests = f"median(d), list_median(list(t)), count_if(d = '{name}'::timestamp)"
        for test in (f"= '{name}'", f"in ('{name}', '2000-01-01 10:00:00')"):
            assert loaded.rows({"sql": f"select i from t where d::timestamp {test}"}) == [[row]]
        query = f"select {tests} from t where i in (3, {row})"
        assert loaded.rows({"sql": query}) == [[name, name, 1]]
    for value, count in [("2024-02-29", 2), ("infinity", 3), ("2024-02-28", 1), ("-infinity", 1)]:
        plan = {"sql": "select count(*) from t where d <= ?::date + 0", "params": [value]}
        assert loaded.rows(plan) == [[count]]


FAR_ROWS = """
select i, s::date d, s::timestamp t, try_cast(s as timestamp_ns) n
from (values (1, '-infinity'), (2, '0001-01-01'), (3, '2024-02-29'), (4, '9999-12-31'),
  (5, 'infinity')) v(i, s)
"""
RELATIONS = {"<": lt, "<=": le, "=": eq, "<>": ne, ">=": ge, ">": gt}


def test_comparisons_across_types(start_server, tmp_path):
    """Rows are numbered in order of time, so their numbers compare as their values do."""
    duckdb.sql(FAR_ROWS).write_parquet(str(tmp_path / "t.parquet"))
    server = start_server("--data", tmp_path)
    texts = ["-infinity", "0001-01-01", "2024-02-29", "9999-12-31", "infinity"]
    every, near = [1, 2, 3, 4, 5], [1, 3, 5]
    columns = {"d": every, "t": every, "d::timestamp": every, "n": near}
    forms = ["date '{}'", "timestamp '{}'", "date '{}' + 0", "timestamp '{}' + interval 0 day"]
    wrong = []
    for (column, rows), (sign, holds) in product(columns.items(), RELATIONS.items()):
        for form, (k, text) in product(forms, enumerate(texts, 1)):
            test = f"{column} {sign} {form.format(text)}"
            # A filter refuses a computed bound that nanoseconds cannot hold.
            if column == "n" and "+" in form and k not in near:
                test = f"({test}) is true"
            got = server.rows({"sql": f"select i from t where {test} order by i"})
            if got != [[i] for i in rows if holds(i, k)]:
                wrong.append((test, got))
        query = f"select a.i, b.i k, {column} {sign} m from t a, (select i, n m from t) b"
        for i, k, got in server.rows({"sql": query}):
            if got != (holds(i, k) if i in rows and k in near else None):
                wrong.append((query, i, k))
    assert not wrong, "\n".join(map(str, wrong))
    assert server.rows({"sql": "select i from t where n in ('infinity', '9999-12-31')"}) == [[5]]
    assert server.rows({"sql": "select count_if(n is distinct from '9999-12-31') from t"}) == [[5]]


@pytest.mark.parametrize("test", ["d::timestamp = 'infinity'", "n > date '9999-12-31'"])
def test_no_row_group_or_segment_is_skipped_wrongly(start_server, tmp_path, test):
    rows = """select s::date d, s::timestamp_ns n from
              (select if(i < 100000, '2024-02-29', 'infinity') s from range(200000) t(i))"""
    duckdb.sql(rows).write_parquet(str(tmp_path / "t.parquet"), row_group_size=50000)
    server = start_server("--data", tmp_path)
    for _ in ("from the file", "from loaded columns"):
        assert server.rows({"sql": f"select count(*) from t where {test}"}) == [[100000]]
        server.rows({"sql": "select count(distinct d), count(distinct n) from t"})


def test_a_guarded_time_of_day_does_not_fail(loaded):
    for key in ["if(isfinite(t), t::time::varchar, null)", "try(t::time)::varchar"]:
        query = f"select {key}, count(*) from t, range(10000) group by 1 order by 1"
        assert loaded.rows({"sql": query}) == [["00:00:00", 10000], [None, 30000]]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_text_replies_can_be_appended(loaded, form):
    body = loaded.post(f"/sql?format={form}", b"select i, d, t, z, n from t").ok().body
    loaded.post("/sql", b"create table copied as select i, d, t, z, n from t limit 0").ok()
    loaded.post("/tables/copied", body, {"Content-Type": "text/csv"} if form == "csv" else {}).ok()
    assert loaded.post(f"/sql?format={form}", b"from copied").body == body
