/* Runs a script. docs/simulator.md lists the commands. */
#include "script.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_SPAWNED 256

/* A new thread starts with a copy of its parent's. */
typedef struct {
    target_t target;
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

/* Keeps a new allocation or stream under the name in `as=`. */
static void *named(const statement_t *it, void *value) {
    if (option(it, "as", NULL)) *variable(option(it, "as", NULL)) = value;
    return value;
}

static void print_number(int value) {
    printf("%d\n", value);
    fflush(stdout);
}

COMMAND(launch) { launch_as_told(it, &state->target); }
COMMAND(copy) { copy_as_told(it, &state->target); }
COMMAND(fill) { fill_as_told(it, &state->target); }
COMMAND(peek) { print_number(*(int *)address_of(word(it, 1, NULL), 0)); }
COMMAND(malloc) { state->allocation = named(it, allocate_as_told(it, state->target.stream)); }
COMMAND(last_error) { print_number(hipGetLastError()); }
COMMAND(peek_error) { print_number(hipPeekAtLastError()); }
COMMAND(wait) { MUST(hipStreamWaitEvent(state->target.stream, *variable(word(it, 1, NULL)), 0)); }
COMMAND(event_destroy) { MUST(hipEventDestroy(*variable(word(it, 1, NULL)))); }
COMMAND(stream_destroy) { MUST(hipStreamDestroy(state->target.stream)); }
COMMAND(graph_destroy) { MUST(hipGraphExecDestroy(state->graph)); }
COMMAND(device) { MUST(hipSetDevice((int)number(it, 1, NULL))); }
COMMAND(sync) { wait_for_gpu(); }
COMMAND(stream_sync) { MUST(hipStreamSynchronize(state->target.stream)); }
COMMAND(query) { it->word_count > 1 ? hipEventQuery(*variable(it->words[1])) : hipStreamQuery(state->target.stream); }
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
    free_as_told(it, it->word_count > 1 ? address_of(it->words[1], 0) : state->allocation, state->target.stream);
    if (it->word_count == 1) state->allocation = NULL;
}

COMMAND(try) {
    bool outer = failures_are_meant;
    failures_are_meant = true;
    run(it->block, state);
    failures_are_meant = outer;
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
        state->target.stream = named(it, new_stream());
    } else if (strcmp(which, "non-blocking") == 0) {
        MUST(hipStreamCreateWithFlags(&state->target.stream, hipStreamNonBlocking));
        named(it, state->target.stream);
    } else if (strcmp(which, "per-thread") == 0) {
        state->target.stream = hipStreamPerThread;
    } else {
        state->target.stream = strcmp(which, "null") == 0 ? NULL : *variable(which);
    }
}

COMMAND(event) { MUST(hipEventCreate((hipEvent_t *)variable(word(it, 1, NULL)))); }

COMMAND(record) {
    if (!*variable(word(it, 1, NULL))) do_event(it, state);
    MUST(hipEventRecord(*variable(it->words[1]), state->target.stream));
}

COMMAND(event_sync) {
    if (it->word_count > 1) {
        MUST(hipEventSynchronize(*variable(it->words[1])));
        return;
    }
    hipEvent_t event;
    MUST(hipEventCreate(&event));
    MUST(hipEventRecord(event, state->target.stream));
    MUST(hipEventSynchronize(event));
    MUST(hipEventDestroy(event));
}

static void run_host_function(void *block) { run(block, &(state_t){0}); }

COMMAND(host_function) { MUST(hipLaunchHostFunc(state->target.stream, run_host_function, it->block)); }

COMMAND(load_module) {
    hipModule_t module;
    MUST(hipModuleLoadData(&module, ""));
}

static sdk_operation_t called_operation(const statement_t *it) {
    sdk_operation_t operation = sim_operation_named(SDK_KIND_HIP_RUNTIME_API, word(it, 1, NULL));
    if (operation < 0) sim_die("script: the simulator has no number for %s", it->words[1]);
    return operation;
}

typedef struct {
    const statement_t *statement;
    state_t *state;
} open_call_t;

static hipError_t run_within_call(void *data) {
    const open_call_t *call = data;
    run(call->statement->block, call->state);
    return (hipError_t)number_option(call->statement, "result", "0");
}

COMMAND(call) {
    sim_staged_call_t call = {called_operation(it), .body = run_within_call, .data = &(open_call_t){it, state}};
    for (size_t i = 2; i < it->word_count; i++) {
        call.words[i - 2] = isdigit(*it->words[i]) ? number(it, i, NULL) : WORD(address_of(it->words[i], 0));
    }
    sim_stage(&call);
}

COMMAND(range) {
    do_push(it, state);
    run(it->block, state);
    do_pop(it, state);
}

COMMAND(update) {
    if (!state->target.stream) state->target.stream = new_stream();
    hipStream_t captured = state->target.stream;
    begin_capture(captured);
    run(it->block, state);
    state->graph = end_capture(captured, state->graph);
}

COMMAND(capture) {
    state->graph = NULL;
    do_update(it, state);
}

COMMAND(graph) {
    target_t outer = state->target;
    hipGraph_t graph;
    MUST(hipGraphCreate(&graph, 0));
    state->target = (target_t){outer.stream, graph, NULL};
    run(it->block, state);
    state->target = outer;
    if (!outer.graph) {
        state->graph = instantiate(graph);
        return;
    }
    MUST(ADD_NODE(hipGraphAddChildGraphNode, &state->target, graph));
    MUST(hipGraphDestroy(graph));
}

COMMAND(replay) {
    for (uint64_t left = number(it, 1, "1"); left; left--) MUST(hipGraphLaunch(state->graph, state->target.stream));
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
    {"launch", do_launch, " via= blocks= threads= scratch= us= args="}, {"copy", do_copy, " via= kind="},
    {"malloc", do_malloc, " via= as="}, {"free", do_free, " via="}, {"fill", do_fill, " via="}, {"peek", do_peek, ""},
    {"device", do_device, ""}, {"stream", do_stream, " as="}, {"stream-destroy", do_stream_destroy, ""},
    {"event", do_event, ""}, {"record", do_record, ""}, {"wait", do_wait, ""}, {"event-destroy", do_event_destroy, ""},
    {"sync", do_sync, ""}, {"stream-sync", do_stream_sync, ""}, {"event-sync", do_event_sync, ""},
    {"query", do_query, ""}, {"host-function", do_host_function, ""}, {"load-module", do_load_module, ""},
    {"call", do_call, " result="}, {"try", do_try, ""},
    {"last-error", do_last_error, ""}, {"peek-error", do_peek_error, ""},
    {"capture", do_capture, ""}, {"update", do_update, ""}, {"graph", do_graph, ""}, {"replay", do_replay, ""},
    {"graph-destroy", do_graph_destroy, ""},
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

/* Checks the commands and options, and declares the names. */
static void prepare(const statement_t *statement) {
    for (; statement; statement = statement->next) {
        const struct command *command = command_of(statement);
        for (size_t i = 0; i < statement->option_count; i++) {
            const char *given = statement->options[i];
            char name[32];
            snprintf(name, sizeof name, " %.*s=", (int)strcspn(given, "="), given);
            if (!strstr(command->options, name)) sim_die("script: %s has no option %s", command->name, given);
        }
        if (option(statement, "as", NULL)) declare(option(statement, "as", NULL));
        if (command->run == do_event || command->run == do_record) declare(word(statement, 1, NULL));
        if (command->run == do_call) sim_allow_staging(called_operation(statement));
        prepare(statement->block);
    }
}

static void run(const statement_t *statement, state_t *state) {
    for (; statement; statement = statement->next) command_of(statement)->run(statement, state);
}

void run_script(const char *text) {
    /* Threads that were never joined go on using it. */
    static statement_t *script;
    script = parse_script(text);
    prepare(script);
    register_kernels(script);
    sim_start_runtime(SDK_OP_RUNTIME_HIP);
    prepare_work(script);
    run(script, &(state_t){0});
}
