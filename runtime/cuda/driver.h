/* The CUDA driver's entry points, resolved from libcuda.so.1 the first time they are needed. */
#ifndef GK_DRIVER_H
#define GK_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include "runtime/error.h"

/* Each is asked for at the version of its typedef: a later version may take other arguments. */
#define GK_CUDA_FUNCTIONS(X)                             \
    X(cuInit, 2000)                                      \
    X(cuGetErrorString, 6000)                            \
    X(cuDriverGetVersion, 2020)                          \
    X(cuDeviceGet, 2000)                                 \
    X(cuDeviceGetCount, 2000)                            \
    X(cuDeviceGetName, 2000)                             \
    X(cuDeviceGetAttribute, 2000)                        \
    X(cuDeviceTotalMem, 3020)                            \
    X(cuDeviceCanAccessPeer, 4000)                       \
    X(cuDevicePrimaryCtxRetain, 7000)                    \
    X(cuDevicePrimaryCtxGetState, 7000)                  \
    X(cuDevicePrimaryCtxRelease, 11000)                  \
    X(cuCtxPushCurrent, 4000)                            \
    X(cuCtxPopCurrent, 4000)                             \
    X(cuCtxGetCurrent, 4000)                             \
    X(cuCtxGetDevice, 2000)                              \
    X(cuCtxSynchronize, 2000)                            \
    X(cuCtxGetStreamPriorityRange, 5050)                 \
    X(cuCtxEnablePeerAccess, 4000)                       \
    X(cuCtxDisablePeerAccess, 4000)                      \
    X(cuLibraryLoadData, 12000)                          \
    X(cuLibraryUnload, 12000)                            \
    X(cuLibraryGetKernel, 12000)                         \
    X(cuLibraryGetGlobal, 12000)                         \
    X(cuKernelGetFunction, 12000)                        \
    X(cuKernelGetAttribute, 12000)                       \
    X(cuKernelSetAttribute, 12000)                       \
    X(cuKernelSetCacheConfig, 12000)                     \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
    X(cuMemAlloc, 3020)                                  \
    X(cuMemFree, 3020)                                   \
    X(cuMemHostAlloc, 2020)                              \
    X(cuMemFreeHost, 2000)                               \
    X(cuMemHostRegister, 6050)                           \
    X(cuMemHostUnregister, 4000)                         \
    X(cuMemHostGetDevicePointer, 3020)                   \
    X(cuPointerGetAttributes, 7000)                      \
    X(cuMemcpyAsync, 4000)                               \
    X(cuMemcpy3DAsync, 3020)                             \
    X(cuMemsetD8Async, 3020)                             \
    X(cuMemsetD32Async, 3020)                            \
    X(cuArray3DCreate, 3020)                             \
    X(cuArrayDestroy, 2000)                              \
    X(cuTexObjectCreate, 5000)                           \
    X(cuTexObjectDestroy, 5000)                          \
    X(cuSurfObjectCreate, 5000)                          \
    X(cuSurfObjectDestroy, 5000)                         \
    X(cuTensorMapEncodeTiled, 12000)                     \
    X(cuStreamCreateWithPriority, 5050)                  \
    X(cuStreamDestroy, 4000)                             \
    X(cuStreamGetCtx, 9020)                              \
    X(cuStreamQuery, 2000)                               \
    X(cuStreamSynchronize, 2000)                         \
    X(cuStreamWaitEvent, 3020)                           \
    X(cuStreamBeginCapture, 10010)                       \
    X(cuStreamEndCapture, 10000)                         \
    X(cuStreamIsCapturing, 10000)                        \
    X(cuStreamGetCaptureInfo, 11030)                     \
    X(cuStreamUpdateCaptureDependencies, 11030)          \
    X(cuThreadExchangeStreamCaptureMode, 10010)          \
    X(cuEventCreate, 2000)                               \
    X(cuEventDestroy, 4000)                              \
    X(cuEventRecord, 2000)                               \
    X(cuEventQuery, 2000)                                \
    X(cuEventSynchronize, 2000)                          \
    X(cuEventElapsedTime, 2000)                          \
    X(cuLaunchHostFunc, 10000)                           \
    X(cuLaunchKernelEx, 11060)                           \
    X(cuGraphCreate, 10000)                              \
    X(cuGraphDestroy, 10000)                             \
    X(cuGraphAddKernelNode, 12000)                       \
    X(cuGraphAddMemcpyNode, 10000)                       \
    X(cuGraphAddMemsetNode, 10000)                       \
    X(cuGraphAddChildGraphNode, 10000)                   \
    X(cuGraphAddHostNode, 10000)                         \
    X(cuGraphAddEmptyNode, 10000)                        \
    X(cuGraphAddEventRecordNode, 11010)                  \
    X(cuGraphGetNodes, 10000)                            \
    X(cuGraphNodeGetType, 10000)                         \
    X(cuGraphKernelNodeGetParams, 12000)                 \
    X(cuGraphKernelNodeSetParams, 12000)                 \
    X(cuGraphMemcpyNodeGetParams, 10000)                 \
    X(cuGraphMemcpyNodeSetParams, 10000)                 \
    X(cuGraphMemsetNodeGetParams, 10000)                 \
    X(cuGraphMemsetNodeSetParams, 10000)                 \
    X(cuGraphKernelNodeSetAttribute, 11000)              \
    X(cuGraphInstantiateWithFlags, 11040)                \
    X(cuGraphUpload, 11010)                              \
    X(cuGraphLaunch, 10000)                              \
    X(cuGraphExecDestroy, 10000)                         \
    X(cuGraphExecKernelNodeSetParams, 12000)             \
    X(cuGraphExecChildGraphNodeSetParams, 11010)         \
    X(cuGraphExecMemcpyNodeSetParams, 10020)             \
    X(cuGraphExecMemsetNodeSetParams, 10020)             \
    X(cuGraphExecHostNodeSetParams, 10020)               \
    X(cuGraphNodeSetEnabled, 11060)

/* These may be NULL with a driver older than CUDA 12.4. */
#define GK_CUDA_OPTIONAL_FUNCTIONS(X)        \
    X(cuDeviceGetDevResource, 12040)         \
    X(cuDevResourceGenerateDesc, 12040)      \
    X(cuGreenCtxCreate, 12040)               \
    X(cuGreenCtxDestroy, 12040)              \
    X(cuCtxFromGreenCtx, 12040)              \
    X(cuFuncLoad, 12040)                     \
    X(cuGraphAddNode, 12030)                 \
    X(cuGraphConditionalHandleCreate, 12030) \
    X(cuKernelGetName, 12030)                \
    X(cuKernelGetParamInfo, 12040)           \
    X(cuLibraryGetKernelCount, 12040)        \
    X(cuLibraryEnumerateKernels, 12040)

/* Newer versions of required functions. They may be NULL too, and are named NAME_VERSION. */
#define GK_CUDA_LATER_VERSIONS(X) X(cuStreamGetCaptureInfo, 12030)

/* cuda.h renames some functions with macros; the members follow suit, and so do their uses. */
#define GK_CUDA_MEMBER(name, version) PFN_##name##_v##version name;
#define GK_CUDA_LATER_MEMBER(name, version) PFN_##name##_v##version name##_##version;

struct gk_cuda_driver {
    GK_CUDA_FUNCTIONS(GK_CUDA_MEMBER)
    GK_CUDA_OPTIONAL_FUNCTIONS(GK_CUDA_MEMBER)
    GK_CUDA_LATER_VERSIONS(GK_CUDA_LATER_MEMBER)
};

extern struct gk_cuda_driver gk_cu;

gkrt_status gk_cuda_open_driver(void);
/* GKRT_OK for CUDA_SUCCESS; else sets the error's text. */
gkrt_status gk_cuda_status(CUresult result, const char *function);
/* The same for a call on the caller's own values, whose refusal is GKRT_BAD_ARGUMENT. */
gkrt_status gk_cuda_callers_status(CUresult result, const char *function);

#define GK_CU_FOR_CALLER(name, ...) gk_cuda_callers_status(gk_cu.name(__VA_ARGS__), #name)
#define GK_CU(name, ...) gk_cuda_status(gk_cu.name(__VA_ARGS__), #name)
#define GK_TRY_CU(name, ...) GK_TRY(gk_cuda_status(gk_cu.name(__VA_ARGS__), #name))

#endif
