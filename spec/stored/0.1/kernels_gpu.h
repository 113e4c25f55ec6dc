/* Written by Heddle. Edits will be lost. */
#pragma once

#include <heddle/gpu.h>
#include <stdint.h>

#ifdef __cplusplus
namespace ispc {
#else
#include <stdbool.h>
#endif

#if defined(__cplusplus) && (!defined(__ISPC_NO_EXTERN_C) || !__ISPC_NO_EXTERN_C)
extern "C" {
#endif

static inline bool total_launch(const HdGpuLaunch *hd_launch, const int32_t *x, int32_t n, int64_t *hd_result)
{
    const void *hd_arguments[] = {&x, &n};
    return hd_gpu_launch(hd_launch, "total", hd_arguments, 2, hd_result, sizeof *hd_result);
}

#if defined(__cplusplus) && (!defined(__ISPC_NO_EXTERN_C) || !__ISPC_NO_EXTERN_C)
}
#endif

#ifdef __cplusplus
} /* namespace ispc */
#endif
