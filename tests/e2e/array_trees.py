"""Random trees of encodings, and a plain decoder of them that shares nothing with the server."""

import base64
import bisect
import itertools
import random
from typing import Any

import numpy as np

Tree = Any
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
ORDER = (0, 4, 2, 6, 1, 5, 3, 7)
BLOCK = 1024


def bits_of(kind: str) -> int:
    return 8 * np.dtype(kind).itemsize


def wrap(value: int, kind: str) -> int:
    low = int(np.iinfo(kind).min)
    return (value - low) % (1 << bits_of(kind)) + low


def text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def lane_rows(bits: int, lane: int) -> list[int]:
    """Which values of a block a lane holds, in order."""
    return [ORDER[row // 8] * 16 + row % 8 * 128 + lane for row in range(bits)]


def pack(values: list[int], bits: int, width: int) -> bytes:
    values = values + [0] * (-len(values) % BLOCK)
    data = bytearray()
    for start in range(0, len(values), BLOCK):
        lanes = [
            sum(values[start + at] << row * width for row, at in enumerate(lane_rows(bits, lane)))
            for lane in range(BLOCK // bits)
        ]
        for word, lane in itertools.product(range(width), lanes):
            data += ((lane >> word * bits) % (1 << bits)).to_bytes(bits // 8, "little")
    return bytes(data)


def unpack(data: bytes, bits: int, width: int, count: int) -> list[int]:
    words = np.frombuffer(data, f"<u{bits // 8}").tolist()
    lanes, blocks = BLOCK // bits, -(-count // BLOCK)
    values = [0] * (blocks * BLOCK)
    for block, lane in itertools.product(range(blocks), range(lanes)):
        whole = sum(words[(block * width + w) * lanes + lane] << w * bits for w in range(width))
        for row, at in enumerate(lane_rows(bits, lane)):
            values[block * BLOCK + at] = (whole >> row * width) % (1 << width)
    return values[:count]


def spell(value: Any) -> Any:
    """A value as JSON can carry it."""
    if isinstance(value, float):
        return repr(value)
    return str(value) if isinstance(value, int) and value >= 1 << 63 else value


def read(value: Any, kind: str) -> Any:
    if value is None or kind not in INTEGERS + FLOATS:
        return value
    return float(value) if kind in FLOATS else int(value)


def alp_value(integer: int, e: int, f: int, kind: str) -> float:
    real = np.dtype(kind).type
    return float(real(integer) * real(f"1e{f}") * real(f"1e-{e}"))


def decode_leaf(tree: Tree) -> list[Any]:
    kind = tree["type"]
    match tree.get("encoding"):
        case None:
            return [read(value, kind) for value in tree["values"]]
        case "plain":
            return list(np.frombuffer(base64.b64decode(tree["data"]), kind).tolist())
        case "constant":
            return [read(tree["value"], kind)] * int(tree["length"])
        case "sequence":
            return [int(tree["base"]) + i * int(tree["step"]) for i in range(tree["length"])]
    count = tree["offset"] + tree["length"]
    packed = unpack(base64.b64decode(tree["data"]), bits_of(kind), tree["bit_width"], count)
    return [wrap(value, kind) for value in packed[tree["offset"] :]]


def decode_numbers(tree: Tree) -> tuple[str, list[Any]]:
    kind, child = decode(tree["child"])
    if tree["encoding"] == "for":
        return kind, [v if v is None else wrap(v + int(tree["reference"]), kind) for v in child]
    if tree["encoding"] == "zigzag":
        return kind[1:], [u if u is None else (u >> 1) ^ -(u & 1) for u in child]
    kind = kind.replace("int", "float")
    return kind, [n if n is None else alp_value(n, tree["e"], tree["f"], kind) for n in child]


def decode_branch(tree: Tree) -> tuple[str, list[Any]]:
    match tree["encoding"]:
        case "dict":
            kind, values = decode(tree["values"])
            return kind, [None if c is None else values[c] for c in decode(tree["codes"])[1]]
        case "runend":
            ends, (kind, values) = decode(tree["ends"])[1], decode(tree["values"])
            return kind, [values[bisect.bisect(ends, i)] for i in range(max(ends, default=0))]
        case "slice":
            kind, values = decode(tree["child"])
            return kind, values[tree["start"] : tree["stop"]]
        case "chunked":
            chunks = [decode(chunk) for chunk in tree["chunks"]]
            return chunks[0][0], [value for _, values in chunks for value in values]
        case "list":
            elements, offsets = decode(tree["elements"])[1], decode(tree["offsets"])[1]
            return "list", [elements[a:b] for a, b in itertools.pairwise(offsets)]
        case "struct":
            fields = {name: decode(field)[1] for name, field in tree["fields"].items()}
            rows = zip(*fields.values(), strict=True)
            return "struct", [dict(zip(fields, row, strict=True)) for row in rows]
    return decode_numbers(tree)


def decode(tree: Tree) -> tuple[str, list[Any]]:
    """A tree's type, as far as decoding needs it, and its values."""
    kind, values = (tree["type"], decode_leaf(tree)) if "type" in tree else decode_branch(tree)
    if patches := tree.get("patches"):
        rows = decode(patches["indices"])[1]
        for row, value in zip(rows, decode(patches["values"])[1], strict=True):
            values[row] = value
    if "validity" in tree:
        flags = decode(tree["validity"])[1]
        values = [value if flag else None for value, flag in zip(values, flags, strict=True)]
    return kind, values


class Maker:
    """Random values and trees of them. A kind is a type's name, `[kind]` or `{name: kind}`."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def kind(self, depth: int) -> Any:
        if depth and self.random.random() < 0.7:
            if self.random.random() < 0.6:
                return [self.kind(depth - 1)]
            return {"a": self.kind(depth - 1), "b": self.kind(0)}
        return self.random.choice([*INTEGERS, *FLOATS, *FLOATS, "bool", "string"])

    def value(self, kind: Any, bits: int = 6) -> Any:
        if isinstance(kind, list):
            return self.values(kind[0], self.random.randrange(4))
        if isinstance(kind, dict):
            return {name: self.values(field, 1)[0] for name, field in kind.items()}
        number = self.random.getrandbits(bits) - self.random.choice([0, 0, 0, 9])
        if kind in FLOATS:
            odd = self.random.choice(["nan", "-0.0", "inf", "1.401298464324817e-45"])
            return float(odd) if number % 31 == 0 else alp_value(number % 9999, 2, 0, kind)
        if kind in INTEGERS:
            return wrap(number, kind)
        return number % 2 == 0 if kind == "bool" else "aé"[: number % 3] + "x" * (number % 11)

    def values(self, kind: Any, length: int) -> list[Any]:
        bits, nulls = self.random.choice([1, 5, 13, 64]), self.random.choice([0, 0, 0.2])
        longest_run = self.random.choice([1, 1, 5, 900])
        values: list[Any] = []
        while len(values) < length:
            value = None if self.random.random() < nulls else self.value(kind, bits)
            values += [value] * self.random.randint(1, longest_run)
        return values[:length]

    def tree(self, kind: Any, values: list[Any], depth: int) -> Tree:
        nested = not isinstance(kind, str)
        if None in values and (nested or self.random.random() < 0.4) and self.random.random() < 0.7:
            return self.masked(kind, values, depth)
        ways = [self.leaf]
        if depth > 0:
            ways = [self.dictionary, self.runs, self.sliced, self.chunked, self.leaf]
            ways += [self.shifted] * (kind in INTEGERS) + [self.alp] * 2 * (kind in FLOATS)
            ways += [self.zigzag] * (kind in INTEGERS[:4])
        return self.random.choice(ways)(kind, values, depth - 1)

    def masked(self, kind: Any, values: list[Any], depth: int) -> Tree:
        filler = self.value(kind)
        tree = self.tree(kind, [filler if v is None else v for v in values], depth)
        if "validity" in tree:
            tree = {"encoding": "chunked", "chunks": [tree]}
        return tree | {"validity": self.tree("bool", [v is not None for v in values], depth - 1)}

    def indices(self, values: list[Any], depth: int) -> Tree:
        largest = max((value for value in values if value is not None), default=0)
        kind = self.random.choice([kind for kind in INTEGERS if largest <= np.iinfo(kind).max])
        return self.tree(kind, values, depth)

    def leaf(self, kind: Any, values: list[Any], depth: int) -> Tree:
        if not isinstance(kind, str):
            return (
                self.masked(kind, values, 0) if None in values else self.nest(kind, values, depth)
            )
        typed, choice = {"type": kind, "length": len(values)}, self.random.random()
        if values and len(set(map(repr, values))) == 1 and choice < 0.8:
            return typed | {"encoding": "constant", "value": spell(values[0])}
        if kind in INTEGERS and len(values) > 1 and None not in values:
            steps = {b - a for a, b in itertools.pairwise(values)}
            if len(steps) == 1:
                fields = {"base": spell(values[0]), "step": str(steps.pop())}
                return typed | {"encoding": "sequence"} | fields
        if kind in INTEGERS and choice < 0.6:
            return typed | self.bitpacked(kind, values, depth)
        if kind != "string" and None not in values and choice < 0.8:
            return {
                "encoding": "plain",
                "type": kind,
                "data": text(np.array(values, kind).tobytes()),
            }
        return {"type": kind, "values": [spell(value) for value in values]}

    def nest(self, kind: Any, values: list[Any], depth: int) -> Tree:
        if isinstance(kind, dict):
            fields = {
                name: self.tree(kind[name], [v[name] for v in values], depth) for name in kind
            }
            return {"encoding": "struct", "fields": fields}
        before, after = (self.values(kind[0], self.random.choice([0, 3])) for _ in range(2))
        offsets = list(itertools.accumulate(map(len, values), initial=len(before)))
        elements = self.tree(kind[0], [*before, *itertools.chain(*values), *after], depth)
        return {"encoding": "list", "offsets": self.indices(offsets, depth), "elements": elements}

    def patches(self, kind: str, values: list[Any], rows: list[int], depth: int) -> Tree:
        if not rows and self.random.random() < 0.8:
            return {}
        # A leaf's patches are leaves that need none, or this would never end.
        patched = [values[row] for row in rows]
        if depth < 0:
            indices = {"type": "int64", "values": rows}
            replaced = {"type": kind, "values": [spell(value) for value in patched]}
        else:
            indices, replaced = self.indices(rows, depth), self.tree(kind, patched, depth)
        return {"patches": {"indices": indices, "values": replaced}}

    def bitpacked(self, kind: str, values: list[Any], depth: int) -> Tree:
        bits, offset = bits_of(kind), self.random.choice([0, 0, 1023, self.random.randrange(BLOCK)])
        raw = [(value or 0) % (1 << bits) for value in values]
        width = self.random.choice([max(raw, default=0), *raw[:1]]).bit_length()
        rows = [i for i, value in enumerate(values) if value is None or raw[i] >> width]
        data = pack([value % (1 << width) for value in [-1] * offset + raw], bits, width)
        fields = {"encoding": "bitpacked", "bit_width": width, "offset": offset, "data": text(data)}
        return fields | self.patches(kind, values, rows, depth)

    def shifted(self, kind: str, values: list[Any], depth: int) -> Tree:
        least = min((value for value in values if value is not None), default=0)
        reference = self.random.choice([least, self.value(kind, 64)])
        child = [v if v is None else wrap(v - reference, kind) for v in values]
        return {
            "encoding": "for",
            "reference": spell(reference),
            "child": self.tree(kind, child, depth),
        }

    def zigzag(self, kind: str, values: list[Any], depth: int) -> Tree:
        child = [v if v is None else 2 * v if v >= 0 else -2 * v - 1 for v in values]
        return {"encoding": "zigzag", "child": self.tree("u" + kind, child, depth)}

    def alp(self, kind: str, values: list[Any], depth: int) -> Tree:
        e = self.random.randint(2, 10 if kind == "float32" else 23)
        rows = [i for i, v in enumerate(values) if v is not None and not 1e-9 < v < 1e9]
        child = [v if v is None else round(v * 100) if 1e-9 < v < 1e9 else 7 for v in values]
        tree = {"encoding": "alp", "e": e, "f": e - 2}
        tree["child"] = self.tree(kind.replace("float", "int"), child, depth)
        return tree | self.patches(kind, values, rows, depth)

    def dictionary(self, kind: Any, values: list[Any], depth: int) -> Tree:
        entries = [*{repr(value): value for value in values}.values(), *self.values(kind, 2)]
        self.random.shuffle(entries)
        places: dict[str, int | None] = {repr(entry): at for at, entry in enumerate(entries)}
        if self.random.random() < 0.5:
            places["None"] = None
        codes = self.indices([places[repr(value)] for value in values], depth)
        return {"encoding": "dict", "codes": codes, "values": self.tree(kind, entries, depth)}

    def runs(self, kind: Any, values: list[Any], depth: int) -> Tree:
        runs = [list(run) for _, run in itertools.groupby(values, repr)]
        ends = self.indices(list(itertools.accumulate(map(len, runs))), depth)
        firsts = self.tree(kind, [run[0] for run in runs], depth)
        return {"encoding": "runend", "ends": ends, "values": firsts}

    def sliced(self, kind: Any, values: list[Any], depth: int) -> Tree:
        start, more = (self.random.choice([0, 1, 37, 1025]) for _ in range(2))
        child = self.tree(kind, self.values(kind, start) + values + self.values(kind, more), depth)
        return {"encoding": "slice", "child": child, "start": start, "stop": start + len(values)}

    def chunked(self, kind: Any, values: list[Any], depth: int) -> Tree:
        cuts = sorted(self.random.randint(0, len(values)) for _ in range(self.random.randint(0, 2)))
        bounds = itertools.pairwise([0, *cuts, len(values)])
        return {
            "encoding": "chunked",
            "chunks": [self.tree(kind, values[a:b], depth) for a, b in bounds],
        }
