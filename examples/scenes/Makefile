# Builds the scenes into OUT. Needs hipcc, a C++ compiler, and rocprofiler-sdk's ROCTx under ROCM_PATH.
ROCM_PATH ?= /opt/rocm
# A distribution's own hipcc would look for its compiler under ROCM_PATH, so it is not told of it.
HIPCC ?= $(or $(wildcard $(ROCM_PATH)/bin/hipcc),env -u ROCM_PATH hipcc)
GPU_ARCH ?= native
OUT ?= build

FLAGS = -std=c++17 -O1 -g -Wall -fPIC -I$(ROCM_PATH)/include
HIP = -pthread -L$(ROCM_PATH)/lib -Wl,-rpath,$(ROCM_PATH)/lib -lamdhip64
LIBS = $(HIP) -lrocprofiler-sdk-roctx -ldl
OLD_ROCTX := $(firstword $(wildcard $(ROCM_PATH)/lib/libroctx64.so.4 $(shell $(CXX) -print-file-name=libroctx64.so.4)))
PER_THREAD = -DHIP_API_PER_THREAD_DEFAULT_STREAM
HOST = $(addprefix $(OUT)/,main.o launches.o regions.o endings.o bounds.o)

all: $(OUT)/scenes $(OUT)/scenes-linked $(OUT)/scenes-per-thread $(OUT)/waits $(if $(OLD_ROCTX),$(OUT)/old-roctx)

$(OUT)/scenes: $(HOST) $(OUT)/calls.o $(OUT)/kernels.o
	$(CXX) $^ -o $@ $(LIBS)

# With the kernels in a library, HIP shuts down before the SDK finalises its tools.
$(OUT)/scenes-linked: $(HOST) $(OUT)/calls.o $(OUT)/libscene_kernels.so
	$(CXX) $(filter %.o,$^) -o $@ -L$(OUT) -lscene_kernels -Wl,-rpath,'$$ORIGIN' $(LIBS)

# With a default stream for each thread, HIP's headers rename many calls to NAME_spt.
$(OUT)/scenes-per-thread: $(HOST) $(OUT)/calls-per-thread.o $(OUT)/kernels-per-thread.o
	$(CXX) $^ -o $@ $(LIBS)

$(OUT)/waits: $(OUT)/waits.o
	$(CXX) $^ -o $@ $(LIBS)

$(OUT)/old-roctx: $(OUT)/old_roctx.o $(OUT)/kernels.o
	$(CXX) $^ -o $@ $(HIP) $(OLD_ROCTX)

$(OUT)/libscene_kernels.so: $(OUT)/kernels.o
	$(CXX) -shared $^ -o $@ $(LIBS)

$(OUT)/%.o: %.hip scenes.hpp | $(OUT)
	$(HIPCC) $(FLAGS) --offload-arch=$(GPU_ARCH) -c $< -o $@

$(OUT)/%-per-thread.o: %.hip scenes.hpp | $(OUT)
	$(HIPCC) $(FLAGS) --offload-arch=$(GPU_ARCH) -fgpu-default-stream=per-thread -c $< -o $@

$(OUT)/%.o: %.cpp scenes.hpp | $(OUT)
	$(CXX) $(FLAGS) -D__HIP_PLATFORM_AMD__ -c $< -o $@

$(OUT)/%-per-thread.o: %.cpp scenes.hpp | $(OUT)
	$(CXX) $(FLAGS) -D__HIP_PLATFORM_AMD__ $(PER_THREAD) -c $< -o $@

$(OUT):
	mkdir -p $@
