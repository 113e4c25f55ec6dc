/* The predefined macros of the ISPC manual, and HEDDLE. */
#include "driver/macros.h"

#include <llvm-c/Core.h>

static const char *const fixed_macros[] = {
    "HEDDLE=1",
    "ISPC=1",
    "ISPC_POINTER_SIZE=64",
    "ISPC_UINT_IS_DEFINED=1",
    "ISPC_ATTRIBUTE_SUPPORTED=1",
    "ISPC_TARGET_HAS_FP16_SUPPORT=1",
    "ISPC_FP16_SUPPORTED=1",
    "ISPC_TARGET_HAS_FP64_SUPPORT=1",
    "ISPC_FP64_SUPPORTED=1",
    "TARGET_ELEMENT_WIDTH=4",
    "PI=3.1415926535",
    "INT8_MIN=(-128)",
    "INT8_MAX=127",
    "UINT8_MAX=255",
    "INT16_MIN=(-32768)",
    "INT16_MAX=32767",
    "UINT16_MAX=65535",
    "INT32_MIN=(-2147483647 - 1)",
    "INT32_MAX=2147483647",
    "UINT32_MAX=4294967295u",
    "INT64_MIN=(-9223372036854775807ll - 1)",
    "INT64_MAX=9223372036854775807ll",
    "UINT64_MAX=18446744073709551615ull",
    "F16_MIN=0x1p-14f16",
    "F16_MAX=0x1.ffcp+15f16",
    "FLT_MIN=0x1p-126f",
    "FLT_MAX=0x1.fffffep+127f",
    "DBL_MIN=0x1p-1022d",
    "DBL_MAX=0x1.fffffffffffffp+1023d",
};

/* The first row whose feature the target has names its family. */
static const struct {
    const char *feature, *macro;
} families[] = {
    {"avx512fp16", "ISPC_TARGET_AVX512SPR=1"},
    {"avx512vbmi2", "ISPC_TARGET_AVX512ICL=1"},
    {"avx512f", "ISPC_TARGET_AVX512SKX=1"},
    {"avx2", "ISPC_TARGET_AVX2=1"},
    {"avx", "ISPC_TARGET_AVX=1"},
    {"sse4.1", "ISPC_TARGET_SSE4=1"},
    {"sse2", "ISPC_TARGET_SSE2=1"},
};

HdStrings hd_predefined_macros(HdArena *arena, const HdTarget *target)
{
    HdStrings macros = {0};
    for (size_t i = 0; i < HD_COUNT(fixed_macros); i++)
        hd_push(arena, &macros, fixed_macros[i]);
    for (size_t i = 0; i < HD_COUNT(families); i++) {
        if (hd_target_has(target, families[i].feature)) {
            hd_push(arena, &macros, families[i].macro);
            break;
        }
    }
    unsigned major, minor;
    LLVMGetVersion(&major, &minor, NULL);
    hd_push(arena, &macros, hd_format(arena, "LLVM_VERSION_MAJOR=%u", major));
    hd_push(arena, &macros, hd_format(arena, "LLVM_VERSION_MINOR=%u", minor));
    hd_push(arena, &macros, hd_format(arena, "ISPC_MAJOR_VERSION=%d", HD_LANGUAGE_MAJOR));
    hd_push(arena, &macros, hd_format(arena, "ISPC_MINOR_VERSION=%d", HD_LANGUAGE_MINOR));
    hd_push(arena, &macros, hd_format(arena, "TARGET_WIDTH=%u", target->width));
    return macros;
}
