/* A host of the GPU runtime alone. Its argument names a case, which passes in silence. If the
 * runtime fails where the case expects success, it prints the error and still frees everything. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda.h"
#include "spec/support/host.h"

#define PTX                                                                                        \
    ".version 6.3\n.target sm_75\n.address_size 64\n"                                              \
    ".visible .entry count_warps(.param .u64 workspace) .maxntid 128, 1, 1 {\n"                    \
    "  .reg .b32 %r; .reg .b64 %w;\n"                                                              \
    "  ld.param.u64 %w, [workspace]; mov.u32 %r, %nctaid.x; shl.b32 %r, %r, 2;\n"                  \
    "  st.u32 [%w+64], %r; ret;\n}\n"                                                              \
    ".visible .entry poke(.param .u64 at, .param .f32 value, .param .u64 workspace) {\n"           \
    "  .reg .f32 %f; .reg .b64 %a;\n"                                                              \
    "  ld.param.u64 %a, [at]; ld.param.f32 %f, [value]; st.f32 [%a], %f; ret;\n}\n"

static const char ptx[] =
    PTX "// heddle-launch-1 poke parameters=2 grid=0 block=128 workspace=0 per-warp=0 stack=0\n"
        "// heddle-launch-1 count_warps parameters=0 grid=2 block=128 workspace=128 per-warp=8 "
        "stack=0\n";

enum { WARPS_IN_BLOCK = 4, THREADS = 4, ROUNDS = 50 };

static bool poke(const HdGpuLaunch *launch, const float *at, float value)
{
    return hd_gpu_launch(launch, "poke", (const void *[]){&at, &value}, 2, NULL, 0);
}

static bool count_warps(const HdGpuLaunch *launch, uint32_t *warps)
{
    return hd_gpu_launch(launch, "count_warps", NULL, 0, warps, warps ? sizeof *warps : 0);
}

/* Uses every part of the API once. */
static bool exercise(HdGpuContext *gpu, HdGpuError *error)
{
    HdGpuModule *module = hd_gpu_load(gpu, ptx, error);
    HdGpuStream stream = module ? hd_gpu_stream_create(gpu, error) : NULL;
    float values[4] = {1, 2, 3, 4};
    float *x = stream ? hd_gpu_allocate(gpu, sizeof values, error) : NULL;
    HdGpuLaunch launch = {.module = module, .stream = stream, .error = error};
    uint32_t warps = 0;
    bool succeeded =
        x && hd_gpu_copy(gpu, x, values, sizeof values, stream, error) &&
        hd_gpu_fill(gpu, x + 1, 0, sizeof *x, stream, error) && poke(&launch, x + 2, 7) &&
        hd_gpu_copy(gpu, x + 3, x, sizeof *x, stream, error) && count_warps(&launch, NULL) &&
        count_warps(&launch, &warps) && hd_gpu_copy(gpu, values, x, sizeof values, stream, error) &&
        hd_gpu_wait(gpu, stream, error);
    if (succeeded) {
        CHECK(values[0] == 1 && values[1] == 0 && values[2] == 7 && values[3] == 1);
        CHECK(warps >= hd_gpu_device(gpu)->multiprocessors * WARPS_IN_BLOCK);
    }
    hd_gpu_free(gpu, x);
    hd_gpu_stream_destroy(gpu, stream);
    hd_gpu_unload(module);
    return succeeded;
}

static void *repeat_launches(void *module)
{
    HdGpuContext *gpu = hd_gpu_module_context(module);
    HdGpuLaunch launch = {.module = module, .stream = hd_gpu_stream_create(gpu, NULL)};
    CHECK(launch.stream);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint32_t warps;
        launch.blocks = 1 + round % 3;
        CHECK(count_warps(&launch, NULL) && count_warps(&launch, &warps));
        CHECK(warps == launch.blocks * WARPS_IN_BLOCK);
    }
    hd_gpu_stream_destroy(gpu, launch.stream);
    return NULL;
}

static bool use_threads(HdGpuContext *gpu, HdGpuError *error)
{
    HdGpuModule *module = hd_gpu_load(gpu, ptx, error);
    CHECK(module);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, repeat_launches, module));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    hd_gpu_unload(module);
    return true;
}

static HdCudaContext current_context(const HdCuda *cuda)
{
    HdCudaContext context;
    CHECK(!cuda->cuCtxGetCurrent(&context));
    return context;
}

static bool use_own_context(HdGpuContext *primary, HdGpuError *error)
{
    HdCuda cuda;
    CHECK(hd_cuda_open(&cuda, error) && !current_context(&cuda));
    CHECK(!hd_gpu_adopt(NULL, error) && strstr(error->message, "no current CUDA context"));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    HdCudaResult (*create)(HdCudaContext *, unsigned, int) = dlsym(driver, "cuCtxCreate_v2");
    HdCudaResult (*destroy)(HdCudaContext) = dlsym(driver, "cuCtxDestroy_v2");
    HdCudaContext own;
    HdGpuStream stream;
    float *x, value = 0;
    CHECK(!create(&own, 0, 0) && !cuda.cuStreamCreate(&stream, 0));
    HdCudaAddress address;
    CHECK(!cuda.cuMemAlloc(&address, sizeof *x));
    memcpy((void *)&x, &address, sizeof x);

    CHECK(exercise(primary, error) && current_context(&cuda) == own);
    HdGpuContext *gpu = hd_gpu_adopt(NULL, error);
    CHECK(gpu && hd_gpu_cuda_context(gpu) == own);
    HdGpuModule *module = hd_gpu_load(gpu, ptx, error);
    hd_gpu_release(gpu); /* the module keeps it */
    CHECK(module && poke(&(HdGpuLaunch){.module = module, .stream = stream}, x, 5));
    CHECK(!cuda.cuMemcpyAsync((uintptr_t)&value, address, sizeof value, stream));
    CHECK(!cuda.cuStreamSynchronize(stream) && value == 5);
    hd_gpu_unload(module);
    CHECK(current_context(&cuda) == own);
    CHECK(!cuda.cuMemFree(address) && !cuda.cuStreamDestroy(stream) && !cuda.cuCtxPopCurrent(&own));

    gpu = hd_gpu_adopt(own, error);
    CHECK(gpu && exercise(gpu, error) && !current_context(&cuda));
    hd_gpu_release(gpu);
    return !destroy(own);
}

static bool says(const HdGpuError *error, const char *text)
{
    return strstr(error->message, text);
}

static bool misuse(HdGpuContext *gpu, HdGpuError *error)
{
    CHECK(!hd_gpu_open(hd_gpu_count(NULL), error) && says(error, "there is no GPU"));
    CHECK(!hd_gpu_allocate(gpu, (size_t)1 << 42, error) && error->code == HD_GPU_OUT_OF_MEMORY);
    CHECK(!hd_gpu_load(gpu, ".version 6.3\nnonsense\n", NULL));
    CHECK(!hd_gpu_load(gpu, ".version 6.3\nnonsense\n", error));
    CHECK(says(error, "(CUDA_ERROR_INVALID_PTX)\nptxas"));
    CHECK(!hd_gpu_load(gpu, PTX "// heddle-launch-1 poke parameters=2 gr", error));
    CHECK(says(error, "damaged launch note for 'poke'") && !error->code);
    CHECK(!hd_gpu_load(
        gpu,
        PTX "// heddle-launch-1 lost parameters=0 grid=0 block=32 workspace=0 per-warp=0 stack=0\n",
        error));
    CHECK(says(error, "cannot load 'lost'"));

    HdGpuModule *module = hd_gpu_load(gpu, ptx, error);
    HdGpuLaunch launch = {.module = module, .error = error};
    CHECK(module && !hd_gpu_launch(&launch, "other", NULL, 0, NULL, 0) && says(error, "'other'"));
    CHECK(!hd_gpu_launch(&launch, "poke", NULL, 0, NULL, 0) && says(error, "takes 2 arguments"));
    char result[65];
    CHECK(!hd_gpu_launch(&launch, "count_warps", NULL, 0, result, sizeof result));
    CHECK(says(error, "no result of 65 bytes"));
    launch.blocks = 100000;
    CHECK(!count_warps(&launch, NULL) && says(error, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"));
    launch.blocks = UINT32_MAX;
    CHECK(!count_warps(&launch, NULL) && says(error, "too large"));

    CHECK(poke(&launch, NULL, 1) && !hd_gpu_wait(gpu, NULL, error));
    CHECK(says(error, "an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)"));
    hd_gpu_unload(module);
    return true;
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        bool (*run)(HdGpuContext *gpu, HdGpuError *error);
    } cases[] = {{"all", exercise},
                 {"threads", use_threads},
                 {"context", use_own_context},
                 {"misuse", misuse}};
    for (size_t i = 0; count == 2 && i < COUNT(cases); i++) {
        if (strcmp(words[1], cases[i].name) != 0)
            continue;
        HdGpuError error;
        HdGpuContext *gpu = hd_gpu_open(0, &error);
        bool succeeded = gpu && cases[i].run(gpu, &error);
        hd_gpu_release(gpu);
        if (!succeeded)
            puts(error.message);
        return !succeeded;
    }
    return 2;
}
