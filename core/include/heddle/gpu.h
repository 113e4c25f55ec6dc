/* Heddle's GPU runtime: runs the PTX that Heddle writes, on NVIDIA GPUs. It is part of
 * libheddle-runtime, and needs no LLVM, Lua or CUDA toolkit. It opens the driver, libcuda.so.1,
 * when it is first asked to, so a program that uses it also starts where there is no GPU.
 *
 *     HdGpuError error;
 *     HdGpuContext *gpu = hd_gpu_open(0, &error);
 *     HdGpuModule *module = hd_gpu_load(gpu, ptx_text, &error);
 *     float *x = hd_gpu_allocate(gpu, size, &error);
 *     hd_gpu_copy(gpu, x, values, size, NULL, &error);
 *     scale_launch(&(HdGpuLaunch){.module = module, .error = &error}, x, n, 0.5f);
 *     hd_gpu_copy(gpu, values, x, size, NULL, &error);
 *     hd_gpu_wait(gpu, NULL, &error);
 *
 * `scale_launch` comes from the header that Heddle writes beside the PTX.
 *
 * Failure. A call that fails returns false or NULL and fills in `error`, which may be NULL. A call
 * that succeeds leaves it alone. A fault in a kernel is reported by whichever call next waits for
 * the GPU, and after one the driver refuses all further work in that process.
 *
 * Order. Copies and launches are queued on a stream, and run in the order of that stream. NULL is
 * CUDA's default stream. A host's own CUstream or cudaStream_t serves as it is.
 *
 * Memory. A device address is a plain pointer that the host must not read through. Kernels take
 * any address that the context can reach, such as those from cudaMalloc.
 *
 * Threads. Any thread may make any call at any time, on anything that has not been freed. Every
 * call leaves the thread's current CUDA context as it was.
 */
#ifndef HEDDLE_GPU_H
#define HEDDLE_GPU_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct HdGpuContext HdGpuContext;
typedef struct HdGpuModule HdGpuModule;
typedef struct CUstream_st *HdGpuStream;
typedef struct CUctx_st *HdCudaContext;

/* The one code after which it can help to free something and try again. */
enum { HD_GPU_OUT_OF_MEMORY = 2 };

typedef struct HdGpuError {
    int code; /* the driver's CUresult, or 0 if the driver was not what refused */
    /* What was being done, then the cause in the driver's words. A longer one is cut. */
    char message[2048];
} HdGpuError;

/* ---- Devices --------------------------------------------------------------------------------- */

typedef struct HdGpuDevice {
    char name[256];
    unsigned sm; /* 90 for sm_90 */
    unsigned multiprocessors;
    size_t memory; /* in bytes */
} HdGpuDevice;

/* The number of GPUs. When it is 0, `error` says why: no driver, too old a driver or no device. */
unsigned hd_gpu_count(HdGpuError *error);
/* Devices are numbered from 0, as CUDA numbers them. This makes no context. */
bool hd_gpu_describe(unsigned index, HdGpuDevice *device, HdGpuError *error);

/* ---- Contexts -------------------------------------------------------------------------------- */

/* Works in a device's primary context, which is also the one that the CUDA runtime uses. Starting
 * it is slow, so keep it open. */
HdGpuContext *hd_gpu_open(unsigned index, HdGpuError *error);
/* Works in the host's own CUcontext; NULL means the thread's current one. The host still owns it,
 * and must not destroy it before the last hd_gpu_release. */
HdGpuContext *hd_gpu_adopt(HdCudaContext context, HdGpuError *error);
/* Adds an owner, and returns `gpu`. Each loaded module is one too. */
HdGpuContext *hd_gpu_retain(HdGpuContext *gpu);
/* Takes an owner away. Free memory and streams before the last. Accepts NULL. */
void hd_gpu_release(HdGpuContext *gpu);

const HdGpuDevice *hd_gpu_device(const HdGpuContext *gpu);
/* For the host's own calls of the driver. */
HdCudaContext hd_gpu_cuda_context(const HdGpuContext *gpu);

/* ---- Streams --------------------------------------------------------------------------------- */

/* Its work may overlap that of other streams, but keeps its order with the default stream's. */
HdGpuStream hd_gpu_stream_create(HdGpuContext *gpu, HdGpuError *error);
/* What is queued on it still runs. Accepts NULL. */
void hd_gpu_stream_destroy(HdGpuContext *gpu, HdGpuStream stream);
/* Returns once all that is queued on the stream has run. */
bool hd_gpu_wait(HdGpuContext *gpu, HdGpuStream stream, HdGpuError *error);

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Device memory, aligned for any type and not initialised. A size of 0 gives an address too. */
void *hd_gpu_allocate(HdGpuContext *gpu, size_t size, HdGpuError *error);
/* First waits for all of the context's work, which may be using it. Accepts NULL. */
void hd_gpu_free(HdGpuContext *gpu, void *address);
/* Queues a copy. Either side may be the host's memory or the device's, and they must not overlap.
 * Leave the host's side alone until the stream has been waited for. */
bool hd_gpu_copy(HdGpuContext *gpu, void *to, const void *from, size_t size, HdGpuStream stream,
                 HdGpuError *error);
/* Queues a fill of device memory. */
bool hd_gpu_fill(HdGpuContext *gpu, void *address, unsigned char byte, size_t size,
                 HdGpuStream stream, HdGpuError *error);

/* ---- Kernels --------------------------------------------------------------------------------- */

/* Has the driver compile PTX, which ends in a NUL. If it cannot, the error holds its log. The PTX
 * must keep the comments at its end, which say how each export is launched. */
HdGpuModule *hd_gpu_load(HdGpuContext *gpu, const char *ptx, HdGpuError *error);
/* First waits for all of the context's work. Accepts NULL. */
void hd_gpu_unload(HdGpuModule *module);
HdGpuContext *hd_gpu_module_context(const HdGpuModule *module);

/* Where and how to launch. All but `module` may be left as zero. */
typedef struct HdGpuLaunch {
    const HdGpuModule *module;
    HdGpuStream stream;
    /* The size of the grid, for a kernel that spreads; 0 fills the GPU. Every size gives the same
     * work, but a kernel with grid barriers fails to launch on more blocks than fit at once. */
    unsigned blocks;
    HdGpuError *error;
} HdGpuLaunch;

/* Queues a call of an export. `arguments` holds the address of each argument; they are copied at
 * once, and their types are not checked. If `result_size` is not 0, this waits for the stream and
 * stores the export's result. Prefer the typed functions of the generated header. */
bool hd_gpu_launch(const HdGpuLaunch *launch, const char *name, const void *const *arguments,
                   size_t argument_count, void *result, size_t result_size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
