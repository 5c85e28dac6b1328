// workload LAUNCHES: launches a kernel that often and waits for the GPU. Then it prints its process id and the time,
// and ends when its input does.
#include <chrono>
#include <cstdlib>

#include "scenes.hpp"

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    launch_add(device_memory(), std::atoi(argv[1]));
    wait_for_gpu();
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    std::printf("finished %d %lld\n", getpid(), static_cast<long long>(now.count()));
    std::fflush(stdout);
    while (std::getchar() != EOF) {}
}
