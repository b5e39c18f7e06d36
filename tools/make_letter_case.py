"""Writes kernels/letter_case.h to standard output, from DuckDB's lower() and upper()."""

import duckdb

CHANGES = """
select i, unicode({0}(chr(i::int))) - i as shift from range(128, 1114112) t(i)
where case when i not between 55296 and 57343 then shift <> 0 end order by i
"""


def runs(function: str) -> list[list[int]]:
    """Each is the first and last character, the step between them, and what is added to them."""
    found: list[list[int]] = []
    for code, shift in duckdb.sql(CHANGES.format(function)).fetchall():
        if found:
            first, last, step, added = found[-1]
            if shift == added and code - last in ((1, 2) if first == last else (step,)):
                found[-1] = [first, code, code - last, shift]
                continue
        found.append([code, code, 1, shift])
    return found


def table(function: str) -> str:
    lines = ["   "]
    for first, last, step, shift in runs(function):
        entry = f" {{0x{first:X}, {last - first}, {step}, {shift}}},"
        if len(lines[-1] + entry) > 100:
            lines.append("   ")
        lines[-1] += entry
    return f"TABLE struct case_run {function}_runs[] = {{\n" + "\n".join(lines) + "\n};"


if __name__ == "__main__":
    print(f"""\
// Unicode's simple case mappings beyond ASCII. Made by tools/make_letter_case.py.
#pragma once

#include "kernels/prelude.h"

// Every `step`th character from `first` to `first + span` maps to itself plus `shift`.
struct case_run {{
    u32 first;
    u16 span, step;
    i32 shift;
}};

// clang-format off
{table("lower")}
{table("upper")}
// clang-format on""")
