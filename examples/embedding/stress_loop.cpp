// A stress loop that stops at the first round in which a dispatch was lost, doubled or corrupted.
// It uses the C API alone. Usage: stress_loop [ROUNDS]
#include <hip/hip_runtime.h>
#include <rocprof_guard.h>

#include <cstdio>
#include <cstdlib>

constexpr int STREAMS = 10;
constexpr int LAUNCHES_PER_STREAM = 10;
constexpr int THREADS = 64;

// Each round must make all of its launches, and allocate nothing.
constexpr const char* RULES = R"(
[[contract]]
region = "round"
launches = { increment = 100 }
forbid = ["allocation"]
)";

__global__ void increment(float* data) { data[threadIdx.x] += 1; }

static void require(hipError_t status) {
    if (status == hipSuccess) return;
    std::fprintf(stderr, "HIP failed: %s\n", hipGetErrorString(status));
    std::exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
    const int rounds = argc > 1 ? std::atoi(argv[1]) : 10;
    if (rocprof_guard_status status = rocprof_guard_load_rules(RULES, "RULES")) {
        std::fprintf(stderr, "%s\n", rocprof_guard_last_error());
        return status;
    }

    float* data = nullptr;
    require(hipMalloc(&data, STREAMS * THREADS * sizeof *data));
    hipStream_t streams[STREAMS];
    for (hipStream_t& stream : streams) require(hipStreamCreate(&stream));

    for (int round = 1; round <= rounds; ++round) {
        rocprof_guard_region_open("round");
        for (int launch = 0; launch < STREAMS * LAUNCHES_PER_STREAM; ++launch) {
            const int lane = launch % STREAMS;
            hipLaunchKernelGGL(increment, dim3(1), dim3(THREADS), 0, streams[lane], data + lane * THREADS);
        }
        rocprof_guard_region_close();
        require(hipDeviceSynchronize());

        if (rocprof_guard_status status = rocprof_guard_checkpoint()) {
            std::printf("round %d did not pass:\n%s\n", round, rocprof_guard_last_error());
            return status;
        }
    }

    rocprof_guard_totals totals;
    rocprof_guard_read_totals(&totals, sizeof totals);
    std::printf("%d rounds passed, with %llu dispatches\n", rounds, static_cast<unsigned long long>(totals.completed));
    require(hipFree(data));
}
