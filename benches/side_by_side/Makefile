# Builds the benchmark's programs into OUT. KERNELS is the kernels.o of examples/scenes.
ROCM_PATH ?= /opt/rocm

FLAGS = -O2 -Wall -fPIC -D_GNU_SOURCE -D__HIP_PLATFORM_AMD__ -I$(ROCM_PATH)/include
ROCM = -pthread -L$(ROCM_PATH)/lib -Wl,-rpath,$(ROCM_PATH)/lib

all: $(OUT)/workload $(OUT)/workload-listed $(OUT)/libidle.so

$(OUT)/workload: $(OUT)/workload.o $(KERNELS)
	$(CXX) $^ -o $@ $(ROCM) -lamdhip64

$(OUT)/workload-listed: $(OUT)/workload.o $(KERNELS) $(OUT)/liblister.so
	$(CXX) -Wl,--no-as-needed $^ -o $@ $(ROCM) -lamdhip64

$(OUT)/workload.o: workload.cpp ../../examples/scenes/scenes.hpp
	$(CXX) -std=c++17 $(FLAGS) -I../../examples/scenes -c $< -o $@

$(OUT)/liblister.so: lister.c tools.h
	$(CC) -std=gnu2x $(FLAGS) -shared $< -o $@ $(ROCM) -Wl,--no-as-needed -lrocprofiler-sdk -ldl

# Like the guard, it is not linked to the SDK. For a tool that is, SDK 1.0 first reads every library in the process,
# which would raise the floor.
$(OUT)/libidle.so: idle.c tools.h Makefile
	$(CC) -std=gnu2x $(FLAGS) -shared $< -o $@ -Wl,-z,lazy
