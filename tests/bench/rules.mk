# The benchmarks import the harness and the oracle by name, as the tests do.
bench: export PYTHONPATH := tests$(if $(PYTHONPATH),:$(PYTHONPATH))
