# make fuzz runs each libFuzzer target for FUZZ_SECONDS. Its corpus and findings stay in build/fuzz.

FUZZ_TARGETS ?= plan expression array
FUZZ_SECONDS ?= 600

.PHONY: fuzz
.PRECIOUS: $(BUILD)/fuzz-%

ifneq ($(findstring fuzzer,$(SANITIZE)),)
# clang 14 cannot link a function's clones from another file, and has no `#pragma GCC ivdep`.
COMMON += -D'target_clones(...)=' -Wno-unknown-pragmas
endif

fuzz: setup-fuzz
	$(PYTHON) tests/fuzz/seeds.py build/fuzz/corpus
	$(MAKE) CC=clang CXX=clang++ CUDA=0 SANITIZE=fuzzer-no-link,address,undefined BUILD=build/fuzz \
		$(addprefix fuzz/,$(FUZZ_TARGETS))

fuzz/%: $(BUILD)/fuzz-%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 -artifact_prefix=$(BUILD)/$*- \
		$(addprefix -dict=,$(wildcard $(BUILD)/corpus/$*.words)) $(FUZZ_FLAGS) $(BUILD)/corpus/$*

$(BUILD)/fuzz-%: $(addprefix $(BUILD)/,tests/fuzz/%.c.o tests/fuzz/fuzz.c.o server/json_input.c.o libsluice.a)
	$(CXX) $(COMMON) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LDLIBS)
