# Builds the C++ examples into OUT against an installed rocprof-guard, which pkg-config finds.
HIPCC ?= hipcc
OUT ?= build

GUARD_FLAGS := $(shell pkg-config --cflags rocprof-guard)
GUARD_LIBS := $(shell pkg-config --libs rocprof-guard) -Wl,-rpath,$(shell pkg-config --variable=libdir rocprof-guard)

all: $(OUT)/stress_loop $(OUT)/scoped_contract

$(OUT)/%: %.cpp
	mkdir -p $(OUT)
	$(HIPCC) -g $(CXXFLAGS) $(GUARD_FLAGS) $< -o $@ $(GUARD_LIBS) $(LDLIBS)
