/* An SDK that prints what it is given, and wraps one function of each table as a tool would. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int is_initialized;
static void (*register_function)(void *, const char *);
static int (*push)(const char *);
static long (*work)(long, long, long, long, long, long, long, double);

static void on_register(void *module, const char *name) { printf("saw(%s) ", name), register_function(module, name); }
static int on_push(const char *name) { return printf("saw(%s) ", name), push(name); }
static long on_work(long a, long b, long c, long d, long e, long f, long g, double h) {
    return printf("saw(work) "), work(a, b, c, d, e, f, g, h);
}

int rocprofiler_is_initialized(int *state) { return *state = is_initialized, 0; }

int rocprofiler_force_configure(void) { return printf(is_initialized++ ? "refused " : "profiler "), 0; }

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void ***tables) {
    (void)version, (void)instance;
    Dl_info own;
    dladdr(&is_initialized, &own);
    is_initialized = 1;
    void **table = tables[0];
    if (!strcmp(name, "hsa")) printf("sdk(%s) ", own.dli_fname);
    if (!strcmp(name, "hip_compiler")) register_function = table[4], table[4] = on_register;
    if (!strcmp(name, "hip")) work = table[1], table[1] = on_work;
    if (!strcmp(name, "roctx")) push = table[2], table[2] = on_push;
    return 0;
}
