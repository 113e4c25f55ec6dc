/* Written by Heddle. Edits will be lost. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
namespace ispc {
#else
#include <stdbool.h>
#endif

#if defined(__cplusplus) && (!defined(__ISPC_NO_EXTERN_C) || !__ISPC_NO_EXTERN_C)
extern "C" {
#endif

extern void fill(int32_t *x, int32_t n);

#if defined(__cplusplus) && (!defined(__ISPC_NO_EXTERN_C) || !__ISPC_NO_EXTERN_C)
}
#endif

#ifdef __cplusplus
} /* namespace ispc */
#endif
