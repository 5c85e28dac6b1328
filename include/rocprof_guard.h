/* The C API of librocprof_guard.so. A program that links to the library is watched, with no variable set.
 *
 * What holds for every function:
 *  - It may be called from any thread, and from a finding's callback. It is not for signal handlers.
 *  - Any pointer may be null. Where null has no meaning below, the result is ROCPROF_GUARD_INVALID.
 *  - Text is UTF-8 and ends in a zero byte. The library copies what it keeps.
 *  - After any status but ROCPROF_GUARD_OK, rocprof_guard_last_error() says why.
 *  - The guard becomes active when HIP starts, which is before main() in a program that has kernels. Until
 *    then the result is ROCPROF_GUARD_NOT_ACTIVE, but rules, regions, scopes and listeners are still kept, and
 *    take effect if HIP starts later.
 */
#ifndef ROCPROF_GUARD_H
#define ROCPROF_GUARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each is also fit to be an exit status. Later releases may add more: treat any but OK as no pass. */
typedef int rocprof_guard_status;
enum {
    ROCPROF_GUARD_OK = 0,             /* Done. As a verdict: pass. */
    ROCPROF_GUARD_INVALID = 2,        /* A bad argument, or bad rules. */
    ROCPROF_GUARD_NOT_ACTIVE = 3,     /* The guard does not see the GPU, so there is no verdict. */
    ROCPROF_GUARD_INTERNAL_ERROR = 4, /* A fault in the guard itself. */
    ROCPROF_GUARD_FAIL = 86,          /* A verdict: a rule was broken. */
    ROCPROF_GUARD_INCONCLUSIVE = 87   /* A verdict: too little evidence for a pass. */
};

/* A sound limit for the calls that wait for kernels. They return as soon as the kernels have completed. */
enum { ROCPROF_GUARD_DEFAULT_WAIT_MS = 5000 };

/* The library's version, such as "0.1.0". Never null. */
const char *rocprof_guard_version(void);

/* Why this thread's last call that did not return OK did not; after a verdict, its findings. Never null, and
 * valid until this thread's next such call. */
const char *rocprof_guard_last_error(void);

/* OK if the guard is active. It changes nothing. */
rocprof_guard_status rocprof_guard_active(void);

/* Makes the guard active now, rather than when HIP starts. HIP must be loaded, and not yet used. Only a program
 * that has no kernels of its own, or that opened this library with dlopen(), has any need of it. */
rocprof_guard_status rocprof_guard_start(void);

/* Adds the text of a rules file to the rules in force; if it is INVALID, nothing is added. Messages refer to
 * the text as `origin`, which may be null. */
rocprof_guard_status rocprof_guard_load_rules(const char *text, const char *origin);

/* ---- Regions: what `region = "name"` in a contract refers to. They nest, with ROCTx ranges too. ---- */

rocprof_guard_status rocprof_guard_region_open(const char *name);

/* Closes this thread's innermost region. */
rocprof_guard_status rocprof_guard_region_close(void);

/* ---- Tests ---- */

/* Names the test that the process runs from now on, which each finding then carries. Null means none. */
rocprof_guard_status rocprof_guard_set_test(const char *name);

/* ---- Findings ---- */

/* Only the library makes these. Later releases add fields at the end, within `size`. */
typedef struct rocprof_guard_finding {
    size_t size;
    const char *rule;     /* Such as "contract-forbidden". */
    const char *severity; /* "error", "inconclusive" or "warning". */
    const char *message;  /* One line. */
    const char *text;     /* All of it, as on stderr, with no colour and no final newline. */
    const char *json;     /* All of it, as in a report's `findings`. */
    const char *kernel;   /* Null if it concerns no one kernel. */
    const char *region;   /* Null if it concerns no region. */
    uint64_t dispatch_id; /* 0 if it concerns no one dispatch. */
    uint64_t count;       /* How often it has happened. */
} rocprof_guard_finding;

/* A verdict with its findings. The caller frees it, and all that it lends is valid until then. */
typedef struct rocprof_guard_outcome rocprof_guard_outcome;

/* The findings as on stderr, or why there is no verdict. Empty for a clean pass, and for null. */
const char *rocprof_guard_outcome_text(const rocprof_guard_outcome *outcome);

/* {"verdict": ..., "findings": [...]}, as in a report. With no verdict, it is "inconclusive". Empty for null. */
const char *rocprof_guard_outcome_json(const rocprof_guard_outcome *outcome);

/* Counts from 0. Null past the last finding. */
const rocprof_guard_finding *rocprof_guard_outcome_finding(const rocprof_guard_outcome *outcome, size_t index);

void rocprof_guard_outcome_free(rocprof_guard_outcome *outcome);

/* ---- Checkpoints ---- */

/* The verdict on all threads' work since the last checkpoint. Completions trail the program's own synchronise,
 * so it waits for them, for at most ROCPROF_GUARD_DEFAULT_WAIT_MS. Work that is still running then, or no GPU
 * work at all, is INCONCLUSIVE. A broken rule also stays in the verdict of the process. */
rocprof_guard_status rocprof_guard_checkpoint(void);

/* The same with another limit. Unless `outcome` is null, it is set whatever the status. */
rocprof_guard_status rocprof_guard_checkpoint_within(uint32_t wait_ms, rocprof_guard_outcome **outcome);

/* ---- Scopes: a contract around one block of code, whose verdict goes to that code ---- */

typedef struct rocprof_guard_scope rocprof_guard_scope;

/* Holds this thread to `contract`, the body of a [[contract]], such as "max_launches = 10". Messages call the
 * scope `name`, which may be null.
 *
 * `*scope` is set whatever the status, and goes to exactly one of the next two functions, on the same thread.
 * They report a bad contract again, so the status here may be ignored. */
rocprof_guard_status rocprof_guard_scope_open(const char *contract, const char *name, rocprof_guard_scope **scope);

/* Ends and frees the scope, and returns its verdict, which does not count in that of the process. It waits only
 * if the contract bounds kernels' times or counters. Unless `outcome` is null, it is set whatever the status. */
rocprof_guard_status rocprof_guard_scope_close(rocprof_guard_scope *scope, uint32_t wait_ms,
                                               rocprof_guard_outcome **outcome);

/* Ends and frees the scope, and leaves its verdict to the process: what is not a pass here is printed, and keeps
 * the process from passing. */
rocprof_guard_status rocprof_guard_scope_release(rocprof_guard_scope *scope);

/* ---- Totals ---- */

/* Distinct dispatches since the process began, HIP's helper kernels included. */
typedef struct rocprof_guard_totals {
    uint64_t enqueued;
    uint64_t completed;
    uint64_t counted;
    uint64_t dropped_events;
} rocprof_guard_totals;

/* `size` is sizeof *totals, so that the struct can grow. Fields that the library lacks are set to 0, and so are
 * all when the guard is not active. It does not wait for completions. */
rocprof_guard_status rocprof_guard_read_totals(rocprof_guard_totals *totals, size_t size);

/* ---- Listeners ---- */

/* `finding` is valid until it returns. It must not throw or longjmp. */
typedef void (*rocprof_guard_callback)(const rocprof_guard_finding *finding, void *context);

typedef struct rocprof_guard_listener rocprof_guard_listener;

/* Calls `callback` when a finding of the process is first seen, on a thread of the guard's, one call at a
 * time. A checkpoint waits for these calls too. Findings that are made at exit are only in the report.
 *
 * `context` may be null. So may `listener`, to listen until the process ends; otherwise it is set whatever the
 * status, to null if there is nothing to remove. */
rocprof_guard_status rocprof_guard_listener_add(rocprof_guard_callback callback, void *context,
                                                rocprof_guard_listener **listener);

/* Delivers what was found so far, and frees the listener. No call of its callback begins after this returns, and
 * none is still running, but for the one that called this. */
void rocprof_guard_listener_remove(rocprof_guard_listener *listener);

#ifdef __cplusplus
}
#endif

#endif
