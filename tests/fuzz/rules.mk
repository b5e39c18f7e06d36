# make fuzz runs each libFuzzer target for FUZZ_SECONDS. Its corpus and findings stay in build/fuzz.
# make test-fuzz runs them briefly, from a fixed seed.

FUZZ_TARGETS ?= plan sql expression array csv ipc cache regex json
FUZZ_SECONDS ?= 600

FUZZ_RUNS ?= 3000

.PHONY: fuzz test-fuzz
.PRECIOUS: $(BUILD)/fuzz-% $(BUILD)/brief-fuzz-%

ifneq ($(findstring fuzzer,$(SANITIZE)),)
# clang 14 cannot link a function's clones from another file, and has no `#pragma GCC ivdep`. Nor
# does it name its sanitizer in a macro.
COMMON += -D'target_clones(...)=' -Wno-unknown-pragmas -D__SANITIZE_ADDRESS__
endif

fuzz: setup-fuzz
	$(PYTHON) tests/fuzz/seeds.py build/fuzz/corpus
	$(MAKE) CC=clang CXX=clang++ CUDA=0 SANITIZE=fuzzer-no-link,address,undefined BUILD=build/fuzz \
		$(addprefix fuzz/,$(FUZZ_TARGETS))

fuzz_flags = -max_len=4096 -timeout=60 -artifact_prefix=$(BUILD)/$*- \
	$(addprefix -dict=,$(wildcard $(BUILD)/corpus/$*.words)) $(FUZZ_FLAGS)

# It logs each damaged file. Findings are still shown.
fuzz/cache brief-fuzz/cache: fuzz_flags += -close_fd_mask=2

fuzz/%: $(BUILD)/fuzz-%
	$< -max_total_time=$(FUZZ_SECONDS) $(fuzz_flags) $(BUILD)/corpus/$*

$(BUILD)/fuzz-%: $(addprefix $(BUILD)/,tests/fuzz/%.c.o tests/fuzz/fuzz.c.o server/input/json_input.c.o server/input/json_digits.c.o libsluice.a)
	$(CXX) $(COMMON) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LDLIBS)

# These link the objects of test-sanitized, which saves a build but gives libFuzzer no coverage of
# them. So it is told to keep every seed, and mutates them blindly.
test-fuzz: setup-fuzz
	rm -rf $(SANITIZED)/corpus
	$(PYTHON) tests/fuzz/seeds.py $(SANITIZED)/corpus
	$(MAKE) CUDA=0 SANITIZE=address,undefined BUILD=$(SANITIZED) $(addprefix brief-fuzz/,$(FUZZ_TARGETS))

brief-fuzz/%: $(BUILD)/brief-fuzz-%
	$< -seed=1 -runs=$(FUZZ_RUNS) -keep_seed=1 -len_control=0 -verbosity=0 $(fuzz_flags) $(BUILD)/corpus/$*

$(BUILD)/brief-fuzz-%: tests/fuzz/%.c $(addprefix $(BUILD)/,tests/fuzz/fuzz.c.o server/input/json_input.c.o server/input/json_digits.c.o libsluice.a)
	clang++ -I. -D_GNU_SOURCE $(CFLAGS) -fsanitize=fuzzer -o $@ -x c $< -x none $(filter-out $<,$^) $(LDLIBS)
