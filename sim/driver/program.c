/* The steps that scenes and scripts share. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

void must(hipError_t result, const char *call) {
    if (result == hipSuccess) return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorString(result));
    _exit(STATUS_HIP_ERROR);
}

hipFunction_t kernel(const char *name) {
    static const char *const symbols[][2] = {
        {"add", "_Z3addiPfS_"},
        {"inside", "_Z6insidePf"},
        {"outside", "_Z7outsidePf"},
        {"scale", "_ZN3ops5scaleIfLi2EEEvPT_"},
        {"simple_kernel", "_Z13simple_kernelPfi"},
    };
    for (size_t i = 0; i < SIM_LENGTH(symbols); i++) {
        if (strcmp(name, symbols[i][0]) == 0) return sim_kernel(symbols[i][1]);
    }
    return sim_kernel(name);
}

hipError_t launch(hipFunction_t function, unsigned blocks, unsigned threads, hipStream_t stream) {
    return hipLaunchKernel(function, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, NULL, 0, stream);
}

void launch_adds(uint64_t count, hipStream_t stream) {
    for (hipFunction_t add = kernel("add"); count; count--) launch(add, 4, 256, stream);
}

void *new_buffer(size_t bytes) {
    void *buffer;
    MUST(hipMalloc(&buffer, bytes));
    return buffer;
}

hipStream_t new_stream(void) {
    hipStream_t stream;
    MUST(hipStreamCreate(&stream));
    return stream;
}

void wait_for_gpu(void) { MUST(hipDeviceSynchronize()); }

void begin_capture(hipStream_t stream) { MUST(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal)); }

hipGraphExec_t end_capture(hipStream_t stream, hipGraphExec_t exec) {
    hipGraph_t graph;
    hipGraphExecUpdateResult result;
    MUST(hipStreamEndCapture(stream, &graph));
    if (exec) {
        MUST(hipGraphExecUpdate(exec, graph, NULL, &result));
    } else {
        MUST(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    }
    MUST(hipGraphDestroy(graph));
    return exec;
}

typedef struct {
    void (*work)(uint64_t index, const void *shared);
    uint64_t index;
    const void *shared;
    pthread_t thread;
} worker_t;

static void *run_worker(void *argument) {
    const worker_t *worker = argument;
    worker->work(worker->index, worker->shared);
    return NULL;
}

void on_threads(uint64_t count, void (*work)(uint64_t index, const void *shared), const void *shared) {
    worker_t *workers = sim_allocate(count * sizeof *workers);
    for (uint64_t i = 0; i < count; i++) {
        workers[i] = (worker_t){.work = work, .index = i, .shared = shared};
        workers[i].thread = sim_thread(run_worker, &workers[i]);
    }
    for (uint64_t i = 0; i < count; i++) pthread_join(workers[i].thread, NULL);
    free(workers);
}

bool child_succeeded(int pid) {
    int status;
    return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}

char *read_file(const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
    if (!file) sim_die("%s: %s", path, strerror(errno));
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) sim_die("%s is empty", path);
    if (file != stdin) fclose(file);
    return text;
}
