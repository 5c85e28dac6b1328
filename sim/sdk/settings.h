/* The SIM_* variables, the faults that they ask for, and the helpers that every part uses. */
#ifndef SIM_SETTINGS_H
#define SIM_SETTINGS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define SIM_MAX_GPUS 16
#define SIM_LENGTH(array) (sizeof(array) / sizeof *(array))

/* Each fault, and what its number counts. */
#define SIM_FAULTS(X)                                                                                                  \
    /* The dispatch with that id. */                                                                                   \
    X(lose_enqueue) X(lose_complete) X(lose_dispatch) X(double_enqueue) X(double_complete) X(gap) X(orphan)            \
    X(corrupt_agent) X(corrupt_kernel) X(corrupt_queue) X(corrupt_time) X(corrupt_grid) X(corrupt_id)                  \
    X(lose_record) X(double_record) X(leak_record) X(zero_counters) X(nan_counter) X(negative_counter)                 \
    X(wrong_counter) X(missing_counter) X(wrong_waves) X(hang) X(stall) X(memory_fault) X(skew_clock)                  \
    /* The nth call of its kind. */                                                                                    \
    X(lose_launch) X(fail_launch) X(stuck_launch) X(short_replay) X(copy_fallback) X(lose_push) X(lose_pop)            \
    X(late_enqueue) X(flip_copy) X(hang_copy)                                                                          \
    /* No number. */                                                                                                   \
    X(other_counter) X(crash_before_finalize) X(crash_after_finalize)

#define SIM_FAULT_ID(name) FAULT_##name,
typedef enum { SIM_FAULTS(SIM_FAULT_ID) FAULT_COUNT } sim_fault_t;
#define SIM_EVERY_TIME UINT64_MAX

typedef struct {
    uint64_t gpus, seed, kernel_us, trail_ms, stall_ms, complete_inline;
    uint32_t sdk_version;
    const char *arch;
    bool attachable;
    /* 0 for never. */
    uint64_t fault_at[FAULT_COUNT];
} sim_settings_t;

extern sim_settings_t sim_settings;

void sim_read_settings(void);

/* `number` counts from 1. */
static inline bool sim_fault(sim_fault_t fault, uint64_t number) {
    uint64_t at = sim_settings.fault_at[fault];
    return __builtin_expect(at != 0, 0) && (at == number || at == SIM_EVERY_TIME);
}

/* Counts one more chance for the fault to strike, and says whether it does. */
bool sim_fault_next(sim_fault_t fault);

/* Ends the process with status 64, which no verdict has. */
_Noreturn void sim_die(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void sim_wait_for_ever(void);
uint64_t sim_number(const char *text, const char *what);
uint64_t sim_now(void);
void sim_sleep_us(uint64_t microseconds);
uint64_t sim_random(uint64_t *state);
/* Zeroed. */
void *sim_allocate(size_t bytes);
pthread_t sim_thread(void *(*run)(void *), void *argument);

#endif
