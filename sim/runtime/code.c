/* Kernels and code objects. As in HIP, a program's code object is loaded on a GPU at the first launch that needs it. */
#include <stdlib.h>
#include <string.h>

#include "api.h"

#define BUCKETS 1024
#define STORAGE_MEMORY 2

struct sim_module {
    const char *uri;
    sim_kernel_t *kernels;
    /* From hipModuleLoadData, or else the handle that the program's kernels are registered with. */
    bool is_explicit;
    void **binary;
    /* Made at the first load. No kernel can be added afterwards. */
    sim_image_t image;
    sim_module_t *next;
    /* 0 until it is loaded on that GPU. */
    uint64_t ids[SIM_MAX_GPUS];
};

static sim_module_t *modules;
/* By address. Launches read it with no lock. */
static _Atomic(sim_kernel_t *) buckets[BUCKETS];
static uint64_t last_code_object_id, last_kernel_id;

sim_kernel_t *sim_copy_kernel, *sim_fill_kernel;

void sim_announce_code_object(sim_contexts_t contexts, sdk_phase_t phase, int gpu, uint64_t id, const char *uri,
                              sim_image_t image) {
    sdk_code_object_data_t data = {
        .size = sizeof data, .code_object_id = id, .agent_id = sim_agent(gpu)->id, .hsa_agent = sim_hsa_agent(gpu),
        .uri = uri, .load_base = id << 32, .load_size = 16384,
        .storage_type = STORAGE_MEMORY, .memory_base = WORD(image.bytes), .memory_size = image.size,
    };
    sim_announce(contexts, SDK_KIND_CODE_OBJECT, SDK_OP_CODE_OBJECT_LOAD, phase, &data);
}

static uint32_t declared_scratch(const sim_kernel_t *kernel) { return kernel->is_recursive ? 0 : kernel->scratch_bytes; }

void sim_announce_symbol(sim_contexts_t contexts, sdk_phase_t phase, uint64_t code_object, uint64_t id,
                         const char *symbol, uint32_t scratch_bytes) {
    sdk_kernel_symbol_data_t data = {
        .size = sizeof data, .kernel_id = id, .code_object_id = code_object, .kernel_name = symbol,
        .kernel_object = code_object << 32 | id << 6, .kernarg_segment_size = 280, .kernarg_segment_alignment = 16,
        .private_segment_size = scratch_bytes, .sgpr_count = 16, .arch_vgpr_count = 8,
    };
    sim_announce(contexts, SDK_KIND_CODE_OBJECT, SDK_OP_CODE_OBJECT_KERNEL_SYMBOL, phase, &data);
}

static void announce(const sim_module_t *module, sim_contexts_t contexts, sdk_phase_t phase) {
    for (int gpu = 0; gpu < SIM_MAX_GPUS; gpu++) {
        if (!module->ids[gpu]) continue;
        sim_announce_code_object(contexts, phase, gpu, module->ids[gpu], module->uri, module->image);
        for (const sim_kernel_t *kernel = module->kernels; kernel; kernel = kernel->next_in_module) {
            sim_announce_symbol(contexts, phase, module->ids[gpu], kernel->ids[gpu], kernel->symbol,
                                declared_scratch(kernel));
        }
    }
}

void sim_announce_code(sim_contexts_t contexts, sdk_phase_t phase) {
    pthread_mutex_lock(&sim_lock);
    for (const sim_module_t *module = modules; module; module = module->next) announce(module, contexts, phase);
    pthread_mutex_unlock(&sim_lock);
}

/* The functions from here to `register_kernel` need the lock. */
static void load(sim_module_t *module, int gpu) {
    if (module->ids[gpu]) return;
    if (!module->image.bytes) module->image = sim_build_image(module->kernels);
    module->ids[gpu] = ++last_code_object_id;
    sim_announce_code_object(sim_started, SDK_PHASE_LOAD, gpu, module->ids[gpu], module->uri, module->image);
    for (sim_kernel_t *kernel = module->kernels; kernel; kernel = kernel->next_in_module) {
        sim_announce_symbol(sim_started, SDK_PHASE_LOAD, module->ids[gpu], ++last_kernel_id, kernel->symbol,
                            declared_scratch(kernel));
        kernel->ids[gpu] = last_kernel_id;
    }
}

static sim_module_t *new_module(const char *uri) {
    sim_module_t *module = sim_allocate(sizeof *module);
    *module = (sim_module_t){.uri = uri, .next = modules};
    return modules = module;
}

static _Atomic(sim_kernel_t *) *bucket(const void *address) { return &buckets[(uintptr_t)address / 16 % BUCKETS]; }

static sim_kernel_t *add(sim_module_t *module, sim_kernel_t *kernel) {
    kernel->module = module;
    kernel->next_in_module = module->kernels;
    kernel->next_in_bucket = *bucket(kernel->address);
    return *bucket(kernel->address) = module->kernels = kernel;
}

static sim_kernel_t *named(const sim_module_t *module, const char *name) {
    sim_kernel_t *kernel = module->kernels;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next_in_module;
    return kernel;
}

/* A host compiler gives no list of kernels, so one that turns up after the load starts another code object. */
static sim_kernel_t *register_kernel(sim_kernel_t *kernel) {
    static sim_module_t *program;
    if (!program || program->image.bytes) {
        program = new_module("file:///simulated/program");
        program->binary = sim_register_binary(program);
    }
    sim_register_function(program->binary, kernel->address, kernel->name);
    return add(program, kernel);
}

sim_kernel_t *sim_kernel_at(const void *address) {
    sim_kernel_t *kernel = *bucket(address);
    while (kernel && kernel->address != address) kernel = kernel->next_in_bucket;
    return kernel;
}

hipFunction_t sim_kernel_with(const char *name, const char *parameters) {
    sim_kernel_t *kernel = NULL;
    sim_start();
    pthread_mutex_lock(&sim_lock);
    for (const sim_module_t *module = modules; module && !kernel; module = module->next) {
        if (module->binary) kernel = named(module, name);
    }
    if (!kernel) kernel = register_kernel(sim_new_kernel(name, parameters));
    pthread_mutex_unlock(&sim_lock);
    return (hipFunction_t)kernel->address;
}

hipFunction_t sim_kernel(const char *name) { return sim_kernel_with(name, ""); }

/* False if the function has no symbol. */
static bool register_by_symbol(const void *function, const char *parameters) {
    if (sim_kernel_at(function)) return true;
    char *name = sim_symbol_at(function);
    if (!name) return false;
    sim_start();
    pthread_mutex_lock(&sim_lock);
    if (!sim_kernel_at(function)) {
        sim_kernel_t *kernel = sim_new_kernel(name, parameters);
        kernel->address = function;
        register_kernel(kernel);
    }
    pthread_mutex_unlock(&sim_lock);
    free(name);
    return true;
}

void sim_register_kernel(const void *function, const char *parameters) {
    if (!register_by_symbol(function, parameters))
        sim_die("a launched kernel has no symbol: do not strip the program, or name it with sim_kernel()");
}

void sim_adopt_kernel(const void *function) { register_by_symbol(function, ""); }

uint64_t sim_kernel_id(sim_kernel_t *kernel, int gpu) {
    if (kernel->ids[gpu]) return kernel->ids[gpu];
    pthread_mutex_lock(&sim_lock);
    load(kernel->module, gpu);
    pthread_mutex_unlock(&sim_lock);
    return kernel->ids[gpu];
}

void sim_load_helpers(int gpu) {
    pthread_mutex_lock(&sim_lock);
    if (!sim_copy_kernel) {
        sim_module_t *helpers = new_module("memory://simulated#helpers");
        sim_copy_kernel = add(helpers, sim_new_kernel("__amd_rocclr_copyBuffer", ""));
        sim_fill_kernel = add(helpers, sim_new_kernel("__amd_rocclr_fillBufferAligned", ""));
    }
    load(sim_copy_kernel->module, gpu);
    pthread_mutex_unlock(&sim_lock);
}

HIP_API_AFTER(sim_adopt_kernel(address), hipGetFuncBySymbol, (hipFunction_t *, function), (const void *, address)) {
    sim_kernel_t *kernel = sim_kernel_at(address);
    if (!function) return hipErrorInvalidValue;
    if (!kernel) return hipErrorInvalidDeviceFunction;
    sim_kernel_id(kernel, sim_device);
    *function = kernel;
    return hipSuccess;
}

HIP_API(hipModuleLoadData, (hipModule_t *, module), (const void *, image)) {
    if (!module || !image) return hipErrorInvalidValue;
    char *text = strdup(image), *rest = text;
    pthread_mutex_lock(&sim_lock);
    *module = new_module("memory://simulated#module");
    (*module)->is_explicit = true;
    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        char *bracket = strrchr(line, '(');
        if (bracket) *bracket++ = '\0';
        add(*module, sim_new_kernel(line, bracket ? strsep(&bracket, ")") : ""));
    }
    load(*module, sim_device);
    pthread_mutex_unlock(&sim_lock);
    free(text);
    return hipSuccess;
}

/* Where the list of modules holds it, or null. The caller has the lock. */
static sim_module_t **link_to(hipModule_t module) {
    sim_module_t **link = &modules;
    while (*link && *link != module) link = &(*link)->next;
    return *link && module->is_explicit ? link : NULL;
}

HIP_API(hipModuleGetFunction, (hipFunction_t *, function), (hipModule_t, module), (const char *, name)) {
    if (!function || !name) return hipErrorInvalidValue;
    pthread_mutex_lock(&sim_lock);
    sim_kernel_t *kernel = link_to(module) ? named(module, name) : NULL;
    pthread_mutex_unlock(&sim_lock);
    if (kernel) *function = kernel;
    return kernel ? hipSuccess : hipErrorNotFound;
}

HIP_API(hipModuleUnload, (hipModule_t, module)) {
    pthread_mutex_lock(&sim_lock);
    sim_module_t **link = link_to(module);
    if (link) {
        *link = module->next;
        announce(module, sim_started, SDK_PHASE_UNLOAD);
        /* A tool that kept the image's address finds no ELF there. */
        memset(module->image.bytes, 0, module->image.size);
    }
    pthread_mutex_unlock(&sim_lock);
    return link ? hipSuccess : hipErrorNotFound;
}
