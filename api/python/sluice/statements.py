"""The little that the client reads of SQL: where parameters stand, and what kind a statement is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sluice.encode import Typed

Params = Mapping[str, Any] | Sequence[Any]

CHANGES_ROWS = frozenset({"insert", "update", "delete"})
WRITES = CHANGES_ROWS | {"create", "drop", "alter", "truncate"}

_TOKEN = re.compile(
    r"""(?P<skipped> --[^\r\n]* | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*"
                   | \$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$ )
      | /\* | \w[\w$]* | \$\w+ | \?\d* | [();]""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """Words, parameters, parentheses and semicolons, outside quotes and comments."""
    at = 0
    while token := _TOKEN.search(text, at):
        at, depth = token.end(), int(token[0] == "/*")
        if not depth and not token["skipped"]:
            yield token
        while depth and (mark := _COMMENT_MARK.search(text, at)):
            at, depth = mark.end(), depth + (1 if mark[0] == "/*" else -1)


def verbs(text: str) -> list[str]:
    """The word that says what each statement does, such as `select` or `insert`."""
    found: list[str] = []
    is_first, depth = True, 0
    for token in _tokens(text):
        word = token[0].lower()
        if is_first and word != ";":
            found.append(word)
        elif found[-1:] == ["with"] and not depth and word in CHANGES_ROWS | {"select", "from"}:
            found[-1] = word
        is_first, depth = word == ";", depth + (word == "(") - (word == ")")
    return found


def with_casts(text: str, params: Params) -> str:
    """Follows each parameter with a cast, if JSON does not carry its type. `params` are plain."""
    values = params if isinstance(params, Mapping) else {str(n): v for n, v in enumerate(params, 1)}
    casts = {name.lower(): cast for name, value in values.items() if (cast := _cast_of(value))}
    if not casts:
        return text
    parts, copied, marks = [], 0, 0
    for token in _tokens(text):
        marks += token[0] == "?"
        if token[0][0] in "?$" and (cast := casts.get(token[0][1:].lower() or str(marks))):
            parts += [
                text[copied : token.end()],
                "::",
                cast,
                " " * text[token.end() : token.end() + 1].isalpha(),
            ]
            copied = token.end()
    return "".join([*parts, text[copied:]])


def _cast_of(value: Any) -> str | None:
    if isinstance(value, float):
        return "double"
    return value.sql_type if isinstance(value, Typed) else None
