"""Seeded random plans with one right answer, over the tables of `tables.dataset`."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

import pyarrow as pa
from harness import Plan

from oracle.expressions import COMPARISONS, FLAT, NUMBERS, TAME, Expressions, Value, describe

MAX_PAIRS = 1_500_000
MAX_COLUMNS = 16


@dataclass
class Relation:
    """A plan under construction."""

    source: str | Plan
    columns: list[Value]
    most_rows: int
    ordered: bool = True
    steps: list[Plan] = field(default_factory=list)

    def plan(self) -> Plan:
        return {"from": self.source, "steps": self.steps}


@dataclass
class Case:
    plan: Plan
    ordered: bool
    other_params: dict[str, Any]


class Plans:
    def __init__(self, seed: int, tables: dict[str, pa.Table]) -> None:
        self.random = Random(seed)
        self.tables = {
            name: Relation(
                name,
                [describe(key, table[key], self.random) for key in table.column_names],
                table.num_rows,
            )
            for name, table in tables.items()
        }
        self._start()

    def _start(self) -> None:
        self.params: dict[str, Any] = {}
        self.named: dict[str, Plan] = {}
        self.shared: list[Relation] = []
        self.names = (f"c{n}" for n in itertools.count())

    def case(self) -> Case:
        self._start()
        choice = self.random.choice
        relation = self._grow(self._table(choice(["a", "a", None])), choice([1, 2, 3, 3, 4, 5]))
        if self.random.random() < 0.85:
            self._select(relation, last=True)
        plan = relation.plan()
        if self.named:
            plan["with"] = self.named
        first, second = ({k: choice(v) for k, v in self.params.items()} for _ in range(2))
        return Case(plan | {"params": first} if first else plan, relation.ordered, second)

    def _table(self, name: str | None = None) -> Relation:
        return replace(self.tables[name or self.random.choice(list(self.tables))], steps=[])

    def _grow(self, relation: Relation, steps: int, nested: bool = False) -> Relation:
        makers: list[Callable[[Relation], None]] = [self._filter] * 4
        makers += [self._aggregate] * 3 + [self._sort] * 2
        makers += [self._derive] * 2 + [self._select, self._limit]
        if not nested:
            makers += [self._join] * 5 + [self._union, self._unnest, self._histogram]
        for _ in range(steps):
            self.random.choice(makers)(relation)
        return relation

    def _over(self, *relations: Relation) -> Expressions:
        return Expressions(self.random, [c for r in relations for c in r.columns], self.params)

    def _name(self, values: list[Value]) -> tuple[list[str], list[Value]]:
        """The entries of a step that computes `values`, and the columns that it gives."""
        columns = [value.named(next(self.names)) for value in values]
        return [f"{v.text} as {c.text}" for v, c in zip(values, columns, strict=True)], columns

    def _some(self, columns: list[Value], most: int) -> list[Value]:
        return self.random.sample(columns, self.random.randint(1, min(most, len(columns))))

    def _filter(self, relation: Relation) -> None:
        relation.steps.append(
            {"filter": self._over(relation).predicate(self.random.randint(0, 2)).text}
        )

    def _derive(self, relation: Relation) -> None:
        entries = []
        for _ in range(self.random.randint(1, 3)):
            value, columns = self._over(relation).any(2), list(relation.columns)
            place = self.random.randrange(len(columns))
            if self.random.random() < 0.2 and "." not in columns[place].text:
                columns[place] = new = value.named(columns[place].text)
            else:
                columns.append(new := value.named(next(self.names)))
            entries.append(f"{value.text} as {new.text}")
            relation.columns = columns
        relation.steps.append({"derive": entries})

    def _select(self, relation: Relation, last: bool = False) -> None:
        over = self._over(relation)
        # What earlier steps computed comes last, and is what a result should show.
        values = relation.columns[-4:] if last else []
        values += self._some(relation.columns, 3 if last else 6)
        values += [over.any(2) for _ in range(self.random.randint(0, 2))]
        if last and self.random.random() < 0.2:
            values.append(over.inexact())
        entries, relation.columns = self._name(values)
        relation.steps.append({"select": entries})

    def _aggregate_call(self, over: Expressions, rows: int) -> Value:
        choice = self.random.choice
        where = f" filter (where {over.predicate(0).text})" if self.random.random() < 0.2 else ""
        value, number = over.any(1), over.number(choice([0, 0, 1, 2]))
        count = Value(f"count(*){where}", "int", rows + 1, finite=True)
        steady = number.finite and number.bound < TAME
        function = choice(
            ["count", "count", "distinct", "sum", "sum", "sum", "wide sum", "avg", "min", "max"]
            + ["var_samp", "stddev_samp", "bool_and", "bool_or", "arg_min", "arg_max", "quantile"]
        )
        match function:
            case "count" | "distinct" if self.random.random() < 0.7:
                distinct = "distinct " * (function == "distinct")
                return count.named(f"count({distinct}{value.text}){where}")
            case "sum":
                text, exact = f"sum({number.text}){where}", number.kind != "float"
                # A sum of integers may be a decimal here, and so behave differently later.
                bound = number.bound * rows if number.kind == "decimal" else float("inf")
                return Value(text, number.kind, bound, number.scale, exact=exact)
            case "wide sum" if wide := over.column("int"):
                return Value(f"sum({wide.text}){where}", "int")
            case "avg":
                return Value(f"avg({number.text}){where}", "float", exact=False)
            case "var_samp" | "stddev_samp" if steady and number.bound < 1e5:
                return Value(f"{function}({number.text}){where}", "float", exact=False)
            case "quantile" if steady:
                call = choice(["median({})", "quantile_cont({}, 0.25)", "quantile_cont({}, 0.9)"])
                text = number.text if number.kind == "int" else f"{number.text}::double"
                return Value(call.format(text) + where, "float", exact=False)
            case "min" | "max":
                return replace(value, text=f"{function}({value.text}){where}", unique=False)
            case "bool_and" | "bool_or":
                return Value(f"{function}({over.predicate(1).text}){where}", "bool")
            case "arg_min" | "arg_max" if order := over.column(*FLAT, where=lambda c: c.unique):
                text = f"{function}({value.text}, {order.text}){where}"
                return replace(value, text=text, unique=False)
        return count

    def _aggregate(self, relation: Relation, keys: list[Value] | None = None) -> None:
        over, choice = self._over(relation), self.random.choice
        if keys is None:
            keys = [over.any(choice([0, 0, 1])) for _ in range(choice([0, 1, 1, 1, 2, 3]))]
        calls = self.random.randint(0 if keys else 1, 4)
        values = [self._aggregate_call(over, relation.most_rows) for _ in range(calls)]
        by, key_columns = self._name([replace(key, unique=False) for key in keys])
        entries, value_columns = self._name(values)
        relation.steps.append({"aggregate": entries, "by": by} if by else {"aggregate": entries})
        relation.columns, relation.ordered = key_columns + value_columns, not keys
        relation.most_rows = relation.most_rows if keys else 1

    def _histogram(self, relation: Relation) -> None:
        over, choice = self._over(relation), self.random.choice
        bins, low = choice([1, 7, 50]), choice([0, -100, 0.5, -1000])
        step: Plan = {"bins": bins, "range": [low, low + choice([1, 200, 3000])]}
        items = over.column("list", where=lambda c: bool(c.element and c.element.kind in NUMBERS))
        value = over.column("int", "float") or Value("1", "int")
        columns = [Value("low", "float"), Value("high", "float"), Value("count", "int")]
        if relation.most_rows * bins > 10 * MAX_PAIRS:
            return
        if items and self.random.random() < 0.3:
            value = items
        elif self.random.random() < 0.3 and relation.most_rows < 2000:
            key = over.column("bool", "string", "int", "date")
            if key and "." not in key.text:
                step["by"], columns = [key.text], [replace(key, unique=False), *columns]
        if self.random.random() < 0.3 and (weight := over.number(0)).finite:
            step["weight"], columns[-1] = weight.text, Value("count", "float", exact=False)
        relation.steps.append({"histogram": value.text} | step)
        relation.columns, relation.ordered = columns, "by" not in step
        relation.most_rows = (bins + 2) * (relation.most_rows if "by" in step else 1)
        self._rename(relation)

    def _sort(self, relation: Relation) -> None:
        choice = self.random.choice
        if relation.ordered:
            keys = [
                self._over(relation).any(choice([0, 0, 1])) for _ in range(choice([1, 1, 2, 3]))
            ]
        else:
            # The order of ties is unknown, so every column that stays must be a key.
            exact = [c for c in relation.columns if c.exact and c.kind in FLAT]
            if not exact:
                return
            entries, keys = self._name(self._some(exact, 4))
            relation.steps.append({"select": entries})
            relation.columns = keys
        names = {column.text for column in relation.columns}
        keys = [key for key in keys if any(name in key.text for name in names)]
        if keys:
            ways = ["", "", " desc", " nulls first", " desc nulls first"]
            relation.steps.append({"sort": [key.text + choice(ways) for key in keys]})
            relation.ordered = True
            if self.random.random() < 0.5:
                self._limit(relation)

    def _limit(self, relation: Relation) -> None:
        if not relation.ordered:
            self._sort(relation)
            return
        choice, rows = self.random.choice, relation.most_rows
        limit = {"limit": choice([0, 1, 5, 10, 10, 100, 1024, 1500, rows // 2, rows])}
        offset = {"offset": choice([1, 3, 3, 31, 1023, 1025, rows // 3, max(rows - 2, 0)])}
        step = choice([limit, limit, offset, limit | offset])
        relation.steps.append(step)
        relation.most_rows = min(rows, step.get("limit", rows))

    def _unnest(self, relation: Relation) -> None:
        items = self._over(relation).column("list")
        if items and items.element and relation.most_rows < MAX_PAIRS:
            element = replace(items.element, text=next(self.names), unique=False)
            relation.steps.append({"unnest": items.text, "as": element.text})
            relation.columns = [*_repeated(relation.columns), element]
            relation.most_rows *= 3

    def _rename(self, relation: Relation) -> None:
        entries, relation.columns = self._name(relation.columns[-MAX_COLUMNS:])
        relation.steps.append({"select": entries})

    def _other(self) -> Relation:
        """A second source: a table, a nested plan, or a `with` entry that may be read twice."""
        if self.shared and self.random.random() < 0.6:
            return replace(self.random.choice(self.shared), steps=[])
        other = self._grow(self._table(), self.random.choice([0, 0, 1, 1, 2]), nested=True)
        if self.random.random() < 0.3:
            name = f"w{len(self.named)}"
            self.named[name] = other.plan()
            self.shared.append(replace(other, source=name))
            return replace(other, source=name, steps=[])
        return other

    def _union(self, relation: Relation) -> None:
        """Appends some of the relation's own rows, with other columns in another order."""
        if any("." in column.text for column in relation.columns):
            self._rename(relation)
        other = replace(relation, steps=list(relation.steps))
        if self.random.random() < 0.5:
            name = f"w{len(self.named)}"
            self.named[name] = other.plan()
            relation.source, relation.steps, other.source, other.steps = name, [], name, []
        self._filter(other)
        other.columns = self._some(other.columns, MAX_COLUMNS)
        other.steps.append({"select": [column.text for column in other.columns]})
        entries, added = self._name([self._over(other).any(1)])
        other.steps.append({"derive": entries})
        relation.steps.append({"union": other.plan()})
        relation.columns = _repeated(relation.columns + added)
        relation.most_rows *= 2

    def _key_pairs(self, left: Relation, right: Relation) -> list[tuple[Value, Value]]:
        pairs = [
            (a, b)
            for a, b in itertools.product(left.columns, right.columns)
            if a.kind == b.kind and a.kind in FLAT and a.exact and b.exact
        ]
        related = [(a, b) for a, b in pairs if a.family and a.family == b.family]
        pairs = related if related and self.random.random() < 0.85 else pairs
        return self.random.sample(pairs, min(len(pairs), self.random.choice([1, 1, 1, 2])))

    def _join(self, left: Relation) -> None:
        choice, right = self.random.choice, self._other()
        how = choice(["inner", "inner", "inner", "left", "left", "full", "semi", "anti", "cross"])
        pairs = (
            self._key_pairs(left, right) if how != "cross" and self.random.random() < 0.93 else []
        )
        most_rows = left.most_rows * right.most_rows
        if pairs and any(b.unique for _, b in pairs):
            most_rows = left.most_rows
        elif pairs and most_rows > MAX_PAIRS:
            self._aggregate(right, [b for _, b in pairs])
            pairs, most_rows = (
                [(a, b) for (a, _), b in zip(pairs, right.columns, strict=False)],
                left.most_rows,
            )
        elif most_rows > MAX_PAIRS // 10 and not pairs:
            return
        step = self._join_step(left, right, pairs, how)
        left.steps.append(step | {"how": how})
        left.ordered = False
        if how not in ("semi", "anti"):
            left.columns = _repeated(left.columns + right.columns)
            left.most_rows = most_rows + (left.most_rows + right.most_rows) * (
                how in ("left", "full")
            )
        if "as" in step and self.random.random() < 0.7:
            self._rename(left)

    def _join_step(
        self, left: Relation, right: Relation, pairs: list[tuple[Value, Value]], how: str
    ) -> Plan:
        """Also gives `right.columns` the names that they have after the join."""
        choice = self.random.choice
        a, b = pairs[0] if pairs else (None, None)
        if (
            a
            and b
            and len(pairs) == 1
            and a.family == b.family != ""
            and self.random.random() < 0.2
        ):
            if not any("." in column.text for column in left.columns):
                entries, columns = self._name(self._some(right.columns, 4))
                right.steps.append({"select": [f"{b.text} as {a.text}", *entries]})
                right.columns = columns
                merged = replace(a, bound=max(a.bound, b.bound), finite=a.finite and b.finite)
                left.columns = [merged if column is a else column for column in left.columns]
                return {"join": right.plan(), "using": [a.text]}
        step: Plan = {}
        before = right.columns
        if self.random.random() < 0.3:
            step["as"] = alias = next(self.names).replace("c", "r")
            right.columns = [column.named(f"{alias}.{column.text}") for column in before]
        elif {column.text for column in left.columns} & {column.text for column in before}:
            entries, right.columns = self._name(before)
            right.steps.append({"select": entries})
        step["join"] = right.plan() if right.steps else right.source
        names = {old.text: new.text for old, new in zip(before, right.columns, strict=True)}
        equal = "is not distinct from" if self.random.random() < 0.1 else "="
        terms = [f"{a.text} {equal} {names[b.text]}" for a, b in pairs]
        # With a further condition, DuckDB may try every pair of rows in all but an inner join.
        affordable = how == "inner" or left.most_rows * right.most_rows < 20 * MAX_PAIRS
        if how != "cross" and (not pairs or (affordable and self.random.random() < 0.35)):
            across = [
                f"{a.text} {choice(COMPARISONS[1:])} {b.text}"
                for a, b in self._key_pairs(left, right)
            ]
            others = [
                self._over(*sides).predicate(1).text for sides in ([left], [right], [left, right])
            ]
            terms.append(choice(across * 2 + others))
        return step | {"on": " and ".join(terms)} if terms else step


def _repeated(columns: list[Value]) -> list[Value]:
    return [replace(column, unique=False) for column in columns]
