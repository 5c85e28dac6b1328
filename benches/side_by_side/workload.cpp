// workload LAUNCHES: launches a kernel that often, in steps that each wait for the GPU. Then it prints its process id
// and the time, and ends when its input does.
#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "scenes.hpp"

// A backlog of 100,000 counted launches often crashes on SDK 1.0 and the virtual GPU, under any tool.
constexpr int LAUNCHES_PER_STEP = 1000;

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    auto* const memory = device_memory();
    for (int left = std::atoi(argv[1]); left > 0; left -= LAUNCHES_PER_STEP) {
        launch_add(memory, std::min(left, LAUNCHES_PER_STEP));
        wait_for_gpu();
    }
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    std::printf("finished %d %lld\n", getpid(), static_cast<long long>(now.count()));
    std::fflush(stdout);
    while (std::getchar() != EOF) {}
}
