BUILD ?= build
VENV ?= .deps/venv
ARROW ?= $(firstword $(wildcard $(VENV)/lib/python3*/site-packages/pyarrow))
OPTIMISE ?= -O2
CPPFLAGS += -I. -D_GNU_SOURCE -MMD -MP
COMMON = $(OPTIMISE) -g1 -pthread -ffp-contract=off -fno-math-errno -fno-strict-aliasing -Wall -Wextra -Wshadow -Werror
CFLAGS += -std=gnu11 $(COMMON)
CXXFLAGS += -std=c++20 $(COMMON) -isystem $(ARROW)/include
LDLIBS += -L$(ARROW) -Wl,-rpath,$(abspath $(ARROW)) -l:libarrow.so.2500 -l:libparquet.so.2500 -ljansson -lm -ldl

objects = $(patsubst %,$(BUILD)/%.o,$(shell find $(1) -name '*.c' -o -name '*.cc'))
ENGINE := $(call objects,engine kernels)
SERVER := $(call objects,server)

$(BUILD)/sluice: $(SERVER) $(BUILD)/libsluice.a
	$(CXX) $(COMMON) -o $@ $^ -lmicrohttpd $(LDLIBS)
$(BUILD)/libsluice.a: $(ENGINE)
	@rm -f $@
	@$(AR) rcsT $@ $^
$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.c.o $(BUILD)/libsluice.a
	$(CXX) $(COMMON) -o $@ $^ -lcmocka $(LDLIBS)
$(BUILD)/%.c.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<
$(BUILD)/%.cc.o: %.cc
	@mkdir -p $(@D)
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $<
.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
