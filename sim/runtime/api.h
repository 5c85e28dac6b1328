/* Defines a HIP function in its three layers: the exported function calls HIP's table, whose slot holds the SDK's
 * tracing, which calls the body.
 *
 *     HIP_API(hipFree, (void *, pointer)) { ... }
 */
#ifndef SIM_API_H
#define SIM_API_H

#include <signal.h>

#include "runtime.h"

typedef struct {
    sim_call_t call;
    sdk_hip_data_t data;
    /* Null, unless the call has another body. */
    const sim_staged_call_t *staged;
} sim_hip_call_t;

/* `args` is a struct of the call's parameters. */
void sim_hip_enter(sim_hip_call_t *call, sdk_operation_t operation, const void *args, size_t size);
hipError_t sim_hip_exit(sim_hip_call_t *call, hipError_t result);

/* Applies `f` to each (type, name) pair. */
#define EACH_1(f, pair) f pair
#define EACH_2(f, pair, ...) f pair EACH_1(f, __VA_ARGS__)
#define EACH_3(f, pair, ...) f pair EACH_2(f, __VA_ARGS__)
#define EACH_4(f, pair, ...) f pair EACH_3(f, __VA_ARGS__)
#define EACH_5(f, pair, ...) f pair EACH_4(f, __VA_ARGS__)
#define EACH_6(f, pair, ...) f pair EACH_5(f, __VA_ARGS__)
#define EACH_7(f, pair, ...) f pair EACH_6(f, __VA_ARGS__)
#define EACH_8(f, pair, ...) f pair EACH_7(f, __VA_ARGS__)
#define EACH_9(f, pair, ...) f pair EACH_8(f, __VA_ARGS__)
#define EACH_10(f, pair, ...) f pair EACH_9(f, __VA_ARGS__)
#define EACH_11(f, pair, ...) f pair EACH_10(f, __VA_ARGS__)
#define EACH_12(f, pair, ...) f pair EACH_11(f, __VA_ARGS__)
#define EACH_13(f, pair, ...) f pair EACH_12(f, __VA_ARGS__)
#define EACH_14(f, pair, ...) f pair EACH_13(f, __VA_ARGS__)
#define EACH_OF(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, count, ...) EACH_##count
#define EACH(f, ...) EACH_OF(__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, )(f, __VA_ARGS__)

#define AS_PARAMETER(type, name) , __attribute__((unused)) type name
#define AS_ARGUMENT(type, name) , name
#define AS_FIELD(type, name) type name;
#define AFTER_COMMA(...) AFTER_FIRST(__VA_ARGS__)
#define AFTER_FIRST(first, ...) __VA_ARGS__
#define UNWRAP(...) __VA_ARGS__

#define HIP_LAYERS(prelude, name, parameters, arguments, fields)                                                       \
    static hipError_t body_of_##name parameters;                                                                       \
    static hipError_t traced_##name parameters {                                                                       \
        const struct {                                                                                                 \
            fields                                                                                                     \
        } packed = {UNWRAP arguments};                                                                                 \
        sim_hip_call_t call;                                                                                           \
        sim_hip_enter(&call, OP_##name, &packed, sizeof packed);                                                       \
        return sim_hip_exit(&call, call.staged ? call.staged->body(call.staged->data) : body_of_##name arguments);     \
    }                                                                                                                  \
    SIM_SLOT(SIM_TABLE_HIP, OP_##name, traced_##name);                                                                 \
    hipError_t name parameters {                                                                                       \
        prelude;                                                                                                       \
        sim_start_runtime(SDK_OP_RUNTIME_HIP);                                                                         \
        return SIM_THROUGH(SIM_TABLE_HIP, OP_##name, name) arguments;                                                  \
    }                                                                                                                  \
    static hipError_t body_of_##name parameters

/* `prelude` runs before tools see the call. */
#define HIP_API_AFTER(prelude, name, ...)                                                                              \
    HIP_LAYERS(prelude, name, (AFTER_COMMA(EACH(AS_PARAMETER, __VA_ARGS__))),                                          \
               (AFTER_COMMA(EACH(AS_ARGUMENT, __VA_ARGS__))), EACH(AS_FIELD, __VA_ARGS__))
#define HIP_API(name, ...) HIP_API_AFTER(, name, __VA_ARGS__)
#define HIP_API_VOID(name) HIP_LAYERS(, name, (void), (), )

#define STREAM (hipStream_t, handle)
/* Declares `stream`, or returns `outcome` if `handle` was destroyed. Few calls of HIP 7.2 check for that: the others
 * succeed or crash, and each does here what it was seen to do there. */
#define RESOLVE_STREAM(outcome)                                                                                        \
    sim_stream_t *stream = sim_stream(handle);                                                                         \
    if (!stream) return outcome

static inline hipError_t sim_crash(void) { return raise(SIGSEGV), hipErrorInvalidHandle; }

#endif
