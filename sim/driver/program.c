/* The steps that scenes and scripts share. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

_Thread_local bool failures_are_meant;

static const struct {
    const char *name, *symbol, *parameters;
} signatures[] = {
    {"add", "_Z3addiPfS_", "4 ptr ptr"},
    {"inside", "_Z6insidePf", "ptr"},
    {"outside", "_Z7outsidePf", "ptr"},
    {"scale", "_ZN3ops5scaleIfLi2EEEvPT_", "ptr"},
    {"simple_kernel", "_Z13simple_kernelPfi", "ptr 4"},
};

void must(hipError_t result, const char *call) {
    if (result == hipSuccess || failures_are_meant) return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorString(result));
    _exit(STATUS_HIP_ERROR);
}

void *kernel_with(const char *name, const char *parameters) {
    for (size_t i = 0; i < SIM_LENGTH(signatures); i++) {
        if (strcmp(name, signatures[i].name) != 0) continue;
        return sim_kernel_with(signatures[i].symbol, parameters ? parameters : signatures[i].parameters);
    }
    return sim_kernel_with(name, parameters ? parameters : "");
}

void *kernel(const char *name) { return kernel_with(name, NULL); }

void register_scene_kernels(void) {
    for (size_t i = 0; i < SIM_LENGTH(signatures); i++) kernel(signatures[i].name);
}

hipFunction_t module_function(const void *function) {
    const sim_kernel_t *original = sim_kernel_at(function);
    hipModule_t module;
    hipFunction_t copy;
    char *image;
    if (asprintf(&image, "%s(%s)", original->name, original->signature) < 0) sim_die("out of memory");
    MUST(hipModuleLoadData(&module, image));
    MUST(hipModuleGetFunction(&copy, module, original->name));
    free(image);
    return copy;
}

void **fill_arguments(arguments_t *arguments, const void *function, void *buffer) {
    const sim_kernel_t *launched = sim_kernel_at(function);
    for (size_t i = 0; i < launched->parameter_count; i++) {
        arguments->words[i] = launched->parameters[i].kind == SIM_VALUE ? 0 : WORD(buffer);
        arguments->args[i] = &arguments->words[i];
    }
    return arguments->args;
}

hipError_t launch(const void *function, unsigned blocks, unsigned threads, hipStream_t stream, void *buffer) {
    arguments_t arguments;
    void **args = fill_arguments(&arguments, function, buffer);
    return hipLaunchKernel(function, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, args, 0, stream);
}

/* Each adds 0 elements, so it needs no memory and no order. */
void launch_adds(uint64_t count, hipStream_t stream) {
    for (const void *add = kernel("add"); count; count--) launch(add, 4, 256, stream, NULL);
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

hipGraphExec_t instantiate(hipGraph_t graph) {
    hipGraphExec_t exec = NULL;
    MUST(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
    MUST(hipGraphDestroy(graph));
    return exec;
}

hipGraphExec_t end_capture(hipStream_t stream, hipGraphExec_t exec) {
    hipGraph_t graph = NULL;
    hipGraphNode_t bad_node;
    hipGraphExecUpdateResult result;
    MUST(hipStreamEndCapture(stream, &graph));
    if (!graph) return exec;
    if (!exec) return instantiate(graph);
    if (hipGraphExecUpdate(exec, graph, &bad_node, &result) == hipSuccess) {
        MUST(hipGraphDestroy(graph));
        return exec;
    }
    hipGetLastError();
    MUST(hipGraphExecDestroy(exec));
    return instantiate(graph);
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
