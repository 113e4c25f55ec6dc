/* Tables of x86-64 features and CPUs. Features that no kernel can use are left out. */
#include "target/x86.h"

#include <string.h>

/* Each feature comes after those that it needs, and gives the word and bit by which CPUID shows it.
 */
/* clang-format off */
#define FEATURES(X)                                                                                \
    X(SSE, "sse", LEAF1_EDX, 25, 0)                                                                \
    X(SSE2, "sse2", LEAF1_EDX, 26, F(SSE))                                                         \
    X(SSE3, "sse3", LEAF1_ECX, 0, F(SSE2))                                                         \
    X(SSSE3, "ssse3", LEAF1_ECX, 9, F(SSE3))                                                       \
    X(SSE41, "sse4.1", LEAF1_ECX, 19, F(SSSE3))                                                    \
    X(SSE42, "sse4.2", LEAF1_ECX, 20, F(SSE41))                                                    \
    X(CX16, "cx16", LEAF1_ECX, 13, 0)                                                              \
    X(POPCNT, "popcnt", LEAF1_ECX, 23, 0)                                                          \
    X(LZCNT, "lzcnt", EXTENDED_ECX, 5, 0)                                                          \
    X(MOVBE, "movbe", LEAF1_ECX, 22, 0)                                                            \
    X(BMI, "bmi", LEAF7_EBX, 3, 0)                                                                 \
    X(BMI2, "bmi2", LEAF7_EBX, 8, 0)                                                               \
    X(RDRND, "rdrnd", LEAF1_ECX, 30, 0)                                                            \
    X(PREFETCHI, "prefetchi", LEAF7_1_EDX, 14, 0)                                                  \
    X(GFNI, "gfni", LEAF7_ECX, 8, F(SSE2))                                                         \
    X(AVX, "avx", LEAF1_ECX, 28, F(SSE42))                                                         \
    X(F16C, "f16c", LEAF1_ECX, 29, F(AVX))                                                         \
    X(FMA, "fma", LEAF1_ECX, 12, F(AVX))                                                           \
    X(AVX2, "avx2", LEAF7_EBX, 5, F(AVX))                                                          \
    X(AVXVNNI, "avxvnni", LEAF7_1_EAX, 4, F(AVX2))                                                 \
    X(AVX512F, "avx512f", LEAF7_EBX, 16, F(AVX2) | F(F16C) | F(FMA))                               \
    X(AVX512CD, "avx512cd", LEAF7_EBX, 28, F(AVX512F))                                             \
    X(AVX512BW, "avx512bw", LEAF7_EBX, 30, F(AVX512F))                                             \
    X(AVX512DQ, "avx512dq", LEAF7_EBX, 17, F(AVX512F))                                             \
    X(AVX512VL, "avx512vl", LEAF7_EBX, 31, F(AVX512F))                                             \
    X(AVX512VNNI, "avx512vnni", LEAF7_ECX, 11, F(AVX512F))                                         \
    X(AVX512IFMA, "avx512ifma", LEAF7_EBX, 21, F(AVX512F))                                         \
    X(AVX512VPOPCNTDQ, "avx512vpopcntdq", LEAF7_ECX, 14, F(AVX512F))                               \
    X(AVX512VBMI, "avx512vbmi", LEAF7_ECX, 1, F(AVX512BW))                                         \
    X(AVX512VBMI2, "avx512vbmi2", LEAF7_ECX, 6, F(AVX512BW))                                       \
    X(AVX512BITALG, "avx512bitalg", LEAF7_ECX, 12, F(AVX512BW))                                    \
    X(AVX512BF16, "avx512bf16", LEAF7_1_EAX, 5, F(AVX512BW))                                       \
    X(AVX512FP16, "avx512fp16", LEAF7_EDX, 23, F(AVX512BW))                                        \
    X(AMX_TILE, "amx-tile", LEAF7_EDX, 24, 0)                                                      \
    X(AMX_INT8, "amx-int8", LEAF7_EDX, 25, F(AMX_TILE))                                            \
    X(AMX_BF16, "amx-bf16", LEAF7_EDX, 22, F(AMX_TILE))                                            \
    X(AMX_FP16, "amx-fp16", LEAF7_1_EAX, 21, F(AMX_TILE))
/* clang-format on */

#define FEATURE_BIT(id, name, word, bit, needs) BIT_##id,
enum { FEATURES(FEATURE_BIT) };
#define F(id) ((HdX86Features)1 << BIT_##id)

#define FEATURE_ROW(id, name, word, bit, needs) {name, HD_CPU_##word, bit, needs},
static const struct {
    const char *name;
    HdCpuWord word;
    unsigned bit;
    HdX86Features needs;
} features[] = {FEATURES(FEATURE_ROW)};

#define LEVEL2 (F(SSE42) | F(CX16) | F(POPCNT))
#define LEVEL3 (LEVEL2 | F(AVX2) | F(F16C) | F(FMA) | F(BMI) | F(BMI2) | F(LZCNT) | F(MOVBE))
#define LEVEL4 (LEVEL3 | F(AVX512CD) | F(AVX512BW) | F(AVX512DQ) | F(AVX512VL))
#define SILVERMONT (LEVEL2 | F(MOVBE) | F(RDRND))
#define HASWELL (LEVEL3 | F(RDRND))
#define ALDER_LAKE (HASWELL | F(AVXVNNI) | F(GFNI))
#define SKYLAKE_SERVER (LEVEL4 | F(RDRND))
#define CANNON_LAKE (SKYLAKE_SERVER | F(AVX512IFMA) | F(AVX512VBMI))
#define ICE_LAKE                                                                                   \
    (CANNON_LAKE | F(AVX512VNNI) | F(AVX512VBMI2) | F(AVX512BITALG) | F(AVX512VPOPCNTDQ) | F(GFNI))
#define SAPPHIRE_RAPIDS                                                                            \
    (ICE_LAKE | F(AVX512BF16) | F(AVX512FP16) | F(AVXVNNI) | F(AMX_INT8) | F(AMX_BF16))

static const struct {
    const char *name;
    HdX86Features features;
} cpus[] = {
    {"generic", F(SSE2)},
    {"x86-64", F(SSE2)},
    {"x86-64-v2", LEVEL2},
    {"x86-64-v3", LEVEL3},
    {"x86-64-v4", LEVEL4},

    {"core2", F(SSSE3) | F(CX16)},
    {"penryn", F(SSE41) | F(CX16)},
    {"nehalem", LEVEL2},
    {"corei7", LEVEL2},
    {"westmere", LEVEL2},
    {"sandybridge", LEVEL2 | F(AVX)},
    {"corei7-avx", LEVEL2 | F(AVX)},
    {"ivybridge", LEVEL2 | F(F16C) | F(RDRND)},
    {"core-avx-i", LEVEL2 | F(F16C) | F(RDRND)},
    {"haswell", HASWELL},
    {"core-avx2", HASWELL},
    {"broadwell", HASWELL},
    {"skylake", HASWELL},
    {"alderlake", ALDER_LAKE},
    {"raptorlake", ALDER_LAKE},
    {"meteorlake", ALDER_LAKE},
    {"arrowlake", ALDER_LAKE},
    {"lunarlake", ALDER_LAKE},
    {"pantherlake", ALDER_LAKE},
    {"skylake-avx512", SKYLAKE_SERVER},
    {"skx", SKYLAKE_SERVER},
    {"cascadelake", SKYLAKE_SERVER | F(AVX512VNNI)},
    {"cooperlake", SKYLAKE_SERVER | F(AVX512VNNI) | F(AVX512BF16)},
    {"cannonlake", CANNON_LAKE},
    {"icelake-client", ICE_LAKE},
    {"icelake-server", ICE_LAKE},
    {"tigerlake", ICE_LAKE},
    {"rocketlake", ICE_LAKE},
    {"sapphirerapids", SAPPHIRE_RAPIDS},
    {"emeraldrapids", SAPPHIRE_RAPIDS},
    {"graniterapids", SAPPHIRE_RAPIDS | F(PREFETCHI) | F(AMX_FP16)},
    {"knl", HASWELL | F(AVX512CD)},

    {"atom", F(SSSE3) | F(CX16) | F(MOVBE)},
    {"bonnell", F(SSSE3) | F(CX16) | F(MOVBE)},
    {"silvermont", SILVERMONT},
    {"slm", SILVERMONT},
    {"goldmont", SILVERMONT},
    {"tremont", SILVERMONT | F(GFNI)},
    {"sierraforest", ALDER_LAKE},

    {"btver2", LEVEL2 | F(F16C) | F(BMI) | F(LZCNT) | F(MOVBE)},
    {"znver1", HASWELL},
    {"znver2", HASWELL},
    {"znver3", HASWELL},
    {"znver4", ICE_LAKE | F(AVX512BF16)},
    {"znver5", ICE_LAKE | F(AVX512BF16) | F(AVXVNNI)},
};

/* The others that compilers write into function attributes, with a space on either side of each. */
static const char other_features[] =
    " adx aes amx-avx512 amx-complex amx-fp8 amx-movrs amx-tf32"
    " avx10.1 avx10.1-512 avx10.2 avx10.2-512 avx512vp2intersect avxifma avxneconvert"
    " avxvnniint16 avxvnniint8 ccmp cf cldemote clflushopt clwb clzero cmov cmpccxadd crc32 cx8"
    " egpr enqcmd ermsb evex512 fast-gather fma4 fsgsbase fsrm fxsr harden-sls-ijmp harden-sls-ret"
    " hreset inline-asm-use-gpr32 invpcid kl lvi-cfi lvi-load-hardening lwp mmx movdir64b movdiri"
    " movrs mwaitx ndd nf nopl pclmul pconfig pku ppx prefer-no-gather prefer-no-scatter"
    " prfchw ptwrite push2pop2 raoint rdpid rdpru rdseed retpoline retpoline-external-thunk"
    " retpoline-indirect-branches retpoline-indirect-calls rtm sahf serialize seses sgx sha sha512"
    " shstk sm3 sm4 sse-unaligned-mem sse4a tbm tsxldtrk uintr usermsr vaes vpclmulqdq vzeroupper"
    " waitpkg wbnoinvd widekl x87 xop xsave xsavec xsaveopt xsaves zu ";

const char *hd_x86_feature_name(unsigned bit)
{
    return bit < HD_COUNT(features) ? features[bit].name : NULL;
}

HdX86Features hd_x86_find_feature(const char *name, size_t length)
{
    for (size_t bit = 0; bit < HD_COUNT(features); bit++)
        if (strlen(features[bit].name) == length && !memcmp(features[bit].name, name, length))
            return (HdX86Features)1 << bit;
    return 0;
}

bool hd_x86_is_safe_feature(const char *name, size_t length)
{
    for (const char *at = other_features + 1; *at; at += strcspn(at, " ") + 1)
        if (strcspn(at, " ") == length && !memcmp(at, name, length))
            return true;
    return hd_x86_find_feature(name, length) != 0;
}

HdX86Features hd_x86_cpu_features(const char *cpu)
{
    for (size_t i = 0; i < HD_COUNT(cpus); i++)
        if (!strcmp(cpus[i].name, cpu))
            return hd_x86_add(0, cpus[i].features);
    return 0;
}

HdX86Features hd_x86_add(HdX86Features set, HdX86Features added)
{
    set |= added;
    for (size_t bit = HD_COUNT(features); bit--;)
        if (set >> bit & 1)
            set |= features[bit].needs;
    return set;
}

HdX86Features hd_x86_remove(HdX86Features set, HdX86Features removed)
{
    set &= ~removed;
    for (size_t bit = 0; bit < HD_COUNT(features); bit++)
        if (features[bit].needs & ~set)
            set &= ~((HdX86Features)1 << bit);
    return set;
}

void hd_x86_evidence(HdX86Features set, uint32_t words[HD_CPU_WORDS])
{
    enum { SAVES_XMM_AND_YMM = 0x06, SAVES_MASKS_AND_ZMM = 0xe0, SAVES_TILES = 0x60000 };
    memset(words, 0, HD_CPU_WORDS * sizeof *words);
    for (size_t i = 0; i < HD_COUNT(features); i++)
        if (set >> i & 1)
            words[features[i].word] |= UINT32_C(1) << features[i].bit;
    words[HD_CPU_XCR0] = (set & F(AVX) ? SAVES_XMM_AND_YMM : 0) |
                         (set & F(AVX512F) ? SAVES_MASKS_AND_ZMM : 0) |
                         (set & F(AMX_TILE) ? SAVES_TILES : 0);
}
