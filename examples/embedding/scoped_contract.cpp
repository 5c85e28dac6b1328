// A unit test that holds a solver's step to a contract. Usage: scoped_contract [--regress]
//
// With --regress the step reads a value back, as a stray debugging line would, and the test fails.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <rocprof_guard.hpp>

constexpr int CELLS = 64;

__global__ void relax(float* cells) { cells[threadIdx.x] *= 0.5f; }

static void require(hipError_t status) {
    if (status == hipSuccess) return;
    std::cerr << "HIP failed: " << hipGetErrorString(status) << '\n';
    std::exit(EXIT_FAILURE);
}

void solver_step(float* cells, bool reads_back) {
    for (int sweep = 0; sweep < 3; ++sweep) hipLaunchKernelGGL(relax, dim3(1), dim3(CELLS), 0, nullptr, cells);
    float first = 0;
    if (reads_back) require(hipMemcpy(&first, cells, sizeof first, hipMemcpyDeviceToHost));
}

int main(int argc, char** argv) {
    const bool regress = argc > 1 && std::strcmp(argv[1], "--regress") == 0;
    float* cells = nullptr;
    require(hipMalloc(&cells, CELLS * sizeof *cells));

    rocprof_guard::Scope scope(R"(
        launches = { relax = 3 }
        forbid = ["host-sync", "allocation"]
    )", "solver_step");
    solver_step(cells, regress);
    // With GoogleTest: EXPECT_TRUE(outcome) << outcome;
    const rocprof_guard::Outcome outcome = scope.finish();

    require(hipFree(cells));
    std::cout << "the step stays on the GPU: " << (outcome ? "passed" : "FAILED\n") << outcome << '\n';
    return outcome.status();
}
