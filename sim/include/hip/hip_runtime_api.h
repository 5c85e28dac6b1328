/* The HIP calls that the simulator has, with HIP's names, values and layouts. */
#ifndef SIM_HIP_RUNTIME_API_H
#define SIM_HIP_RUNTIME_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SIM_OR(value) = value
extern "C" {
#else
#define SIM_OR(value)
#endif

typedef enum hipError_t {
    hipSuccess = 0,
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorInvalidConfiguration = 9,
    hipErrorInvalidPitchValue = 12,
    hipErrorInvalidDeviceFunction = 98,
    hipErrorInvalidDevice = 101,
    hipErrorInvalidHandle = 400,
    hipErrorIllegalState = 401,
    hipErrorNotFound = 500,
    hipErrorNotReady = 600,
    hipErrorIllegalAddress = 700,
    hipErrorContextIsDestroyed = 709,
    hipErrorHostMemoryNotRegistered = 713,
    hipErrorLaunchFailure = 719,
    hipErrorNotSupported = 801,
    hipErrorStreamCaptureUnsupported = 900,
    hipErrorStreamCaptureInvalidated = 901,
    hipErrorStreamCaptureUnmatched = 903,
    hipErrorGraphExecUpdateFailure = 910,
} hipError_t;

typedef enum hipMemcpyKind {
    hipMemcpyHostToHost,
    hipMemcpyHostToDevice,
    hipMemcpyDeviceToHost,
    hipMemcpyDeviceToDevice,
    hipMemcpyDefault,
} hipMemcpyKind;

typedef enum hipStreamCaptureMode {
    hipStreamCaptureModeGlobal,
    hipStreamCaptureModeThreadLocal,
    hipStreamCaptureModeRelaxed,
} hipStreamCaptureMode;

typedef enum hipGraphExecUpdateResult {
    hipGraphExecUpdateSuccess,
    hipGraphExecUpdateError,
    hipGraphExecUpdateErrorTopologyChanged,
    hipGraphExecUpdateErrorNodeTypeChanged,
} hipGraphExecUpdateResult;

typedef struct dim3 {
    uint32_t x, y, z;
#ifdef __cplusplus
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
#endif
} dim3;

typedef struct sim_stream *hipStream_t;
typedef struct sim_event *hipEvent_t;
typedef struct sim_graph *hipGraph_t;
typedef struct sim_graph *hipGraphExec_t;
typedef struct sim_graph_node *hipGraphNode_t;
typedef struct sim_module *hipModule_t;
typedef struct sim_kernel *hipFunction_t;
typedef struct sim_array *hipArray_t;
typedef void *hipDeviceptr_t;
typedef void (*hipHostFn_t)(void *data);

typedef struct hipPos {
    size_t x, y, z;
} hipPos;
typedef struct hipExtent {
    size_t width, height, depth;
} hipExtent;
typedef struct hipPitchedPtr {
    void *ptr;
    size_t pitch, xsize, ysize;
} hipPitchedPtr;
typedef struct hipMemcpy3DParms {
    hipArray_t srcArray;
    hipPos srcPos;
    hipPitchedPtr srcPtr;
    hipArray_t dstArray;
    hipPos dstPos;
    hipPitchedPtr dstPtr;
    hipExtent extent;
    hipMemcpyKind kind;
} hipMemcpy3DParms;
typedef struct hipKernelNodeParams {
    dim3 blockDim;
    void **extra;
    void *func;
    dim3 gridDim;
    void **kernelParams;
    unsigned sharedMemBytes;
} hipKernelNodeParams;
typedef struct hipMemsetParams {
    void *dst;
    unsigned elementSize;
    size_t height, pitch;
    unsigned value;
    size_t width;
} hipMemsetParams;

#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void *)1)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void *)2)
#define HIP_LAUNCH_PARAM_END ((void *)3)
#define hipStreamLegacy ((hipStream_t)1)
#define hipStreamPerThread ((hipStream_t)2)
#define hipStreamDefault 0
#define hipStreamNonBlocking 1
#define hipEventDefault 0
#define hipEventDisableTiming 2
#define hipHostMallocDefault 0
#define hipHostRegisterDefault 0
#define hipMemAttachGlobal 1
#define HIP_SYMBOL(name) (&(name))

hipError_t hipInit(unsigned flags);
hipError_t hipGetDeviceCount(int *count);
hipError_t hipGetDevice(int *device);
hipError_t hipSetDevice(int device);
hipError_t hipDeviceSynchronize(void);
hipError_t hipGetLastError(void);
hipError_t hipPeekAtLastError(void);
const char *hipGetErrorString(hipError_t error);

hipError_t hipStreamCreate(hipStream_t *stream);
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamSynchronize_spt(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags SIM_OR(0));
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data);
hipError_t hipEventCreate(hipEvent_t *event);
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream SIM_OR(nullptr));
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);

hipError_t hipLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **args, size_t shared SIM_OR(0),
                           hipStream_t stream SIM_OR(nullptr));
hipError_t hipLaunchKernel_spt(const void *kernel, dim3 blocks, dim3 threads, void **args, size_t shared,
                               hipStream_t stream);
hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 blocks, dim3 threads, void **args, unsigned shared,
                                      hipStream_t stream);
/* The image is text, with a line SYMBOL(PARAMETERS) for each kernel. `sim_kernel_with` describes PARAMETERS. */
hipError_t hipModuleLoadData(hipModule_t *module, const void *image);
hipError_t hipModuleUnload(hipModule_t module);
hipError_t hipGetFuncBySymbol(hipFunction_t *function, const void *kernel);
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                                 unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared,
                                 hipStream_t stream, void **args, void **extra);
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t items_x, uint32_t items_y, uint32_t items_z,
                                    uint32_t threads_x, uint32_t threads_y, uint32_t threads_z, size_t shared,
                                    hipStream_t stream, void **args, void **extra, hipEvent_t start, hipEvent_t stop,
                                    uint32_t flags);

typedef enum {
    hipStreamCaptureStatusNone,
    hipStreamCaptureStatusActive,
    hipStreamCaptureStatusInvalidated
} hipStreamCaptureStatus;

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status);
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph);
hipError_t hipGraphCreate(hipGraph_t *graph, unsigned flags);
#define SIM_NODE hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t after_count
hipError_t hipGraphAddKernelNode(SIM_NODE, const hipKernelNodeParams *launch);
hipError_t hipGraphAddMemcpyNode(SIM_NODE, const hipMemcpy3DParms *copy);
hipError_t hipGraphAddMemcpyNode1D(SIM_NODE, void *to, const void *from, size_t bytes, hipMemcpyKind kind);
hipError_t hipGraphAddMemsetNode(SIM_NODE, const hipMemsetParams *fill);
hipError_t hipGraphAddChildGraphNode(SIM_NODE, hipGraph_t child);
hipError_t hipGraphInstantiate(hipGraphExec_t *exec, hipGraph_t graph, hipGraphNode_t *bad_node, char *log,
                               size_t log_size);
hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t *bad_node,
                              hipGraphExecUpdateResult *result);
hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream);
hipError_t hipGraphDestroy(hipGraph_t graph);
hipError_t hipGraphExecDestroy(hipGraphExec_t exec);

hipError_t hipMalloc(void **pointer, size_t bytes);
hipError_t hipMallocAsync(void **pointer, size_t bytes, hipStream_t stream);
hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned flags SIM_OR(hipMemAttachGlobal));
hipError_t hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height);
hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags SIM_OR(0));
hipError_t hipHostRegister(void *pointer, size_t bytes, unsigned flags);
hipError_t hipHostUnregister(void *pointer);
hipError_t hipFree(void *pointer);
hipError_t hipFreeAsync(void *pointer, hipStream_t stream);
hipError_t hipHostFree(void *pointer);

/* The parameter lists that the copies share. */
#define SIM_COPY void *to, const void *from, size_t bytes
#define SIM_COPY_2D void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height
#define SIM_COPY_PEER void *to, int to_device, const void *from, int from_device, size_t bytes
#define SIM_TO_SYMBOL const void *to, const void *from, size_t bytes, size_t offset SIM_OR(0)
#define SIM_FROM_SYMBOL void *to, const void *from, size_t bytes, size_t offset SIM_OR(0)
#define SIM_STREAM hipStream_t stream SIM_OR(nullptr)

hipError_t hipMemcpy(SIM_COPY, hipMemcpyKind kind);
hipError_t hipMemcpy_spt(SIM_COPY, hipMemcpyKind kind);
hipError_t hipMemcpyAsync(SIM_COPY, hipMemcpyKind kind, SIM_STREAM);
hipError_t hipMemcpyAsync_spt(SIM_COPY, hipMemcpyKind kind, SIM_STREAM);
hipError_t hipMemcpyWithStream(SIM_COPY, hipMemcpyKind kind, SIM_STREAM);
hipError_t hipMemcpyHtoD(SIM_COPY);
hipError_t hipMemcpyDtoH(SIM_COPY);
hipError_t hipMemcpyDtoD(SIM_COPY);
hipError_t hipMemcpyHtoDAsync(SIM_COPY, SIM_STREAM);
hipError_t hipMemcpyDtoHAsync(SIM_COPY, SIM_STREAM);
hipError_t hipMemcpyDtoDAsync(SIM_COPY, SIM_STREAM);
hipError_t hipMemcpy2D(SIM_COPY_2D, hipMemcpyKind kind);
hipError_t hipMemcpy2D_spt(SIM_COPY_2D, hipMemcpyKind kind);
hipError_t hipMemcpy2DAsync(SIM_COPY_2D, hipMemcpyKind kind, SIM_STREAM);
hipError_t hipMemcpy2DAsync_spt(SIM_COPY_2D, hipMemcpyKind kind, SIM_STREAM);
hipError_t hipMemcpy3D(const hipMemcpy3DParms *copy);
hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *copy, SIM_STREAM);
hipError_t hipMemcpyPeer(SIM_COPY_PEER);
hipError_t hipMemcpyPeerAsync(SIM_COPY_PEER, SIM_STREAM);
hipError_t hipMemcpyToSymbol(SIM_TO_SYMBOL, hipMemcpyKind kind SIM_OR(hipMemcpyHostToDevice));
hipError_t hipMemcpyToSymbolAsync(SIM_TO_SYMBOL, hipMemcpyKind kind SIM_OR(hipMemcpyHostToDevice), SIM_STREAM);
hipError_t hipMemcpyFromSymbol(SIM_FROM_SYMBOL, hipMemcpyKind kind SIM_OR(hipMemcpyDeviceToHost));
hipError_t hipMemcpyFromSymbolAsync(SIM_FROM_SYMBOL, hipMemcpyKind kind SIM_OR(hipMemcpyDeviceToHost), SIM_STREAM);
hipError_t hipMemset(void *to, int value, size_t bytes);
hipError_t hipMemsetAsync(void *to, int value, size_t bytes, SIM_STREAM);

/* ---- Not HIP: for programs with no kernel code, such as Python's and Rust's ---- */

/* Loads the tools, as HIP does before `main` in a program that has kernels. Any other call does so too. */
void sim_start(void);
/* Registers a kernel of that symbol name, and returns its handle for any launch call. `parameters` has a word for
 * each: "ptr", "in" (a read-only pointer), "out" (a write-only one), or the size of a value. */
hipFunction_t sim_kernel_with(const char *name, const char *parameters);
/* The same with no parameters, unless it has some already. */
hipFunction_t sim_kernel(const char *name);
/* Registers a host function as a kernel, under its symbol's name. */
void sim_register_kernel(const void *function, const char *parameters);
/* Launches one block of 64 threads. An argument of at most 8 bytes follows for each parameter. */
hipError_t sim_launch_with(const char *name, const char *parameters, hipStream_t stream, ...);
/* The same on the null stream, with all arguments 0. */
hipError_t sim_launch(const char *name);

#ifdef __cplusplus
}

template <class T> hipError_t hipMalloc(T **pointer, size_t bytes) {
    return hipMalloc(reinterpret_cast<void **>(pointer), bytes);
}
template <class T> hipError_t hipMallocAsync(T **pointer, size_t bytes, hipStream_t stream) {
    return hipMallocAsync(reinterpret_cast<void **>(pointer), bytes, stream);
}
template <class T> hipError_t hipMallocManaged(T **pointer, size_t bytes, unsigned flags = hipMemAttachGlobal) {
    return hipMallocManaged(reinterpret_cast<void **>(pointer), bytes, flags);
}
template <class T> hipError_t hipHostMalloc(T **pointer, size_t bytes, unsigned flags = 0) {
    return hipHostMalloc(reinterpret_cast<void **>(pointer), bytes, flags);
}
#endif

#endif
