/* The old ROCTx, libroctx64, which PyTorch links to, never registers with the SDK, so no tool sees its ranges.
 *
 * These definitions hide its own. If the SDK's ROCTx is in the process, the calls go there. Otherwise they go through
 * tables like those of the SDK's ROCTx, which tools wrap, and end in the old library, where roctracer still sees them. */
#include "shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What the calls do in a process with no ROCTx library at all. */
static _Thread_local int depth;
static void mark(const char *message) { (void)message; }
static int push(const char *message) { return (void)message, depth++; }
static int pop(void) { return depth > 0 ? --depth : -1; }
static uint64_t start(const char *message) {
    static _Atomic uint64_t last;
    return (void)message, ++last;
}
static void stop(uint64_t range) { (void)range; }
static int get_thread_id(uint64_t *id) { return *id = (uint64_t)syscall(SYS_gettid), 0; }
static int succeed(void) { return 0; }

static struct {
    uint64_t size;
    void (*mark)(const char *);
    int (*push)(const char *);
    int (*pop)(void);
    uint64_t (*start)(const char *);
    void (*stop)(uint64_t);
    int (*get_thread_id)(uint64_t *);
} core = {sizeof core, mark, push, pop, start, stop, get_thread_id};

/* The SDK asks for all three tables. Pausing and naming do nothing in its own ROCTx either. */
static struct {
    uint64_t size;
    int (*functions[2])(void);
} control = {sizeof control, {succeed, succeed}};

static struct {
    uint64_t size;
    int (*functions[4])(void);
} naming = {sizeof naming, {succeed, succeed, succeed, succeed}};

static void bind_once(void) {
    void *of_sdk = loaded_with("", "roctxProfilerPause");
    void *library = of_sdk ? of_sdk : loaded_with("", "roctxRangePushA");
    if (library) {
        core.mark = dlsym(library, "roctxMarkA") ?: (void *)mark;
        core.push = dlsym(library, "roctxRangePushA") ?: (void *)push;
        core.pop = dlsym(library, "roctxRangePop") ?: (void *)pop;
        core.start = dlsym(library, "roctxRangeStartA") ?: (void *)start;
        core.stop = dlsym(library, "roctxRangeStop") ?: (void *)stop;
    }
    static void *tables[] = {&core, &control, &naming};
    if (!of_sdk) offer_old_roctx(tables, sizeof tables / sizeof *tables);
}

static void bind_tables(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_once);
}

EXPORT void roctxMarkA(const char *message) { bind_tables(), core.mark(message); }
EXPORT int roctxRangePushA(const char *message) { return bind_tables(), core.push(message); }
EXPORT int roctxRangePop(void) { return bind_tables(), core.pop(); }
EXPORT uint64_t roctxRangeStartA(const char *message) { return bind_tables(), core.start(message); }
EXPORT void roctxRangeStop(uint64_t range) { bind_tables(), core.stop(range); }
