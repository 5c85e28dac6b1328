/* The many HIP calls that launch, copy, fill, allocate and free, chosen by a statement's `via`. */
#include <ctype.h>
#include <string.h>

#include "script.h"

/* Calls the function if `via` names it. */
#define SPELLING(name, ...)                                                                                            \
    if (strcmp(via, #name) == 0) return name(__VA_ARGS__)

static _Noreturn void unknown(const char *via) { sim_die("script: via=%s is not a call for that command", via); }

static bool is(const statement_t *statement, const char *command) { return strcmp(statement->words[0], command) == 0; }

typedef struct {
    /* As for `sim_kernel_with`. */
    char parameters[MAX_ARGUMENTS * sizeof "out"];
    char text[1024];
    /* Each is a number or an address, in `text`. */
    const char *values[MAX_ARGUMENTS];
    size_t count;
} argument_list_t;

/* Reads `args=`, whose items are a number, or an address that may follow "in:", "out:" or "value:". */
static void read_arguments(const statement_t *statement, argument_list_t *list) {
    const char *given = option(statement, "args", "");
    if (strlen(given) >= sizeof list->text) sim_die("script: args= is too long");
    list->count = 0;
    *list->parameters = '\0';
    for (char *rest = strcpy(list->text, given), *item; (item = strtok_r(rest, ",", &rest));) {
        const char *parameter = strchr(item, ':') ? strsep(&item, ":") : isdigit(*item) ? "value" : "ptr";
        if (strcmp(parameter, "value") == 0) parameter = "8";
        if (strlen(parameter) >= sizeof "out") sim_die("script: \"%s\" is not in, out or value", parameter);
        if (list->count == MAX_ARGUMENTS) sim_die("script: a launch has more than %d arguments", MAX_ARGUMENTS);
        strcat(strcat(list->parameters, parameter), " ");
        list->values[list->count++] = item;
    }
}

static void register_launches(const statement_t *statement, bool with_arguments) {
    for (argument_list_t list; statement; statement = statement->next) {
        register_launches(statement->block, with_arguments);
        read_arguments(statement, &list);
        if (!is(statement, "launch") || (list.count > 0) != with_arguments) continue;
        const sim_kernel_t *launched = kernel_with(word(statement, 1, "add"), list.count ? list.parameters : NULL);
        if (list.count && strcmp(launched->signature, list.parameters) != 0)
            sim_die("script: %s is launched with two kinds of args=", word(statement, 1, "add"));
    }
}

/* A launch with `args=` decides its kernel's parameters, wherever it stands. */
void register_kernels(const statement_t *script) {
    register_launches(script, true);
    register_launches(script, false);
}

static bool needs_module(const statement_t *statement) { return strstr(option(statement, "via", ""), "Module"); }

void prepare_work(const statement_t *statement) {
    for (argument_list_t list; statement; statement = statement->next) {
        prepare_work(statement->block);
        read_arguments(statement, &list);
        for (size_t i = 0; i < list.count; i++) prepare_buffer(list.values[i]);
        if (is(statement, "copy")) prepare_buffer(word(statement, 1, NULL)), prepare_buffer(word(statement, 2, NULL));
        if (is(statement, "fill") || is(statement, "peek")) prepare_buffer(word(statement, 1, "device"));
        if (!is(statement, "launch") || !needs_module(statement)) continue;
        sim_kernel_t *launched = kernel(word(statement, 1, "add"));
        if (!launched->in_module) launched->in_module = module_function(launched);
    }
}

static hipError_t launch_via(const char *via, sim_kernel_t *function, unsigned blocks, unsigned threads, void **args,
                             target_t *target) {
    dim3 grid = {blocks, 1, 1}, group = {threads, 1, 1};
    hipStream_t stream = target->stream;
    hipKernelNodeParams node = {.func = function, .gridDim = grid, .blockDim = group, .kernelParams = args};
    if (target->graph) return ADD_NODE(hipGraphAddKernelNode, target, &node);
    SPELLING(hipLaunchKernel, function, grid, group, args, 0, stream);
    SPELLING(hipLaunchKernel_spt, function, grid, group, args, 0, stream);
    SPELLING(hipLaunchCooperativeKernel, function, grid, group, args, 0, stream);
    SPELLING(hipModuleLaunchKernel, function->in_module, blocks, 1, 1, threads, 1, 1, 0, stream, args, NULL);
    SPELLING(hipExtModuleLaunchKernel, function->in_module, blocks * threads, 1, 1, threads, 1, 1, 0, stream, args,
             NULL, NULL, NULL, 0);
    unknown(via);
}

static void set_traits(const statement_t *statement, sim_kernel_t *function) {
    if (option(statement, "scratch", NULL))
        function->scratch_bytes = (uint32_t)number_option(statement, "scratch", NULL);
    if (option(statement, "us", NULL)) function->duration_us = number_option(statement, "us", NULL);
}

void launch_as_told(const statement_t *statement, target_t *target) {
    sim_kernel_t *function = kernel(word(statement, 1, "add"));
    const char *via = option(statement, "via", "hipLaunchKernel");
    unsigned blocks = (unsigned)number_option(statement, "blocks", "4");
    unsigned threads = (unsigned)number_option(statement, "threads", "256");
    set_traits(statement, function);
    if (function->in_module) set_traits(statement, function->in_module);
    argument_list_t list;
    arguments_t arguments;
    void **args = fill_arguments(&arguments, function, NULL);
    read_arguments(statement, &list);
    for (size_t i = 0; i < list.count; i++) {
        const char *value = list.values[i];
        arguments.words[i] = isdigit(*value) ? sim_number(value, "args") : WORD(address_of(value, 0));
    }
    for (uint64_t left = number(statement, 2, "1"); left; left--) {
        launch_via(via, function, blocks, threads, args, target);
    }
}

static hipError_t copy_via(const char *via, void *to, void *from, size_t bytes, hipMemcpyKind kind,
                           hipStream_t stream) {
    /* A symbol is the address of a host variable that stands for one on the device. */
    static char symbol[BUFFER_BYTES / 2];
    hipMemcpy3DParms box = sim_rows(to, bytes, from, bytes, bytes, 1, kind);
    SPELLING(hipMemcpy, to, from, bytes, kind);
    SPELLING(hipMemcpy_spt, to, from, bytes, kind);
    SPELLING(hipMemcpyAsync, to, from, bytes, kind, stream);
    SPELLING(hipMemcpyAsync_spt, to, from, bytes, kind, stream);
    SPELLING(hipMemcpyWithStream, to, from, bytes, kind, stream);
    SPELLING(hipMemcpyHtoD, to, from, bytes);
    SPELLING(hipMemcpyDtoH, to, from, bytes);
    SPELLING(hipMemcpyDtoD, to, from, bytes);
    SPELLING(hipMemcpyHtoDAsync, to, from, bytes, stream);
    SPELLING(hipMemcpyDtoHAsync, to, from, bytes, stream);
    SPELLING(hipMemcpyDtoDAsync, to, from, bytes, stream);
    SPELLING(hipMemcpy2D, to, bytes, from, bytes, bytes, 1, kind);
    SPELLING(hipMemcpy2D_spt, to, bytes, from, bytes, bytes, 1, kind);
    SPELLING(hipMemcpy2DAsync, to, bytes, from, bytes, bytes, 1, kind, stream);
    SPELLING(hipMemcpy2DAsync_spt, to, bytes, from, bytes, bytes, 1, kind, stream);
    SPELLING(hipMemcpy3D, &box);
    SPELLING(hipMemcpy3DAsync, &box, stream);
    SPELLING(hipMemcpyPeer, to, 0, from, 0, bytes);
    SPELLING(hipMemcpyPeerAsync, to, 0, from, 0, bytes, stream);
    SPELLING(hipMemcpyToSymbol, symbol, from, bytes, 0, kind);
    SPELLING(hipMemcpyToSymbolAsync, symbol, from, bytes, 0, kind, stream);
    SPELLING(hipMemcpyFromSymbol, to, symbol, bytes, 0, kind);
    SPELLING(hipMemcpyFromSymbolAsync, to, symbol, bytes, 0, kind, stream);
    unknown(via);
}

void copy_as_told(const statement_t *statement, target_t *target) {
    /* Inside the buffers, so that a tool must know their extent and not just their start. */
    char *from = address_of(word(statement, 1, NULL), 256);
    char *to = address_of(word(statement, 2, NULL), BUFFER_BYTES / 2 + 512);
    size_t bytes = number(statement, 3, "4");
    hipMemcpyKind kind = (sim_place_of(from).kind >= SIM_MANAGED) * 2 + (sim_place_of(to).kind >= SIM_MANAGED);
    if (option(statement, "kind", NULL)) kind = (hipMemcpyKind)number_option(statement, "kind", NULL);
    if (target->graph) {
        MUST(ADD_NODE(hipGraphAddMemcpyNode1D, target, to, from, bytes, kind));
    } else {
        MUST(copy_via(option(statement, "via", "hipMemcpy"), to, from, bytes, kind, target->stream));
    }
}

static hipError_t fill_via(const char *via, void *to, int value, size_t bytes, target_t *target) {
    hipMemsetParams node = {.dst = to, .elementSize = 1, .height = 1, .value = (unsigned)value, .width = bytes};
    if (target->graph) return ADD_NODE(hipGraphAddMemsetNode, target, &node);
    SPELLING(hipMemset, to, value, bytes);
    SPELLING(hipMemsetAsync, to, value, bytes, target->stream);
    unknown(via);
}

void fill_as_told(const statement_t *statement, target_t *target) {
    char *to = address_of(word(statement, 1, "device"), 0);
    int value = (int)number(statement, 3, "0");
    MUST(fill_via(option(statement, "via", "hipMemsetAsync"), to, value, number(statement, 2, "4"), target));
}

static hipError_t allocate_via(const char *via, void **pointer, size_t bytes, hipStream_t stream) {
    size_t pitch;
    SPELLING(hipMalloc, pointer, bytes);
    SPELLING(hipMallocAsync, pointer, bytes, stream);
    SPELLING(hipMallocManaged, pointer, bytes, hipMemAttachGlobal);
    SPELLING(hipMallocPitch, pointer, &pitch, bytes, 1);
    SPELLING(hipHostMalloc, pointer, bytes, 0);
    unknown(via);
}

void *allocate_as_told(const statement_t *statement, hipStream_t stream) {
    void *pointer = NULL;
    MUST(allocate_via(option(statement, "via", "hipMalloc"), &pointer, number(statement, 1, "4096"), stream));
    return pointer;
}

static hipError_t free_via(const char *via, void *pointer, hipStream_t stream) {
    SPELLING(hipFree, pointer);
    SPELLING(hipFreeAsync, pointer, stream);
    SPELLING(hipHostFree, pointer);
    SPELLING(hipHostUnregister, pointer);
    unknown(via);
}

void free_as_told(const statement_t *statement, void *pointer, hipStream_t stream) {
    MUST(free_via(option(statement, "via", "hipFree"), pointer, stream));
}
