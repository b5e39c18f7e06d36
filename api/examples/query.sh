#!/bin/sh
# Uploads the sample table and queries it with curl: query.sh [URL]
set -eu
url=${1:-http://localhost:8080}

curl --fail-with-body -sS -T "$(dirname "$0")/data/trips.csv" "$url/tables/example.csv" >/dev/null

curl --fail-with-body -sS "$url/plan?format=text" -d '{
  "from": "example",
  "steps": [
    {"filter": "distance_km > $shortest"},
    {"aggregate": ["count(*) as trips"], "by": ["city"]},
    {"sort": ["trips desc", "city"]}
  ],
  "params": {"shortest": 2}
}'
