"""Differential tests: the server against DuckDB, on seeded random inputs and on TPC-H."""
