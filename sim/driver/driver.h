/* rocprof-sim: programs that run on the simulator. */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "../include/rocprofiler-sdk-roctx/roctx.h"
#include "../runtime/runtime.h"

/* As in the scenes that were recorded on the real SDK. */
#define STATUS_HIP_ERROR 70
#define STATUS_CHILD_FAILED 71

/* ---- program.c: what a small HIP program does ---- */

/* Ends the process at once if a HIP call fails, unless this thread means it to. */
#define MUST(call) must(call, #call)
void must(hipError_t result, const char *call);
extern _Thread_local bool failures_are_meant;

#define MAX_ARGUMENTS 32

/* A launch's `args`, and the values that it points to. */
typedef struct {
    uint64_t words[MAX_ARGUMENTS];
    void *args[MAX_ARGUMENTS];
} arguments_t;

/* Registers a kernel and returns its host function. `add`, `inside`, `outside`, `scale` and `simple_kernel` get C++
 * signatures; any other name is the symbol. With null `parameters`, it has those of its signature, or none. */
void *kernel_with(const char *name, const char *parameters);
void *kernel(const char *name);
/* Registers those five, as a program does before `main`. */
void register_scene_kernels(void);
/* Loads a module with a copy of the kernel. */
hipFunction_t module_function(const void *function);
/* Each pointer is `buffer`, and each value 0. */
void **fill_arguments(arguments_t *arguments, const void *function, void *buffer);
hipError_t launch(const void *function, unsigned blocks, unsigned threads, hipStream_t stream, void *buffer);
/* Launches `add` that many times. */
void launch_adds(uint64_t count, hipStream_t stream);
void *new_buffer(size_t bytes);
hipStream_t new_stream(void);
void wait_for_gpu(void);
void begin_capture(hipStream_t stream);
/* Destroys the graph, and returns its instance. */
hipGraphExec_t instantiate(hipGraph_t graph);
/* Updates `exec` with what was captured. If it is null or has another shape, returns a new instance. */
hipGraphExec_t end_capture(hipStream_t stream, hipGraphExec_t exec);
/* Calls `work(index, shared)` on each of `count` threads, and waits for them. */
void on_threads(uint64_t count, void (*work)(uint64_t index, const void *shared), const void *shared);
/* Waits for a child, and says whether it exited with 0. */
bool child_succeeded(int pid);
/* The whole file, or standard input for "-". */
char *read_file(const char *path);

/* ---- scenes.c, load.c ---- */

typedef struct {
    uint64_t count, threads;
} scene_size_t;

typedef struct {
    const char *name;
    void (*play)(scene_size_t size);
    scene_size_t default_size;
} scene_t;

/* Ends with an entry that has no name. */
extern const scene_t scenes[];

void play_load(scene_size_t size);
void play_soak(scene_size_t size);
void play_mixed(scene_size_t size);
void play_toggling(scene_size_t size);
void play_attach_target(scene_size_t size);

/* ---- script.c, replay.c ---- */

void run_script(const char *text);
/* `thread_name` is for the recorded program's other threads, and may be null. */
_Noreturn void replay(const char *path, const char *ending, const char *thread_name);

/* ---- mistakes.c ---- */

void use_after_free(scene_size_t size);

#endif
