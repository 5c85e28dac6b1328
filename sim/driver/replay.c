/* Replays a recording in its order: each recorded thread is a real one, and they take turns. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recording.h"

#define MAX_THREADS 256

static recording_t recording;
static const char *program_thread_name, *program_ending;
static uint64_t main_pid, main_thread;
static bool a_child_failed;

static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_passed = PTHREAD_COND_INITIALIZER;
static size_t turn;
/* The lines from here on were made while the process exited. */
static size_t first_of_exit;

/* The lines that this thread has yet to look at. */
static _Thread_local struct {
    uint64_t thread;
    size_t next, end;
    /* It has the turn of the line before `next`. */
    bool has_turn;
} cursor;
/* The recorded id of this process, if it is a child. */
static uint64_t child_pid;

static _Noreturn void end_as(const char *ending);

/* The main thread plays a child's lines, by forking. */
static uint64_t player(const line_t *line) { return line->pid == main_pid ? line->on_thread : main_thread; }

static bool is_unload(const line_t *line) {
    return line->kind == SDK_KIND_CODE_OBJECT && line->phase == SDK_PHASE_UNLOAD;
}

static bool is_first_of_child(const line_t *line) {
    const line_t *first = recording.lines;
    while (first->pid != line->pid) first++;
    return first == line;
}

static void await_turn(size_t index) {
    pthread_mutex_lock(&turn_lock);
    while (turn < index) pthread_cond_wait(&turn_passed, &turn_lock);
    pthread_mutex_unlock(&turn_lock);
}

static void pass_turn(size_t index) {
    pthread_mutex_lock(&turn_lock);
    turn = index;
    pthread_cond_broadcast(&turn_passed);
    pthread_mutex_unlock(&turn_lock);
}

/* A child that unloads code has called `exit`; any other left by `_exit`. */
static const line_t *next_line_of_child(void) {
    while (cursor.next < recording.count) {
        const line_t *line = &recording.lines[cursor.next++];
        if (line->pid == child_pid && is_unload(line)) exit(0);
        if (line->pid == child_pid) return line;
    }
    _exit(0);
}

/* Returns only in the parent. */
static void play_child(const line_t *first) {
    pid_t child = fork();
    if (child != 0) {
        a_child_failed |= !child_succeeded(child);
        return;
    }
    sim_during_exit_wait = NULL;
    child_pid = first->pid;
    cursor.next = (size_t)(first - recording.lines);
    for (;;) play_line(next_line_of_child());
}

/* Gives up the turn, and waits for that of this thread's next line. Null if it has none. */
static const line_t *next_line(void) {
    if (child_pid) return next_line_of_child();
    for (;;) {
        /* After the program's last line, the others wait until it has begun to end. */
        if (cursor.has_turn && cursor.next != first_of_exit) pass_turn(cursor.next);
        cursor.has_turn = false;
        if (cursor.next == cursor.end) return NULL;
        const line_t *line = &recording.lines[cursor.next++];
        if (player(line) != cursor.thread) continue;
        await_turn(cursor.next - 1);
        cursor.has_turn = true;
        if (line->pid == main_pid) return line;
        if (is_first_of_child(line)) play_child(line);
    }
}

const line_t *play_until_return(void) {
    for (const line_t *line; (line = next_line()); play_line(line)) {
        if (line->kind == SDK_KIND_HIP_RUNTIME_API && line->phase == SDK_PHASE_EXIT) return line;
    }
    /* The recorded program ended within the call. */
    if (cursor.thread == main_thread) end_as(program_ending);
    sim_wait_for_ever();
}

static void play_lines_of(uint64_t thread, size_t first, size_t end) {
    cursor.thread = thread;
    cursor.next = first;
    cursor.end = end;
    for (const line_t *line; (line = next_line());) play_line(line);
}

static void *play_thread(void *argument) {
    const line_t *first = argument;
    bool belongs_to_program = first->phase == SDK_PHASE_ENTER;
    if (belongs_to_program && program_thread_name) pthread_setname_np(pthread_self(), program_thread_name);
    play_lines_of(first->on_thread, 0, recording.count);
    /* A tool may still want to read its name. */
    sim_wait_for_ever();
}

static void start_threads(void) {
    uint64_t started[MAX_THREADS] = {main_thread};
    size_t count = 1;
    for (line_t *line = recording.lines; line < recording.lines + recording.count; line++) {
        size_t known = 0;
        while (known < count && started[known] != player(line)) known++;
        if (known < count) continue;
        if (count == MAX_THREADS) sim_die("the recording has more than %d threads", MAX_THREADS);
        started[count++] = line->on_thread;
        pthread_detach(sim_thread(play_thread, line));
    }
}

static bool is_program_line(const line_t *line) {
    bool teardown = is_unload(line) || line->kind == SDK_KIND_MEMORY_ALLOCATION || is_event(line, "finalize");
    return player(line) == main_thread && !teardown;
}

static void play_the_rest(void) {
    pass_turn(first_of_exit);
    play_lines_of(main_thread, first_of_exit, recording.count);
    await_turn(recording.count);
}

static bool reaches_finalize(void) { return is_event(&recording.lines[recording.count - 1], "finalize"); }

static void play_exit(void) {
    if (!reaches_finalize()) sim_wait_for_ever();
    play_the_rest();
}

static _Noreturn void end_as(const char *ending) {
    char *value = strdupa(ending);
    const char *how = strsep(&value, ":");
    int number = value ? (int)sim_number(value, how) : 0;
    bool exits = strcmp(how, "exit") == 0;
    /* Before a hang, the last completions must not wait for the tools' exit handlers, or they too would seem hung. */
    if (!exits || !reaches_finalize()) play_the_rest();
    if (exits) exit(a_child_failed ? STATUS_CHILD_FAILED : number);
    if (strcmp(how, "_exit") == 0) _exit(number);
    if (strcmp(how, "hang") == 0) sim_wait_for_ever();
    if (strcmp(how, "signal") == 0) raise(number);
    sim_die("\"%s\" did not end the replay: expected exit:N, _exit:N, signal:N or hang", ending);
}

void replay(const char *path, const char *ending, const char *thread_name) {
    recording = read_recording(path);
    program_thread_name = thread_name;
    program_ending = ending;
    main_pid = recording.lines[0].pid;
    main_thread = recording.lines[0].on_thread;
    first_of_exit = recording.count;
    while (first_of_exit > 1 && !is_program_line(&recording.lines[first_of_exit - 1])) first_of_exit--;
    sim_during_exit_wait = play_exit;
    prepare_callbacks(&recording);
    start_threads();
    play_lines_of(main_thread, 0, first_of_exit);
    end_as(ending);
}
