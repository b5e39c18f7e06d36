"""SQL from Python: lazy queries, DB-API, SQLAlchemy, and the libraries that build on them."""

import datetime as dt
import json
import uuid
import warnings
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sluice
import sluice.dialect
import sqlalchemy as sa
from harness import sequence
from sluice import dbapi
from sqlalchemy import orm

VALUES = {
    "boolean": True,
    "bigint": -(2**63),
    "double": 0.1,
    "decimal(30,4)": Decimal("12345678901234567890.1234"),
    "varchar": "it's ? $1 -- 😀",
    "blob": b"\x00\xff'\\",
    "date": dt.date(1, 2, 3),
    "time": dt.time(1, 2, 3, 4),
    "timestamp": dt.datetime(9999, 2, 3, 4, 5, 6, 7),
    "timestamptz": dt.datetime(2024, 2, 29, 1, tzinfo=dt.timezone(dt.timedelta(hours=5))),
}


@pytest.fixture
def db(server):
    with sluice.connect(server.url) as client:
        client.upload("t", {"k": ["a", "b", "a"], "v": [1, 2, None]})
        yield client
        for view in client.views():
            client.delete_view(view["name"])
        for table in client.tables():
            client.delete_table(table["name"])


@pytest.fixture
def connection(db, server):
    with dbapi.connect(server.url) as opened:
        yield opened


@pytest.fixture
def engine(db, server):
    made = sa.create_engine(f"sluice://{server.host}:{server.port}")
    yield made
    made.dispose()


def test_sql_and_the_builder_chain_both_ways(db):
    totals = db.sql("select k, sum(v) as total from t where v >= ? group by k", [1])
    assert totals.filter("total > $n").params(n=1).collect().to_pylist() == [{"k": "b", "total": 2}]
    named = db.sql("from t where k = $k", {"k": "a"})
    assert (named.count(), named.params(k="b").count(), named.head(1).count()) == (2, 1, 1)
    assert db.table("t").join(totals, using="k").count() == 3
    # Each name hides the table that the other reads.
    db.upload("u", {"x": [7]})
    swapped = db.sql("select x, v from t, u", t=db.table("u"), u=named.filter("v = 1"))
    assert swapped.collect().to_pylist() == [{"x": 7, "v": 1}]
    assert db.sql("summarize t").filter("column_name = 'v'").collect()["max"].to_pylist() == ["2"]
    assert named.schema == pa.schema({"k": pa.string(), "v": pa.int64()})


def test_a_lazy_query_cannot_swallow_a_statement(db):
    for text in ("/* /* a */ b */ DELETE from t", "with a as (select 1) insert into t from a"):
        with pytest.raises(sluice.RequestError, match="db.execute"):
            db.sql(text)
    assert db.execute("delete from t where v = ?", [2]).to_pylist() == [{"count": 1}]
    with pytest.raises(sluice.RequestError, match="line 2, column 3"):
        db.sql("select\n  nothing from t").collect()


def test_a_query_that_is_used_twice_is_sent_once(db):
    query = db.columns(x=[123456]).filter("x > 0")
    for _ in range(25):
        query = query.union(query.limit(0))
    assert len(text := json.dumps(query.plan)) < 5000 and text.count("123456") == 1
    base = db.table("t").filter("v > 0")
    assert base.filter("k = 'a'").union(base).count() == 3
    both = sluice.collect_all(a=base.params(n=1).filter("v = $n"), b=base.params(n=2).limit("$n"))
    assert (len(both["a"]), len(both["b"])) == (1, 2)


def test_a_notebook_shows_a_preview(db):
    shown = db.columns(**{"<b>": ["<i>x"], "n": [None]})._repr_html_()
    assert "&lt;b&gt;" in shown and "&lt;i&gt;x" in shown and "1 row<" in shown
    shown = db.columns(x=sequence(2**40))._repr_html_()
    assert shown.count("<td>") == 10 and "The first 10 rows" in shown


def test_arrow_streams_go_both_ways(db, start_server):
    query = db.table("t")
    assert duckdb.sql("select sum(v) from query").fetchall() == [(3,)]
    assert pl.DataFrame(query).shape == (3, 2)
    assert pa.table(query.filter("false")).schema == query.schema
    assert pa.RecordBatchReader.from_stream(db.columns(x=sequence(2**40))).read_next_batch()

    relation = duckdb.sql("select range as n, n::varchar as s from range(200000)")
    assert db.upload("u", relation).filter("s = n::varchar").count() == 200000
    assert db.upload("u", SimpleNamespace(to_arrow=query.collect().to_reader)).count() == 3
    with sluice.connect(start_server().url) as other:
        assert other.upload("copy", query).collect() == query.collect()


@pytest.mark.parametrize("fault", [ValueError, ConnectionResetError])
def test_a_stream_that_fails_stores_nothing(db, fault):
    def batches():
        yield pa.record_batch({"x": [1]})
        raise fault("half way")

    with pytest.raises((fault, pa.ArrowException, OSError), match="half way"):
        db.upload("t", pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches()))
    assert db.table("t").count() == 3


def test_parameters_keep_their_types(connection):
    values = [*VALUES.values(), 2**100, float("inf"), None, [1, 2]]
    row = connection.execute(f"select {', '.join('?' * len(values))}", values).fetchone()
    assert list(row) == values and type(row[2]) is float
    text = """select '?', $$?$$ as "?", /* ? /* ' */ ? */ ? < ? -- ?"""
    assert connection.execute(text, [Decimal(9), Decimal(10)]).fetchall() == [("?", "?", True)]
    later = {"day": dt.date(2024, 2, 28), "wait": dt.timedelta(days=1, hours=1)}
    assert connection.execute("select $day + $wait", later).fetchone() == (
        dt.datetime(2024, 2, 29, 1),
    )


def test_sums_of_integers_are_integers(connection):
    row = connection.execute("select sum(v), sum(v * 2 + 9223372036854775800) from t").fetchone()
    assert row == (3, 2**64 - 10) and set(map(type, row)) == {int}


@pytest.mark.parametrize("count", [2, 600])
def test_many_rows_go_in_and_come_out(connection, count):
    cursor = connection.cursor()
    cursor.execute(f"create table u ({', '.join(f'c{n} {t}' for n, t in enumerate(VALUES))})")
    rows = [tuple(VALUES.values()), (None,) * len(VALUES)] * (count // 2)
    cursor.executemany(f"insert into u values ({', '.join('?' * len(VALUES))})", rows)
    assert (cursor.rowcount, cursor.description) == (count, None)
    assert cursor.execute("from u").fetchall() == rows
    assert [table["name"] for table in connection.client.tables()] == ["t", "u"]


@pytest.mark.parametrize("count", [1, 2000])
def test_text_does_not_depend_on_how_many_rows_are_sent(connection, count):
    connection.execute("create table u (id varchar, amount varchar)")
    rows = [(uuid.UUID(int=1), Decimal("1.5")), (None, Decimal("0.125"))]
    connection.cursor().executemany("insert into u values (?, ?)", rows * count)
    want = [(str(uuid.UUID(int=1)), "1.5"), (None, "0.125")]
    assert connection.execute("from u").fetchall() == want * count


def test_infinities_become_the_ends_of_pythons_times(db, connection):
    text = """select d, t, l, t::timestamptz::timestamp(us, Asia/Tokyo) from (values
        (date 'infinity', timestamp 'infinity', [{at: timestamp '-infinity'}, null]),
        (date '-infinity', null, null)) v(d, t, l)"""
    last = dt.datetime.max
    instant = (last - dt.timedelta(days=1)).replace(tzinfo=dt.UTC)
    want = [
        (dt.date.max, last, [{"at": dt.datetime.min}, None], instant),
        (dt.date.min, None, None, None),
    ]
    assert connection.cursor().execute(text).fetchall() == want
    query = db.sql(text)
    assert query.to_polars().rows() == want
    assert query.to_pandas().d.tolist() == [dt.date.max, dt.date.min]
    assert "9999-12-31" in query._repr_html_()


@pytest.mark.parametrize("count", [1, 200])
def test_years_that_python_lacks_become_text(db, connection, count):
    text = f"""select d, [{{at: d + interval 1 hour}}] l, d::timestamptz z from range({count}),
        (values (date '12345-02-28'), (date '0001-01-01' - 367),
        (date '2024-02-29'), (null)) v(d)"""
    days = {"12345-02-28", "-0001-12-31", dt.date(2024, 2, 29), None}
    rows = {row[0]: row[1:] for row in connection.cursor().execute(text).fetchall()}
    assert rows.keys() == days
    assert rows["12345-02-28"] == ([{"at": "12345-02-28 01:00:00"}], "12345-02-28 00:00:00+00:00")
    assert set(db.sql(text).to_pandas().d) == days
    assert "12345-02-28" in db.sql(text).sort("d desc")._repr_html_()


def test_intervals_become_durations(connection):
    text = """values (interval '1 month -2 days 3 seconds'), (null),
                     (timestamp '2024-01-01' - timestamp '2024-01-01 06:00')"""
    want = [dt.timedelta(28, 3), None, dt.timedelta(hours=-6)]
    assert connection.execute(text).fetchall() == [(value,) for value in want]
    query = connection.client.sql(text)
    assert query.to_polars()[:, 0].to_list() == want
    assert query.to_pandas().iloc[:, 0].equals(pd.Series(want, dtype="timedelta64[us]"))


def test_frames_come_back_as_they_went(db):
    flags = pd.DataFrame({"b": pd.array([True, None], "boolean")})
    assert db.upload("u", flags).to_pandas().equals(flags)
    wide = db.sql("select sum(v + 9223372036854775800) as s from t").to_polars()
    assert db.upload("u", wide).to_polars().item() == 2**64 - 13


def test_sqlalchemy_keeps_json_as_text(engine):
    table = sa.Table("u", sa.MetaData(), sa.Column("x", sa.JSON))
    table.create(engine)
    with engine.begin() as connection:
        connection.execute(table.insert(), [{"x": {"a": [1]}}])
        assert connection.scalar(table.select()) == {"a": [1]}


def test_the_cursor(connection):
    cursor = connection.cursor()
    assert cursor.executemany("update t set v = ? where k = ?", [(5, "a"), (6, "b")]).rowcount == 3
    with pytest.raises(dbapi.NotSupportedError):
        connection.rollback()
    with pytest.raises(dbapi.ProgrammingError):
        cursor.fetchone()
    cursor.execute("select k, v as count from t")
    assert [column[:2] for column in cursor.description] == [
        ("k", dbapi.STRING),
        ("count", dbapi.NUMBER),
    ]
    assert (cursor.fetchone(), cursor.fetchmany()) == (("a", 5), [("b", 6)])
    assert cursor.fetch_arrow_table().to_pylist() == [{"k": "a", "count": 5}] and not list(cursor)
    connection.rollback()
    with pytest.raises(dbapi.DataError):
        cursor.execute("select k::int from t")
    connection.close()
    with pytest.raises(dbapi.InterfaceError):
        cursor.execute("select 1")


@pytest.mark.parametrize("rows", [3, 3000])
def test_pandas_writes_and_reads(engine, rows):
    frame = pd.DataFrame(
        {
            "order": range(rows),
            "a % b?": [0.1, None, 1e300] * (rows // 3),
            'say "hi"': ["x", None, "it's"] * (rows // 3),
            "at": pd.date_range("2024-01-01", periods=rows, freq="h", unit="us"),
            "flag": [True, False, True] * (rows // 3),
        }
    )
    frame.to_sql("My Frame", engine)
    assert frame.to_sql("My Frame", engine, if_exists="replace", index=False) == rows
    pd.testing.assert_frame_equal(pd.read_sql("My Frame", engine), frame)
    how = {"if_exists": "append", "index": False, "method": sluice.dialect.bulk_insert}
    assert frame.to_sql("My Frame", engine, **how) == rows
    pd.testing.assert_frame_equal(
        pd.read_sql("My Frame", engine)[rows:].set_axis(frame.index), frame
    )
    query = sa.text('select count(*) as n from "My Frame" where "order" < :n')
    assert pd.read_sql(query, engine, params={"n": 2})["n"].tolist() == [4]


def test_every_keyword_can_name_a_column(engine):
    words = [
        word for (word,) in duckdb.sql("select keyword_name from duckdb_keywords()").fetchall()
    ]
    inner = sa.select(*(sa.literal_column("1").label(word) for word in words)).subquery()
    with engine.connect() as connection:
        rows = connection.execute(sa.select(*map(sa.column, words)).select_from(inner))
        assert (list(rows.keys()), rows.all()) == (words, [(1,) * len(words)])


def test_polars_reads(engine, connection):
    for source in (engine, connection):
        assert pl.read_database("from t", source).rows() == [("a", 1), ("b", 2), ("a", None)]


def test_reflection(engine, db):
    db.execute("create view w as select [1.5] as l, {'a': 1} as s, 2::tinyint as n")
    inspector = sa.inspect(engine)
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["t"], ["w"])
    view = sa.Table("w", sa.MetaData(), autoload_with=engine)
    assert [type(column.type) for column in view.c] == [sa.ARRAY, sa.types.NullType, sa.SMALLINT]
    with engine.connect() as connection:
        assert connection.execute(view.select()).all() == [([Decimal("1.5")], {"a": 1}, 2)]
    with pytest.raises(sa.exc.NoSuchTableError):
        inspector.get_columns("missing")


def test_a_connection_that_asks_for_autocommit_is_not_warned(engine):
    with warnings.catch_warnings(action="error", category=dbapi.Warning):
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("delete from t")
    with pytest.warns(dbapi.Warning, match="rolled back"), engine.connect() as connection:
        connection.exec_driver_sql("delete from t")


def test_the_orm_is_told_what_does_not_hold(engine):
    class Base(orm.DeclarativeBase):
        pass

    class City(Base):
        __tablename__ = "cities"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        name: orm.Mapped[str]

    with pytest.warns(dbapi.Warning, match="PrimaryKey"):
        Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(City(id=1, name="Oslo"))
        session.commit()
        session.get(City, 1).name = "Lima"
        session.flush()
        with pytest.warns(dbapi.Warning, match="Nothing was rolled back"):
            session.rollback()
        assert session.scalars(sa.select(City.name)).all() == ["Lima"]
        with pytest.raises(sa.exc.CompileError, match="cities.id"):
            session.execute(sa.insert(City).values(name="Pune"))
