/* Stands between rocprofiler-register and the SDK.
 *
 * Each runtime gives its API tables to rocprofiler-register. If a tool is listed, that opens the SDK by one fixed name,
 * and aborts the program if it cannot. It opens nothing if `rocprofiler_set_api_table` is defined already, as here. */
#include "shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Recursive, because a tool may call a runtime as the SDK starts it. */
static pthread_mutex_t start_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool is_started;
static int (*sdk_set_api_table)(const char *, uint64_t, uint64_t, void **, uint64_t);
static char why_no_sdk[PATH_MAX + 256];
static atomic_bool has_old_roctx;

/* The guard gives the process a verdict that says so. Otherwise the job's other processes could make it a pass. */
static void report_no_sdk(void) {
    static atomic_flag has_reported = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_reported)) return;
    void *guard = load_guard();
    void (*report)(const char *) = guard ? dlsym(guard, "rocprof_guard_shim_no_sdk") : NULL;
    if (report) report(why_no_sdk);
    else fprintf(stderr, "rocprof-guard: no tool was loaded: %s\n", why_no_sdk);
}

static int hand_over(const offer_t *offer) {
    if (sdk_set_api_table) {
        return sdk_set_api_table(offer->name, offer->version, offer->instance, offer->tables, offer->count);
    }
    /* The other tables can come from a program that only carries kernels. */
    if (strcmp(offer->name, "hsa") == 0) report_no_sdk();
    return 0;
}

void start_sdk(void) {
    pthread_mutex_lock(&start_lock);
    if (!is_started) {
        is_started = true;
        void *sdk = load_sdk(why_no_sdk, sizeof why_no_sdk);
        if (sdk) sdk_set_api_table = dlsym(sdk, "rocprofiler_set_api_table");
        release(hand_over);
    }
    pthread_mutex_unlock(&start_lock);
}

EXPORT int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables,
                                     uint64_t count) {
    /* The SDK aborts if two sets of tables both claim to be the first. */
    if (has_old_roctx && strcmp(name, "roctx") == 0) instance++;
    offer_t offer = {name, version, instance, tables, count};
    pthread_mutex_lock(&start_lock);
    bool is_held = !is_started && hold(&offer);
    pthread_mutex_unlock(&start_lock);
    if (is_held) return 0;
    start_sdk();
    return hand_over(&offer);
}

void offer_old_roctx(void **tables, uint64_t count) {
    const char *is_enabled = getenv("ROCPROFILER_REGISTER_ENABLED");
    if ((is_enabled && strcmp(is_enabled, "0") == 0) || !load_guard()) return;
    has_old_roctx = true;
    start_sdk();
    hand_over(&(offer_t){"roctx", 40100, 0, tables, count});
}
