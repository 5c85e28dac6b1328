/* Small wrappers of the C library. */
#include "settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void sim_die(const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    fputs("rocprof-sim: ", stderr);
    vfprintf(stderr, format, rest);
    fputc('\n', stderr);
    va_end(rest);
    _exit(64);
}

void sim_wait_for_ever(void) {
    for (;;) pause();
}

uint64_t sim_number(const char *text, const char *what) {
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno) sim_die("%s: \"%s\" is not a whole number", what, text);
    return number;
}

uint64_t sim_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* To a deadline, so that time for which the process is stopped always counts. */
void sim_sleep_us(uint64_t microseconds) {
    if (!microseconds) return;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    microseconds += (uint64_t)end.tv_nsec / 1000 + 1;
    end = (struct timespec){end.tv_sec + (time_t)(microseconds / 1000000), (long)(microseconds % 1000000 * 1000)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) continue;
}

uint64_t sim_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    /* The low bits of such a generator repeat too soon. */
    return *state >> 33;
}

void *sim_allocate(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory) sim_die("out of memory");
    return memory;
}

pthread_t sim_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    if (error) sim_die("cannot start a thread: %s", strerror(error));
    return thread;
}
