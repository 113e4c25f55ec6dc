/* Opens the CUDA driver, and puts its errors into words. */
#include "runtime/cuda.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SYMBOL(name, suffix, ...) {#name suffix, offsetof(HdCuda, name)},
static const struct {
    const char *name;
    size_t offset;
} symbols[] = {HD_CUDA_FUNCTIONS(SYMBOL)};

bool hd_cuda_open(HdCuda *cuda, HdGpuError *error)
{
    /* It is never closed: it has threads of its own. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return hd_gpu_fail(error, "no NVIDIA driver was found: %s", dlerror());
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return hd_gpu_fail(error, "the NVIDIA driver is too old: it lacks %s", symbols[i].name);
        memcpy((char *)cuda + symbols[i].offset, &function, sizeof function);
    }
    return hd_cuda_check(cuda, cuda->cuInit(0), error, "cannot start the NVIDIA driver");
}

bool hd_gpu_fail(HdGpuError *error, const char *format, ...)
{
    if (!error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = 0;
    return false;
}

bool hd_cuda_check(const HdCuda *cuda, HdCudaResult result, HdGpuError *error, const char *format,
                   ...)
{
    if (!result || !error)
        return !result;
    char action[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);

    const char *name, *text;
    if (cuda->cuGetErrorName(result, &name) || cuda->cuGetErrorString(result, &text))
        hd_gpu_fail(error, "%s: CUDA error %u", action, result);
    else
        hd_gpu_fail(error, "%s: %s (%s)", action, text, name);
    error->code = (int)result;
    return false;
}
