#!/bin/bash
# Serves the sample table, runs one plan on it, and keeps serving until interrupted.
set -eu

plan='{"from": "trips", "steps": [
  {"filter": "distance_km > 2"},
  {"aggregate": ["count(*) as trips", "round(sum(fare), 2) as revenue"], "by": ["city"]},
  {"sort": ["revenue desc"]}]}'

show_a_plan() {
    read -r line || exit 0
    url=${line#listening on }
    printf "%s\n\n\$ curl '%s/plan?format=text' -d '%s'\n\n" "$line" "$url" "$plan"
    curl --silent --show-error --noproxy '*' "$url/plan?format=text" -d "$plan" \
        ${SLUICE_TOKEN:+--oauth2-bearer "$SLUICE_TOKEN"}
    printf '\nThe console is at %s/. Press Ctrl-C to stop.\n' "$url"
}

export SLUICE_DATA=api/examples/data SLUICE_STORE=${SLUICE_STORE:-.deps/sample-store}
exec "$1" > >(show_a_plan)
