"""The programs of api/examples, and the examples in the manual."""

import csv
import datetime
import json
import os
import re
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT

EXAMPLES = ROOT / "api/examples"
ENV = os.environ | {"PYTHONPATH": str(ROOT / "api/python"), "no_proxy": "*"}


def output_of(*command, env=ENV, cwd=None):
    ended = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=300)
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


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/cluster.md"])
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


def test_the_cluster_page(sluice_setup, effort, tmp_path):
    if effort.scale < 1:
        pytest.skip("needs --scale=1 or more")
    (code,) = blocks("docs/cluster.md", "python")
    code = code.replace('"sluice"', repr(sluice_setup.command("--backend", "cpu")))
    code = code.replace("n_workers=2", 'n_workers=2, dashboard_address="127.0.0.1:0"')
    (tmp_path / "example.py").write_text(code)
    printed = output_of(sys.executable, tmp_path / "example.py")
    assert re.findall(r"([A-Z]{2}) +(\S+)", printed) == [("NO", "10.0"), ("JP", "30.0")]


@pytest.mark.parametrize("page", ["plans", "arrays", "lists"])
def test_the_plans_in_the_manual_run(start_server, tmp_path, page):
    muons = [{"pt": 30.0, "charge": 1}, {"pt": 40.0, "charge": -1}]
    for name, row in {
        "lineitem": {"l_shipdate": datetime.date(1995, 1, 1), "l_returnflag": "N"}
        | {"l_extendedprice": 10, "l_discount": 0.1},
        "trips": {"fare": 12.5},
        "events": {"Muon": muons, "MET": {"pt": 20.0}},
        "flights": {"delay": 5, "distance": 700},
    }.items():
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / f"{name}.parquet")
    server = start_server("--data", tmp_path)
    for block in blocks(f"docs/{page}.md", "json"):
        reply = server.plan(json.loads(block)).ok().json
        assert all(result["rows"] for result in reply.get("outputs", {"": reply}).values())


def test_the_uploads_in_the_manual(start_server, tmp_path):
    (tmp_path / "trips.csv").write_text("fare\n70\n")
    pq.write_table(pa.table({"fare": [5]}), tmp_path / "more.parquet")
    server = start_server()
    commands = blocks("docs/tables.md", "sh")[0].replace("localhost:8080", server.url)
    replies = [
        json.loads(line) for line in output_of("sh", "-c", commands, cwd=tmp_path).splitlines()
    ]
    assert [reply.get("rows") for reply in replies] == [1, 2, 1, None]
    assert replies[-1] == {"deleted": "big"}


def test_the_client_installs_from_its_wheel(start_server, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    output_of(*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT / "api/python")
    output_of(*pip, "install", *offline, "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    sources, installed = (
        {path.relative_to(folder) for path in folder.rglob("*") if path.suffix in (".py", ".typed")}
        for folder in (ROOT / "api/python", tmp_path / "site")
    )
    assert installed == sources
    env = ENV | {"PYTHONPATH": str(tmp_path / "site")}
    assert "Lisbon" in output_of(sys.executable, EXAMPLES / "query.py", start_server().url, env=env)
