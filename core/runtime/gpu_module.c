/* Loads PTX and launches its exports. A loaded module never changes, so launches take no lock. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu_context.h"
#include "runtime/gpu_notes.h"

enum {
    WARP_SIZE = 32,
    LONGEST_FIELDS = 160,
    WORKSPACES_PER_DEVICE = 16, /* as many of the largest would fill its memory */
    SHORT_ARGUMENT_LIST = 64,   /* one that needs no allocation */
};

typedef struct Kernel {
    char *name;
    HdCudaFunction function;
    size_t parameter_count;
    unsigned grid; /* an HdKernelGrid */
    unsigned block_size;
    unsigned blocks; /* as many as are resident at once, and have room */
    size_t workspace, workspace_per_warp, thread_stack;
} Kernel;

struct HdGpuModule {
    HdGpuContext *gpu;
    HdCudaModule module;
    size_t kernel_count;
    Kernel kernels[]; /* sorted by name */
};

/* ---- Loading ---- */

/* Returns the text after the next note's prefix, or NULL. */
static const char *next_note(const char *text)
{
    text = strstr(text, HD_GPU_NOTE_PREFIX);
    return text ? text + strlen(HD_GPU_NOTE_PREFIX) : NULL;
}

static bool read_note(const char *note, Kernel *kernel, HdGpuError *error)
{
    size_t length = strcspn(note, " \n");
    kernel->name = strndup(note, length);
    if (!kernel->name)
        return hd_gpu_fail(error, "not enough memory to load PTX");
    char fields[LONGEST_FIELDS]; /* sscanf would measure all the rest of the PTX */
    snprintf(fields, sizeof fields, "%.*s", LONGEST_FIELDS - 1, note + length);
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion,cert-err34-c)
    int count = sscanf(fields, HD_GPU_NOTE_FIELDS, &kernel->parameter_count, &kernel->grid,
                       &kernel->block_size, &kernel->workspace, &kernel->workspace_per_warp,
                       &kernel->thread_stack);
    if (count != 6 || kernel->grid > HD_KERNEL_GRID_COOPERATIVE || !kernel->block_size ||
        kernel->block_size % WARP_SIZE)
        return hd_gpu_fail(error, "the PTX has a damaged launch note for '%s'", kernel->name);
    return true;
}

static int compare_kernels(const void *a, const void *b)
{
    return strcmp(((const Kernel *)a)->name, ((const Kernel *)b)->name);
}

static bool compile(HdGpuModule *module, const char *ptx, HdGpuError *error)
{
    const HdGpuContext *gpu = module->gpu;
    char log[sizeof error->message] = "";
    unsigned options[] = {HD_CU_JIT_ERROR_LOG_BUFFER, HD_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log}; // NOLINT(performance-no-int-to-ptr)
    HdCudaModule loaded = NULL;
    HdCudaResult result =
        HD_IN_CONTEXT(gpu, gpu->cuda.cuModuleLoadDataEx(&loaded, ptx, 2, options, values));
    if (hd_cuda_check(&gpu->cuda, result, error, "cannot load PTX on %s (sm_%u)",
                      gpu->description.name, gpu->description.sm)) {
        module->module = loaded;
        return true;
    }
    if (error && *log) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "\n%s", log);
    }
    return false;
}

/* The driver's default is 1 KiB, which a few recursive calls use up. The host may have asked for
 * more, so the limit is never lowered. */
static HdCudaResult reserve_stack(const HdCuda *cuda, size_t bytes)
{
    size_t limit = 0;
    HdCudaResult result = bytes ? cuda->cuCtxGetLimit(&limit, HD_CU_LIMIT_STACK_SIZE) : 0;
    return result || limit >= bytes ? result : cuda->cuCtxSetLimit(HD_CU_LIMIT_STACK_SIZE, bytes);
}

/* Large locals make a full grid's workspace larger than the device's memory. */
static size_t blocks_with_room(const HdGpuContext *gpu, const Kernel *kernel)
{
    if (!kernel->workspace_per_warp)
        return SIZE_MAX;
    return gpu->description.memory / WORKSPACES_PER_DEVICE / kernel->workspace_per_warp /
           (kernel->block_size / WARP_SIZE);
}

/* A warp takes every Nth gang. If a row's gangs divided N, it would stay in one column, and the
 * warps in an image's costly columns would finish late. So a large grid has a prime number of
 * blocks. */
static size_t out_of_step(size_t blocks)
{
    enum { FEW_BLOCKS = 256 };
    for (size_t factor = 2; blocks > FEW_BLOCKS && factor * factor <= blocks; factor++) {
        if (blocks % factor == 0) {
            blocks--;
            factor = 1;
        }
    }
    return blocks;
}

static HdCudaResult find_function(const HdGpuModule *module, Kernel *kernel)
{
    const HdGpuContext *gpu = module->gpu;
    HdCudaResult result =
        gpu->cuda.cuModuleGetFunction(&kernel->function, module->module, kernel->name);
    if (!result)
        result = reserve_stack(&gpu->cuda, kernel->thread_stack);
    if (result || kernel->grid == HD_KERNEL_GRID_ONE)
        return result;
    int each = 0;
    result = gpu->cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel->function,
                                                                   (int)kernel->block_size, 0);
    size_t resident = (size_t)each * gpu->description.multiprocessors;
    size_t room = blocks_with_room(gpu, kernel), blocks = resident < room ? resident : room;
    /* If not even one block fits, the launch says what it is short of. */
    kernel->blocks = blocks ? (unsigned)out_of_step(blocks) : 1;
    return result;
}

static bool load(HdGpuModule *module, const char *ptx, HdGpuError *error)
{
    const HdGpuContext *gpu = module->gpu;
    for (const char *note = next_note(ptx); note; note = next_note(note))
        if (!read_note(note, &module->kernels[module->kernel_count++], error))
            return false;
    qsort(module->kernels, module->kernel_count, sizeof(Kernel), compare_kernels);
    if (!compile(module, ptx, error))
        return false;
    for (Kernel *kernel = module->kernels; kernel < module->kernels + module->kernel_count;
         kernel++)
        if (!hd_cuda_check(&gpu->cuda, HD_IN_CONTEXT(gpu, find_function(module, kernel)), error,
                           "cannot load '%s'", kernel->name))
            return false;
    return true;
}

HdGpuModule *hd_gpu_load(HdGpuContext *gpu, const char *ptx, HdGpuError *error)
{
    size_t count = 0;
    for (const char *note = next_note(ptx); note; note = next_note(note))
        count++;
    HdGpuModule *module = calloc(1, sizeof *module + count * sizeof(Kernel));
    if (!module) {
        hd_gpu_fail(error, "not enough memory to load PTX");
        return NULL;
    }
    module->gpu = hd_gpu_retain(gpu);
    if (load(module, ptx, error))
        return module;
    hd_gpu_unload(module);
    return NULL;
}

void hd_gpu_unload(HdGpuModule *module)
{
    if (!module)
        return;
    HdGpuContext *gpu = module->gpu;
    if (module->module && !hd_gpu_enter(gpu)) {
        gpu->cuda.cuCtxSynchronize();
        hd_gpu_leave(gpu, gpu->cuda.cuModuleUnload(module->module));
    }
    for (size_t i = 0; i < module->kernel_count; i++)
        free(module->kernels[i].name);
    free(module);
    hd_gpu_release(gpu);
}

HdGpuContext *hd_gpu_module_context(const HdGpuModule *module)
{
    return module->gpu;
}

/* ---- Launching ---- */

typedef struct Call {
    const HdGpuContext *gpu;
    const Kernel *kernel;
    HdGpuStream stream;
    unsigned blocks, block_size;
    void **arguments; /* the last is the address of `workspace` */
    HdCudaAddress workspace;
    size_t workspace_size;
    void *result;
    size_t result_size;
} Call;

static HdCudaResult start(const Call *call)
{
    const HdCuda *cuda = &call->gpu->cuda;
    HdCudaFunction function = call->kernel->function;
    if (call->kernel->grid == HD_KERNEL_GRID_COOPERATIVE)
        return cuda->cuLaunchCooperativeKernel(function, call->blocks, 1, 1, call->block_size, 1, 1,
                                               0, call->stream, call->arguments);
    return cuda->cuLaunchKernel(function, call->blocks, 1, 1, call->block_size, 1, 1, 0,
                                call->stream, call->arguments, NULL);
}

/* Each launch has a workspace of its own, allocated and freed in the order of its stream. So
 * launches on different streams never share one, and the host need not wait for them. */
static HdCudaResult start_with_workspace(Call *call)
{
    const HdCuda *cuda = &call->gpu->cuda;
    HdCudaPool pool = call->gpu->workspaces;
    HdCudaResult result = pool ? cuda->cuMemAllocFromPoolAsync(
                                     &call->workspace, call->workspace_size, pool, call->stream)
                               : cuda->cuMemAlloc(&call->workspace, call->workspace_size);
    if (result)
        return result;
    result = cuda->cuMemsetD8Async(call->workspace, 0, HD_WORKSPACE_BARRIER_BYTES, call->stream);
    if (!result)
        result = start(call);
    if (!result && call->result_size)
        result = cuda->cuMemcpyAsync((uintptr_t)call->result,
                                     call->workspace + HD_WORKSPACE_BARRIER_BYTES,
                                     call->result_size, call->stream);
    HdCudaResult waited = call->result_size || !pool ? cuda->cuStreamSynchronize(call->stream) : 0;
    HdCudaResult freed = pool ? cuda->cuMemFreeAsync(call->workspace, call->stream)
                              : cuda->cuMemFree(call->workspace);
    if (!result)
        result = waited;
    return result ? result : freed;
}

static bool choose_sizes(Call *call, const HdGpuLaunch *launch)
{
    const Kernel *kernel = call->kernel;
    call->blocks = 1;
    call->block_size = WARP_SIZE;
    if (kernel->grid != HD_KERNEL_GRID_ONE) {
        call->blocks = launch->blocks ? launch->blocks : kernel->blocks;
        call->block_size = kernel->block_size;
    }
    /* A kernel counts its warps in 32 bits, with a sign. */
    size_t warps = (size_t)call->blocks * (call->block_size / WARP_SIZE), size;
    if (warps > INT32_MAX || __builtin_mul_overflow(warps, kernel->workspace_per_warp, &size) ||
        __builtin_add_overflow(size, kernel->workspace, &size))
        return hd_gpu_fail(launch->error, "a grid of %u blocks is too large for '%s'", call->blocks,
                           kernel->name);
    if (call->result_size && (kernel->workspace < HD_WORKSPACE_BARRIER_BYTES ||
                              kernel->workspace - HD_WORKSPACE_BARRIER_BYTES < call->result_size))
        return hd_gpu_fail(launch->error, "'%s' has no result of %zu bytes", kernel->name,
                           call->result_size);
    call->workspace_size = size;
    return true;
}

bool hd_gpu_launch(const HdGpuLaunch *launch, const char *name, const void *const *arguments,
                   size_t argument_count, void *result, size_t result_size)
{
    const HdGpuModule *module = launch->module;
    const HdGpuContext *gpu = module->gpu;
    const Kernel *kernel = bsearch(&(Kernel){.name = (char *)name}, module->kernels,
                                   module->kernel_count, sizeof(Kernel), compare_kernels);
    if (!kernel)
        return hd_gpu_fail(launch->error, "the PTX has no launch note for an export '%s'", name);
    if (argument_count != kernel->parameter_count)
        return hd_gpu_fail(launch->error, "'%s' takes %zu arguments in the PTX, and was given %zu",
                           name, kernel->parameter_count, argument_count);
    Call call = {gpu, kernel, launch->stream, .result = result, .result_size = result_size};
    if (!choose_sizes(&call, launch))
        return false;

    void *short_list[SHORT_ARGUMENT_LIST];
    bool is_short = argument_count < SHORT_ARGUMENT_LIST;
    call.arguments = is_short ? short_list : (void **)calloc(argument_count + 1, sizeof(void *));
    if (!call.arguments)
        return hd_gpu_fail(launch->error, "not enough memory to launch '%s'", name);
    for (size_t i = 0; i < argument_count; i++)
        call.arguments[i] = (void *)arguments[i];
    call.arguments[argument_count] = &call.workspace;
    HdCudaResult status =
        HD_IN_CONTEXT(gpu, call.workspace_size ? start_with_workspace(&call) : start(&call));
    if (!is_short)
        free((void *)call.arguments);
    return hd_cuda_check(&gpu->cuda, status, launch->error, "cannot run '%s'", name);
}
