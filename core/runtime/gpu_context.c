/* Devices, contexts, streams and device memory. */
#include "runtime/gpu_context.h"

#include <stdint.h>
#include <stdlib.h>

/* How much of the workspaces' memory is kept between launches. The default pool keeps none, so
 * each launch after a wait would ask the system again. */
enum { KEPT_WORKSPACE_BYTES = 64 << 20 };

static unsigned count_devices(HdCuda *cuda, HdGpuError *error)
{
    int count;
    if (!hd_cuda_open(cuda, error) ||
        !hd_cuda_check(cuda, cuda->cuDeviceGetCount(&count), error, "cannot count the GPUs"))
        return 0;
    if (!count)
        hd_gpu_fail(error, "the NVIDIA driver found no GPU");
    return (unsigned)count;
}

unsigned hd_gpu_count(HdGpuError *error)
{
    HdCuda cuda;
    return count_devices(&cuda, error);
}

static bool find_device(HdCuda *cuda, unsigned index, int *device, HdGpuError *error)
{
    unsigned count = count_devices(cuda, error);
    if (!count)
        return false;
    if (index >= count)
        return hd_gpu_fail(error, "there is no GPU %u: the last is number %u", index, count - 1);
    return hd_cuda_check(cuda, cuda->cuDeviceGet(device, (int)index), error, "cannot find GPU %u",
                         index);
}

static bool describe(const HdCuda *cuda, int device, HdGpuDevice *description, HdGpuError *error)
{
    static const unsigned attributes[] = {HD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                          HD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                          HD_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT};
    enum { MAJOR, MINOR, MULTIPROCESSORS, COUNT };
    int values[COUNT] = {0};
    *description = (HdGpuDevice){0};
    HdCudaResult result =
        cuda->cuDeviceGetName(description->name, sizeof description->name - 1, device);
    if (!result)
        result = cuda->cuDeviceTotalMem(&description->memory, device);
    for (size_t i = 0; i < COUNT && !result; i++)
        result = cuda->cuDeviceGetAttribute(&values[i], attributes[i], device);
    description->sm = (unsigned)(10 * values[MAJOR] + values[MINOR]);
    description->multiprocessors = (unsigned)values[MULTIPROCESSORS];
    return hd_cuda_check(cuda, result, error, "cannot describe the GPU");
}

bool hd_gpu_describe(unsigned index, HdGpuDevice *device, HdGpuError *error)
{
    HdCuda cuda;
    int handle = 0;
    return find_device(&cuda, index, &handle, error) && describe(&cuda, handle, device, error);
}

/* ---- Contexts ---- */

HdCudaResult hd_gpu_enter(const HdGpuContext *gpu)
{
    return gpu->cuda.cuCtxPushCurrent(gpu->context);
}

HdCudaResult hd_gpu_leave(const HdGpuContext *gpu, HdCudaResult result)
{
    HdCudaContext popped;
    gpu->cuda.cuCtxPopCurrent(&popped);
    return result;
}

static HdCudaResult create_pool(HdGpuContext *gpu)
{
    const HdCuda *cuda = &gpu->cuda;
    int has_pools;
    HdCudaResult result = cuda->cuDeviceGetAttribute(
        &has_pools, HD_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, gpu->device);
    if (result || !has_pools)
        return result;
    HdCudaPoolProperties properties = {.allocation_type = HD_CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location_type = HD_CU_MEM_LOCATION_TYPE_DEVICE,
                                       .device = gpu->device};
    HdCudaPool pool;
    result = cuda->cuMemPoolCreate(&pool, (const struct CUmemPoolProps_st *)&properties);
    if (result)
        return result;
    gpu->workspaces = pool;
    return cuda->cuMemPoolSetAttribute(pool, HD_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                       &(uint64_t){KEPT_WORKSPACE_BYTES});
}

static HdGpuContext *new_context(HdGpuError *error)
{
    HdGpuContext *gpu = calloc(1, sizeof *gpu);
    if (gpu)
        atomic_init(&gpu->owners, 1);
    else
        hd_gpu_fail(error, "not enough memory for a GPU context");
    return gpu;
}

static HdGpuContext *finish_context_take(HdGpuContext *gpu, bool has_context, HdGpuError *error)
{
    if (has_context && describe(&gpu->cuda, gpu->device, &gpu->description, error) &&
        hd_cuda_check(&gpu->cuda, HD_IN_CONTEXT(gpu, create_pool(gpu)), error,
                      "cannot make a memory pool on the GPU"))
        return gpu;
    hd_gpu_release(gpu);
    return NULL;
}

HdGpuContext *hd_gpu_open(unsigned index, HdGpuError *error)
{
    HdGpuContext *gpu = new_context(error);
    if (!gpu)
        return NULL;
    HdCuda *cuda = &gpu->cuda;
    gpu->is_primary =
        find_device(cuda, index, &gpu->device, error) &&
        hd_cuda_check(cuda, cuda->cuDevicePrimaryCtxRetain(&gpu->context, gpu->device), error,
                      "cannot open GPU %u", index);
    return finish_context_take(gpu, gpu->is_primary, error);
}

static bool adopt(HdGpuContext *gpu, HdGpuError *error)
{
    const HdCuda *cuda = &gpu->cuda;
    HdCudaResult result = gpu->context ? 0 : cuda->cuCtxGetCurrent(&gpu->context);
    if (!result && !gpu->context)
        return hd_gpu_fail(error, "this thread has no current CUDA context");
    if (!result)
        result = HD_IN_CONTEXT(gpu, cuda->cuCtxGetDevice(&gpu->device));
    return hd_cuda_check(cuda, result, error, "cannot use the host's CUDA context");
}

HdGpuContext *hd_gpu_adopt(HdCudaContext context, HdGpuError *error)
{
    HdGpuContext *gpu = new_context(error);
    if (!gpu)
        return NULL;
    gpu->context = context;
    return finish_context_take(gpu, hd_cuda_open(&gpu->cuda, error) && adopt(gpu, error), error);
}

HdGpuContext *hd_gpu_retain(HdGpuContext *gpu)
{
    gpu->owners++;
    return gpu;
}

void hd_gpu_release(HdGpuContext *gpu)
{
    if (!gpu || --gpu->owners)
        return;
    if (gpu->workspaces)
        HD_IN_CONTEXT(gpu, gpu->cuda.cuMemPoolDestroy(gpu->workspaces));
    if (gpu->is_primary)
        gpu->cuda.cuDevicePrimaryCtxRelease(gpu->device);
    free(gpu);
}

const HdGpuDevice *hd_gpu_device(const HdGpuContext *gpu)
{
    return &gpu->description;
}

HdCudaContext hd_gpu_cuda_context(const HdGpuContext *gpu)
{
    return gpu->context;
}

/* ---- Streams ---- */

HdGpuStream hd_gpu_stream_create(HdGpuContext *gpu, HdGpuError *error)
{
    HdGpuStream stream = NULL;
    HdCudaResult result =
        HD_IN_CONTEXT(gpu, gpu->cuda.cuStreamCreate(&stream, HD_CU_STREAM_DEFAULT));
    return hd_cuda_check(&gpu->cuda, result, error, "cannot make a stream") ? stream : NULL;
}

void hd_gpu_stream_destroy(HdGpuContext *gpu, HdGpuStream stream)
{
    if (stream)
        HD_IN_CONTEXT(gpu, gpu->cuda.cuStreamDestroy(stream));
}

bool hd_gpu_wait(HdGpuContext *gpu, HdGpuStream stream, HdGpuError *error)
{
    HdCudaResult result = HD_IN_CONTEXT(gpu, gpu->cuda.cuStreamSynchronize(stream));
    return hd_cuda_check(&gpu->cuda, result, error, "work on the GPU failed");
}

/* ---- Memory ---- */

void *hd_gpu_allocate(HdGpuContext *gpu, size_t size, HdGpuError *error)
{
    HdCudaAddress address = 0;
    HdCudaResult result = HD_IN_CONTEXT(gpu, gpu->cuda.cuMemAlloc(&address, size ? size : 1));
    if (!hd_cuda_check(&gpu->cuda, result, error, "cannot allocate %zu bytes on the GPU", size))
        return NULL;
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

void hd_gpu_free(HdGpuContext *gpu, void *address)
{
    if (!address || hd_gpu_enter(gpu))
        return;
    gpu->cuda.cuCtxSynchronize(); /* the driver does not promise to */
    hd_gpu_leave(gpu, gpu->cuda.cuMemFree((uintptr_t)address));
}

/* Every 64-bit Linux host has unified addresses, so the driver tells each side from its pointer. */
bool hd_gpu_copy(HdGpuContext *gpu, void *to, const void *from, size_t size, HdGpuStream stream,
                 HdGpuError *error)
{
    if (!size)
        return true;
    HdCudaResult result =
        HD_IN_CONTEXT(gpu, gpu->cuda.cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream));
    return hd_cuda_check(&gpu->cuda, result, error, "cannot copy %zu bytes", size);
}

bool hd_gpu_fill(HdGpuContext *gpu, void *address, unsigned char byte, size_t size,
                 HdGpuStream stream, HdGpuError *error)
{
    if (!size)
        return true;
    HdCudaResult result =
        HD_IN_CONTEXT(gpu, gpu->cuda.cuMemsetD8Async((uintptr_t)address, byte, size, stream));
    return hd_cuda_check(&gpu->cuda, result, error, "cannot fill %zu bytes", size);
}
