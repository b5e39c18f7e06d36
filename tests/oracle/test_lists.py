"""Random nested expressions on random ragged data, against DuckDB.

Each expression is written twice, since DuckDB needs other words for the functions that it lacks.
"""

import contextlib
import functools
import io
import itertools
from dataclasses import dataclass
from random import Random

import duckdb
import pyarrow as pa
import pytest
from harness import same

ROWS = 70
EXPRESSIONS_PER_SEED = 12
LONG_LIST = 300
INT, REAL, TEXT, BOOL = "bigint", "double", "varchar", "boolean"


@dataclass(frozen=True)
class ListOf:
    element: object


@dataclass(frozen=True)
class Pair:
    a: object
    b: object


COLUMNS = {
    "n": INT,
    "x": REAL,
    "t": TEXT,
    "ns": ListOf(INT),
    "ms": ListOf(INT),
    "xs": ListOf(REAL),
    "ts": ListOf(TEXT),
    "bs": ListOf(BOOL),
    "nss": ListOf(ListOf(INT)),
    "ps": ListOf(Pair(INT, TEXT)),
    "qs": ListOf(Pair(REAL, ListOf(INT))),
    "s": Pair(INT, ListOf(REAL)),
}


def arrow_type(type_):
    if isinstance(type_, ListOf):
        return pa.list_(arrow_type(type_.element))
    if isinstance(type_, Pair):
        return pa.struct({"a": arrow_type(type_.a), "b": arrow_type(type_.b)})
    return {INT: pa.int64(), REAL: pa.float64(), TEXT: pa.string(), BOOL: pa.bool_()}[type_]


def random_value(random, type_, nulls):
    if random.random() < nulls:
        return None
    if isinstance(type_, ListOf):
        length = random.choice([0, 1, 2, 3, 3, 4, 6])
        return [random_value(random, type_.element, nulls) for _ in range(length)]
    if isinstance(type_, Pair):
        return {name: random_value(random, getattr(type_, name), nulls) for name in "ab"}
    number = random.randint(-6, 6)
    # Quarters add up exactly in any order.
    return {INT: number, REAL: number / 4, TEXT: "pq"[number % 2] * abs(number), BOOL: number > 0}[
        type_
    ]


def random_table(random):
    columns = {"id": pa.array(range(ROWS))}
    for name, type_ in COLUMNS.items():
        nulls = random.choice([0, 0.15])
        values = [random_value(random, type_, nulls) for _ in range(ROWS + 2)]
        if isinstance(type_, ListOf):
            values[2] = values[-1] = []
        columns[name] = pa.array(values, arrow_type(type_)).slice(2)
    long = [
        [random.randint(-99, 99) for _ in range(LONG_LIST if n == 9 else 2)] for n in range(ROWS)
    ]
    return pa.table(columns | {"long": long})


@dataclass(frozen=True)
class Term:
    type: object
    ours: str
    theirs: str
    growth: int = 0  # how often lists were multiplied together to make it


def term(type_, ours, *parts, theirs=None, grows=0):
    return Term(
        type_,
        ours.format(*(part.ours for part in parts)),
        (theirs or ours).format(*(part.theirs for part in parts)),
        max((part.growth for part in parts), default=0) + grows,
    )


class Writer:
    """Grows a pool of terms, each made of earlier ones."""

    def __init__(self, random, pool, names, depth=0):
        self.random, self.pool, self.names, self.depth = random, list(pool), names, depth

    def pick(self, fits):
        """A term of a type that fits, most likely a recent one."""
        found = [each for each in self.pool if fits(each.type) and len(each.theirs) < 700]
        return found[-1 - min(int(self.random.expovariate(0.6)), len(found) - 1)]

    def of(self, type_):
        return self.pick(lambda other: other == type_)

    def list(self, *elements):
        return self.pick(
            lambda t: isinstance(t, ListOf) and (not elements or t.element in elements)
        )

    def grow(self, steps):
        makers = [self.scalar, self.scalar, self.structure, self.reshape, self.reduce]
        makers += [self.mapped, self.mapped, self.tuples] * (self.depth < 2)
        for _ in range(steps):
            self.pool.append(self.random.choice(makers)())
        return self.pool[-1]

    def test(self):
        left = self.pick(lambda t: t in (INT, REAL, TEXT))
        right = self.random.choice([each for each in self.pool if each.type == left.type])
        return term(BOOL, f"({{}} {self.random.choice(['<', '>=', '<>'])} {{}})", left, right)

    def place(self):
        number = term(INT, f"({self.random.randint(-4, 4)})::bigint")
        return self.random.choice([number, number, self.of(INT)])

    def scalar(self):
        last = self.pick(lambda _: True)
        other = self.random.choice([each for each in self.pool if each.type == last.type])
        return self.random.choice(
            [
                self.test(),
                term(INT, "({} + {})", self.of(INT), self.place()),
                term(REAL, "pow({}, 1)", self.of(REAL)),
                term(TEXT, "({} || 'p')", self.of(TEXT)),
                term(BOOL, "({} is not distinct from {})", last, other),
                term(BOOL, "({} < {})", last, other),
                term(last.type, "coalesce({}, {})", last, other),
                term(last.type, "(case when {} then {} else {} end)", self.test(), last, other),
                term(last.type, "(case when {} then {} end)", self.test(), last),
            ]
        )

    def structure(self):
        a, b, pair = (
            self.pick(lambda _: True),
            self.of(INT),
            self.pick(lambda t: isinstance(t, Pair)),
        )
        field = self.random.choice("ab")
        return self.random.choice(
            [
                term(Pair(a.type, INT), "{{'a': {}, 'b': {}}}", a, b),
                term(ListOf(a.type), "[{}, null, {}]", a, self.of(a.type)),
                term(ListOf(INT), "[3, 1, null, -4, 1, 5]::bigint[]"),
                *[term(getattr(pair.type, field), f"({{}}).{field}", pair)] * 3,
            ]
        )

    def reshape(self):
        any_, flat = self.list(), self.list(INT, REAL, TEXT, BOOL)
        lists = self.pick(lambda t: isinstance(getattr(t, "element", None), ListOf))
        order = self.random.choice(["'asc'", "'desc'", "'asc', 'nulls first'"])
        return self.random.choice(
            [
                term(any_.type.element, "({})[{}]", any_, self.place()),
                term(any_.type, "({})[{}:{}]", any_, self.place(), self.place()),
                term(any_.type, "list_concat({}, {})", any_, self.of(any_.type)),
                term(flat.type, f"list_sort({{}}, {order})", flat),
                term(lists.type.element, "flatten({})", lists),
                term(ListOf(REAL), "({})::double[]", self.list(INT)),
            ]
        )

    def reduce(self):
        numbers, flat = self.list(INT, REAL), self.list(INT, REAL, TEXT, BOOL)
        end, element = self.random.choice(["min", "max"]), flat.type.element
        position = f"list_position({{0}}, coalesce(list_{end}({{0}})))::bigint"
        position = f"(case when list_{end}({{0}}) is not null then {position} end)"
        return self.random.choice(
            [
                term(INT, "len({})", self.list()),
                term(numbers.type.element, f"list_sum({{}})::{numbers.type.element}", numbers),
                term(REAL, "floor(list_avg({}))", numbers),
                term(element, f"list_{end}({{}})", flat),
                term(INT, f"list_arg{end}({{}})", flat, theirs=position),
                term(BOOL, f"list_bool_{self.random.choice(['or', 'and'])}({{}})", self.list(BOOL)),
                term(BOOL, "list_contains({}, {})", numbers, self.of(numbers.type.element)),
            ]
        )

    def mapped(self):
        source, (v, i, k) = self.list(), (f"v{next(self.names)}" for _ in range(3))
        element = source.type.element
        own = [term(INT, f"{i}::bigint")] * self.random.randint(0, 1) + [term(element, v)]
        if isinstance(element, Pair):
            own += [term(getattr(element, field), f"{v}.{field}") for field in "ab"]
        inner = Writer(self.random, self.pool + own, self.names, self.depth + 1)
        body = inner.grow(self.random.randint(0, 3))
        test, key = inner.test(), inner.pick(lambda t: t in (INT, REAL, TEXT))
        call, end = f"({{0}}, lambda {v}, {i}: {{1}})", self.random.choice(["min", "max"])
        count, keys = f"len(list_filter{call})", f"list_transform{call}"
        best = f"list_transform([{keys}], lambda {k}: case when list_{end}({k}) is not null "
        best += f"then list_position({k}, list_{end}({k})) end)[1]"
        return self.random.choice(
            [
                *[term(ListOf(body.type), keys, source, body)] * 3,
                *[term(source.type, f"list_filter{call}", source, test)] * 3,
                term(INT, f"list_count_if{call}", source, test, theirs=count),
                term(BOOL, f"list_any{call}", source, test, theirs=f"({count} > 0)"),
                term(BOOL, f"list_all{call}", source, test, theirs=f"({count} = len({{0}}))"),
                term(element, f"list_{end}_by{call}", source, key, theirs=f"({{0}})[{best}]"),
            ]
        )

    def tuples(self):
        a, b = (self.list(), self.list())
        if a.growth or b.growth:
            return self.reduce()
        p, q, i, j = (f"v{next(self.names)}" for _ in range(4))
        pair = f"{{{{'a': {p}, 'b': {q}}}}}"
        row = f"list_transform(%s, lambda {q}: {pair})"
        product = f"flatten(list_transform({{0}}, lambda {p}, {i}: {row}))"
        mixed = ListOf(Pair(a.type.element, b.type.element))
        twins = ListOf(Pair(a.type.element, a.type.element))
        both = f"(case when {{1}} is not null then {product % '{1}'} end)"
        zipped = f"list_transform({{0}}, lambda {p}, {j}: {{{{'a': {p}, 'b': {j}::bigint}}}})"
        return self.random.choice(
            [
                term(
                    twins, "combinations({}, 2)", a, theirs=product % f"({{0}})[{i} + 1:]", grows=1
                ),
                term(mixed, "cartesian({}, {})", a, b, theirs=both, grows=1),
                term(
                    ListOf(Pair(a.type.element, INT)),
                    f"zip(a := {{0}}, b := list_transform({{0}}, ({p}, {j}) -> {j}))",
                    a,
                    theirs=zipped,
                ),
            ]
        )


@contextlib.contextmanager
def uploaded(server, table):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    server.put("/tables/ragged", sink.getvalue()).ok()
    try:
        with duckdb.connect() as database:
            database.register("source", table)
            database.execute("create table ragged as from source")
            yield database
    finally:
        server.delete("/tables/ragged").ok()


def agree(server, database, ours, theirs, condition="true"):
    steps = [{"derive": [f"{ours} as answer"]}, {"filter": condition}, {"select": ["answer"]}]
    reply = server.plan({"from": "ragged", "steps": steps})
    assert reply.status == 200, f"{ours}: {reply.text}"
    want = database.execute(f"select {theirs} from ragged where {condition} order by id").fetchall()
    for number, (got, wanted) in enumerate(zip(reply.json["rows"], want, strict=True)):
        assert same(got, list(wanted)), f"{ours} in row {number} is {got}, not {wanted}"


@pytest.mark.seeds(12)
def test_random_expressions(server, seed):
    random = Random(seed)
    with uploaded(server, random_table(random)) as database:
        for _ in range(EXPRESSIONS_PER_SEED):
            pool = [term(type_, name) for name, type_ in COLUMNS.items()]
            writer = Writer(random, random.sample(pool, len(pool)), itertools.count())
            writer.grow(random.randint(3, 12))
            last = max(writer.pool, key=lambda each: len(each.ours))
            agree(server, database, last.ours, last.theirs, random.choice(["true", "id % 3 <> 1"]))


def test_one_long_list_among_short_ones(server):
    with uploaded(server, random_table(Random(0))) as database:
        check = functools.partial(agree, server, database)
        for text in (
            "list_sort(long)",
            "list_filter(long, lambda v: v > list_avg(long))",
            "list_transform(long, lambda v, i: list_filter(long, lambda w: w > 0)[i])",
            "list_sort(list_transform(long, lambda v: v::varchar), 'desc')",
        ):
            check(text, text)
        check(
            "list_count_if(combinations(long, 2), p -> p.a < p.b)",
            "list_sum(list_transform(long, lambda a, i: "
            "len(list_filter(long[i + 1:], lambda b: a < b))))",
        )
