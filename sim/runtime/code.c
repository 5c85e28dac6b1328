/* Kernels and code objects. As in HIP, a code object is loaded on a GPU at the first launch that needs it. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

#define BUCKETS 1024

struct sim_module {
    const char *uri;
    sim_kernel_t *kernels;
    sim_module_t *next;
    /* 0 until it is loaded on that GPU. */
    _Atomic uint64_t ids[SIM_MAX_GPUS];
};

static sim_module_t helpers = {.uri = "memory://simulated#helpers"};
static sim_module_t program = {.uri = "file:///simulated/program", .next = &helpers};
static sim_module_t *modules = &program;
/* By address. Launches read it with no lock. */
static _Atomic(sim_kernel_t *) buckets[BUCKETS];
static uint64_t last_code_object_id, last_kernel_id;

sim_kernel_t *sim_copy_kernel, *sim_fill_kernel;

void sim_announce_code_object(sim_contexts_t contexts, sdk_phase_t phase, int gpu, uint64_t id, const char *uri) {
    sdk_code_object_data_t data = {
        .size = sizeof data, .code_object_id = id, .agent_id = sim_agent(gpu)->id, .hsa_agent = sim_hsa_agent(gpu),
        .uri = uri, .load_base = id << 32, .load_size = 16384, .storage_type = strncmp(uri, "file:", 5) == 0 ? 1 : 2,
    };
    sim_announce(contexts, SDK_KIND_CODE_OBJECT, SDK_OP_CODE_OBJECT_LOAD, phase, &data);
}

void sim_announce_symbol(sim_contexts_t contexts, sdk_phase_t phase, uint64_t code_object, uint64_t id,
                         const char *symbol) {
    sdk_kernel_symbol_data_t data = {
        .size = sizeof data, .kernel_id = id, .code_object_id = code_object, .kernel_name = symbol,
        .kernel_object = code_object << 32 | id << 6, .kernarg_segment_size = 280, .kernarg_segment_alignment = 16,
        .sgpr_count = 16, .arch_vgpr_count = 8,
    };
    sim_announce(contexts, SDK_KIND_CODE_OBJECT, SDK_OP_CODE_OBJECT_KERNEL_SYMBOL, phase, &data);
}

void sim_announce_code(sim_contexts_t contexts, sdk_phase_t phase) {
    pthread_mutex_lock(&sim_lock);
    for (const sim_module_t *module = modules; module; module = module->next) {
        for (int gpu = 0; gpu < SIM_MAX_GPUS; gpu++) {
            if (!module->ids[gpu]) continue;
            sim_announce_code_object(contexts, phase, gpu, module->ids[gpu], module->uri);
            for (const sim_kernel_t *kernel = module->kernels; kernel; kernel = kernel->next_in_module) {
                uint64_t id = kernel->ids[gpu];
                if (id) sim_announce_symbol(contexts, phase, module->ids[gpu], id, kernel->symbol);
            }
        }
    }
    pthread_mutex_unlock(&sim_lock);
}

/* A host compiler gives no list of kernels, so one that turns up after the load is announced then, by itself. */
static void load(sim_module_t *module, int gpu) {
    pthread_mutex_lock(&sim_lock);
    if (!module->ids[gpu]) {
        sim_announce_code_object(sim_started, SDK_PHASE_LOAD, gpu, ++last_code_object_id, module->uri);
        module->ids[gpu] = last_code_object_id;
    }
    for (sim_kernel_t *kernel = module->kernels; kernel; kernel = kernel->next_in_module) {
        if (kernel->ids[gpu]) continue;
        sim_announce_symbol(sim_started, SDK_PHASE_LOAD, module->ids[gpu], ++last_kernel_id, kernel->symbol);
        kernel->ids[gpu] = last_kernel_id;
    }
    pthread_mutex_unlock(&sim_lock);
}

static _Atomic(sim_kernel_t *) *bucket(const void *address) { return &buckets[(uintptr_t)address / 16 % BUCKETS]; }

static sim_kernel_t *find(const void *address) {
    sim_kernel_t *kernel = *bucket(address);
    while (kernel && kernel->address != address) kernel = kernel->next_in_bucket;
    return kernel;
}

/* With no `address`, the kernel stands for itself. The caller holds the lock. */
static sim_kernel_t *add(sim_module_t *module, const char *name, const void *address) {
    sim_kernel_t *kernel = sim_allocate(sizeof *kernel);
    kernel->address = address ? address : kernel;
    kernel->symbol = strcat(strcpy(sim_allocate(strlen(name) + sizeof ".kd"), name), ".kd");
    kernel->module = module;
    kernel->next_in_module = module->kernels;
    kernel->next_in_bucket = *bucket(kernel->address);
    return *bucket(kernel->address) = module->kernels = kernel;
}

static sim_kernel_t *named(sim_module_t *module, const char *name) {
    size_t length = strlen(name);
    pthread_mutex_lock(&sim_lock);
    sim_kernel_t *kernel = module->kernels;
    while (kernel && (strncmp(kernel->symbol, name, length) != 0 || strcmp(kernel->symbol + length, ".kd") != 0)) {
        kernel = kernel->next_in_module;
    }
    if (!kernel) kernel = add(module, name, NULL);
    pthread_mutex_unlock(&sim_lock);
    return kernel;
}

hipFunction_t sim_kernel(const char *name) { return named(&program, name); }

sim_kernel_t *sim_kernel_at(const void *address) {
    sim_kernel_t *kernel = find(address);
    if (kernel) return kernel;
    char *symbol = sim_symbol_at(address);
    if (!symbol) sim_die("a launched kernel has no symbol: do not strip the program, or name it with sim_kernel()");
    pthread_mutex_lock(&sim_lock);
    kernel = find(address);
    if (!kernel) kernel = add(&program, symbol, address);
    pthread_mutex_unlock(&sim_lock);
    free(symbol);
    return kernel;
}

uint64_t sim_kernel_id(sim_kernel_t *kernel, int gpu) {
    if (!kernel->ids[gpu]) load(kernel->module, gpu);
    return kernel->ids[gpu];
}

void sim_load_helpers(int gpu) {
    pthread_mutex_lock(&sim_lock);
    if (!helpers.kernels) {
        sim_copy_kernel = named(&helpers, "__amd_rocclr_copyBuffer");
        sim_fill_kernel = named(&helpers, "__amd_rocclr_fillBufferAligned");
    }
    load(&helpers, gpu);
    pthread_mutex_unlock(&sim_lock);
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    ENTER(hipModuleLoadData, WORD(module), WORD(image));
    *module = sim_allocate(sizeof **module);
    (*module)->uri = "memory://simulated#module";
    pthread_mutex_lock(&sim_lock);
    (*module)->next = modules;
    modules = *module;
    load(*module, sim_device);
    pthread_mutex_unlock(&sim_lock);
    return LEAVE(hipSuccess);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    ENTER(hipModuleGetFunction, WORD(function), WORD(module), WORD(name));
    *function = named(module, name);
    return LEAVE(hipSuccess);
}
