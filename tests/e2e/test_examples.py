"""The programs of api/examples, and the examples in the manual."""

import csv
import os
import re
import subprocess
import sys
from collections import Counter

import pytest
from harness import ROOT

EXAMPLES = ROOT / "api/examples"
ENV = os.environ | {"PYTHONPATH": str(ROOT / "api/python"), "no_proxy": "*"}


def output_of(*command):
    ended = subprocess.run(command, env=ENV, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


def long_trips():
    with (EXAMPLES / "data/trips.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if float(row["distance_km"]) > 2]


def test_programs(start_server, tmp_path):
    trips = Counter(row["city"] for row in long_trips())
    wanted = sorted(trips.items(), key=lambda pair: (-pair[1], pair[0]))
    output_of("cc", EXAMPLES / "query.c", "-lcurl", "-o", tmp_path / "query")
    server = start_server()
    for command in (
        [EXAMPLES / "query.sh"],
        [sys.executable, EXAMPLES / "query.py"],
        ["node", EXAMPLES / "query.mjs"],
        [tmp_path / "query"],
    ):
        rows = re.findall(
            r"^(\D+?) +(\d+)$", output_of(*command, server.url).split("-\n")[-1], re.M
        )
        assert [(city, int(count)) for city, count in rows] == wanted


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_commands_print_what_the_manual_shows(shared_server, page):
    server = shared_server("--data", EXAMPLES / "data")
    for block in blocks(page, "console"):
        command, shown = re.fullmatch(r"\$ (.*\n(?:    .*\n)*)((?s:.*))", block).groups()
        printed = output_of("sh", "-c", command.replace("localhost:8080", server.url))
        assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed), printed


def test_the_python_page(start_server):
    server = start_server("--data", EXAMPLES / "data")
    (code,) = blocks("docs/python.md", "python")
    printed = output_of(sys.executable, "-c", code.replace("http://localhost:8080", server.url))
    revenue = sum(float(row["fare"]) for row in long_trips() if row["city"] == "Oslo")
    assert float(re.search(r"NO +(\S+)", printed)[1]) == pytest.approx(revenue)
