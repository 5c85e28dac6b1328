// ROCTx ranges, pauses and resumes.
#include <pthread.h>

#include <thread>

#include "scenes.hpp"

namespace {

void open_windows(int count, void (*before_each_switch)()) {
    float* data = device_memory();
    roctxProfilerPause(0);
    launch_outside(data);
    for (int window = 0; window < count; ++window) {
        before_each_switch();
        roctxProfilerResume(0);
        launch_inside(data);
        before_each_switch();
        roctxProfilerPause(0);
        launch_outside(data);
    }
    wait_for_gpu();
}

void windows(int count) { open_windows(count, [] {}); }

void drained_windows(int count) { open_windows(count, wait_for_gpu); }

// Not inlined, so that a call site names it even in a build with no debug information.
[[gnu::noinline]] void log_progress(const float* data) {
    std::vector<float> copy(1 << 18);
    float* scratch = device_memory();
    require(hipFree(scratch));
    require(hipMemcpy(copy.data(), data, copy.size() * sizeof(float), hipMemcpyDeviceToHost));
    wait_for_gpu();
}

void ranges(int steps) {
    float* data = device_memory();
    roctxNameOsThread("main");
    const roctx_range_id_t whole_run = roctxRangeStartA("run");
    for (int number = 1; number <= steps; ++number) {
        {
            Range step("step");
            {
                Range forward("forward");
                launch_scale(data);
            }
            launch_add(data);
            if (number == steps) log_progress(data);
        }
        roctxMarkA("stepped");
    }
    roctxRangeStop(whole_run);
}

void growing(int launches) {
    float* data = device_memory();
    for (int number = 0; number < 3; ++number) {
        Range step("step");
        launch_scale(data);
        launch_add(data, launches);
    }
    wait_for_gpu();
}

void nested(int steps) {
    float* data = device_memory();
    for (int number = 0; number < steps; ++number) {
        Range step("step");
        launch_add(data);
        Range log("log");
        wait_for_gpu();
    }
}

void helper_threads(int launches) {
    float* data = device_memory();
    const auto launch_from = [&](const char* name, int times) {
        std::thread([&] {
            pthread_setname_np(pthread_self(), name);
            launch_add(data, times);
        }).join();
    };
    {
        Range step("step");
        launch_add(data);
        launch_from("pt_autograd_0", launches);
        launch_from("loader", 10 * launches);
    }
    wait_for_gpu();
}

void unbalanced(int launches) {
    roctxRangePop();
    roctxRangePushA("left open");
    launch_add(device_memory(), launches);
    wait_for_gpu();
}

}  // namespace

Scenes region_scenes() {
    return {
        {"windows", "paused, but for N windows with one launch of inside each; outside runs between", windows},
        {"drained-windows", "the same, with a wait before each pause and resume", drained_windows},
        {"ranges", "N entries of step; the last also allocates, copies to the host and waits", ranges},
        {"growing", "3 entries of step, each with one scale and N launches of add", growing},
        {"nested", "N entries of step, each of which waits in an inner range, log", nested},
        {"helper-threads", "a step that launches 1, its autograd thread N, and another thread 10 N", helper_threads},
        {"unbalanced", "a pop with no push, and a range left open", unbalanced},
    };
}
