/* Keeps the SDK waiting for the program's own profiler.
 *
 * With a tool listed, the SDK starts when the first library registers its kernels. JAX, torch.profiler and Proton
 * register with the SDK later, as their own libraries load, and an SDK before 1.3.2 takes no tool once it has started.
 * So where a profiler may still come, the SDK gets HIP's tables only at the first call that does work. The kernels
 * that were registered until then are replayed to the tools, and not to HIP. */
#include "shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The words of HIP's compiler table. */
enum {
    SIZE,
    POP_CONFIGURATION,
    PUSH_CONFIGURATION,
    REGISTER_FAT_BINARY,
    REGISTER_FUNCTION,
    REGISTER_MANAGED_VARIABLE,
    REGISTER_SURFACE,
    REGISTER_TEXTURE,
    REGISTER_VARIABLE,
    UNREGISTER_FAT_BINARY,
    COMPILER_WORDS
};

/* Each of those functions takes at most ten words. On x86-64 a function ignores the words that it does not take. */
typedef uintptr_t word_t;
#define PARAMETERS word_t a, word_t b, word_t c, word_t d, word_t e, word_t f, word_t g, word_t h, word_t i, word_t j
#define SPREAD(w) w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9]
typedef word_t (*function_t)(PARAMETERS);

typedef struct {
    int function;
    word_t arguments[10];
    /* The fat binary that the call belongs to. */
    word_t module;
} call_t;

typedef struct {
    offer_t offer;
    void **table;
} held_t;

static held_t compiler, runtime;
static function_t hip_compiler[COMPILER_WORDS];

/* Never held across a call, since a constructor takes it while it holds the loader's lock. */
static pthread_mutex_t calls_lock = PTHREAD_MUTEX_INITIALIZER;
static call_t *calls;
static size_t call_count, call_capacity;
static bool is_released;
static _Thread_local const call_t *replayed;

static void record(const call_t *call) {
    pthread_mutex_lock(&calls_lock);
    if (!is_released && call_count == call_capacity) {
        call_t *larger = reallocarray(calls, 2 * call_capacity + 64, sizeof *calls);
        if (larger) calls = larger, call_capacity = 2 * call_capacity + 64;
    }
    if (!is_released && call_count < call_capacity) calls[call_count++] = *call;
    pthread_mutex_unlock(&calls_lock);
}

/* The calls of a library that is being closed point into it. */
static void forget(word_t module) {
    pthread_mutex_lock(&calls_lock);
    size_t kept = 0;
    for (size_t i = 0; i < call_count; i++) {
        if (calls[i].module != module) calls[kept++] = calls[i];
    }
    call_count = kept;
    pthread_mutex_unlock(&calls_lock);
}

static word_t intercept(call_t call) {
    if (replayed) return replayed->module;
    call.module = call.arguments[0];
    /* A registration can start HSA, and with it the SDK, so it is recorded first where that is possible. */
    if (call.function == UNREGISTER_FAT_BINARY) forget(call.module);
    else if (call.function != REGISTER_FAT_BINARY) record(&call);
    word_t result = hip_compiler[call.function](SPREAD(call.arguments));
    if (call.function == REGISTER_FAT_BINARY) call.module = result, record(&call);
    return result;
}

#define INTERCEPTOR(name, function) \
    static word_t name(PARAMETERS) { return intercept((call_t){function, {a, b, c, d, e, f, g, h, i, j}, 0}); }
INTERCEPTOR(register_fat_binary, REGISTER_FAT_BINARY)
INTERCEPTOR(register_function, REGISTER_FUNCTION)
INTERCEPTOR(register_managed_variable, REGISTER_MANAGED_VARIABLE)
INTERCEPTOR(register_variable, REGISTER_VARIABLE)
INTERCEPTOR(unregister_fat_binary, UNREGISTER_FAT_BINARY)

/* A `<<<>>>` launch begins with this. */
static word_t push_configuration(PARAMETERS) {
    start_sdk();
    return ((function_t)compiler.table[PUSH_CONFIGURATION])(a, b, c, d, e, f, g, h, i, j);
}

static bool hold_compiler_table(void **table) {
    if ((size_t)table[SIZE] < sizeof hip_compiler) return false;
    memcpy(hip_compiler, table, sizeof hip_compiler);
    table[PUSH_CONFIGURATION] = push_configuration;
    table[REGISTER_FAT_BINARY] = register_fat_binary;
    table[REGISTER_FUNCTION] = register_function;
    table[REGISTER_MANAGED_VARIABLE] = register_managed_variable;
    table[REGISTER_VARIABLE] = register_variable;
    table[UNREGISTER_FAT_BINARY] = unregister_fat_binary;
    return true;
}

/* Stub N starts the SDK, and then jumps to word N of the runtime table with the caller's arguments intact. */
#define STUBS 1024
#define STUB_BYTES 16
#define TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text
__asm__(".pushsection .text\n"
        ".balign " TEXT(STUB_BYTES) "\n"
        "stubs:\n"
        ".set .Lword, 0\n"
        ".rept " TEXT(STUBS) "\n"
        "  endbr64; mov $.Lword, %r11d; jmp 1f\n"
        "  .balign " TEXT(STUB_BYTES) "\n"
        "  .set .Lword, .Lword + 1\n"
        ".endr\n"
        "1: push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9\n"
        "  sub $24, %rsp; movq %xmm0, (%rsp); movq %xmm1, 8(%rsp)\n"
        "  mov %r11d, %edi; call start_for_call\n"
        "  movq (%rsp), %xmm0; movq 8(%rsp), %xmm1; add $24, %rsp\n"
        "  pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi\n"
        "  jmp *%rax\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern char stubs[];
static void *hip_runtime[STUBS];

__attribute__((used)) void *start_for_call(unsigned word) {
    start_sdk();
    return runtime.table[word];
}

/* A HIP that offers this table at its first use is about to do work. One that offers it with the compiler table,
 * before any kernel is registered, is not. */
static bool hold_runtime_table(void **table) {
    size_t size = (size_t)table[SIZE];
    if (!compiler.table || call_capacity > 0 || size > sizeof hip_runtime) return false;
    memcpy(hip_runtime, table, size);
    for (size_t word = 1; word < size / sizeof *table; word++) table[word] = stubs + word * STUB_BYTES;
    return true;
}

/* Python can import one at any time. Any other program shows it by linking to the SDK with no tool that the SDK
 * would find by itself. */
static bool may_get_profiler(void) {
    void *sdk = loaded_sdk();
    int (*is_initialized)(int *) = sdk ? dlsym(sdk, "rocprofiler_is_initialized") : NULL;
    int state = 0;
    if (is_initialized) is_initialized(&state);
    if (state != 0) return false;
    return dlsym(RTLD_DEFAULT, "Py_IsInitialized") || (sdk && !dlsym(RTLD_DEFAULT, "rocprofiler_configure"));
}

bool hold(const offer_t *offer) {
    if (offer->count != 1) return false;
    void **table = offer->tables[0];
    /* From SDK 1.3, a profiler that registers has all tables offered again. */
    if (table == compiler.table || table == runtime.table) return true;
    if (strcmp(offer->name, "hip_compiler") == 0 && !compiler.table && may_get_profiler() &&
        hold_compiler_table(table)) {
        compiler = (held_t){{"hip_compiler", offer->version, offer->instance, (void **)&compiler.table, 1}, table};
        return true;
    }
    if (strcmp(offer->name, "hip") == 0 && !runtime.table && hold_runtime_table(table)) {
        runtime = (held_t){{"hip", offer->version, offer->instance, (void **)&runtime.table, 1}, table};
        return true;
    }
    return false;
}

static void replay(void) {
    pthread_mutex_lock(&calls_lock);
    size_t count = call_count;
    is_released = true, call_count = 0;
    pthread_mutex_unlock(&calls_lock);
    for (size_t i = 0; i < count; i++) {
        replayed = &calls[i];
        ((function_t)compiler.table[calls[i].function])(SPREAD(calls[i].arguments));
    }
    replayed = NULL;
    free(calls);
}

void release(int (*hand_over)(const offer_t *)) {
    if (!compiler.table) return;
    compiler.table[PUSH_CONFIGURATION] = hip_compiler[PUSH_CONFIGURATION];
    hand_over(&compiler.offer);
    if (runtime.table) {
        memcpy(runtime.table, hip_runtime, (size_t)hip_runtime[SIZE]);
        hand_over(&runtime.offer);
    }
    replay();
}
