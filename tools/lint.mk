# Static checks. `make tidy/engine/base/text.c` runs clang-tidy on one file.

C_FILES := $(shell find $(wildcard server engine kernels tests api) -name '*.[ch]' -o -name '*.cc' -o -name '*.hh' -o -name '*.cu' -o -name '*.cuh')
TIDY_FILES := $(filter-out $(if $(filter 1,$(CUDA)),,$(CUDA_OBJECTS:$(BUILD)/%.o=%) tests/device/cuda%),\
	$(filter %.c %.cc,$(call sources,server engine kernels tests api)))

.PHONY: lint lint-text format

lint: setup-lint
	$(MAKE) lint-text $(addprefix tidy/,$(TIDY_FILES))

lint-text:
	@clang-format --dry-run -Werror $(C_FILES)
	$(PYTHON) tools/check_includes.py
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

tidy/kernels/cpu/strings/%.c: VECTORS = $(AVX2)
tidy/%.c:
	clang-tidy --quiet $*.c -- -std=gnu11 -I. -D_GNU_SOURCE $(CUDA_CPPFLAGS) $(VECTORS)
tidy/%.cc:
	clang-tidy --quiet $*.cc -- -std=c++20 -I. -D_GNU_SOURCE -isystem $(ARROW)/include

format: setup-lint
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format
