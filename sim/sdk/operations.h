/* The numbers that SDK 1.0 gives to the calls that the simulator makes, replays, or can be scripted to make.
 * A HIP call's number is also its slot in HIP's table. */
#ifndef SIM_OPERATIONS_H
#define SIM_OPERATIONS_H

#define SIM_HIP_OPERATIONS(X)                                                                                          \
    X(hipCtxSynchronize, 31) X(hipDeviceGetAttribute, 41) X(hipDeviceGetPCIBusId, 50) X(hipDeviceReset, 60)            \
    X(hipDeviceSynchronize, 66) X(hipDrvMemcpy2DUnaligned, 72) X(hipDrvMemcpy3D, 73) X(hipDrvMemcpy3DAsync, 74)        \
    X(hipEventCreate, 76) X(hipEventCreateWithFlags, 77) X(hipEventDestroy, 78) X(hipEventQuery, 80)                   \
    X(hipEventRecord, 81) X(hipEventSynchronize, 82) X(hipExtLaunchKernel, 84)                                         \
    X(hipExtLaunchMultiKernelMultiDevice, 85) X(hipExtMallocWithFlags, 86) X(hipFree, 90) X(hipFreeArray, 91)          \
    X(hipFreeAsync, 92) X(hipFreeHost, 93) X(hipFreeMipmappedArray, 94) X(hipFuncSetAttribute, 97)                     \
    X(hipGetDevice, 102) X(hipGetDeviceCount, 103) X(hipGetDevicePropertiesR0600, 105) X(hipGetErrorString, 108)       \
    X(hipGetLastError, 109) X(hipGraphAddChildGraphNode, 118) X(hipGraphAddKernelNode, 124)                            \
    X(hipGraphAddMemcpyNode, 127) X(hipGraphAddMemcpyNode1D, 128) X(hipGraphAddMemsetNode, 131) X(hipGraphCreate, 134) \
    X(hipGraphDestroy, 136) X(hipGraphExecDestroy, 143) X(hipGraphExecUpdate, 153) X(hipGraphInstantiate, 159)         \
    X(hipGraphInstantiateWithFlags, 160) X(hipGraphLaunch, 166) X(hipGraphNodeSetEnabled, 181) X(hipHostAlloc, 193)    \
    X(hipHostFree, 194) X(hipHostMalloc, 197) X(hipHostRegister, 198) X(hipHostUnregister, 199) X(hipInit, 202)        \
    X(hipLaunchByPtr, 210) X(hipLaunchCooperativeKernel, 211) X(hipLaunchCooperativeKernelMultiDevice, 212)            \
    X(hipLaunchHostFunc, 213) X(hipLaunchKernel, 214) X(hipMalloc, 215) X(hipMalloc3D, 216) X(hipMalloc3DArray, 217)   \
    X(hipMallocArray, 218) X(hipMallocAsync, 219) X(hipMallocFromPoolAsync, 220) X(hipMallocHost, 221)                 \
    X(hipMallocManaged, 222) X(hipMallocMipmappedArray, 223) X(hipMallocPitch, 224) X(hipMemAddressFree, 225)          \
    X(hipMemAllocHost, 228) X(hipMemAllocPitch, 229) X(hipMemCreate, 230) X(hipMemGetInfo, 236) X(hipMemMap, 238)      \
    X(hipMemUnmap, 258) X(hipMemcpy, 259) X(hipMemcpy2D, 260) X(hipMemcpy2DAsync, 261) X(hipMemcpy2DFromArray, 262)    \
    X(hipMemcpy2DFromArrayAsync, 263) X(hipMemcpy2DToArray, 264) X(hipMemcpy2DToArrayAsync, 265) X(hipMemcpy3D, 266)   \
    X(hipMemcpy3DAsync, 267) X(hipMemcpyAsync, 268) X(hipMemcpyAtoH, 269) X(hipMemcpyDtoD, 270)                        \
    X(hipMemcpyDtoDAsync, 271) X(hipMemcpyDtoH, 272) X(hipMemcpyDtoHAsync, 273) X(hipMemcpyFromArray, 274)             \
    X(hipMemcpyFromSymbol, 275) X(hipMemcpyFromSymbolAsync, 276) X(hipMemcpyHtoA, 277) X(hipMemcpyHtoD, 278)           \
    X(hipMemcpyHtoDAsync, 279) X(hipMemcpyParam2D, 280) X(hipMemcpyParam2DAsync, 281) X(hipMemcpyPeer, 282)            \
    X(hipMemcpyPeerAsync, 283) X(hipMemcpyToArray, 284) X(hipMemcpyToSymbol, 285) X(hipMemcpyToSymbolAsync, 286)       \
    X(hipMemcpyWithStream, 287) X(hipMemset, 288) X(hipMemsetAsync, 293) X(hipModuleGetFunction, 303)                  \
    X(hipModuleLaunchCooperativeKernel, 306) X(hipModuleLaunchCooperativeKernelMultiDevice, 307)                       \
    X(hipModuleLaunchKernel, 308) X(hipModuleLoad, 309) X(hipModuleLoadData, 310) X(hipModuleLoadDataEx, 311)          \
    X(hipModuleUnload, 316) X(hipOccupancyMaxActiveBlocksPerMultiprocessor, 317) X(hipPeekAtLastError, 320)            \
    X(hipPointerGetAttributes, 322) X(hipRuntimeGetVersion, 326) X(hipSetDevice, 327) X(hipStreamBeginCapture, 333)    \
    X(hipStreamCreate, 334) X(hipStreamCreateWithFlags, 335) X(hipStreamCreateWithPriority, 336)                       \
    X(hipStreamDestroy, 337) X(hipStreamEndCapture, 338) X(hipStreamIsCapturing, 344) X(hipStreamQuery, 345)           \
    X(hipStreamSynchronize, 346) X(hipStreamWaitEvent, 348) X(hipExtModuleLaunchKernel, 388)                           \
    X(hipHccModuleLaunchKernel, 389) X(hipMemcpy_spt, 390) X(hipMemcpyToSymbol_spt, 391)                               \
    X(hipMemcpyFromSymbol_spt, 392) X(hipMemcpy2D_spt, 393) X(hipMemcpy2DFromArray_spt, 394) X(hipMemcpy3D_spt, 395)   \
    X(hipMemcpyAsync_spt, 402) X(hipMemcpy3DAsync_spt, 403) X(hipMemcpy2DAsync_spt, 404)                               \
    X(hipMemcpyFromSymbolAsync_spt, 405) X(hipMemcpyToSymbolAsync_spt, 406) X(hipMemcpyFromArray_spt, 407)             \
    X(hipMemcpy2DToArray_spt, 408) X(hipMemcpy2DFromArrayAsync_spt, 409) X(hipMemcpy2DToArrayAsync_spt, 410)           \
    X(hipStreamSynchronize_spt, 412) X(hipLaunchCooperativeKernel_spt, 418) X(hipLaunchKernel_spt, 419)                \
    X(hipGraphLaunch_spt, 420) X(hipStreamBeginCapture_spt, 421) X(hipStreamEndCapture_spt, 422)                       \
    X(hipLaunchHostFunc_spt, 426) X(hipGraphInstantiateWithParams, 438) X(hipStreamBeginCaptureToGraph, 443)           \
    X(hipGetFuncBySymbol, 444) X(hipMemcpyAtoD, 446) X(hipMemcpyDtoA, 447) X(hipMemcpyAtoA, 448)                       \
    X(hipMemcpyAtoHAsync, 449) X(hipMemcpyHtoAAsync, 450) X(hipMemcpy2DArrayToArray, 451) X(hipExtHostAlloc, 461)      \
    X(hipLaunchKernelExC, 474) X(hipDrvLaunchKernelEx, 475)

/* Calls that came after SDK 1.0, under their slots. That of the second is made up. */
#define SIM_NEWER_HIP_OPERATIONS(X) X(hipExecutionCtxSynchronize, 533) X(hipExtMemcpyBatchAsync, 570)

#define SIM_HSA_CORE_OPERATIONS(X)                                                                                     \
    X(hsa_system_get_info, 2) X(hsa_iterate_agents, 5) X(hsa_agent_get_info, 6) X(hsa_queue_create, 7)                 \
    X(hsa_queue_load_read_index_scacquire, 11) X(hsa_queue_load_read_index_relaxed, 12)                                \
    X(hsa_queue_add_write_index_screlease, 24) X(hsa_signal_create, 37) X(hsa_signal_destroy, 38)                      \
    X(hsa_signal_load_relaxed, 39) X(hsa_signal_store_screlease, 42) X(hsa_signal_wait_scacquire, 44)                  \
    X(hsa_executable_freeze, 86) X(hsa_executable_symbol_get_info, 93) X(hsa_system_get_major_extension_table, 98)     \
    X(hsa_signal_silent_store_relaxed, 102) X(hsa_agent_iterate_isas, 108) X(hsa_isa_get_info_alt, 109)                \
    X(hsa_code_object_reader_create_from_memory, 116) X(hsa_executable_create_alt, 118)                                \
    X(hsa_executable_load_agent_code_object, 120) X(hsa_executable_get_symbol_by_name, 122)

#define SIM_HSA_AMD_OPERATIONS(X)                                                                                      \
    X(hsa_amd_profiling_set_profiler_enabled, 2) X(hsa_amd_memory_pool_get_info, 11)                                   \
    X(hsa_amd_agent_iterate_memory_pools, 12) X(hsa_amd_memory_pool_allocate, 13)                                      \
    X(hsa_amd_memory_async_copy_on_engine, 16) X(hsa_amd_memory_copy_engine_status, 17)                                \
    X(hsa_amd_agent_memory_pool_get_info, 18) X(hsa_amd_agents_allow_access, 19) X(hsa_amd_memory_unlock, 23)          \
    X(hsa_amd_pointer_info, 28) X(hsa_amd_signal_create, 33) X(hsa_amd_register_system_event_handler, 36)              \
    X(hsa_amd_memory_lock_to_pool, 42) X(hsa_amd_memory_get_preferred_copy_engine, 72)

#define SIM_OPERATION_ID(name, number) OP_##name = number,
enum { SIM_HIP_OPERATIONS(SIM_OPERATION_ID) };
enum { SIM_HSA_CORE_OPERATIONS(SIM_OPERATION_ID) };
enum { SIM_HSA_AMD_OPERATIONS(SIM_OPERATION_ID) };

#endif
