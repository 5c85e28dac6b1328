/* Turns a line of a recording back into callbacks, and makes up what the recorder left out. */
#include <stdlib.h>

#include "recording.h"

#define MAX_CALL_DEPTH 8

/* Made-up addresses and handles. The first allocation is never freed, so that copies can point into it. */
#define DEVICE_MEMORY 0x7a0000000000u
#define PAGEABLE_MEMORY 0x550000000000u
#define ALLOCATION_BYTES (1u << 30)
#define STREAM 0x5157000u
#define FIRST_GRAPH 0x6157000u

typedef struct {
    sim_work_t work;
    uint64_t enqueued_at;
    /* The recording has its counter record, which then comes at its recorded place. */
    bool has_record;
} replayed_t;

/* By dispatch id, and by the correlation id of a copy. */
static replayed_t *dispatches, *copies;
static size_t capacity;
static uint64_t first_gpu_handle;

static _Thread_local struct open_call {
    sim_hip_call_t hip;
    sim_call_t hsa;
    /* Where the call's first argument points, if it returns something through it. */
    uint64_t returned;
} open_calls[MAX_CALL_DEPTH];
static _Thread_local size_t call_depth;

static replayed_t *entry(replayed_t *table, const line_t *line, const char *id_field) {
    uint64_t id = number_field(line, id_field);
    if (id >= capacity) sim_die("the recording has too few lines for %s %zu", id_field, (size_t)id);
    return &table[id];
}

void prepare_callbacks(const recording_t *recording) {
    unsigned gpus = 0;
    capacity = recording->count + 1;
    dispatches = sim_allocate(capacity * sizeof *dispatches);
    copies = sim_allocate(capacity * sizeof *copies);
    for (const line_t *line = recording->lines; line < recording->lines + recording->count; line++) {
        if (is_event(line, "counting_record")) entry(dispatches, line, "dispatch_id")->has_record = true;
        if (!is_event(line, "agent") || number_field(line, "type") != SDK_AGENT_GPU) continue;
        if (gpus++ == 0) first_gpu_handle = number_field(line, "agent");
    }
    sim_settings.gpus = gpus;
    sim_start();
}

static int gpu_of(uint64_t handle) {
    if (handle - first_gpu_handle >= sim_settings.gpus) sim_die("the recording uses an agent that it never lists");
    return (int)(handle - first_gpu_handle);
}

static sdk_dim3_t size_field(const line_t *line, const char *name) {
    uint64_t size[3] = {1, 1, 1};
    list_field(line, name, size, 3);
    return (sdk_dim3_t){(uint32_t)size[0], (uint32_t)size[1], (uint32_t)size[2]};
}

/* Keeps the duration. As in the SDK, it ends now, unless it would then start before it was enqueued. */
static void retime(replayed_t *replayed, const line_t *line) {
    uint64_t duration = number_field(line, "end") - number_field(line, "start"), start = sim_now() - duration;
    replayed->work.start = start > replayed->enqueued_at ? start : replayed->enqueued_at;
    replayed->work.end = replayed->work.start + duration;
}

static void play_dispatch(const line_t *line) {
    replayed_t *replayed = entry(dispatches, line, "dispatch_id");
    sim_work_t *work = &replayed->work;
    if (line->phase == SDK_PHASE_ENTER) {
        work->gpu = gpu_of(number_field(line, "agent"));
        work->watched = sim_dispatches_watched();
        work->dispatch = (sim_dispatch_t){
            .id = number_field(line, "dispatch_id"), .kernel_id = number_field(line, "kernel_id"),
            .queue = number_field(line, "queue"), .grid = size_field(line, "grid"),
            .workgroup = size_field(line, "workgroup"),
        };
        replayed->enqueued_at = sim_now();
        sim_enqueue_enter(work);
    } else if (line->phase == SDK_PHASE_EXIT) {
        sim_enqueue_exit(work);
    } else {
        retime(replayed, line);
        sim_complete(work);
        if (!replayed->has_record) sim_deliver_record(work, NULL, 0);
    }
}

static void play_record(const line_t *line) {
    uint64_t pairs[2 * SIM_MAX_COUNTERS * SIM_MAX_INSTANCES];
    sim_sample_t samples[SIM_LENGTH(pairs) / 2];
    size_t count = list_field(line, "values", pairs, SIM_LENGTH(pairs)) / 2;
    for (size_t i = 0; i < count; i++) samples[i] = (sim_sample_t){pairs[2 * i], (double)pairs[2 * i + 1]};
    sim_deliver_record(&entry(dispatches, line, "dispatch_id")->work, samples, count);
}

static void play_copy(const line_t *line) {
    replayed_t *replayed = entry(copies, line, "correlation");
    if (line->phase == SDK_PHASE_EXIT) {
        retime(replayed, line);
        sim_copy_exit(&replayed->work);
        return;
    }
    bool upload = line->operation == SDK_OP_COPY_HOST_TO_DEVICE;
    replayed->enqueued_at = sim_now();
    replayed->work = (sim_work_t){
        .is_copy = true, .watched = true, .gpu = gpu_of(number_field(line, upload ? "to" : "from")),
        .copy = {line->operation, number_field(line, "bytes"), upload ? DEVICE_MEMORY : PAGEABLE_MEMORY,
                 upload ? PAGEABLE_MEMORY : DEVICE_MEMORY},
    };
    sim_copy_enter(&replayed->work);
}

static void play_code(const line_t *line) {
    uint64_t code_object = number_field(line, "code_object");
    /* Never freed: the SDK's strings outlive the callback. */
    if (line->operation == SDK_OP_CODE_OBJECT_LOAD) {
        sim_announce_code_object(sim_started, line->phase, 0, code_object, text_field(line, "uri"));
    } else if (line->operation == SDK_OP_CODE_OBJECT_KERNEL_SYMBOL) {
        uint64_t id = number_field(line, "kernel_id");
        sim_announce_symbol(sim_started, line->phase, code_object, id, text_field(line, "name"));
    }
}

static void play_marker(const line_t *line) {
    char *message = text_field(line, "message");
    switch (line->operation) {
    case SDK_OP_MARKER_MARK: roctxMarkA(message); break;
    case SDK_OP_MARKER_PUSH: roctxRangePushA(message); break;
    case SDK_OP_MARKER_POP: roctxRangePop(); break;
    case SDK_OP_MARKER_START: roctxRangeStartA(message); break;
    case SDK_OP_MARKER_STOP: roctxRangeStop(number_field(line, "range")); break;
    }
    free(message);
}

/* One stream does everything, and a graph launch means the graph that was made last. */
static void make_up_arguments(const line_t *line, uint64_t *args, uint64_t *returned) {
    static uint64_t allocations, last_freeable, graph = FIRST_GRAPH;
    uint64_t kind = number_field(line, "copy_kind");
    switch (line->operation) {
    case OP_hipMalloc:
    case OP_hipHostMalloc:
        *returned = DEVICE_MEMORY + allocations * ALLOCATION_BYTES;
        if (allocations++) last_freeable = *returned;
        args[0] = WORD(returned), args[1] = ALLOCATION_BYTES;
        break;
    case OP_hipFree:
    case OP_hipHostFree: args[0] = last_freeable ? last_freeable : DEVICE_MEMORY - ALLOCATION_BYTES; break;
    case OP_hipMemcpy:
    case OP_hipMemcpyAsync:
    case OP_hipMemcpyWithStream:
        args[0] = kind & hipMemcpyHostToDevice ? DEVICE_MEMORY : PAGEABLE_MEMORY;
        args[1] = kind & hipMemcpyDeviceToHost ? DEVICE_MEMORY : PAGEABLE_MEMORY;
        args[2] = number_field(line, "bytes"), args[3] = HALF(kind), args[4] = STREAM;
        break;
    case OP_hipMemset:
    case OP_hipMemsetAsync: args[0] = DEVICE_MEMORY, args[2] = 4, args[3] = STREAM; break;
    case OP_hipLaunchKernel: args[6] = STREAM; break;
    case OP_hipModuleLaunchKernel:
    case OP_hipExtModuleLaunchKernel: args[5] = STREAM; break;
    case OP_hipStreamSynchronize:
    case OP_hipStreamBeginCapture: args[0] = STREAM; break;
    case OP_hipStreamEndCapture: args[0] = STREAM, args[1] = WORD(returned), *returned = FIRST_GRAPH; break;
    case OP_hipGraphInstantiate: args[0] = WORD(returned), *returned = graph += 16; break;
    case OP_hipGraphLaunch: args[0] = graph, args[1] = STREAM; break;
    case OP_hipGraphExecUpdate:
    case OP_hipGraphExecDestroy: args[0] = graph; break;
    }
}

static struct open_call *call_of(const line_t *line) {
    size_t depth = line->phase == SDK_PHASE_ENTER ? call_depth++ : --call_depth;
    if (depth >= MAX_CALL_DEPTH) sim_die("the recording's calls do not nest");
    return &open_calls[depth];
}

static void play_hip(const line_t *line) {
    struct open_call *open = call_of(line);
    if (line->phase == SDK_PHASE_EXIT) {
        sim_hip_exit(&open->hip, (hipError_t)number_field(line, "result"));
        return;
    }
    uint64_t args[SIM_LENGTH(open->hip.data.args)] = {0};
    make_up_arguments(line, args, &open->returned);
    sim_hip_enter(&open->hip, line->operation, args, sizeof args);
}

static void play_hsa(const line_t *line) {
    sdk_hsa_data_t data = {.size = sizeof data};
    sim_call_t *call = &call_of(line)->hsa;
    if (line->phase == SDK_PHASE_ENTER) {
        sim_call_enter(call, line->kind, line->operation, &data);
    } else {
        sim_call_exit(call, &data);
    }
}

void play_line(const line_t *line) {
    bool enters = line->phase == SDK_PHASE_ENTER;
    switch (line->kind) {
    case SDK_KIND_KERNEL_DISPATCH: play_dispatch(line); break;
    case SDK_KIND_MEMORY_COPY: play_copy(line); break;
    case SDK_KIND_CODE_OBJECT: play_code(line); break;
    case SDK_KIND_HIP_RUNTIME_API: play_hip(line); break;
    case SDK_KIND_HSA_CORE_API:
    case SDK_KIND_HSA_AMD_EXT_API: play_hsa(line); break;
    case SDK_KIND_RUNTIME_INITIALIZATION: sim_start_runtime(line->operation); break;
    case SDK_KIND_MARKER_CORE_API:
        if (enters) play_marker(line);
        break;
    case SDK_KIND_MARKER_CONTROL_API:
        if (enters) (line->operation == SDK_OP_CONTROL_PAUSE ? roctxProfilerPause : roctxProfilerResume)(0);
        break;
    case SDK_KIND_MARKER_NAME_API:
        if (enters) roctxNameOsThread("recorded");
        break;
    default:
        if (is_event(line, "counting_record")) play_record(line);
    }
}
