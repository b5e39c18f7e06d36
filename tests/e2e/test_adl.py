"""The ADL benchmark's nine histograms of collision events, against its published answers."""

import csv
import json
import re

import pytest
from harness import load_plan

REFERENCES = {f"q{n}": str(n) for n in (1, 2, 3, 4, 5, 7, 8)} | {"q6a": "6-1", "q6b": "6-2"}
FLAT, NESTED = "Run2012B_SingleMu-1000", "Run2012B_SingleMu-restructured-1000"


def for_structs(plan):
    """The same plan for the file in which each kind of particle is one list of structs."""
    text = json.dumps(plan).replace("MET_", "MET.")
    # Muons and electrons have different fields, so where they are joined they keep the projection.
    if "list_concat" not in text:
        text = re.sub(r"zip\(pt := (\w+)_pt[^)]*\)", r"\1", text)
    text = re.sub(r"len\((\w+)_pt\)", r"len(\1)", text)
    return json.loads(re.sub(r"(Jet|Muon|Electron)_(\w+)", r"list_transform(\1, o -> o.\2)", text))


def reference_counts(path, step):
    """The file has the middle of each bin that is not empty, and of one more on either side."""
    (low, high), bins = step["range"], step["bins"]
    counts = [0] * (bins + 2)
    for line in csv.DictReader(path.read_text().splitlines()):
        counts[round((float(line["x"]) - low) * bins / (high - low) + 0.5)] += int(line["y"])
    return counts


@pytest.mark.parametrize("table", [FLAT, NESTED], ids=["flat", "nested"])
@pytest.mark.parametrize("name", sorted(REFERENCES))
def test_bin_for_bin(shared_server, shared_data, name, table):
    plan = load_plan(f"adl/{name}")
    plan = (for_structs(plan) if table == NESTED else plan) | {"from": table}
    rows = shared_server("--data", shared_data / "adl").rows(plan)
    path = shared_data / f"adl/ref/query-{REFERENCES[name]}-ref-1000.csv"
    assert [row[2] for row in rows] == reference_counts(path, plan["steps"][-1])
