"""Every scalar function and flat cast against DuckDB, on edge values.

Each expression runs on three tables with the same columns: `edges` has nulls and extremes, `tame`
has neither, so that value ranges drop the checks and narrow the registers, and `wordy` has too many
distinct strings for a dictionary. Rows on which DuckDB raises an error are excluded by a `case`.
"""

import itertools
import math
import random
import re
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS, BATCH = 500, 16
NAN, INF = math.nan, math.inf
DAYS = [0, -1, 59, 11016, 11017, 18627, 18628, 18630, 19753, 19782, 19813, 20088, -25509, -365]
MOMENTS = [0, 1, 500_000, 499_999, 3_599_999_999, 45_296_789_000, 86_399_999_999]
MICROSECONDS = [day * 86_400_000_000 + moment for day in DAYS for moment in MOMENTS]
WORDS = ["a", "ab", "abc", "aaa", "a,b,,c", ",", "héllo wörld", "ÀÉİßǅΣ", "日本語", "a𝄞b", " a b "]
WORDS += ["special requests", "xspecialx requests pending", "%", "a_c", "ABC", "\u00a0x\t\u3000"]
SPELLINGS = [
    "1",
    "-7",
    " 42 ",
    "1.5",
    "2.5",
    "0.005",
    "-1.005",
    "1e3",
    "1_000",
    "0x1F",
    ".5",
    "5.",
    "1x",
    "300",
]
SPELLINGS += [
    "true",
    "F",
    "yes",
    "nan",
    "-1e400",
    "1e400",
    "9223372036854775808",
    "0.1",
    "\\x41z",
]
SPELLINGS += ["2024-02-29", "2023-02-29", "1969/7/20", "2024-02-29 10:11:12.345678", "23:59:59.5"]
SPELLINGS += ["2024-02-29T23:00:00+02:00", "1960-01-01 00:00:00.6", "10:00", "é", "epoch"]


def decimals(*texts):
    return [Decimal(text) for text in texts]


# name: type, tame values, further values. Each gives two columns, such as `i` and `i2`.
COLUMNS = {
    "b": (pa.bool_(), [True, False], []),
    "tiny": (pa.int8(), [1, 2, 3, 5, 9], [0, -1, -2, -7, 127, -128]),
    "i": (pa.int32(), [1, 2, 7, 15, 25, 1250], [0, -1, -15, 2**31 - 1, -(2**31)]),
    "l": (pa.int64(), [1, 3, 10**10, 999], [0, -1, -5, 2**53 + 1, 2**63 - 1, -(2**63)]),
    "u": (pa.uint64(), [1, 7, 255, 256], [0, 2**63, 2**64 - 1]),
    "m": (
        pa.decimal128(15, 2),
        decimals("0.05", "0.06", "0.07", "1", "2.5", "24", "1234.56"),
        decimals("0", "-0.01", "-2.5", "-0.5", "9999999999999.99", "-9999999999999.99"),
    ),
    "w": (
        pa.decimal128(38, 10),
        decimals("0.06", "0.0000000001", "2.5", "1.005"),
        decimals("0", "-1.5", "9" * 28 + "." + "9" * 10, "-" + "9" * 27, "123456789012.3456789"),
    ),
    "f": (pa.float32(), [0.1, 0.5, 1.5, 2.5, 100], [0, -0.0, -2.5, NAN, INF, -INF, 3e38, 1e-40]),
    "x": (
        pa.float64(),
        [0.1, 0.125, 0.5, 1, 2, 2.5, 3.5, 1234.567, 1e-5],
        [0, -0.0, -0.4, -1, -2.5, NAN, INF, -INF, 1e300, 5e-324, 1e16, 2.0**63, -(2.0**63)],
    ),
    "d": (pa.date32(), DAYS, [-719162, -719528, -760000, 2932896, 3000000]),
    "t": (pa.time64("us"), MOMENTS, []),
    "ts": (pa.timestamp("us"), MICROSECONDS, [-(6 * 10**16) - 5, -(7 * 10**16), 3 * 10**17]),
    "ms": (pa.timestamp("ms"), [value // 1000 for value in MICROSECONDS], []),
    "ns": (pa.timestamp("ns"), [value * 1000 + 789 for value in MICROSECONDS if value >= 0], []),
    "tz": (pa.timestamp("us", "UTC"), MICROSECONDS, []),
    "s": (pa.string(), WORDS, [""]),
    "p": (pa.string(), ["%", "a%", "%c", "_", "a_c", "%a%b%", "%é_l%", "___", "%_b", "abc"], [""]),
    "z": (pa.string(), SPELLINGS, [""]),
    "raw": (pa.binary(), [b"a", b"\x00\xff", b"it's \\", b"\xc3"], [b""]),
}


def make_table(name):
    rng = random.Random(name)
    columns = {"id": pa.array(range(ROWS))}
    for (column, (kind, tame, further)), suffix in itertools.product(COLUMNS.items(), ["", "2"]):
        values = rng.choices(tame if name == "tame" else [*tame, *further, None], k=ROWS)
        if name == "wordy" and column == "s":
            values = [v and v + "".join(rng.choices("abcé ,", k=rng.randrange(20))) for v in values]
        columns[column + suffix] = pa.array(values, kind)
    return pa.table(columns)


def each(template, *choices):
    """The template with every combination of the choices, which are parted by `;`."""
    return [template.format(*c) for c in itertools.product(*(c.split(";") for c in choices))]


RELATIONS = "=;<>;<;<=;>;>=;is distinct from;is not distinct from"
PARTS = "millennium;century;decade;year;quarter;month;week;day;hour;minute;second;millisecond"
PARTS += ";microsecond;dow;isodow;doy;isoyear"
NUMBER_TYPES = (
    "bool;tinyint;integer;bigint;utinyint;ubigint;float;double;decimal(4,1);decimal(18,3)"
)
NUMBER_TYPES += ";decimal(38,0);decimal(38,20);varchar"
MANY = ", ".join(str(3 * n - 20) for n in range(40))
MANY_WORDS = ", ".join(f"'{word}'" for word in [*WORDS[::2], *"bcdefghijk", ""])

GROUPS = {
    "arithmetic": [
        *each("{} {} {}", "i;l;m;x;f", "+;-;*;/;//;%", "i2;l2;m2;x2;3;0;-1;0.25"),
        *each(
            "{}", "u + u2;u * tiny;u % 7;w + m;w - l;w * tiny;w % m;f * f2;d + tiny;d - 1;d - d2"
        ),
        *each("{}({})", "-;abs;sign;floor;ceil;round", "tiny;l;m;w;f;x"),
        *each("round({}, {})", "tiny::bigint * 25;m;w;f;x", "0;1;3;-1;-2"),
        *each("round({}, -40)", "i;coalesce(w, 1);x"),
        "round(x, tiny)",
    ],
    "mathematics": [
        *each("{}(x)", "sqrt;exp;ln;log10;log2;sin;cos;tan;asin;acos;atan;sinh;cosh;tanh;asinh"),
        *each("{}({})", "isnan;isfinite", "f;x"),
        *each("{}", "pow(x, 2);pow(x, x2);pow(m, 0.5);atan2(x, x2);acosh(x);atanh(x / 4);pi() * i"),
    ],
    "comparisons": [
        *each("{0} {1} {0}2", ";".join(COLUMNS), RELATIONS),
        *each(
            "{} {} {}", "i;m;u", RELATIONS, "l;m2;w;x;2.5;0.06;0.055;-0.005;7;10000000000000000000"
        ),
        *each("{} {} {}", "2.5;0.065", RELATIONS, "m;i"),
        *each(
            "{} {} {}",
            "d;ms;ts",
            RELATIONS,
            "ts2;date '2024-02-29';timestamp '1969-12-31 00:00:00.0005'",
        ),
        *each("d {} date '2023-02-28' + interval {}", RELATIONS, "1 year;1 day;5 hour"),
        *each("s {} {}", RELATIONS, "p;'ab';'abd';'';'𝄞';null"),
        *each("{{'a': tiny, 'b': b}} {} {{'a': tiny2, 'b': b2}}", RELATIONS),
        *each("[tiny, i] {} {}", RELATIONS, "[tiny2, i2];[tiny]"),
        *each("{0}({1}, {1}2)", "least;greatest", "b;i;m;x;d;s"),
        *each("{}", "least(i, m, 3);greatest(s, 'b', null);m between 0.05 and 0.07;nullif(i, 7)"),
    ],
    "membership": [
        *each(
            "{} {} ({})",
            "tiny;i;l;u;m;w;f;x",
            "in;not in",
            f"1;1, null;i2, 2.5, 0, 7;{MANY};{MANY}, 2.5, 0.06, null",
        ),
        *each("s {} ({})", "in;not in", f"'a';'ab', 'q';s2, 'a', 'abc', null;{MANY_WORDS}"),
        f"x in ({MANY}, 0, 'nan'::double)",
        "d in (date '1970-01-01', timestamp '2024-02-29', timestamp '1969-12-31 01:00:00', null)",
        "b in (true, b2)",
    ],
    "logic": [
        *each("{} {} {}", "b;i > 2;true;null", "and;or", "b2;false;s like '%a%';length(s) > 3"),
        *each("{}", "not b;b is null;s is not null;b and b2 and i > 1;b or b2 or i > 1"),
        *each("case when b then {0} when b2 then {0}2 end", "i;w;x;s;ts;b"),
        *each("coalesce({0}, {0}2)", "i;w;x;s;ts;b"),
        "case when b then length(s) when contains(s2, 'b') then strlen(upper(s)) else -1 end",
        "case tiny when 1 then 'one' when 2 then upper(s) else s2 end",
        "coalesce(try_cast(z as integer), try_cast(z2 as integer), i, 0)",
        "case when try_cast(z as integer) is not null then z::integer end",
        "l between -100 and 100 and l::tinyint > 0",
        "l not between -100 and 100 or l::tinyint > 0",
    ],
    "strings": [
        *each(
            "s {} {}",
            "like;not like;ilike",
            "p;s2;'%special%requests%';'_%_';'%É%';'a!_c' escape '!'",
        ),
        *each("{}(s, {})", "starts_with;ends_with;contains;trim;ltrim;rtrim", "s2;'a';'';'éa '"),
        *each("{}(s)", "length;strlen;lower;upper;trim;ltrim;rtrim"),
        *each("substring(s, {})", "tiny;tiny, tiny2;1, 2;0, 2;-3, 2;4, -2;2"),
        *each("split_part(s, {}, {})", "',';'';'aa';s2", "tiny;1;-1"),
        *each("replace(s, {}, {})", "'a';'';'aa';s2", "'';'é€';p"),
        *each("s || {}", "s2;'-' || p;i;null"),
    ],
    "times": [
        *each("extract({} from {})", PARTS, "d;ts;ms;ns;tz"),
        *each("extract({} from t)", "hour;minute;second;millisecond;microsecond"),
        *each("date_trunc('{}', {})", PARTS, "d;ts;ms"),
        *each("date_diff('{0}', {1}, {1}2)", PARTS, "d;ts"),
        *each("date_diff('{}', {})", "hour;second", "t, t2;d, ms"),
        *each(
            "{} {} interval {}",
            "d;ts;ms;tz;t",
            "+;-",
            "1 month;13 month;1 year;90 day;25 hour;(tiny) month;"
            "'1 month 1 day 1 second';'1 month -5 hour'",
        ),
        *each(
            "time_bucket(interval {}, {})",
            "1 day;7 day;5 hour;15 minute;5 month;1 year",
            "d;ts;ts, ts2;d, d2",
        ),
        *each("epoch({})", "d;t;ts;ms;ns"),
        *each("to_timestamp({})", "x;i;m"),
    ],
    "casts": [
        *each("{}({} as {})", "cast;try_cast", "b;i;l;u;m;w;f;x;z", NUMBER_TYPES),
        *each(
            "{}({} as {})", "cast;try_cast", "d;ts;ms;ns;z", "date;timestamp;timestamptz;varchar"
        ),
        *each("try_cast({} as {})", "ts;z", "time;timestamp_s;timestamp_ms"),
        *each("try_cast({} as timestamp_ns)", "ts;split_part(z, '+', 1)"),
        *each("{}", "t::varchar;tz::varchar;tz::date;raw::varchar;try_cast(z as blob);ns::time"),
    ],
}


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scalars")
    connection = duckdb.connect(config={"threads": 1})
    # Its optimiser would skip an expression, and so the errors, that it can prove is never null.
    connection.execute("set timezone = 'UTC'; pragma disable_optimizer")
    for name in ["edges", "tame", "wordy"]:
        table = make_table(name)
        pq.write_table(table, folder / f"{name}.parquet")
        connection.from_arrow(table).create(name)
    return folder, connection


def comparable(connection, column):
    """As Python values; times as text, since many lie outside Python's years."""
    if pa.types.is_temporal(column.type):
        texts = connection.from_arrow(pa.table({"v": column})).select("v::varchar")
        return [row[0] for row in texts.fetchall()]
    return column.to_pylist()


def agree(got, want, kind):
    if got is None or want is None or not pa.types.is_floating(kind):
        return got == want
    tolerance = 2e-7 if kind == pa.float32() else 1e-14
    return math.isclose(got, want, rel_tol=tolerance) or (math.isnan(got) and math.isnan(want))


def differences(server, connection, table, expressions):
    """Runs the expressions in one plan, or if that fails each alone, to say which it was."""
    expected, columns, params = [], [], {}
    for n, expression in enumerate(expressions):
        fails = f"try(({expression}) is null) is null as fails"
        query = f"select id, try({expression}) as v, {fails} from {table} order by id"
        expected.append(connection.execute(query).to_arrow_table())
        if failing := expected[n].filter(expected[n]["fails"])["id"].to_pylist():
            params[f"failing{n}"] = failing
            expression = f"case when id not in $failing{n} then {expression} end"
        columns.append(f"{expression} as v{n}")
    plan = {"from": table, "steps": [{"select": columns}], "params": params}
    reply = server.post("/plan?format=arrow", server.with_options(plan))
    if reply.status != 200:
        if len(expressions) > 1:
            for expression in expressions:
                yield from differences(server, connection, table, [expression])
        yield f"{expressions[0]} and those after it: {reply.text}"
        return

    result = pa.ipc.open_stream(reply.body).read_all()
    for expression, column, oracle in zip(expressions, result.columns, expected, strict=True):
        got, want = comparable(connection, column), comparable(connection, oracle["v"])
        kind = oracle["v"].type
        for row, (a, b) in enumerate(zip(got, want, strict=True)):
            if not agree(a, b, kind):
                names = [w for w in re.findall(r"\w+", expression) if w.rstrip("2") in COLUMNS]
                inputs = (
                    f"select row(id, {', '.join(names)})::varchar from {table} where id = {row}"
                )
                yield f"{expression}: {a!r}, not {b!r}, for {connection.execute(inputs).fetchone()}"
                break


def assert_agreement(server, connection, table, expressions, effort):
    expressions = random.Random(f"{table}{effort.first_seed}").sample(expressions, len(expressions))
    batches = [expressions[at : at + BATCH] for at in range(0, len(expressions), BATCH)]
    # Each plan then costs a compilation, so the seeds choose some.
    if server.options.get("tier") == "compiled":
        batches = batches[: len(effort.seeds(1))]
    faults = [fault for batch in batches for fault in differences(server, connection, table, batch)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("group", "table"),
    [
        *itertools.product(GROUPS, ["edges", "tame"]),
        *itertools.product(["membership", "logic", "strings"], ["wordy"]),
    ],
)
def test_agrees_with_duckdb(shared_server, oracle, effort, group, table):
    folder, connection = oracle
    server = shared_server("--data", folder)
    assert_agreement(server, connection, table, GROUPS[group], effort)


@pytest.mark.parametrize("group", GROUPS)
def test_constants_fold_to_the_same(shared_server, oracle, effort, group):
    folder, connection = oracle
    server = shared_server("--data", folder)
    kinds = {row[0]: row[1] for row in connection.execute("describe edges").fetchall()}
    texts = connection.execute("select columns(*)::varchar from edges").to_arrow_table().to_pylist()
    rng = random.Random(group)

    def with_literals(expression, row):
        def literal(found):
            if found[0] not in kinds:
                return found[0]
            text = row[found[0]]
            quoted = "null" if text is None else "'" + text.replace("'", "''") + "'"
            return f"cast({quoted} as {kinds[found[0]]})"

        return re.sub(r"'[^']*'|\w+", literal, expression)

    expressions = [with_literals(expression, rng.choice(texts)) for expression in GROUPS[group]]
    assert_agreement(server, connection, "tame", expressions, effort)


def test_constants_are_compared_at_the_columns_own_width(shared_server, oracle):
    days = "d >= date '1994-01-01' and d < date '1994-01-01' + interval 1 year"
    amounts = "m between 0.06 - 0.01 and 0.0705 and m2 < 24"
    steps = [{"filter": f"{days} and {amounts}"}, {"aggregate": ["count(*)"]}]
    explained = shared_server("--data", oracle[0]).explain({"from": "tame", "steps": steps})
    program = "\n".join(explained["pipelines"][0]["program"])
    tests = re.findall(r"inside|(?:less|greater|equal|multiply|divide)_\w+", program)
    assert tests == ["inside", "inside", "less_i32"]


def select(server, expression, kind, values):
    columns = {"v": {"type": kind, "values": values}}
    return server.plan(
        {"from": {"columns": columns}, "steps": [{"select": [f"{expression} as r"]}]}
    )


@pytest.mark.parametrize(
    ("expression", "kind", "value", "code", "mentions"),
    [
        ("v + 1", "int64", 2**63 - 1, "overflow", "int64"),
        ("-v", "int64", -(2**63), "overflow", "int64"),
        ("abs(v)", "int64", -(2**63), "overflow", "int64"),
        ("v // -1", "int64", -(2**63), "overflow", "int64"),
        ("v * v", "decimal(38,0)", "1" + "0" * 19, "overflow", "decimal(38,0)"),
        ("v + 0.5", "decimal(38,0)", "9" * 38, "overflow", "decimal(38,1)"),
        ("v::int8", "int64", 128, "overflow", "128"),
        ("v::uint64", "int64", -1, "overflow", "-1"),
        ("v::int64", "float64", 2.0**63, "overflow", "9.223372036854776e+18"),
        ("v::int32", "float64", "NaN", "overflow", "nan"),
        ("v::float32", "float64", 1e300, "overflow", "1e+300"),
        ("v::decimal(2,1)", "decimal(3,2)", "9.95", "overflow", "9.95"),
        ("v::int64", "decimal(38,1)", "-" + "9" * 30 + ".5", "overflow", "-" + "9" * 30 + ".5"),
        ("v::int8", "float32", 300.1, "overflow", "value 300.1 does"),
        ("v::date", "string", "2023-02-29", "invalid_value", "2023-02-29"),
        ("v::float64", "string", "1,5", "invalid_value", "1,5"),
        ("v + 2147483647", "date", "2024-01-01", "overflow", "date"),
        ("v + interval 300000 year", "date", "2024-01-01", "overflow", "timestamp"),
        ("to_timestamp(v)", "float64", 1e20, "overflow", "timestamp"),
        ("time_bucket(interval 0 day, v)", "date", "2024-01-01", "invalid_value", "positive"),
        ("'a' like v escape '!'", "string", "a!", "invalid_value", "escape"),
    ],
)
def test_errors_name_their_cause(server, expression, kind, value, code, mentions):
    assert mentions in select(server, expression, kind, [None, value]).problem(422, code)["detail"]
    guarded = f"case when v is null then {expression} end"
    if "time_bucket" not in expression:
        assert select(server, guarded, kind, [None, value]).ok().json["rows"] == [[None], [None]]


@pytest.mark.parametrize(
    ("expression", "kind", "value", "expected"),
    [
        ("v * v", "int32", 2**31 - 1, (2**31 - 1) ** 2),
        ("v + v", "uint64", str(2**64 - 1), 2**65 - 2),
        ("sqrt(v)", "float64", -1, "NaN"),
        ("ln(v)", "float64", 0, "-Infinity"),
        ("v > 0.5", "decimal(38,0)", "9" * 38, True),
        ("v < v * 0 + 0.5", "decimal(38,0)", "-" + "9" * 38, True),
    ],
)
def test_answers_where_duckdb_raises(server, expression, kind, value, expected):
    assert select(server, expression, kind, [value]).ok().json["rows"] == [[expected]]


def test_a_string_past_the_limit_is_refused(server):
    reply = select(server, "strlen(replace(v, 'a', v))", "string", ["a" * 40_000])
    assert "1 GiB" in reply.problem(413, "limit_exceeded")["detail"]


def on_repetitive_text(server, expression, part, **options):
    steps = [{"select": [f"{expression} as r"]}]
    source = {"columns": {"v": ["a" * 2_000_000, "a" * 1_999_999 + "c"]}}
    return server.plan({"from": source, "steps": steps, "params": {"p": part}}, **options)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("contains(v, $p)", [False, True]),
        ("v like '%' || $p || '%'", [False, True]),
        ("strlen(replace(v, $p, ''))", [2_000_000, 999_999]),
        ("v like '_%' || $p", [False, True]),
        ("strlen(trim(v, $p))", [0, 0]),
    ],
)
def test_long_parts_are_searched_without_retrying(server, expression, expected):
    reply = on_repetitive_text(server, expression, "a" * 1_000_000 + "c")
    assert reply.ok().json["rows"] == [[value] for value in expected]


@pytest.mark.parametrize(
    ("expression", "part"),
    [("v like $p", "%" + "_a" * 500_000 + "b%"), ("trim(v, $p)", "b" * 1_000_000 + "a")],
    ids=["like", "trim"],
)
def test_a_timeout_stops_work_inside_one_row(server, expression, part):
    on_repetitive_text(server, expression, part, timeout_ms=200).problem(504, "timeout")


@pytest.mark.parametrize("largest", [2**31 - 1, 2**52 - 1, 2**53 + 9, 2**63 - 1])
@pytest.mark.parametrize("divisor", [3, 1_000_003, -7])
def test_quotients_next_to_a_whole_number_are_exact(server, largest, divisor):
    top = largest - largest % abs(divisor) - abs(divisor)
    values = [sign * (top + step) for sign in (1, -1) for step in (-1, 0, 1)] * 30
    rows = select(server, f"v // {divisor}", "int64", values).ok().json["rows"]
    wanted = [abs(v) // abs(divisor) * (1 if v * divisor > 0 else -1) for v in values]
    assert [int(row[0]) for row in rows] == wanted


@pytest.mark.parametrize("part", ["", "b", "ab\u00e9", "abababab", "ababababa"])
def test_strings_of_every_length_around_a_vector(server, part):
    generator = random.Random(1)
    texts = [
        "".join(generator.choices("ab", k=size))[:cut] + middle + "a" * generator.randrange(3)
        for size in range(140)
        for cut in (0, size // 2, size)
        for middle in (part, part[:-1], part[1:], "\0")
    ]
    for expression, wanted in {
        f"contains(v, '{part}')": lambda text: part in text,
        f"starts_with(v, '{part}')": lambda text: text.startswith(part),
        f"v like '{part}%a'": lambda text: text.startswith(part) and text[len(part) :][-1:] == "a",
        f"v like '%b%{part}%'": lambda text: "b" in text and part in text.partition("b")[2],
        f"v < '{part}'": lambda text: text < part,
        f"v > '{part}'": lambda text: text > part,
        "length(v)": len,
    }.items():
        rows = select(server, expression, "string", texts).ok().json["rows"]
        assert rows == [[wanted(text)] for text in texts], expression
