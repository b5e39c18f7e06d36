"""Text functions with constant operands, on strings around the lengths of a word and a vector."""

from random import Random

import pyarrow as pa
import pytest

from oracle.test_lists import agree, uploaded

# Some change their length with their case.
CHARACTERS = ["a", "a", "b", "B", " ", ",", "é", "Ж", "東", "𐐀", "Ⱥ", "ı"]
PARTS = ["a", "ab", "aa", "aba", "é", ",東", "ab, Bab", "b a,é Ж東 a"]


@pytest.mark.seeds(2)
def test_strings_of_every_length(server, seed):
    random = Random(seed)
    texts = []
    for length in range(600):
        choices = random.choice([CHARACTERS[:4], CHARACTERS[:10] + PARTS, CHARACTERS])
        texts.append("".join(random.choices(choices, k=length % 140))[: length % 140])
    calls = [
        "length(s)",
        "lower(s)",
        "upper(s)",
        "s || s",
        "case when id % 3 = 0 then s else '' end",
    ]
    for start, count in [(1, 1), (2, 8), (9, 60), (63, 2), (64, 1), (65, 999), (3, 0), (-9, 4)]:
        calls.append(f"substring(s, {start}, {count})")
    for part in PARTS:
        calls += [f"{name}(s, '{part}')" for name in ("contains", "starts_with", "ends_with")]
        calls += [f"split_part(s, '{part}', {number})" for number in (1, 2, 17, 70)]
        calls += [f"{name}(s, '{part}')" for name in ("strpos", "string_split")]
        calls += [f"replace(s, '{part}', '{other}')" for other in ("", "a long stand-in")]
    with uploaded(server, pa.table({"id": range(601), "s": [*texts, None]})) as database:
        for call in calls:
            agree(server, database, call, call)


def test_numbers_of_every_length(server):
    random = Random(0)
    texts = ["", "-", ".", "-.5", "5.", "1.2.3", "--1", "1-", "1:", "1/", "-0", "9007199254740993"]
    for whole in range(1, 20):
        for places in range(20 - whole):
            digits = "".join(random.choices("0123456789", k=whole + places))
            texts.append(f"{random.choice(['', '-'])}{digits[:whole]}.{digits[whole:]}".rstrip("."))
    with uploaded(server, pa.table({"id": range(len(texts)), "s": texts})) as database:
        for type_ in ("double", "decimal(38,19)", "decimal(24,3)"):
            call = f"try_cast(s as {type_})::varchar"
            agree(server, database, call, call)
