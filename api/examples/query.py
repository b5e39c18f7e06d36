"""Uploads the sample table and queries it with the Python client: python query.py [URL]"""

import sys
from pathlib import Path

import sluice

with sluice.connect(*sys.argv[1:2]) as db:
    trips = db.upload("example", Path(__file__).parent / "data/trips.csv")
    by_city = (
        trips.filter("distance_km > $shortest")
        .aggregate("count(*) as trips", by="city")
        .sort("trips desc", "city")
    )
    for row in by_city.params(shortest=2).collect().to_pylist():
        print(row["city"], row["trips"])
