/* A recording of the real SDK: one flat JSON object for each callback, one a line. */
#ifndef SIM_RECORDING_H
#define SIM_RECORDING_H

#include "driver.h"

typedef struct {
    const char *json;
    /* The kind is 0 for what is not a tracing callback. */
    sdk_kind_t kind;
    sdk_operation_t operation;
    sdk_phase_t phase;
    uint64_t pid, on_thread;
} line_t;

typedef struct {
    line_t *lines;
    size_t count;
} recording_t;

recording_t read_recording(const char *path);
bool is_event(const line_t *line, const char *name);
/* 0 if the line lacks it. */
uint64_t number_field(const line_t *line, const char *name);
/* To be freed. */
char *text_field(const line_t *line, const char *name);
/* Reads the numbers of a list, nested or not, and returns how many there were. */
size_t list_field(const line_t *line, const char *name, uint64_t *numbers, size_t capacity);

/* ---- replay.c ---- */

/* Plays this thread's lines within a HIP call, and returns the line of the call's exit. */
const line_t *play_until_return(void);

/* ---- callbacks.c ---- */

/* Sets the simulator up with the recording's GPUs, and loads the tools. */
void prepare_callbacks(const recording_t *recording);
/* Makes the callbacks that the line stands for, on the calling thread. One thread at a time may call it. */
void play_line(const line_t *line);

#endif
