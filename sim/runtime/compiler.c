/* HIP's compiler table. The simulator keeps its own list of kernels, so these calls are only for tools to see. */
#include "runtime.h"

enum { SLOT_REGISTER_FAT_BINARY = 2, SLOT_REGISTER_FUNCTION = 3 };

static void **register_fat_binary(const void *binary) { return (void **)binary; }
SIM_SLOT(SIM_TABLE_HIP_COMPILER, SLOT_REGISTER_FAT_BINARY, register_fat_binary);

#pragma GCC diagnostic ignored "-Wunused-parameter"
static void register_function(void **binary, const void *function, char *device_function, const char *name,
                              unsigned thread_limit, dim3 *thread, dim3 *block, dim3 *threads, dim3 *blocks,
                              int *wave_size) {}
SIM_SLOT(SIM_TABLE_HIP_COMPILER, SLOT_REGISTER_FUNCTION, register_function);

void **sim_register_binary(const void *binary) {
    pthread_mutex_lock(&sim_lock);
    sim_open_table(SIM_TABLE_HIP_COMPILER);
    pthread_mutex_unlock(&sim_lock);
    return SIM_THROUGH(SIM_TABLE_HIP_COMPILER, SLOT_REGISTER_FAT_BINARY, register_fat_binary)(binary);
}

void sim_register_function(void **binary, const void *function, char *name) {
    SIM_THROUGH(SIM_TABLE_HIP_COMPILER, SLOT_REGISTER_FUNCTION, register_function)
    (binary, function, name, name, UINT32_MAX, NULL, NULL, NULL, NULL, NULL);
}
