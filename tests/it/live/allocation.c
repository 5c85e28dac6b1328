/* Prints how often the guard allocates, outside its own thread, in 200 steady steps and then for one new name. */
#define _GNU_SOURCE
#include <hip/hip_runtime.h>
#include <link.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static atomic_uintptr_t code_start, code_size;
static atomic_long allocations, stall_us;

static void note(void *caller) {
    char thread[16] = "";
    if ((uintptr_t)caller - code_start >= code_size) return;
    prctl(PR_GET_NAME, thread);
    if (strcmp(thread, "rocprof-guard") != 0) {
        allocations++;
    } else if (stall_us) {
        usleep(stall_us);
    }
}

#define NOTE() note(__builtin_return_address(0))
void *malloc(size_t size) { return NOTE(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return NOTE(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return NOTE(), __libc_realloc(old, size); }
int posix_memalign(void **block, size_t align, size_t size) { return NOTE(), !(*block = __libc_memalign(align, size)); }

static int find_guard(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size, (void)data;
    for (int i = 0; strstr(library->dlpi_name, "librocprof_guard") && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        code_start = library->dlpi_addr + segment->p_vaddr;
        code_size = segment->p_memsz;
    }
    return 0;
}

static void step(hipStream_t stream, hipGraphExec_t graph) {
    static char host[1 << 20];
    void *device;
    roctxRangePushA("step");
    roctx_range_id_t range = roctxRangeStartA("forward");
    hipMalloc(&device, sizeof host);
    sim_launch("kernel");
    roctxProfilerPause(0);
    hipGraphLaunch(graph, stream);
    roctxProfilerResume(0);
    hipMemcpyAsync(device, host, sizeof host, hipMemcpyDefault, stream);
    hipMemcpy(host, device, 4, hipMemcpyDeviceToHost);
    roctxMarkA("copied");
    hipDeviceSynchronize();
    hipFree(device);
    roctxRangeStop(range);
    roctxRangePop();
}

/* The watchdog allocates as it lists the copies in flight. It is held up there, so the next copy waits for its lock. */
static void copy_beside_a_slow_watchdog(void) {
    static char host[1 << 20];
    void *device;
    hipMalloc(&device, sizeof host);
    for (volatile int i = 0; i < 150; i++) {
        if (i == 3) dl_iterate_phdr(find_guard, NULL);
        if (i == 50) stall_us = 2000;
        sim_launch("kernel");
        hipMemcpy(device, host, sizeof host, hipMemcpyDefault);
    }
    stall_us = 0;
    printf("%ld\n", allocations);
    hipFree(device);
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "contend") == 0) return copy_beside_a_slow_watchdog(), 0;
    hipStream_t stream;
    hipGraph_t captured;
    hipGraphExec_t graph;
    dim3 one = {1, 1, 1};
    hipStreamCreate(&stream);
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    hipLaunchKernel(sim_kernel("replayed"), one, one, NULL, 0, stream);
    hipStreamEndCapture(stream, &captured);
    hipGraphInstantiate(&graph, captured, NULL, NULL, 0);
    // A stack is stored when it is first seen, so the warm-up comes from the same line.
    for (volatile int i = 0; i < 203; i++) {
        if (i == 3) dl_iterate_phdr(find_guard, NULL);
        step(stream, graph);
    }
    long steady = allocations;
    roctxRangePushA("never seen before");
    roctxRangePop();
    printf("%ld %ld\n", steady, allocations - steady);
}
