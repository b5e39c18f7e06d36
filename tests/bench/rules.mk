# The benchmarks import the harness and the oracle by name, as the tests do.
bench: export PYTHONPATH := tests$(if $(PYTHONPATH),:$(PYTHONPATH))

$(BUILD)/decode-speed: $(BUILD)/tests/bench/decode.c.o $(BUILD)/libsluice.a
	$(CXX) $(COMMON) $(LDFLAGS) -o $@ $^ $(LDLIBS)
