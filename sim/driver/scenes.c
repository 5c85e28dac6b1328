/* Small programs, one for each situation that a tool must get right. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver.h"

#define LARGE (8 << 20)

static char host[LARGE];

static void no_wait(scene_size_t size) { launch_adds(size.count, NULL); }

static void plain(scene_size_t size) {
    no_wait(size);
    wait_for_gpu();
}

static void idle(scene_size_t size) { sim_sleep_us(size.count * 1000); }

static void streams(scene_size_t size) {
    hipStream_t *all = sim_allocate(size.count * sizeof *all);
    for (uint64_t i = 0; i < size.count; i++) all[i] = new_stream();
    for (uint64_t i = 0; i < size.count * size.count; i++) launch_adds(1, all[i % size.count]);
    wait_for_gpu();
    free(all);
}

static void launch_on_own_stream(uint64_t index, const void *count) {
    (void)index;
    launch_adds(*(const uint64_t *)count, new_stream());
}

static void threads(scene_size_t size) {
    on_threads(size.threads, launch_on_own_stream, &size.count);
    wait_for_gpu();
}

static void devices(scene_size_t size) {
    int count;
    MUST(hipGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        MUST(hipSetDevice(device));
        plain(size);
    }
}

static void windows(scene_size_t size) {
    roctxProfilerPause(0);
    for (uint64_t window = 0; window < size.count; window++) {
        launch(kernel("outside"), 1, 64, NULL, NULL);
        roctxProfilerResume(0);
        launch(kernel("inside"), 1, 64, NULL, NULL);
        roctxProfilerPause(0);
    }
    launch(kernel("outside"), 1, 64, NULL, NULL);
    wait_for_gpu();
}

static void ranges(scene_size_t size) {
    void *buffer = new_buffer(1 << 20);
    roctxNameOsThread("main");
    roctx_range_id_t run = roctxRangeStartA("run");
    for (uint64_t step = 1; step <= size.count; step++) {
        roctxRangePushA("step");
        roctxRangePushA("forward");
        launch(kernel("scale"), 1, 64, NULL, buffer);
        roctxRangePop();
        launch_adds(1, NULL);
        if (step == size.count) {
            MUST(hipFree(new_buffer(1 << 20)));
            MUST(hipMemcpy(host, buffer, 1 << 20, hipMemcpyDeviceToHost));
            wait_for_gpu();
        }
        roctxRangePop();
        roctxMarkA("stepped");
    }
    roctxRangeStop(run);
}

static void copy_each_way(void *first, void *second, size_t bytes) {
    MUST(hipMemcpy(host, second, bytes, hipMemcpyDeviceToHost));
    MUST(hipMemcpy(second, first, bytes, hipMemcpyDeviceToDevice));
    MUST(hipMemcpy(first, host, bytes, hipMemcpyHostToDevice));
}

static void copies(scene_size_t size) {
    void *first = new_buffer(LARGE), *second = new_buffer(LARGE);
    for (uint64_t round = 0; round < size.count; round++) {
        copy_each_way(first, second, 4);
        copy_each_way(first, second, LARGE);
        MUST(hipMemset(first, 0, 4096));
    }
    wait_for_gpu();
}

static void copy_fallback(scene_size_t size) {
    (void)size;
    sim_settings.fault_at[FAULT_copy_fallback] = 2;
    void *buffer = new_buffer(LARGE);
    MUST(hipMemcpy(buffer, host, LARGE, hipMemcpyHostToDevice));
    MUST(hipMemcpy(host, buffer, LARGE, hipMemcpyDeviceToHost));
}

static void graph(scene_size_t size) {
    hipStream_t stream = new_stream();
    begin_capture(stream);
    launch_adds(3, stream);
    hipGraphExec_t exec = end_capture(stream, NULL);
    for (uint64_t i = 0; i < size.count; i++) MUST(hipGraphLaunch(exec, stream));
    wait_for_gpu();
}

static void bad_launch(scene_size_t size) {
    launch(kernel("add"), 1, 4096, NULL, NULL);
    plain(size);
}

static void exit_3(scene_size_t size) {
    plain(size);
    exit(3);
}

static void quick_exit_0(scene_size_t size) {
    plain(size);
    _exit(0);
}

static void terminated(scene_size_t size) {
    plain(size);
    raise(SIGTERM);
}

static void forking(scene_size_t size) {
    plain(size);
    pid_t child = fork();
    if (child == 0) exit(0);
    bool succeeded = child_succeeded(child);
    plain(size);
    if (!succeeded) exit(STATUS_CHILD_FAILED);
}

const scene_t scenes[] = {
    {"plain", plain, {3, 1}},
    {"no-wait", no_wait, {3, 1}},
    {"idle", idle, {0, 1}},
    {"streams", streams, {3, 1}},
    {"threads", threads, {3, 4}},
    {"devices", devices, {3, 1}},
    {"windows", windows, {3, 1}},
    {"ranges", ranges, {3, 1}},
    {"copies", copies, {1, 1}},
    {"copy-fallback", copy_fallback, {1, 1}},
    {"graph", graph, {3, 1}},
    {"bad-launch", bad_launch, {1, 1}},
    {"use-after-free", use_after_free, {3, 1}},
    {"exit-3", exit_3, {3, 1}},
    {"quick-exit", quick_exit_0, {3, 1}},
    {"terminated", terminated, {3, 1}},
    {"fork", forking, {3, 1}},
    {"load", play_load, {1000000, 1}},
    {"soak", play_soak, {1000, 1}},
    {"mixed", play_mixed, {1000, 4}},
    {"toggling", play_toggling, {1000, 2}},
    {"attach-target", play_attach_target, {30, 32}},
    {0},
};
