/* The predefined macros of the ISPC manual, and HEDDLE. */
#include "driver/macros.h"

#include <llvm-c/Core.h>
#include <string.h>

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
    /* ISPC's preprocessor is Clang's, so shared headers may test for the platform. */
    "__linux=1",
    "__linux__=1",
    "__gnu_linux__=1",
    "__unix=1",
    "__unix__=1",
    "__ELF__=1",
    "__x86_64=1",
    "__x86_64__=1",
    "__amd64=1",
    "__amd64__=1",
    "_LP64=1",
    "__LP64__=1",
    "__CHAR_BIT__=8",
    "__SIZEOF_POINTER__=8",
    "__LITTLE_ENDIAN__=1",
    "__ORDER_LITTLE_ENDIAN__=1234",
    "__ORDER_BIG_ENDIAN__=4321",
    "__BYTE_ORDER__=__ORDER_LITTLE_ENDIAN__",
    "__STDC__=1",
    "__clang__=1",
    "__clang_major__=LLVM_VERSION_MAJOR",
    "__clang_minor__=LLVM_VERSION_MINOR",
    "__llvm__=1",
};

/* NULL for a GPU. */
static const char *isa_of(const HdTarget *target)
{
    static const struct {
        const char *feature, *isa;
    } best_first[] = {
        {"avx512fp16", "AVX512SPR"},
        {"avx512vbmi2", "AVX512ICL"},
        {"avx512f", "AVX512SKX"},
        {"avx2", "AVX2"},
        {"avx", "AVX"},
        {"sse4.1", "SSE4"},
        {"sse2", "SSE2"},
    };
    for (size_t i = 0; !target->isa && i < HD_COUNT(best_first); i++)
        if (hd_target_has(target, best_first[i].feature))
            return best_first[i].isa;
    return target->isa;
}

HdStrings hd_predefined_macros(HdArena *arena, const HdTarget *target)
{
    HdStrings macros = {0};
    for (size_t i = 0; i < HD_COUNT(fixed_macros); i++)
        hd_push(arena, &macros, fixed_macros[i]);
    const char *isa = isa_of(target);
    if (isa)
        hd_push(arena, &macros, hd_format(arena, "ISPC_TARGET_%s=1", isa));
    if (isa && !strcmp(isa, "AVX2VNNI")) /* the manual promises one of a list that lacks it */
        hd_push(arena, &macros, "ISPC_TARGET_AVX2=1");
    unsigned major, minor;
    LLVMGetVersion(&major, &minor, NULL);
    hd_push(arena, &macros, hd_format(arena, "LLVM_VERSION_MAJOR=%u", major));
    hd_push(arena, &macros, hd_format(arena, "LLVM_VERSION_MINOR=%u", minor));
    hd_push(arena, &macros, hd_format(arena, "ISPC_MAJOR_VERSION=%d", HD_LANGUAGE_MAJOR));
    hd_push(arena, &macros, hd_format(arena, "ISPC_MINOR_VERSION=%d", HD_LANGUAGE_MINOR));
    hd_push(arena, &macros, hd_format(arena, "TARGET_WIDTH=%u", target->width));
    return macros;
}
