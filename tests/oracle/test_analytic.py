"""Random ordered joins and grouping sets, against DuckDB."""

from random import Random

import pytest

from oracle.compare import difference
from oracle.test_windows import aggregate, sides  # noqa: F401

# Values of the two sides that can be compared, with one a little above the second.
COMPARED = [
    ("a.small", "b.small", "b.small + 2"),
    ("a.small", "b.money", "b.money + 1.5"),
    ("a.real", "b.real", "b.real + b.id % 7 // 6 * 90"),
    ("a.wide", "b.wide", "b.wide + 20000000000000000"),
    ("a.huge", "b.huge", "b.huge + 100000000000000000000000000000"),
    ("a.small", "b.money::decimal(38, 30)", "b.small::decimal(38, 25) + 2"),
    ("a.small::text::int", "b.small", "(b.small + 2)::text::int"),
    ("a.moment", "b.moment", "b.moment + interval 1 day"),
    ("a.text", "b.text", "b.text || '5'"),
]
KEYS = ["", "", "a.few = b.few and ", "a.word = b.word and ", "a.many = b.lopsided and "]
# Comparisons that have both sides in one expression.
MIXED = [
    "abs(a.small - b.small) < 2",
    "abs(a.real - b.money) <= b.id % 3 / 8",
    "abs(a.real::float - b.real::float / 3) < 0.125",
    "a.id - b.id between -1 and 2 and a.small > b.small",
    "b.money - a.small * 2 = 0.5",
    "a.wide // 2 - b.wide // 2 between 0 and 9000000000000000",
    "a.id - b.id > 1400 - a.id % 7",
    "(a.id - b.id) // 4 = 1",
    "a.id < 30 and a.real - b.real / (b.id % 9)::double > 200",
    "a.day - b.day = 1",
    "a.moment > b.moment and a.moment - b.moment <= interval '1 day 2 hours'",
    "abs(epoch(a.moment - b.moment)) / 60 < 200",
    "date_diff('hour', a.moment, b.moment) = 2",
    "date_diff('minute', a.day, b.day) between 1 and 1440",
]
CHOICES = [
    "(a.many = b.many or a.text = b.text and a.id > 9 or b.small = a.id)",
    "a.id in (b.many, b.small)",
    "(a.small = b.small or a.small is null and b.small is null)",
    "(a.many = b.many or a.small is null and b.id < 4 or b.id = 7 or a.id = 8)",
]


def condition(random):
    (left, low, high), (other, second, _) = random.choices(COMPARED, k=2)
    below, above = random.choice(["<", "<="]), random.choice([">", ">="])
    test = random.choice(
        [
            f"{left} {above} {low} and {left} {below} {high}",
            f"{left} between {low} and {high} and a.id <> b.id",
            f"{left} {above} {low} and ({left} {below} {high} or {high} is null)",
            f"{left} {above} {low} and {other} {below} {second} and a.id < 30",
            f"{high} {below} {left} and a.id < 30",
        ]
    )
    return random.choice(KEYS) + random.choice([test, test, random.choice(MIXED + CHOICES)])


def check(sides, sql, **options):  # noqa: F811
    server, referee = sides
    fault = difference(
        server.arrow({"sql": sql}, **options), referee.sql(sql).to_arrow_table(), False
    )
    assert not fault, (sql, options)


@pytest.mark.seeds(1)
def test_range_joins(sides, seed):  # noqa: F811
    random = Random(seed)
    for _ in range(45):
        how = random.choice(["inner", "inner", "left", "right", "full", "semi", "anti"])
        right = "0" if how in ("semi", "anti") else "b.id"
        check(
            sides,
            f"select a.id, count(*) as n, sum({right}) as s from (from t where id % 4 = 0) a"
            f" {how} join t b on {condition(random)} group by a.id",
            build_side=random.choice(["left", "right"]),
        )


@pytest.mark.parametrize("rows", [70, 1025, 40_000])
def test_long_intervals_among_short_ones(server, rows):
    sql = (
        "select count(*) as n from range(0, 40000, 7) a(t) join (select i as opens, "
        f"i + if(i % 997 = 3, 5000, 2) as closes from range({rows}) b(i)) "
        "on t >= opens and t < closes"
    )
    ends = [(i, min(i + (5000 if i % 997 == 3 else 2), 40000)) for i in range(rows)]
    want = sum((closes + 6) // 7 - (opens + 6) // 7 for opens, closes in ends)
    assert server.arrow({"sql": sql}, build_side="right").to_pylist() == [{"n": want}]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "value",
    [
        "({})::ubigint + 10000000000000000000::ubigint",
        "({})::decimal(38, 20)",
        "({} || ' days')::interval",
        "(timestamp '2024-01-01' + to_seconds({}))::varchar",
    ],
)
def test_range_joins_of_wide_and_parsed_values_make_few_pairs(server, side, value):
    """To test all pairs would take minutes."""
    own, low, high = (value.format(x) for x in ["t", "i", "(i + 2)"])
    sql = (
        "select count(*) as n from range(200000) a(t) join range(200000) b(i) "
        f"on {own} >= {low} and {own} < {high}"
    )
    assert server.rows({"sql": sql}, build_side=side) == [[399_999]]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("value", ["s::int", "coalesce(nullif(t, 5), s::int)"])
def test_a_range_join_fails_only_for_rows_that_its_bound_meets(server, side, value):
    sql = (
        "select count(i) as n from (select t, if(t = 5, 'bad', t::text) as s from range(99) r(t)) "
        f"left join range(99) b(i) on {{}} {value} between i and i + 1"
    )
    assert server.rows({"sql": sql.format("t <> 5 and")}, build_side=side) == [[195]]
    server.plan({"sql": sql.format("")}, build_side=side).problem(422, "invalid_value")


@pytest.mark.seeds(1)
def test_totals_over_one_comparison(sides, seed):  # noqa: F811
    random = Random(seed)
    for _ in range(20):
        left, right, _ = random.choice(COMPARED)
        test = f"{random.choice(KEYS)}{left} {random.choice(['<', '<=', '>', '>=', '<>'])} {right}"
        calls = ["count(*)", "count(b.word)", "sum(b.money)", "avg(b.small)", "max(b.day)"]
        call = random.choice([*calls, "stddev(b.real)", "sum(b.id) filter (where b.flag)"])
        way = "" if ("<" in test) == (random.random() < 0.9) else "desc"
        first = f"order by {right} {way}, b.small desc, b.id limit 1"
        key, how = random.choice(["a.id", "a.few", "1"]), random.choice(["", "left"])
        queries = [
            f"select a.id, (select {call} from t b where {test}) as n from t a",
            f"select {key} as k, {call} as n from t a {how} join t b on {test} group by 1",
            f"select a.id, (select b.id from t b where {test} {first}) as n from t a",
        ]
        check(sides, random.choice(queries))


@pytest.mark.seeds(1)
def test_asof_joins(sides, seed):  # noqa: F811
    random = Random(seed)
    for _ in range(12):
        left, right, _ = random.choice(COMPARED)
        test = f"{random.choice(KEYS)}{left} {random.choice(['<', '<=', '>', '>='])} {right}"
        check(
            sides,
            f"select a.id, {right} as found from t a asof {random.choice(['', 'left'])} join"
            f" (from t where id % 3 = 0) b on {test}",
            build_side=random.choice(["left", "right"]),
        )


@pytest.mark.seeds(1)
def test_grouping_sets(sides, seed):  # noqa: F811
    random = Random(seed)
    for _ in range(15):
        a, b, c = random.sample(["few", "word", "flag", "lopsided", "{'d': few}", "[few]"], 3)
        sets = random.choice(
            [
                f"rollup({a}, {b}, {c})",
                f"cube({a}, {b}, {c})",
                f"{a}, rollup(({b}, {c}))",
                f"grouping sets (({a}, {b}), (), ({c}), ({c}), ())",
            ]
        )
        calls = [f"{aggregate(random).format(over='')} as a{n}" for n in range(2)]
        check(
            sides,
            f"select {a} as a, {b} as b, grouping({c}, {a}) as g, count(*) as n, {', '.join(calls)}"
            f" from t where {random.choice(['true', 'true', 'id < 0'])} group by {sets}",
        )


@pytest.mark.seeds(1)
@pytest.mark.parametrize("keys", ["real, many", "few, wide", "wide // 4 as w, real", "wide, real"])
def test_keys_of_two_words(sides, seed, keys):  # noqa: F811
    check(sides, f"select {keys}, count(*) as n, count(distinct wide) as d from t group by all")
    on = " and ".join(f"a.k{n} = b.k{n}" for n in (1, 2))
    pairs = f"(select id, {keys} from t)"
    check(
        sides,
        f"select a.id, b.id as i from {pairs} a(id, k1, k2) join {pairs} b(id, k1, k2) on {on}",
    )
