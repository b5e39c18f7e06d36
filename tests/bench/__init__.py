"""Benchmarks: a real server over HTTP, beside its peers. `make bench BENCH=--help` says how."""
