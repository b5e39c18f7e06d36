# The test and benchmark targets. PYTEST="-k name" narrows the tests that run against a server.

UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c)) $(BUILD)/tests/unit/bytes_test.avx512
SANITIZED := build/address-undefined
PLAN_TESTS := tests/cases tests/oracle \
	$(patsubst %,tests/e2e/test_%.py,adl appends arrays lists memory plans replies scalars)
COMPUTE_SANITIZER ?= compute-sanitizer --error-exitcode 1
# Tests run in this many processes, each with servers of its own.
TEST_JOBS ?= auto
pytest = $(PYTHON) -m pytest -p xdist.plugin -n $(TEST_JOBS) --maxprocesses=8 --dist=worksteal \
	$(if $(DATA),--shared-data=$(DATA)) $(PYTEST)

.PHONY: test test-long test-unit test-cpu test-sanitized test-threads test-emulated \
	test-emulated-cases test-browser test-sqlalchemy test-installed test-tpcds test-hosts test-gpu bench

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.c.o $(BUILD)/libsluice.a
	$(CXX) $(COMMON) $(LDFLAGS) -o $@ $(filter-out %.a,$^) $(filter %.a,$^) -lcmocka $(LDLIBS)
$(BUILD)/tests/unit/bytes_test.c.o tidy/tests/unit/bytes_test.c: VECTORS = $(AVX2)

# Builds on every core, and then runs one suite at a time, since each uses them all.
test: setup-test
	$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(UNITS) $(BUILD)/sluice $(BUILD)/sluice-emulated
	$(MAKE) -j1 test-unit test-cpu test-emulated-cases

test-long: setup-test
	$(MAKE) --output-sync=target test-emulated test-sanitized test-threads test-browser \
		test-sqlalchemy test-installed test-tpcds test-hosts

test-unit: $(UNITS)
	@set -e; for unit in $(UNITS); do echo $$unit; $$unit; done

test-cpu: $(BUILD)/sluice
	$(pytest) --sluice=$< --backend=cpu

# The imitated GPU is slow, and compiles a kernel in about a second, so it gets fewer and smaller tests.
test-emulated-cases: $(BUILD)/sluice-emulated
	$(pytest) --sluice=$< --backend=cuda --tier=interpreted tests/cases

test-emulated: $(BUILD)/sluice-emulated
	$(pytest) --sluice=$< --backend=cuda --tier=interpreted --seeds=0.25 --scale=0.1 $(PLAN_TESTS)
	SLUICE_TEST_NVRTC=$(CUDA) $(pytest) --sluice=$< --backend=cuda --tier=compiled tests/cases \
		tests/e2e/test_adl.py tests/e2e/test_lists.py tests/oracle/test_tpch.py \
		tests/oracle/kernels/test_compressed.py tests/oracle/kernels/test_tiles.py::test_patched_rows_of_whole_blocks --scale=0.4 \
		-k "not (tpch or test_lists) or q01 or q03 or q06 or q21 or regrouped"

test-sanitized:
	$(MAKE) CUDA=0 SANITIZE=address,undefined BUILD=$(SANITIZED) \
		PYTEST='--seeds=0.25 --scale=0.1 $(PYTEST)' test-unit test-cpu

# The sanitizer's own memory would count in the test of the process's size.
test-threads:
	$(MAKE) CUDA=0 SANITIZE=thread BUILD=build/thread build/thread/sluice
	TSAN_OPTIONS=suppressions=$(abspath tests/threads.supp) \
		$(pytest) --sluice=build/thread/sluice --backend=cpu tests/e2e/test_memory.py \
		--deselect tests/e2e/test_memory.py::test_the_process_stays_near_its_budgets \
		tests/oracle/kernels/test_group_states.py tests/e2e/test_provisional.py \
		tests/e2e/test_appends.py::test_plans_that_race_with_appends_see_whole_versions

test-browser: setup-browser $(BUILD)/sluice
	$(PYTHON) -m pip install --quiet --disable-pip-version-check playwright==1.66.1
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps mosaic-widget==0.34.2
	$(pytest) --sluice=$(BUILD)/sluice --backend=cpu tests/browser

test-tpcds: $(BUILD)/sluice
	$(pytest) --sluice=$< --backend=cpu --scale=100 tests/oracle/test_tpcds.py

# Where it may not make network namespaces, it is skipped and says so.
test-hosts: TEST_JOBS = 0
test-hosts: $(BUILD)/sluice
	$(pytest) --sluice=$< --backend=cpu tests/hosts

test-sqlalchemy: $(BUILD)/sluice
	$(PYTHON) -m pytest tests/compliance --sluice=$< $(PYTEST)

# The manual's examples, on a copy that has been moved since it was installed.
test-installed: $(BUILD)/sluice-installed
	set -e; folder=$$(mktemp -d); trap 'rm -rf $$folder' EXIT; \
	$(MAKE) install DESTDIR= PREFIX=$$folder/first; mv $$folder/first $$folder/moved; \
	$(pytest) --sluice=$$folder/moved/bin/sluice --backend=cpu tests/e2e/test_examples.py

# A server takes nearly all of the GPU's memory.
test-gpu: TEST_JOBS = 0
test-gpu: setup-test $(BUILD)/sluice $(BUILD)/sluice-lesser-card
	$(pytest) --sluice=$(BUILD)/sluice --backend=cuda --tier=interpreted $(PLAN_TESTS)
	$(pytest) --sluice=$(BUILD)/sluice --backend=cuda --tier=compiled $(PLAN_TESTS)
	set -e; for tier in interpreted compiled; do \
		$(pytest) --sluice=$(BUILD)/sluice-lesser-card --backend=cuda --tier=$$tier tests/cases; \
		$(pytest) --sluice=$(BUILD)/sluice --backend=cuda --tier=$$tier tests/cases \
			--wrapper='$(COMPUTE_SANITIZER)' --server-flags='--device-memory 1GiB'; done

bench: setup-test $(BUILD)/sluice
	$(PYTHON) -m bench --sluice=$(BUILD)/sluice $(BENCH)
