/* HIP, HSA and rocprofiler-register, as far as they hand tables over. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((weak)) int rocprofiler_set_api_table(const char *, uint64_t, uint64_t, void *, uint64_t);

static void offer(const char *name, void **table, int *is_offered) {
    if (!(*is_offered)++) rocprofiler_set_api_table(name, 0, 0, &table, 1);
}

static void *register_fat_binary(void *binary) { return binary; }
static void register_function(void *module, const char *name) { (void)module, printf("hip(%s) ", name); }
static void unregister_fat_binary(void *module) { (void)module; }

static long work(long a, long b, long c, long d, long e, long f, long g, double h) {
    static void *hsa[1];
    static int is_offered;
    offer("hsa", hsa, &is_offered);
    return a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7 && h == 0.5;
}

static void *compiler[10] = {(void *)80, [3] = register_fat_binary, register_function, [9] = unregister_fat_binary};
static void *runtime[2] = {(void *)16, work};
static int is_compiler_offered, is_runtime_offered;

void load_kernel(const char *name, int stays) {
    offer("hip_compiler", compiler, &is_compiler_offered);
    if (getenv("BOTH_TABLES_AT_ONCE")) offer("hip", runtime, &is_runtime_offered);
    void *module = ((void *(*)(const void *))compiler[3])(name);
    ((void (*)(void *, const char *))compiler[4])(module, name);
    if (!stays) ((void (*)(void *))compiler[9])(module);
}

int do_work(void) {
    offer("hip", runtime, &is_runtime_offered);
    return !((__typeof__(&work))runtime[1])(1, 2, 3, 4, 5, 6, 7, 0.5);
}

/* The old ROCTx. */
int roctxRangePushA(const char *name) { return printf("old(%s) ", name), 7; }
