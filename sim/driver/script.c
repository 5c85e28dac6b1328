/* Runs a script. docs/simulator.md lists the commands. */
#include "script.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_SPAWNED 256

/* A new thread starts with a copy of its parent's. */
typedef struct {
    hipStream_t stream;
    hipGraphExec_t graph;
    void *allocation;
    roctx_range_id_t range;
    /* The turn of the innermost `repeat`, from 1. */
    uint64_t turn;
    size_t spawned_count;
    pthread_t spawned[MAX_SPAWNED];
} state_t;

#define COMMAND(name)                                                                                                  \
    static void do_##name(__attribute__((unused)) const statement_t *it, __attribute__((unused)) state_t *state)

static void run(const statement_t *statement, state_t *state);

/* The first word, with a final % replaced by the turn. It lasts until the thread's next call. */
static const char *label(const statement_t *it, const state_t *state) {
    static _Thread_local char numbered[256];
    const char *text = word(it, 1, NULL);
    int length = (int)strlen(text);
    if (!length || text[length - 1] != '%') return text;
    snprintf(numbered, sizeof numbered, "%.*s%" PRIu64, length - 1, text, state->turn);
    return numbered;
}

COMMAND(launch) { launch_as_told(it, state->stream); }
COMMAND(copy) { copy_as_told(it, state->stream); }
COMMAND(fill) { MUST(hipMemsetAsync(state->allocation, 0, 4, state->stream)); }
COMMAND(malloc) { state->allocation = allocate_as_told(it, state->stream); }
COMMAND(device) { MUST(hipSetDevice((int)number(it, 1, NULL))); }
COMMAND(sync) { wait_for_gpu(); }
COMMAND(stream_sync) { MUST(hipStreamSynchronize(state->stream)); }
COMMAND(query) { hipStreamQuery(state->stream); }
COMMAND(push) { roctxRangePushA(label(it, state)); }
COMMAND(pop) { roctxRangePop(); }
COMMAND(start) { state->range = roctxRangeStartA(label(it, state)); }
COMMAND(stop) { roctxRangeStop(state->range); }
COMMAND(mark) { roctxMarkA(label(it, state)); }
COMMAND(pause) { roctxProfilerPause(0); }
COMMAND(resume) { roctxProfilerResume(0); }
COMMAND(sleep) { sim_sleep_us(number(it, 1, NULL) * 1000); }
COMMAND(exit) { exit((int)number(it, 1, "0")); }
COMMAND(quick_exit) { _exit((int)number(it, 1, "0")); }
COMMAND(raise) { raise((int)number(it, 1, NULL)); }

COMMAND(free) {
    free_as_told(it, state->allocation, state->stream);
    state->allocation = NULL;
}

COMMAND(print) {
    puts(label(it, state));
    if (!option(it, "buffered", NULL)) fflush(stdout);
}

COMMAND(read) {
    for (int byte = 0; byte != '\n' && byte != EOF;) byte = getchar();
}

COMMAND(stream) {
    const char *which = word(it, 1, "new");
    if (strcmp(which, "new") == 0) {
        state->stream = new_stream();
    } else if (strcmp(which, "per-thread") == 0) {
        state->stream = hipStreamPerThread;
    } else if (strcmp(which, "null") == 0) {
        state->stream = NULL;
    } else {
        sim_die("script: a stream is new, null or per-thread");
    }
}

COMMAND(event_sync) {
    hipEvent_t event;
    MUST(hipEventCreate(&event));
    MUST(hipEventRecord(event, state->stream));
    MUST(hipEventSynchronize(event));
    MUST(hipEventDestroy(event));
}

COMMAND(load_module) {
    hipModule_t module;
    MUST(hipModuleLoadData(&module, ""));
}

COMMAND(call) {
    sdk_operation_t operation = sim_operation_named(SDK_KIND_HIP_RUNTIME_API, word(it, 1, NULL));
    if (operation < 0) sim_die("script: the simulator has no number for %s", it->words[1]);
    sim_hip_call_t call;
    uint64_t args[SIM_LENGTH(call.data.args)];
    for (size_t i = 0; i < SIM_LENGTH(args); i++) args[i] = number(it, i + 2, "0");
    sim_hip_enter(&call, operation, args, sizeof args);
    run(it->block, state);
    sim_hip_exit(&call, (hipError_t)number_option(it, "result", "0"));
}

COMMAND(range) {
    do_push(it, state);
    run(it->block, state);
    do_pop(it, state);
}

COMMAND(update) {
    if (!state->stream) state->stream = new_stream();
    hipStream_t captured = state->stream;
    begin_capture(captured);
    run(it->block, state);
    state->graph = end_capture(captured, state->graph);
}

COMMAND(capture) {
    state->graph = NULL;
    do_update(it, state);
}

COMMAND(replay) {
    for (uint64_t left = number(it, 1, "1"); left; left--) MUST(hipGraphLaunch(state->graph, state->stream));
}

COMMAND(repeat) {
    uint64_t outer = state->turn, turns = number(it, 1, NULL);
    for (state->turn = 1; state->turn <= turns; state->turn++) run(it->block, state);
    state->turn = outer;
}

COMMAND(on_turn) {
    if (state->turn == number(it, 1, NULL)) run(it->block, state);
}

typedef struct {
    const statement_t *statement;
    state_t state;
} thread_start_t;

static void *run_thread(void *argument) {
    thread_start_t *start = argument;
    const char *name = word(start->statement, 1, "worker");
    if (pthread_setname_np(pthread_self(), name) != 0) sim_die("script: the thread name \"%s\" is too long", name);
    start->state.spawned_count = 0;
    run(start->statement->block, &start->state);
    free(start);
    return NULL;
}

static pthread_t start_thread(const statement_t *it, const state_t *state) {
    thread_start_t *start = sim_allocate(sizeof *start);
    *start = (thread_start_t){it, *state};
    return sim_thread(run_thread, start);
}

COMMAND(thread) { pthread_join(start_thread(it, state), NULL); }

COMMAND(spawn) {
    if (state->spawned_count == MAX_SPAWNED) sim_die("script: more than %d threads to join", MAX_SPAWNED);
    pthread_t thread = start_thread(it, state);
    state->spawned[state->spawned_count++] = thread;
}

COMMAND(join) {
    while (state->spawned_count) pthread_join(state->spawned[--state->spawned_count], NULL);
}

COMMAND(fork) {
    pid_t child = fork();
    if (child == 0) {
        state->spawned_count = 0;
        run(it->block, state);
        exit(0);
    }
    if (!child_succeeded(child)) exit(STATUS_CHILD_FAILED);
}

static const struct command {
    const char *name;
    void (*run)(const statement_t *statement, state_t *state);
    /* Each with a space before it and = after. */
    const char *options;
} commands[] = {
    {"launch", do_launch, " via= blocks= threads= scratch= us="}, {"copy", do_copy, " via= kind="},
    {"malloc", do_malloc, " via="}, {"free", do_free, " via="}, {"fill", do_fill, ""},
    {"device", do_device, ""}, {"stream", do_stream, ""}, {"load-module", do_load_module, ""},
    {"sync", do_sync, ""}, {"stream-sync", do_stream_sync, ""}, {"event-sync", do_event_sync, ""},
    {"query", do_query, ""}, {"call", do_call, " result="},
    {"capture", do_capture, ""}, {"update", do_update, ""}, {"replay", do_replay, ""},
    {"range", do_range, ""}, {"push", do_push, ""}, {"pop", do_pop, ""}, {"start", do_start, ""},
    {"stop", do_stop, ""}, {"mark", do_mark, ""}, {"pause", do_pause, ""}, {"resume", do_resume, ""},
    {"repeat", do_repeat, ""}, {"on-turn", do_on_turn, ""},
    {"thread", do_thread, ""}, {"spawn", do_spawn, ""}, {"join", do_join, ""}, {"fork", do_fork, ""},
    {"sleep", do_sleep, ""}, {"print", do_print, " buffered="}, {"read", do_read, ""},
    {"exit", do_exit, ""}, {"_exit", do_quick_exit, ""}, {"raise", do_raise, ""},
};

static const struct command *command_of(const statement_t *statement) {
    for (size_t i = 0; i < SIM_LENGTH(commands); i++) {
        if (strcmp(statement->words[0], commands[i].name) == 0) return &commands[i];
    }
    sim_die("script: there is no command \"%s\"", statement->words[0]);
}

static void validate(const statement_t *statement) {
    for (; statement; statement = statement->next) {
        const struct command *command = command_of(statement);
        for (size_t i = 0; i < statement->option_count; i++) {
            const char *given = statement->options[i];
            char name[32];
            snprintf(name, sizeof name, " %.*s=", (int)strcspn(given, "="), given);
            if (!strstr(command->options, name)) sim_die("script: %s has no option %s", command->name, given);
        }
        validate(statement->block);
    }
}

static void run(const statement_t *statement, state_t *state) {
    for (; statement; statement = statement->next) command_of(statement)->run(statement, state);
}

void run_script(const char *text) {
    /* Threads that were never joined go on using it. */
    static statement_t *script;
    script = parse_script(text);
    validate(script);
    prepare_buffers(script);
    run(script, &(state_t){0});
}
