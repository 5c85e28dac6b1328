/* Scenes with many threads. Thread n uses GPU n modulo SIM_GPUS. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

/* The least that the DMA engine copies. */
#define COPY_BYTES 65536
#define SOAK_LAUNCHES 1000
#define ATTACH_STREAMS 8
#define ATTACH_PAUSE_US 10000

static hipStream_t own_stream(uint64_t thread) {
    MUST(hipSetDevice((int)(thread % sim_settings.gpus)));
    return new_stream();
}

/* The shares add up to exactly the count. */
static uint64_t share(const scene_size_t *size, uint64_t thread) {
    return size->count / size->threads + (thread < size->count % size->threads);
}

static void launch_share(uint64_t thread, const void *size) {
    hipStream_t stream = own_stream(thread);
    launch_adds(share(size, thread), stream);
    MUST(hipStreamSynchronize(stream));
}

static void print_peak_memory(void) {
    /* `getrusage` would include the peak of the process that this one was forked from. */
    char *status = read_file("/proc/self/status");
    const char *peak = strstr(status, "VmHWM:");
    if (peak) printf("peak memory: %lu kB\n", strtoul(peak + strlen("VmHWM:"), NULL, 10));
    free(status);
}

void play_load(scene_size_t size) {
    on_threads(size.threads, launch_share, &size);
    print_peak_memory();
}

static void soak_step(const void *host, hipStream_t upload, hipStream_t compute) {
    void *buffer = new_buffer(COPY_BYTES);
    hipEvent_t uploaded;
    MUST(hipEventCreate(&uploaded));
    /* The mistake, which HIP refuses. */
    hipMemsetAsync(buffer, 0, COPY_BYTES + 1, upload);
    hipGetLastError();
    MUST(hipMemcpyAsync(buffer, host, COPY_BYTES, hipMemcpyHostToDevice, upload));
    MUST(hipEventRecord(uploaded, upload));
    MUST(hipStreamWaitEvent(compute, uploaded, 0));
    const void *add = kernel("add");
    for (int i = 0; i < SOAK_LAUNCHES; i++) MUST(launch(add, 4, 256, compute, buffer));
    MUST(hipStreamSynchronize(compute));
    MUST(hipEventDestroy(uploaded));
    MUST(hipFree(buffer));
}

static void soak_share(uint64_t thread, const void *size) {
    hipStream_t upload = own_stream(thread), compute = new_stream();
    void *host;
    MUST(hipHostMalloc(&host, COPY_BYTES, 0));
    for (uint64_t steps = share(size, thread); steps; steps--) soak_step(host, upload, compute);
}

void play_soak(scene_size_t size) {
    on_threads(size.threads, soak_share, &size);
    print_peak_memory();
}

typedef struct {
    uint64_t random;
    hipStream_t stream;
    void *buffer;
    char host[COPY_BYTES];
    hipGraphExec_t graph;
    uint64_t graph_size, depth;
} mixer_t;

static uint64_t below(mixer_t *mixer, uint64_t limit) { return sim_random(&mixer->random) % limit; }

static const char *const mixed_names[] = {"add", "inside", "outside", "scale"};
static hipFunction_t mixed_functions[SIM_LENGTH(mixed_names)];

static void launch_any(mixer_t *mixer) {
    uint64_t which = below(mixer, SIM_LENGTH(mixed_names));
    unsigned blocks = 1 + (unsigned)below(mixer, 100), threads = 1 + (unsigned)below(mixer, 1024);
    if (below(mixer, 2)) {
        launch(kernel(mixed_names[which]), blocks, threads, mixer->stream, mixer->buffer);
    } else {
        arguments_t arguments;
        void **args = fill_arguments(&arguments, mixed_functions[which], mixer->buffer);
        hipModuleLaunchKernel(mixed_functions[which], blocks, 2, 1, threads, 1, 1, 0, mixer->stream, args, NULL);
    }
}

static void recapture(mixer_t *mixer) {
    if (mixer->graph && below(mixer, 2)) {
        MUST(hipGraphExecDestroy(mixer->graph));
        mixer->graph = NULL;
    }
    mixer->graph_size = 1 + below(mixer, 5);
    begin_capture(mixer->stream);
    for (uint64_t i = 0; i < mixer->graph_size; i++) launch_any(mixer);
    mixer->graph = end_capture(mixer->stream, mixer->graph);
}

/* Does one random thing, and returns how many dispatches that made: at most `left`. */
static uint64_t mix_step(mixer_t *mixer, uint64_t left) {
    char *host = mixer->host;
    switch (below(mixer, 24)) {
    case 0: MUST(hipStreamSynchronize(mixer->stream)); return 0;
    case 1: sim_sleep_us(1); return 0;
    case 2: mixer->depth++, roctxRangePushA("mixed"); return 0;
    case 3:
        if (mixer->depth) mixer->depth--, roctxRangePop();
        return 0;
    case 4: MUST(hipMemcpyAsync(mixer->buffer, host, COPY_BYTES, hipMemcpyDefault, mixer->stream)); return 0;
    case 5: MUST(hipMemcpyAsync(host, mixer->buffer, 4, hipMemcpyDefault, mixer->stream)); return 1;
    case 6: recapture(mixer); return 0;
    case 7:
    case 8:
        if (!mixer->graph || mixer->graph_size > left) return 0;
        MUST(hipGraphLaunch(mixer->graph, mixer->stream));
        return mixer->graph_size;
    default: launch_any(mixer); return 1;
    }
}

static void mix_share(uint64_t thread, const void *size) {
    mixer_t mixer = {.random = sim_settings.seed * 1000003 + thread, .stream = own_stream(thread)};
    mixer.buffer = new_buffer(COPY_BYTES);
    for (uint64_t left = share(size, thread); left;) left -= mix_step(&mixer, left);
    for (; mixer.depth; mixer.depth--) roctxRangePop();
    if (below(&mixer, 2)) MUST(hipStreamSynchronize(mixer.stream));
}

void play_mixed(scene_size_t size) {
    for (size_t i = 0; i < SIM_LENGTH(mixed_names); i++) mixed_functions[i] = module_function(kernel(mixed_names[i]));
    on_threads(size.threads, mix_share, &size);
}

static _Atomic bool launching_is_over;

static void *toggle(void *unused) {
    while (!launching_is_over) {
        roctxProfilerPause(0);
        sim_sleep_us(20);
        roctxProfilerResume(0);
        sim_sleep_us(20);
    }
    return unused;
}

void play_toggling(scene_size_t size) {
    pthread_t toggler = sim_thread(toggle, NULL);
    play_mixed(size);
    launching_is_over = true;
    pthread_join(toggler, NULL);
}

typedef struct {
    uint64_t turns;
    hipStream_t streams[ATTACH_STREAMS];
} attach_target_t;

static bool input_has_ended(void) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0) > 0;
}

static void take_turns(uint64_t thread, const void *shared) {
    const attach_target_t *target = shared;
    hipStream_t stream = target->streams[thread % ATTACH_STREAMS];
    void *buffer = new_buffer(COPY_BYTES), *host;
    MUST(hipHostMalloc(&host, COPY_BYTES, 0));
    for (uint64_t turn = 0; target->turns ? turn < target->turns : !input_has_ended(); turn++) {
        roctxRangePushA("turn");
        roctxMarkA("upload");
        MUST(hipMemcpyAsync(buffer, host, COPY_BYTES, hipMemcpyHostToDevice, stream));
        MUST(launch(kernel("simple_kernel"), 4096, 256, stream, buffer));
        roctxMarkA("download");
        MUST(hipMemcpyAsync(host, buffer, COPY_BYTES, hipMemcpyDeviceToHost, stream));
        MUST(hipStreamSynchronize(stream));
        /* Inside the range, so that an attach nearly always finds ranges open. */
        sim_sleep_us(ATTACH_PAUSE_US);
        roctxRangePop();
    }
    MUST(hipFree(buffer));
    MUST(hipHostFree(host));
}

void play_attach_target(scene_size_t size) {
    attach_target_t target = {.turns = size.count};
    for (size_t i = 0; i < ATTACH_STREAMS; i++) target.streams[i] = new_stream();
    MUST(launch(kernel("simple_kernel"), 4096, 256, NULL, NULL));
    puts("ready");
    fflush(stdout);
    on_threads(size.threads, take_turns, &target);
}
