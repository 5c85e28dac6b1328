/* The C API. This program has no kernels, so HIP starts at its first call. */
#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "check.h"

static const char NO_SYNC_IN_STEP[] = "[[contract]]\nregion = 'step'\nforbid = ['host-sync']";

static void launch(int times) {
    for (int i = 0; i < times; i++) sim_launch("add");
}

static void step_that_syncs(void) {
    rocprof_guard_region_open("step");
    launch(1);
    hipDeviceSynchronize();
    rocprof_guard_region_close();
}

static rocprof_guard_status checkpoint(void) { return rocprof_guard_checkpoint_within(PATIENT, NULL); }

static void nulls(void) {
    rocprof_guard_outcome *outcome;
    rocprof_guard_scope *scope;
    rocprof_guard_listener *listener;
    sim_start();
    CHECK(*rocprof_guard_last_error() == '\0');
    GIVES(INVALID, rocprof_guard_load_rules(NULL, NULL));
    ERROR_HAS("`text` is null");
    GIVES(INVALID, rocprof_guard_region_open(NULL));
    GIVES(INVALID, rocprof_guard_read_totals(NULL, 32));
    GIVES(INVALID, rocprof_guard_scope_open("max_launches = 1", NULL, NULL));
    GIVES(INVALID, rocprof_guard_scope_release(NULL));
    GIVES(INVALID, rocprof_guard_scope_close(NULL, 0, NULL));
    GIVES(INVALID, rocprof_guard_scope_open(NULL, NULL, &scope));
    GIVES(INVALID, rocprof_guard_scope_close(scope, 0, &outcome));
    HAS(rocprof_guard_outcome_text(outcome), "`contract` is null");
    rocprof_guard_outcome_free(outcome);
    GIVES(INVALID, rocprof_guard_listener_add(NULL, NULL, &listener));
    CHECK(listener == NULL);
    CHECK(*rocprof_guard_outcome_text(NULL) == '\0' && *rocprof_guard_outcome_json(NULL) == '\0');
    CHECK(rocprof_guard_outcome_finding(NULL, 0) == NULL);
    rocprof_guard_outcome_free(NULL);
    rocprof_guard_listener_remove(NULL);
    launch(1);
}

static void never_active(void) {
    rocprof_guard_outcome *outcome;
    rocprof_guard_scope *scope;
    rocprof_guard_totals totals = {1, 1, 1, 1};
    GIVES(NOT_ACTIVE, rocprof_guard_active());
    ERROR_HAS("not active");
    GIVES(NOT_ACTIVE, rocprof_guard_load_rules("", NULL));
    GIVES(INVALID, rocprof_guard_load_rules("bananas = 1", NULL));
    GIVES(NOT_ACTIVE, rocprof_guard_region_open("step"));
    GIVES(NOT_ACTIVE, rocprof_guard_region_close());
    GIVES(NOT_ACTIVE, rocprof_guard_read_totals(&totals, sizeof totals));
    CHECK(totals.enqueued == 0 && totals.dropped_events == 0);
    GIVES(NOT_ACTIVE, rocprof_guard_checkpoint());
    GIVES(NOT_ACTIVE, rocprof_guard_scope_open("forbid = ['host-sync']", NULL, &scope));
    GIVES(NOT_ACTIVE, rocprof_guard_scope_close(scope, 0, &outcome));
    HAS(rocprof_guard_outcome_json(outcome), "\"verdict\":\"inconclusive\"");
    CHECK(strcmp(rocprof_guard_outcome_finding(outcome, 0)->rule, "not-loaded") == 0);
    rocprof_guard_outcome_free(outcome);
}

static void declined(void) {
    launch(1);
    never_active();
}

static void count(const rocprof_guard_finding *finding, void *calls) {
    CHECK(strcmp(finding->rule, "contract-forbidden") == 0);
    ++*(atomic_int *)calls;
}

static void before_hip(void) {
    static atomic_int calls;
    rocprof_guard_scope *scope;
    GIVES(NOT_ACTIVE, rocprof_guard_listener_add(count, &calls, NULL));
    GIVES(NOT_ACTIVE, rocprof_guard_load_rules(NO_SYNC_IN_STEP, NULL));
    GIVES(NOT_ACTIVE, rocprof_guard_scope_open("max_launches = 0", NULL, &scope));
    step_that_syncs();
    GIVES(OK, rocprof_guard_active());
    GIVES(FAIL, rocprof_guard_scope_close(scope, 0, NULL));
    GIVES(FAIL, checkpoint());
    CHECK(calls == 1);
}

static void counters_before_start(void) {
    rocprof_guard_totals totals;
    GIVES(NOT_ACTIVE, rocprof_guard_load_rules("counters = ['SQ_WAVES']", NULL));
    GIVES(OK, rocprof_guard_start());
    GIVES(OK, rocprof_guard_start());
    rocprof_guard_scope *scope;
    GIVES(OK, rocprof_guard_scope_open("counters = { SQ_WAVES = { max = 0 } }", NULL, &scope));
    launch(3);
    GIVES(FAIL, rocprof_guard_scope_close(scope, PATIENT, NULL));
    GIVES(OK, checkpoint());
    GIVES(OK, rocprof_guard_read_totals(&totals, sizeof totals));
    CHECK(totals.counted == 3);
}

static void bad_rules(void) {
    sim_start();
    GIVES(INVALID, rocprof_guard_load_rules("[[contract]]\nmax_launches = 0\nforbd = []", "mine"));
    ERROR_HAS("mine:3");
    ERROR_HAS("did you mean `forbid`?");
    GIVES(INVALID, rocprof_guard_load_rules("# \xff", NULL));
    ERROR_HAS("not UTF-8");
    GIVES(INVALID, rocprof_guard_load_rules("counters = ['SQ_WAVES']\n[[contract]]\nmax_launches = 0", NULL));
    ERROR_HAS("counters");
    launch(1);
}

static void regions(void) {
    rocprof_guard_outcome *outcome;
    sim_start();
    GIVES(OK, rocprof_guard_load_rules(NO_SYNC_IN_STEP, "mine"));
    GIVES(OK, rocprof_guard_region_open("step"));
    launch(2);
    GIVES(OK, rocprof_guard_region_close());
    hipDeviceSynchronize();
    GIVES(OK, checkpoint());

    roctxRangePushA("step");
    GIVES(OK, rocprof_guard_region_open("not UTF-8: \xff"));
    hipDeviceSynchronize();
    GIVES(OK, rocprof_guard_region_close());
    roctxRangePop();
    GIVES(FAIL, rocprof_guard_checkpoint_within(PATIENT, &outcome));
    const rocprof_guard_finding *finding = rocprof_guard_outcome_finding(outcome, 0);
    CHECK(finding->size == sizeof *finding && finding->count == 1);
    CHECK(strcmp(finding->severity, "error") == 0 && strcmp(finding->region, "step") == 0);
    CHECK(finding->kernel == NULL && finding->dispatch_id == 0);
    HAS(finding->text, finding->message);
    HAS(finding->text, "hipDeviceSynchronize");
    HAS(finding->json, "\"entry\":2");
    HAS(rocprof_guard_outcome_json(outcome), finding->json);
    CHECK(strcmp(rocprof_guard_outcome_text(outcome), finding->text) == 0);
    CHECK(strcmp(rocprof_guard_last_error(), finding->text) == 0);
    CHECK(rocprof_guard_outcome_finding(outcome, 1) == NULL);
    rocprof_guard_outcome_free(outcome);

    /* Each checkpoint judges its own stretch. */
    launch(1);
    GIVES(OK, checkpoint());
    step_that_syncs();
    GIVES(FAIL, checkpoint());
    GIVES(INCONCLUSIVE, checkpoint());
    ERROR_HAS("no-gpu-work");
}

static void trailing_completions(void) {
    rocprof_guard_totals totals;
    launch(5);
    hipDeviceSynchronize();
    GIVES(OK, checkpoint());
    GIVES(OK, rocprof_guard_read_totals(&totals, sizeof totals));
    CHECK(totals.enqueued == 5 && totals.completed == 5);
}

/* The second dispatch never completes. */
static void bounded_wait(void) {
    rocprof_guard_outcome *outcome;
    launch(1);
    GIVES(OK, checkpoint());
    launch(1);
    GIVES(INCONCLUSIVE, rocprof_guard_checkpoint_within(20, &outcome));
    const rocprof_guard_finding *finding = rocprof_guard_outcome_finding(outcome, 0);
    CHECK(strcmp(finding->rule, "dispatch-unfinished") == 0 && finding->dispatch_id == 2);
    HAS(finding->kernel, "add");
    rocprof_guard_outcome_free(outcome);
}

static void other_sizes_of_totals(void) {
    uint64_t words[6];
    launch(2);
    GIVES(OK, checkpoint());
    memset(words, 0xff, sizeof words);
    GIVES(OK, rocprof_guard_read_totals((rocprof_guard_totals *)words, sizeof *words));
    CHECK(words[0] == 2 && words[1] == UINT64_MAX);
    GIVES(OK, rocprof_guard_read_totals((rocprof_guard_totals *)words, sizeof words));
    CHECK(words[1] == 2 && words[5] == 0);
}

static void scopes(void) {
    rocprof_guard_scope *outer, *inner;
    float *device, host;
    hipMalloc((void **)&device, sizeof host);
    GIVES(OK, rocprof_guard_scope_open("max_launches = 3\nforbid = ['device-to-host']", "outer", &outer));
    launch(1);
    GIVES(OK, rocprof_guard_scope_open("max_launches = 1", "inner", &inner));
    launch(2);
    GIVES(FAIL, rocprof_guard_scope_close(inner, 0, NULL));
    ERROR_HAS("\"inner\"");
    GIVES(OK, rocprof_guard_scope_close(outer, 0, NULL));

    /* The direction is known only from an allocation that came before any contract. */
    GIVES(OK, rocprof_guard_scope_open("forbid = ['device-to-host']", NULL, &outer));
    hipMemcpy(&host, device, sizeof host, hipMemcpyDefault);
    GIVES(FAIL, rocprof_guard_scope_close(outer, 0, NULL));
    ERROR_HAS("at scopes");

    GIVES(OK, rocprof_guard_scope_open("max_kernel_time = '1h'", NULL, &outer));
    launch(1);
    GIVES(OK, rocprof_guard_scope_close(outer, PATIENT, NULL));
    hipFree(device);
}

static void released_scope(void) {
    rocprof_guard_scope *scope;
    sim_start();
    GIVES(OK, rocprof_guard_scope_open("max_launches = 1", NULL, &scope));
    launch(2);
    GIVES(FAIL, rocprof_guard_scope_release(scope));
}

static void scope_open_at_exit(void) {
    static rocprof_guard_scope *scope;
    sim_start();
    GIVES(OK, rocprof_guard_scope_open("max_launches = 1", NULL, &scope));
    launch(2);
}

static rocprof_guard_listener *reentrant;

static void use_the_api(const rocprof_guard_finding *finding, void *calls) {
    rocprof_guard_totals totals;
    GIVES(OK, rocprof_guard_read_totals(&totals, sizeof totals));
    GIVES(OK, rocprof_guard_load_rules("", NULL));
    CHECK(checkpoint() != ROCPROF_GUARD_INTERNAL_ERROR);
    rocprof_guard_listener_remove(reentrant);
    count(finding, calls);
}

static void listeners(void) {
    atomic_int calls = 0, reentrant_calls = 0;
    rocprof_guard_listener *listener;
    sim_start();
    GIVES(OK, rocprof_guard_load_rules("[[contract]]\nregion = 're:.+'\nforbid = ['host-sync', 'allocation']", NULL));
    GIVES(OK, rocprof_guard_listener_add(count, &calls, &listener));
    GIVES(OK, rocprof_guard_listener_add(use_the_api, &reentrant_calls, &reentrant));
    step_that_syncs();
    void *memory;
    rocprof_guard_region_open("other");
    hipMalloc(&memory, 1);
    rocprof_guard_region_close();
    rocprof_guard_listener_remove(listener);
    CHECK(calls == 2 && reentrant_calls == 1);

    rocprof_guard_load_rules("[[contract]]\nregion = 'step'\nmax_launches = 0", NULL);
    step_that_syncs();
    GIVES(FAIL, checkpoint());
    CHECK(calls == 2 && reentrant_calls == 1);
    hipFree(memory);
}

/* Each thread's scopes see its own launches alone. */
static void *judge_own_work(void *argument) {
    const int launches = (int)(intptr_t)argument;
    for (int round = 0; round < 20; round++) {
        rocprof_guard_scope *scope;
        GIVES(OK, rocprof_guard_scope_open("launches = { add = 2 }", NULL, &scope));
        launch(launches);
        CHECK(rocprof_guard_scope_close(scope, 0, NULL) == (launches == 2 ? ROCPROF_GUARD_OK : ROCPROF_GUARD_FAIL));
        CHECK(checkpoint() != ROCPROF_GUARD_FAIL);
    }
    return NULL;
}

static void threads(void) {
    pthread_t workers[4];
    hipInit(0);
    for (intptr_t i = 0; i < 4; i++) pthread_create(&workers[i], NULL, judge_own_work, (void *)i);
    for (int i = 0; i < 4; i++) pthread_join(workers[i], NULL);
}

/* The first scope with a budget starts a subscription, which the others must not outrun. */
static void *sync_in_a_scope(void *barrier) {
    rocprof_guard_scope *scope;
    pthread_barrier_wait(barrier);
    GIVES(OK, rocprof_guard_scope_open("forbid = ['host-sync']", NULL, &scope));
    hipDeviceSynchronize();
    GIVES(FAIL, rocprof_guard_scope_close(scope, 0, NULL));
    return NULL;
}

static void first_scopes_at_once(void) {
    pthread_t workers[8];
    pthread_barrier_t barrier;
    launch(1);
    pthread_barrier_init(&barrier, NULL, 8);
    for (int i = 0; i < 8; i++) pthread_create(&workers[i], NULL, sync_in_a_scope, &barrier);
    for (int i = 0; i < 8; i++) pthread_join(workers[i], NULL);
}

/* The child inherits a scope and a listener, but not the threads that serve them. */
static void forked(void) {
    static atomic_int calls;
    rocprof_guard_listener *listener;
    rocprof_guard_scope *scope;
    int status;
    launch(1);
    GIVES(OK, rocprof_guard_listener_add(count, &calls, &listener));
    GIVES(OK, rocprof_guard_scope_open("max_launches = 1", NULL, &scope));
    if (fork() == 0) {
        GIVES(NOT_ACTIVE, rocprof_guard_scope_close(scope, PATIENT, NULL));
        CHECK(checkpoint() != ROCPROF_GUARD_OK);
        rocprof_guard_listener_remove(listener);
        launch(1);
        GIVES(OK, checkpoint());
        exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    GIVES(OK, rocprof_guard_scope_close(scope, 0, NULL));
    rocprof_guard_listener_remove(listener);
}

static void call_late(void) {
    GIVES(NOT_ACTIVE, rocprof_guard_checkpoint());
    GIVES(NOT_ACTIVE, rocprof_guard_region_open("step"));
    GIVES(NOT_ACTIVE, rocprof_guard_region_close());
    CHECK(*rocprof_guard_last_error() != '\0');
}

/* A handler that was registered before HIP started runs after the guard has finished. */
static void after_exit(void) {
    atexit(call_late);
    launch(1);
    GIVES(INVALID, rocprof_guard_region_open(NULL));
}

int main(int argc, char **argv) {
    CASE(nulls) CASE(never_active) CASE(declined) CASE(before_hip) CASE(counters_before_start) CASE(bad_rules)
    CASE(regions) CASE(trailing_completions) CASE(bounded_wait) CASE(other_sizes_of_totals) CASE(scopes)
    CASE(released_scope) CASE(scope_open_at_exit) CASE(listeners) CASE(threads) CASE(forked) CASE(after_exit)
    CASE(first_scopes_at_once)
    return 1;
}
