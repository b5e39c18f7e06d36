# make            build/sluice
# make run        serve the sample table, and run a plan on it
# make test       the tests that need no GPU (DATA=folder adds those on third-party files)
# make test-long  those under sanitizers, on an imitated GPU and in a browser
# make test-gpu   the same plans on a real GPU
# make bench      the benchmarks (BENCH="--help" lists their options)
# make lint       formatting, static analysis and the direction of includes
# make install    a copy under PREFIX (/usr/local), with the libraries it needs; make dist packs one
#
# CUDA=0          leave the GPU backend out
# CUDA_ARCHS=     sm_NN for native code, compute_NN for PTX (by default, this machine's cards)
# SANITIZE=       address,undefined or thread; builds in a folder of its own
# ARROW=          a pyarrow folder or an Arrow install prefix, in place of the pinned wheel
# SETUP=0         install nothing

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
VENV ?= .deps/venv
PYTHON ?= $(VENV)/bin/python
SETUP ?= 1

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PRECIOUS: $(BUILD)/%.c.o $(BUILD)/%.avx512.c.o
.SUFFIXES:
.PHONY: all run clean

include tools/setup.mk tools/cuda.mk

# Warnings are errors with the compiler that CI uses. Another's new ones should not stop a build,
# nor the false ones that sanitizers provoke.
WERROR := $(if $(SANITIZE),,$(if $(filter 12,$(shell $(CC) -dumpversion 2>/dev/null)),-Werror))
OPTIMISE ?= $(if $(SANITIZE),-O1,-O2)
CPPFLAGS += -I. -D_GNU_SOURCE -MMD -MP
COMMON = $(OPTIMISE) -g1 -pthread -ffp-contract=off -fno-math-errno -fno-strict-aliasing -Wall -Wextra -Wshadow $(WERROR)
ifdef SANITIZE
COMMON += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
CFLAGS += -std=gnu11 $(COMMON) $(VECTORS)
CXXFLAGS += -std=c++20 $(COMMON) -isystem $(ARROW)/include

arrow_library = $(firstword $(sort $(wildcard $(foreach folder,. lib lib64,$(ARROW)/$(folder)/lib$(1).so.*))))
ARROW_LIBRARIES = $(abspath $(call arrow_library,arrow) $(call arrow_library,parquet))
RPATH = $(dir $(firstword $(ARROW_LIBRARIES)))$(if $(filter 1,$(CUDA)),:$(CUDA_HOME)/lib64)
# The older kind of search path also serves the libraries' own loads, which NVRTC needs.
LDLIBS += $(ARROW_LIBRARIES) -Wl,--disable-new-dtags,-rpath,'$(RPATH)' -ljansson -lcctz -lm -ldl
SERVER_LIBS := -lmicrohttpd

sources = $(sort $(shell find $(1) -name '*.c' -o -name '*.cc' -o -name '*.cu' 2>/dev/null))
objects = $(patsubst %,$(BUILD)/%.o,$(call sources,$(1)))
ENGINE := $(call objects,engine kernels)
SERVER := $(call objects,server)
CUDA_OBJECTS := $(foreach object,$(ENGINE),$(if $(filter %.cu.o cuda%.c.o,$(notdir $(object))),$(object)))

ifeq ($(CUDA),1)
CUDA_HOME ?= $(abspath $(dir $(realpath $(NVCC)))..)
CUDA_CPPFLAGS = -DSLUICE_CUDA -isystem $(CUDA_HOME)/include
NVCCFLAGS += -std=c++17 -O3 --jump-table-density=10 --fmad=false --threads 0 -Xcompiler -ffp-contract=off,-fno-strict-aliasing
LDLIBS += -L$(CUDA_HOME)/lib64 -lcudart_static -lrt
$(filter %.c.o,$(CUDA_OBJECTS)) $(BUILD)/engine/device/device.c.o: CPPFLAGS += $(CUDA_CPPFLAGS)
else
ENGINE := $(filter-out $(CUDA_OBJECTS),$(ENGINE))
endif

# The CPU's loops for strings are compiled for AVX2, and once more for AVX-512.
AVX2 := -march=x86-64-v3 -mpclmul
ENGINE += $(patsubst %.c,$(BUILD)/%.avx512.c.o,$(call sources,kernels/cpu/strings))
$(BUILD)/kernels/cpu/strings/%.c.o: VECTORS = $(AVX2)

ifndef SANITIZE
# Their loops are written for the vectoriser. Nothing reads the flags of floating-point exceptions.
$(BUILD)/kernels/cpu/%.c.o: OPTIMISE = -O3 -fno-trapping-math
endif

# $(call setting,NAME,VALUE) is a file that is rewritten when VALUE changes, for targets to depend on.
setting = $(shell mkdir -p $(BUILD); echo '$(2)' | cmp -s - $(BUILD)/$(1).setting \
	|| echo '$(2)' >$(BUILD)/$(1).setting)$(BUILD)/$(1).setting
$(BUILD)/engine/device/device.c.o: $(call setting,cuda,$(CUDA))

all: $(BUILD)/sluice
ifneq ($(CUDA),1)
	@echo "$< is CPU-only: $(or $(NVCC_FAULT),CUDA=0 was given)."
endif

run: all
	@tools/demo.sh $(BUILD)/sluice

clean:
	rm -rf $(BUILD)

$(BUILD)/sluice $(BUILD)/sluice-installed: $(SERVER) $(BUILD)/libsluice.a
	$(CXX) $(COMMON) $(LDFLAGS) -o $@ $^ $(SERVER_LIBS) $(LDLIBS)
$(BUILD)/libsluice.a: $(ENGINE) $(call setting,members,$(ENGINE))
	@rm -f $@
	@$(AR) rcsT $@ $(ENGINE)
$(BUILD)/%.c.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<
$(BUILD)/%.avx512.c.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -march=x86-64-v4 -mpclmul -c -o $@ $<
$(BUILD)/%.cc.o: %.cc
	@mkdir -p $(@D)
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $<
$(BUILD)/%.cu.o: %.cu $(call setting,archs,$(CUDA_ARCHS))
	@mkdir -p $(@D)
	$(NVCC) $(CPPFLAGS) -DSLUICE_CUDA $(NVCCFLAGS) $(call gencode,$(CUDA_ARCHS)) -c -o $@ $<

include tests/tests.mk tools/lint.mk tools/install.mk
-include $(wildcard server/rules.mk engine/*/rules.mk tests/*/rules.mk)
-include $(shell find $(addprefix $(BUILD)/,engine kernels server tests) -name '*.d' 2>/dev/null)
