"""The nine ADL benchmarks in Awkward Array: each gives the values that its plan puts in bins.

NumPy's functions on Awkward's arrays run on whichever backend holds them.
"""

from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa


def _particles(events: Any, kind: str, *extra: str) -> Any:
    pt, eta, phi, mass = (events[f"{kind}_{field}"] for field in ("pt", "eta", "phi", "mass"))
    fields = {"x": pt * np.cos(phi), "y": pt * np.sin(phi), "z": pt * np.sinh(eta)}
    fields["e"] = np.sqrt((pt * np.cosh(eta)) ** 2 + mass**2)
    return ak.zip(fields | {field: events[f"{kind}_{field}"] for field in extra})


def _mass(*particles: Any) -> Any:
    e, x, y, z = (sum((p[axis] for p in particles[1:]), particles[0][axis]) for axis in "exyz")
    return np.sqrt(np.maximum(e**2 - x**2 - y**2 - z**2, 0))


def _nearest(combinations: Any, mass: float) -> Any:
    distance = abs(_mass(*ak.unzip(combinations)) - mass)
    return ak.unzip(ak.firsts(combinations[ak.argmin(distance, axis=1, keepdims=True)]))


def _trijet(events: Any) -> Any:
    jets = _particles(events[ak.num(events.Jet_pt) >= 3], "Jet", "btag")
    return _nearest(ak.combinations(jets, 3), 172.5)


def q1(events: Any) -> Any:
    return events.MET_pt


def q2(events: Any) -> Any:
    return events.Jet_pt


def q3(events: Any) -> Any:
    return events.Jet_pt[abs(events.Jet_eta) < 1]


def q4(events: Any) -> Any:
    return events.MET_pt[ak.sum(events.Jet_pt > 40, axis=1) >= 2]


def q5(events: Any) -> Any:
    events = events[ak.num(events.Muon_pt) >= 2]
    a, b = ak.unzip(ak.combinations(_particles(events, "Muon", "charge"), 2))
    mass = _mass(a, b)
    return events.MET_pt[ak.any((a.charge != b.charge) & (mass >= 60) & (mass <= 120), axis=1)]


def q6a(events: Any) -> Any:
    a, b, c = _trijet(events)
    return np.sqrt((a.x + b.x + c.x) ** 2 + (a.y + b.y + c.y) ** 2)


def q6b(events: Any) -> Any:
    a, b, c = _trijet(events)
    return np.maximum(a.btag, np.maximum(b.btag, c.btag))


def q7(events: Any) -> Any:
    muons, electrons, jets = (
        ak.zip({field: events[f"{kind}_{field}"] for field in ("pt", "eta", "phi")})
        for kind in ("Muon", "Electron", "Jet")
    )
    leptons = ak.concatenate([muons, electrons], axis=1)
    jets = jets[jets.pt > 30]
    jet, lepton = ak.unzip(ak.cartesian([jets, leptons[leptons.pt > 10]], nested=True))
    turn = np.pi - abs(np.pi - abs(jet.phi - lepton.phi))
    pt = jets.pt[~ak.any(np.sqrt((jet.eta - lepton.eta) ** 2 + turn**2) < 0.4, axis=2)]
    return ak.sum(pt[ak.num(pt) > 0], axis=1)


def q8(events: Any) -> Any:
    events = events[ak.num(events.Muon_pt) + ak.num(events.Electron_pt) >= 3]
    kinds = [_particles(events, kind, "pt", "phi", "charge") for kind in ("Muon", "Electron")]
    leptons = ak.concatenate(kinds, axis=1)
    leptons["id"] = ak.local_index(leptons)
    leptons["muon"] = leptons.id < ak.num(events.Muon_pt)
    pairs = ak.combinations(leptons, 2)
    a, b = ak.unzip(pairs)
    pairs = pairs[(a.muon == b.muon) & (a.charge != b.charge)]
    found = ak.num(pairs) > 0
    events, leptons = events[found], leptons[found]
    a, b = _nearest(pairs[found], 91.2)
    others = leptons[(leptons.id != a.id) & (leptons.id != b.id)]
    third = ak.firsts(others[ak.argmax(others.pt, axis=1, keepdims=True)])
    return np.sqrt(2 * third.pt * events.MET_pt * (1 - np.cos(events.MET_phi - third.phi)))


QUERIES = {query.__name__: query for query in (q1, q2, q3, q4, q5, q6a, q6b, q7, q8)}


def load(table: Any, backend: str) -> Any:
    """Plain arrays that cannot hold nulls, which is Awkward's fastest case."""

    def convert(column: Any) -> Any:
        if not pa.types.is_list(column.type):
            return column.to_numpy()
        return ak.unflatten(column.flatten().to_numpy(), column.value_lengths().to_numpy())

    columns = {name: convert(table[name].combine_chunks()) for name in table.column_names}
    return ak.to_backend(ak.Array(columns), backend)


def histogram(name: str, events: Any, bins: int, limits: tuple[float, float]) -> Any:
    """The counts of the bins on the host, without underflow and overflow."""
    values = ak.flatten(QUERIES[name](events), axis=None)
    if ak.backend(values) == "cuda":
        return np.histogram(ak.to_cupy(values), bins, limits)[0].get()  # type: ignore[attr-defined]
    return np.histogram(ak.to_numpy(values), bins, limits)[0]
