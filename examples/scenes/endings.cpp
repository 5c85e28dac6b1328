// The ways in which a process ends.
#include <dlfcn.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "scenes.hpp"

namespace {

void no_wait(int launches) { launch_add(device_memory(), launches); }

void work(int launches) {
    no_wait(launches);
    wait_for_gpu();
}

void exit_3(int launches) {
    work(launches);
    std::exit(3);
}

void quick_exit_0(int launches) {
    work(launches);
    _exit(0);
}

void terminated(int launches) {
    work(launches);
    std::raise(SIGTERM);
}

void forking(int launches) {
    work(launches);
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = -1;
    if (child > 0) waitpid(child, &status, 0);
    work(launches);
    if (status != 0) std::exit(CHILD_FAILED);
}

void wandering(int launches) {
    work(launches);
    if (chdir("/") != 0) std::abort();
    // Left in stdio's buffer, which only an orderly exit writes out.
    std::printf("done");
}

std::atomic<bool> is_handler_running;

// It is destroyed when HIP's own static objects are.
struct HandlerCheck {
    ~HandlerCheck() {
        if (is_handler_running) _exit(HANDLER_LATE);
    }
} handler_check;

void late_handler(int launches) {
    work(launches);
    using Schedule = int (*)(void (*)(void*), void*);
    const auto schedule = reinterpret_cast<Schedule>(dlsym(RTLD_DEFAULT, "hsa_amd_async_function"));
    const auto handler = [](void*) {
        usleep(200'000);
        is_handler_running = false;
    };
    is_handler_running = true;
    if (!schedule || schedule(handler, nullptr) != 0) std::abort();
}

}  // namespace

Scenes ending_scenes() {
    return {
        {"no-wait", "N launches, and returns from main while they run", no_wait},
        {"exit-3", "N launches, then exit(3)", exit_3},
        {"quick-exit", "N launches, then _exit(0)", quick_exit_0},
        {"terminated", "N launches, then SIGTERM", terminated},
        {"fork", "N launches before and after a child that only exits; 71 if the child dies", forking},
        {"late-handler", "N launches, then holds up HSA's handler thread; 72 if exit overtakes it", late_handler},
        {"wandering", "N launches, then changes folder and leaves text in stdout's buffer", wandering},
    };
}
