/* Turns a line of a recording back into callbacks. */
#include <stdlib.h>
#include <string.h>

#include "recording.h"

#define MAX_CALL_DEPTH 8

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

static _Thread_local sim_call_t hsa_calls[MAX_CALL_DEPTH];
static _Thread_local size_t hsa_depth;
static const recording_t *played;

static replayed_t *entry(replayed_t *table, const line_t *line, const char *id_field) {
    uint64_t id = number_field(line, id_field);
    if (id >= capacity) sim_die("the recording has too few lines for %s %zu", id_field, (size_t)id);
    return &table[id];
}

void prepare_callbacks(const recording_t *recording) {
    unsigned gpus = 0;
    played = recording;
    capacity = recording->count + 1;
    dispatches = sim_allocate(capacity * sizeof *dispatches);
    copies = sim_allocate(capacity * sizeof *copies);
    for (const line_t *line = recording->lines; line < recording->lines + recording->count; line++) {
        if (line->kind == SDK_KIND_HIP_RUNTIME_API) sim_allow_staging(line->operation);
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
        .copy = {line->operation, number_field(line, "bytes"), number_field(line, "to_address"),
                 number_field(line, "from_address")},
    };
    sim_copy_enter(&replayed->work);
}

/* Describes the kernels that the recording lists for the code object. */
static sim_image_t image_of(const line_t *load) {
    sim_kernel_t *kernels = NULL;
    for (const line_t *line = played->lines; line < played->lines + played->count; line++) {
        bool is_symbol = line->kind == SDK_KIND_CODE_OBJECT && line->operation == SDK_OP_CODE_OBJECT_KERNEL_SYMBOL;
        if (!is_symbol || line->phase != SDK_PHASE_LOAD) continue;
        if (number_field(line, "code_object") != number_field(load, "code_object")) continue;
        char *name = text_field(line, "name"), *suffix = strrchr(name, '.');
        if (suffix) *suffix = '\0';
        sim_kernel_t *kernel = sim_new_kernel(name, text_field(line, "parameters"));
        kernel->next_in_module = kernels;
        kernels = kernel;
    }
    return sim_build_image(kernels);
}

static void play_code(const line_t *line) {
    uint64_t code_object = number_field(line, "code_object");
    /* Never freed: the SDK's strings outlive the callback. */
    if (line->operation == SDK_OP_CODE_OBJECT_LOAD) {
        sim_announce_code_object(sim_started, line->phase, 0, code_object, text_field(line, "uri"), image_of(line));
    } else if (line->operation == SDK_OP_CODE_OBJECT_KERNEL_SYMBOL) {
        uint64_t id = number_field(line, "kernel_id");
        sim_announce_symbol(sim_started, line->phase, code_object, id, text_field(line, "name"), 0);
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

static void play_registration(const line_t *line) {
    static void **binary;
    if (!binary) binary = sim_register_binary(&binary);
    sim_register_function(binary, (void *)number_field(line, "function"), text_field(line, "name"));
}

/* What a recorded call's arguments point to. */
typedef struct {
    /* Large enough for a hipDeviceProp_t. */
    uint64_t outputs[3][256];
    arguments_t kernel;
} pointees_t;

static hipError_t play_within_call(void *data) {
    pointees_t *pointees = data;
    const line_t *exit = play_until_return();
    pointees->outputs[0][0] = number_field(exit, "returned");
    return (hipError_t)number_field(exit, "result");
}

/* Points the arguments whose places the field lists to `memory`, one `stride` apart. */
static void redirect(sim_staged_call_t *call, const line_t *line, const char *name, void *memory, size_t stride) {
    uint64_t places[3];
    for (size_t i = 0, count = list_field(line, name, places, SIM_LENGTH(places)); i < count; i++) {
        if (places[i] >= SIM_CALL_WORDS) sim_die("the recording's %s names no argument", name);
        call->words[places[i]] = WORD(memory) + i * stride;
    }
}

static void play_hip(const line_t *line) {
    if (line->phase != SDK_PHASE_ENTER) sim_die("the recording's calls do not nest");
    pointees_t pointees = {0};
    sim_staged_call_t call = {line->operation, .body = play_within_call, .data = &pointees};
    char *text = text_field(line, "text");
    list_field(line, "args", call.words, SIM_CALL_WORDS);
    list_field(line, "kernel_args", pointees.kernel.words, MAX_ARGUMENTS);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) pointees.kernel.args[i] = &pointees.kernel.words[i];
    redirect(&call, line, "outputs_at", pointees.outputs, sizeof *pointees.outputs);
    redirect(&call, line, "kernel_args_at", pointees.kernel.args, 0);
    redirect(&call, line, "text_at", text, 0);
    sim_stage(&call);
    free(text);
}

static void play_hsa(const line_t *line) {
    sdk_hsa_data_t data = {.size = sizeof data};
    size_t depth = line->phase == SDK_PHASE_ENTER ? hsa_depth++ : --hsa_depth;
    if (depth >= MAX_CALL_DEPTH) sim_die("the recording's calls do not nest");
    if (line->phase == SDK_PHASE_ENTER) {
        sim_call_enter(&hsa_calls[depth], line->kind, line->operation, &data);
    } else {
        sim_call_exit(&hsa_calls[depth], &data);
    }
}

void play_line(const line_t *line) {
    bool enters = line->phase == SDK_PHASE_ENTER;
    switch (line->kind) {
    case SDK_KIND_KERNEL_DISPATCH: play_dispatch(line); break;
    case SDK_KIND_MEMORY_COPY: play_copy(line); break;
    case SDK_KIND_CODE_OBJECT: play_code(line); break;
    case SDK_KIND_HIP_RUNTIME_API: play_hip(line); break;
    case SDK_KIND_HIP_COMPILER_API: play_registration(line); break;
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
