"""Seeded random expressions that have one right answer and raise no error.

Each value carries a bound on its size, so that nothing overflows, and knows whether it is exact.
A float that depends on the order of a sum, or on a maths library, is only ever put in a result.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from oracle.compare import kind_of
from oracle.translate import literal

NUMBERS = ("int", "decimal", "float")
MOMENTS = ("date", "timestamp")
FLAT = (*NUMBERS, *MOMENTS, "bool", "string", "time", "binary")
COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
TAME = 1e9
PATTERNS = ["%", "a%", "%b", "%a%b%", "_", "_%é%", "%1_", "%it's%", "https://%", "%日_%", ""]
NEEDLES = ["a", "ab", "", "é", "1", " ", "%"]


@dataclass(frozen=True)
class Value:
    text: str
    kind: str
    bound: float = math.inf  # of the magnitude, leaving out NaN and the infinities
    scale: int = 0
    finite: bool = False
    exact: bool = True
    unique: bool = False
    samples: tuple[Any, ...] = ()  # values that it may take, as parameters would give them
    element: "Value | None" = None
    family: str = ""  # values of one family match often, so they make good join keys

    def named(self, name: str) -> "Value":
        return replace(self, text=name)


def describe(name: str, values: pa.ChunkedArray, random: Random) -> Value:
    """What the generator must know of a table's column."""
    kind, present = kind_of(values.type), values.drop_null()
    if kind == "list":
        return Value(name, kind, element=describe(name, pc.list_flatten(present), random))
    rows = [random.randrange(len(present)) for _ in range(8)] if len(present) else []
    some = present.take(pa.array(rows, pa.int64()))
    samples = () if kind in ("binary", "bool") else tuple(some.cast(pa.string()).to_pylist())
    suffix = name.partition("_")[2]
    value = Value(
        name,
        kind,
        samples=tuple(sample.removesuffix("Z") for sample in samples if "\0" not in sample),
        unique=suffix == "id",
        family=suffix if suffix in ("id", "k0", "k1") else "",
    )
    if kind not in NUMBERS:
        return value
    numbers = present.cast(pa.float64(), safe=False)
    finite = numbers.filter(pc.is_finite(numbers))
    # Arithmetic on a uint64 is decimal, which DuckDB's is not.
    bound = math.inf if values.type == pa.uint64() else pc.max(pc.abs(finite)).as_py() or 1
    scale = getattr(values.type, "scale", 0)
    return replace(value, bound=bound, scale=scale, finite=len(finite) == len(numbers))


class Expressions:
    """Makes expressions over `columns`, and records the choices of each parameter in `params`."""

    def __init__(self, random: Random, columns: Sequence[Value], params: dict[str, Any]) -> None:
        self.random, self.params = random, params
        self.columns = [column for column in columns if column.exact]

    def column(self, *kinds: str, where: Callable[[Value], bool] = lambda _: True) -> Value | None:
        found = [column for column in self.columns if column.kind in kinds and where(column)]
        return self.random.choice(found) if found else None

    def any(self, depth: int) -> Value:
        """An exact flat value."""
        if depth == 0 or self.random.random() < 0.4:
            return self.column(*FLAT) or self.number(0)
        makers = [self.number, self.number, self.string, self.moment, self.predicate, self.choice]
        return self.random.choice(makers)(depth)

    def constant_for(self, value: Value) -> str:
        """A literal or a parameter to compare `value` with."""
        samples = list(value.samples)
        if value.kind in NUMBERS and (not samples or self.random.random() < 0.2):
            samples = ["0", "1", "-1", "7", "2.5", "-0.25", "300", "100000"]
        samples = samples or {"string": NEEDLES, "date": ["2000-02-29"]}.get(value.kind, [])
        if not samples:
            other = self.column(value.kind)
            return other.text if other else "null"
        choices: list[Any] = samples
        # DuckDB rounds a decimal of more than seven digits to the wrong float32 at times.
        most_digits = 7 if value.kind == "float" else 14
        if value.kind in NUMBERS and all(_is_number(text, most_digits) for text in samples):
            choices = [float(sample) if "." in sample else int(sample) for sample in samples]
        elif value.kind in NUMBERS:
            type_ = {"int": "decimal(38,0)", "decimal": f"decimal(38,{value.scale})"}
            return f"'{self.random.choice(samples)}'::{type_.get(value.kind, 'double')}"
        if self.random.random() < 0.3:
            name = f"p{len(self.params)}"
            self.params[name] = choices
            return f"${name}"
        prefix = f"{value.kind} " if value.kind in MOMENTS else ""
        return prefix + literal(self.random.choice(choices))

    def predicate(self, depth: int) -> Value:
        return Value(f"({self._predicate(depth)})", "bool")

    def _predicate(self, depth: int) -> str:
        choice, below = self.random.choice, max(depth - 1, 0)
        if depth and self.random.random() < 0.4:
            left, right = self.predicate(below).text, self.predicate(below).text
            return choice([f"{left} and {right}", f"{left} or {right}", f"not {left}"])
        value = self.any(below)
        text = value.text
        match choice(["compare"] * 4 + ["between", "in", "null", "distinct", "columns", "own"]):
            case "between":
                ends = f"{self.constant_for(value)} and {self.constant_for(value)}"
                return f"{text} {choice(['', 'not '])}between {ends}"
            case "in":
                members = [self.constant_for(value) for _ in range(choice([1, 3, 9]))]
                members += ["null"] * (self.random.random() < 0.15)
                return f"{text} {choice(['', 'not '])}in ({', '.join(members)})"
            case "null":
                return f"{text} is {choice(['', 'not ', 'not '])}null"
            case "distinct":
                return f"{text} is {choice(['', 'not '])}distinct from {self.constant_for(value)}"
            case "columns" if other := self.column(value.kind):
                return f"{text} {choice(COMPARISONS)} {other.text}"
            case _ if value.kind == "bool":
                return text
            case "own" | "compare" if value.kind == "string" and self.random.random() < 0.6:
                test = choice(["starts_with", "ends_with", "contains"])
                like = f"{text} {choice(['like', 'not like', 'ilike'])} {literal(choice(PATTERNS))}"
                return choice([like, f"{test}({text}, {literal(choice(NEEDLES))})"])
            case "own" if value.kind == "float":
                return f"{choice(['isnan', 'isfinite'])}({text})"
        return f"{text} {choice(COMPARISONS)} {self.constant_for(value)}"

    def choice(self, depth: int) -> Value:
        """One of two values of a kind."""
        first = self.any(depth - 1)
        # Between types of one kind, the rules of conversion would decide the answer.
        second = first
        if first.kind in ("string", "date", "bool") or (first.kind == "int" and first.bound < TAME):
            second = (
                self.column(first.kind, where=lambda c: c.kind != "int" or c.bound < TAME) or first
            )
        a, b, condition = first.text, second.text, self.predicate(depth - 1).text
        forms = [f"coalesce({a}, {b})", f"nullif({a}, {b})", f"least({a}, {b})"]
        forms += [f"greatest({a}, {b})", f"(case when {condition} then {a} end)"]
        forms += [f"(case when {condition} then {a} else {b} end)"] * 2
        bound, finite = max(first.bound, second.bound), first.finite and second.finite
        text = self.random.choice(forms)
        return replace(first, text=text, bound=bound, finite=finite, unique=False)

    def number(self, depth: int) -> Value:
        """An exact number small enough for more arithmetic."""
        choice = self.random.choice
        if depth == 0:
            small = choice([2, 3, 10, -7])
            constant = Value(f"({small})", "int", 10, finite=True)
            return self.column(*NUMBERS, where=lambda c: c.bound < TAME) or constant
        left = self.number(depth - 1)
        match choice(["binary", "binary", "binary", "unary", "other"]):
            case "unary":
                forms = ["(-{})", "abs({})"] + ["floor({})", "ceil({})"] * (left.kind != "int")
                forms += ["round({}, 1)"] * (left.kind == "decimal")
                text = choice(forms).format(left.text)
                return Value(text, left.kind, left.bound + 1, left.scale, left.finite)
            case "other":
                return self._count_of(depth - 1)
        constants = [Value("3", "int", 3, 0, True), Value("0.25", "decimal", 1, 2, True)]
        return _arithmetic(left, choice([self.number(depth - 1), choice(constants)]), self.random)

    def _count_of(self, depth: int) -> Value:
        choice = self.random.choice
        moment, string = self.moment(depth).text, self.string(depth).text
        part = choice(["year", "month", "day", "dayofweek", "hour", "minute"])
        unit = choice(["day", "month", "year"])
        forms = [f"{part}({moment})", f"date_diff('{unit}', date '2000-01-31', {moment})"]
        forms += [f"length({string})", f"strlen({string})", f"{self.predicate(depth).text}::bigint"]
        if items := self.column("list"):
            forms.append(f"len({items.text})")
        return Value(choice(forms), "int", 1e6, finite=True)

    def string(self, depth: int) -> Value:
        choice = self.random.choice
        if depth == 0:
            return self.column("string") or Value("'ab é'", "string")
        inner, needle = self.string(depth - 1), literal(choice(NEEDLES))
        text = inner.text
        forms = [f"{name}({text})" for name in ("lower", "upper", "trim")]
        forms += [f"substring({text}, {choice([1, 2, 5, -3])}, {choice([0, 1, 2, 9])})"] * 2
        forms += [f"({text} || {self.string(0).text})", f"replace({text}, {needle}, 'xy')"]
        forms += [f"split_part({text}, {needle}, {choice([1, 2])})"]
        if other := self.column("int", "date", "bool"):
            forms.append(f"cast({other.text} as varchar)")
        return Value(choice(forms), "string", samples=inner.samples)

    def moment(self, depth: int) -> Value:
        choice = self.random.choice
        if depth == 0:
            return self.column(*MOMENTS) or Value("date '2024-02-29'", "date")
        inner = self.moment(depth - 1)
        days = tuple(sample[:10] for sample in inner.samples)
        unit = choice(["year", "month", "day", "hour"])
        if self.random.random() < 0.3:
            return Value(f"({inner.text}::date + {choice([0, 1, 366])})", "date", samples=days)
        shifted = f"({inner.text} {choice('+-')} interval {choice([1, 13])} {unit})"
        text = choice([shifted, f"date_trunc('{unit}', {inner.text}::timestamp)"])
        return Value(text, "timestamp", samples=days)

    def inexact(self) -> Value:
        x, y = self.number(1), self.number(0)
        forms = [f"{x.text} / (abs({y.text}) + 1)", f"sqrt(abs({x.text}))", f"atan({x.text})"]
        forms += [f"ln(abs({x.text}) + 1)", f"{x.text}::double", f"pow({y.text}, 2)"]
        return Value(self.random.choice(forms), "float", exact=False)


def _is_number(text: str, most_digits: int) -> bool:
    digits = text.lstrip("-").replace(".", "")
    return digits.isdigit() and len(digits) <= most_digits


def _arithmetic(left: Value, right: Value, random: Random) -> Value:
    kind = max(left.kind, right.kind, key=NUMBERS.index)
    if kind == "float" and "decimal" in (left.kind, right.kind) and right.text != "0.25":
        return left
    operator = random.choice(["+", "-", "*"] + ["//", "%"] * (kind == "int"))
    product = operator == "*"
    bound = left.bound * right.bound if product else left.bound + right.bound
    scale = left.scale + right.scale if product else max(left.scale, right.scale)
    if bound > 1e17 or scale > 12:
        return left
    text = f"({left.text} {operator} {right.text})"
    return Value(text, kind, bound, scale, left.finite and right.finite)
