/* Compiles only if Heddle's declarations of the CUDA driver agree with NVIDIA's header. */
#include "runtime/cuda.h"

#if __has_include(<cuda.h>)
#include <cuda.h>

#define TEXT(name) #name
#define SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)

/* NVIDIA's header defines each name as a macro for its current symbol. */
#define CHECK_FUNCTION(name, suffix, ...)                                                          \
    _Static_assert(SAME_TYPE(__typeof__(name), HdCudaResult(__VA_ARGS__)), #name "'s type");       \
    _Static_assert(__builtin_strcmp(TEXT(name), #name suffix) == 0, #name "'s symbol");
HD_CUDA_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, value) _Static_assert(CU_##name == (value), #name);
HD_CUDA_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FIELD(ours, theirs)                                                                  \
    _Static_assert(offsetof(HdCudaPoolProperties, ours) == offsetof(CUmemPoolProps, theirs), #ours)
CHECK_FIELD(allocation_type, allocType);
CHECK_FIELD(handle_types, handleTypes);
CHECK_FIELD(location_type, location.type);
CHECK_FIELD(device, location.id);
_Static_assert(sizeof(HdCudaPoolProperties) == sizeof(CUmemPoolProps), "a pool's properties");

_Static_assert(CUDA_SUCCESS == 0 && (int)CUDA_ERROR_OUT_OF_MEMORY == HD_GPU_OUT_OF_MEMORY, "codes");
#endif
