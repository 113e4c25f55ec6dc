/* The part of the CUDA driver's API that Heddle calls, declared here so that it builds without the
 * toolkit. spec/cuda/declarations.c holds all of it against NVIDIA's header. Enums are unsigned. */
#ifndef HD_RUNTIME_CUDA_H
#define HD_RUNTIME_CUDA_H

#include "heddle/gpu.h"

typedef unsigned HdCudaResult; /* 0 is success */
typedef unsigned long long HdCudaAddress;
typedef struct CUmod_st *HdCudaModule;
typedef struct CUfunc_st *HdCudaFunction;
typedef struct CUmemPoolHandle_st *HdCudaPool;
struct CUmemPoolProps_st;

/* Each is NVIDIA's constant of that name, with CU_ in front. */
#define HD_CUDA_CONSTANTS(X)                                                                       \
    X(DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                   \
    X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                               \
    X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                               \
    X(DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                                \
    X(JIT_ERROR_LOG_BUFFER, 5)                                                                     \
    X(JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                          \
    X(LIMIT_STACK_SIZE, 0)                                                                         \
    X(MEM_ALLOCATION_TYPE_PINNED, 1)                                                               \
    X(MEM_LOCATION_TYPE_DEVICE, 1)                                                                 \
    X(MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                                           \
    X(STREAM_DEFAULT, 0)

#define HD_CUDA_ENUMERATOR(name, value) HD_CU_##name = (value),
enum { HD_CUDA_CONSTANTS(HD_CUDA_ENUMERATOR) };

typedef struct HdCudaPoolProperties {
    unsigned allocation_type, handle_types, location_type;
    int device;
    void *unused[9];
} HdCudaPoolProperties;

/* The name, the suffix of its symbol and the parameters. A symbol without its suffix is often an
 * older function with 32-bit sizes. The newest of these came with CUDA 11.2. */
// clang-format off
#define HD_CUDA_FUNCTIONS(X)                                                                       \
    X(cuGetErrorName, "", HdCudaResult, const char **)                                             \
    X(cuGetErrorString, "", HdCudaResult, const char **)                                           \
    X(cuInit, "", unsigned)                                                                        \
    X(cuDeviceGetCount, "", int *)                                                                 \
    X(cuDeviceGet, "", int *, int)                                                                 \
    X(cuDeviceGetName, "", char *, int, int)                                                       \
    X(cuDeviceGetAttribute, "", int *, unsigned, int)                                              \
    X(cuDeviceTotalMem, "_v2", size_t *, int)                                                      \
    X(cuDevicePrimaryCtxRetain, "", HdCudaContext *, int)                                          \
    X(cuDevicePrimaryCtxRelease, "_v2", int)                                                       \
    X(cuCtxPushCurrent, "_v2", HdCudaContext)                                                      \
    X(cuCtxPopCurrent, "_v2", HdCudaContext *)                                                     \
    X(cuCtxGetCurrent, "", HdCudaContext *)                                                        \
    X(cuCtxGetDevice, "", int *)                                                                   \
    X(cuCtxGetLimit, "", size_t *, unsigned)                                                       \
    X(cuCtxSetLimit, "", unsigned, size_t)                                                         \
    X(cuCtxSynchronize, "", void)                                                                  \
    X(cuStreamCreate, "", HdGpuStream *, unsigned)                                                 \
    X(cuStreamDestroy, "_v2", HdGpuStream)                                                         \
    X(cuStreamSynchronize, "", HdGpuStream)                                                        \
    X(cuMemAlloc, "_v2", HdCudaAddress *, size_t)                                                  \
    X(cuMemFree, "_v2", HdCudaAddress)                                                             \
    X(cuMemcpyAsync, "", HdCudaAddress, HdCudaAddress, size_t, HdGpuStream)                        \
    X(cuMemsetD8Async, "", HdCudaAddress, unsigned char, size_t, HdGpuStream)                      \
    X(cuMemPoolCreate, "", HdCudaPool *, const struct CUmemPoolProps_st *)                         \
    X(cuMemPoolDestroy, "", HdCudaPool)                                                            \
    X(cuMemPoolSetAttribute, "", HdCudaPool, unsigned, void *)                                     \
    X(cuMemAllocFromPoolAsync, "", HdCudaAddress *, size_t, HdCudaPool, HdGpuStream)               \
    X(cuMemFreeAsync, "", HdCudaAddress, HdGpuStream)                                              \
    X(cuModuleLoadDataEx, "", HdCudaModule *, const void *, unsigned, unsigned *, void **)         \
    X(cuModuleUnload, "", HdCudaModule)                                                            \
    X(cuModuleGetFunction, "", HdCudaFunction *, HdCudaModule, const char *)                       \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", int *, HdCudaFunction, int, size_t)         \
    X(cuLaunchKernel, "", HdCudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned,        \
      unsigned, unsigned, HdGpuStream, void **, void **)                                           \
    X(cuLaunchCooperativeKernel, "", HdCudaFunction, unsigned, unsigned, unsigned, unsigned,       \
      unsigned, unsigned, unsigned, HdGpuStream, void **)
// clang-format on

#define HD_CUDA_MEMBER(name, suffix, ...) HdCudaResult (*name)(__VA_ARGS__);
typedef struct HdCuda {
    HD_CUDA_FUNCTIONS(HD_CUDA_MEMBER)
} HdCuda;

/* Finds the driver's functions and starts it. The driver then stays in the process. */
bool hd_cuda_open(HdCuda *cuda, HdGpuError *error);

/* Fills in the error, if there is one to fill, and returns false. */
__attribute__((format(printf, 2, 3))) bool hd_gpu_fail(HdGpuError *error, const char *format, ...);
/* Returns whether `result` is success. If not, the error is the message and the driver's text. */
__attribute__((format(printf, 4, 5))) bool
hd_cuda_check(const HdCuda *cuda, HdCudaResult result, HdGpuError *error, const char *format, ...);

#endif
