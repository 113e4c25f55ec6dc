#include "passes/memory/permute.h"

/* An instruction that picks each lane of a register among `entries`. If those are more than its
 * lanes, they fill two registers. If they are fewer, they repeat in each part of one. */
typedef struct Permute {
    const char *feature;
    unsigned bits, lanes, entries;
    const char *intrinsic;
} Permute;

/* Of two that do as well, the first is used. */
static const Permute permutes[] = {
    {"avx512f", 64, 8, 8, "llvm.x86.avx512.permvar.di.512"},
    {"avx512f", 64, 8, 16, "llvm.x86.avx512.vpermi2var.q.512"},
    {"avx2", 32, 8, 8, "llvm.x86.avx2.permd"},
    {"avx512vl", 32, 8, 16, "llvm.x86.avx512.vpermi2var.d.256"},
    {"avx512f", 32, 16, 16, "llvm.x86.avx512.permvar.si.512"},
    {"avx512f", 32, 16, 32, "llvm.x86.avx512.vpermi2var.d.512"},
    {"avx512bw", 16, 32, 32, "llvm.x86.avx512.permvar.hi.512"},
    {"avx512bw", 16, 32, 64, "llvm.x86.avx512.vpermi2var.hi.512"},
    {"ssse3", 8, 16, 16, "llvm.x86.ssse3.pshuf.b.128"},
    {"avx2", 8, 32, 16, "llvm.x86.avx2.pshuf.b"},
    {"avx512bw", 8, 64, 16, "llvm.x86.avx512.pshuf.b.512"},
    {"avx512vbmi", 8, 64, 64, "llvm.x86.avx512.permvar.qi.512"},
    {"avx512vbmi", 8, 64, 128, "llvm.x86.avx512.vpermi2var.qi.512"},
};

/* An element that is wider than the instruction's takes several of its lanes. */
static unsigned parts_of(const Permute *permute, unsigned bits)
{
    return HD_MAX(bits / permute->bits, 1);
}

static unsigned count_with(const Permute *permute, unsigned bits, unsigned entries, unsigned lanes)
{
    unsigned parts = parts_of(permute, bits);
    /* pshufb takes the top bit of an index to mean zero. */
    unsigned reach = permute->bits > 8 ? UINT16_MAX : permute->entries > 16 ? 256 : 128;
    if (bits > 64 || entries * parts > reach || lanes * parts > HD_MAX_LANES)
        return HD_NO_PERMUTE;
    return ((entries * parts - 1) / permute->entries + 1) *
           ((lanes * parts - 1) / permute->lanes + 1);
}

static const Permute *choose(const HdTarget *target, unsigned bits, unsigned entries,
                             unsigned lanes)
{
    const Permute *best = NULL;
    unsigned least = 2 * HD_NO_PERMUTE;
    for (size_t i = 0; i < HD_COUNT(permutes); i++) {
        const Permute *permute = &permutes[i];
        unsigned cost = 2 * count_with(permute, bits, entries, lanes) + (permute->bits != bits);
        if (cost < least && permute->bits * permute->lanes <= hd_target_vector_bits(target) &&
            hd_target_has(target, permute->feature)) {
            best = permute;
            least = cost;
        }
    }
    return best;
}

unsigned hd_permute_count(const HdTarget *target, unsigned bits, unsigned entries, unsigned lanes)
{
    const Permute *permute = choose(target, bits, entries, lanes);
    return permute ? count_with(permute, bits, entries, lanes) : HD_NO_PERMUTE;
}

/* Turns the index of each element into the indices of its parts. */
static LLVMValueRef spread_indices(LLVMBuilderRef builder, LLVMValueRef from,
                                   LLVMTypeRef whole_type, unsigned part_bits, unsigned parts)
{
    uint64_t scale = 0;
    uint64_t offsets = 0;
    for (unsigned i = 0; i < parts; i++) {
        scale |= (uint64_t)parts << (i * part_bits);
        offsets |= (uint64_t)i << (i * part_bits);
    }
    from = LLVMBuildIntCast2(builder, from, whole_type, false, "");
    if (parts == 1)
        return from;
    from = LLVMBuildMul(builder, from, hd_ir_int(whole_type, (int64_t)scale), "");
    return LLVMBuildAdd(builder, from, hd_ir_int(whole_type, (int64_t)offsets), "");
}

static LLVMValueRef permute_once(LLVMBuilderRef builder, const Permute *permute,
                                 LLVMValueRef source, unsigned first, LLVMValueRef indices)
{
    unsigned size = HD_MIN(permute->lanes, permute->entries);
    LLVMValueRef arguments[] = {hd_ir_take_lanes(builder, source, NULL, first, size), indices,
                                NULL};
    for (; size < permute->lanes; size *= 2)
        arguments[0] = hd_ir_take_lanes(builder, arguments[0], arguments[0], 0, 2 * size);
    if (size < permute->entries)
        arguments[2] = hd_ir_take_lanes(builder, source, NULL, first + size, size);
    return hd_ir_intrinsic(builder, permute->intrinsic, NULL, 0, arguments, arguments[2] ? 3 : 2);
}

/* One register of the result, from `span` entries: each halving tests one bit of the indices. */
static LLVMValueRef permute_span(LLVMBuilderRef builder, const Permute *permute,
                                 LLVMValueRef source, unsigned first, unsigned span,
                                 LLVMValueRef indices)
{
    if (span == permute->entries)
        return permute_once(builder, permute, source, first, indices);
    unsigned half = span / 2;
    LLVMValueRef low = permute_span(builder, permute, source, first, half, indices);
    if (first + half >= hd_ir_lanes(LLVMTypeOf(source)))
        return low;
    LLVMValueRef high = permute_span(builder, permute, source, first + half, half, indices);
    LLVMValueRef bit = hd_ir_by_constant(builder, LLVMAnd, indices, half);
    return LLVMBuildSelect(builder, LLVMBuildIsNotNull(builder, bit, ""), high, low, "");
}

/* Both vectors have the instruction's element type. */
static LLVMValueRef permute_registers(LLVMBuilderRef builder, const Permute *permute,
                                      LLVMValueRef source, LLVMValueRef from)
{
    unsigned span = permute->entries;
    while (span < hd_ir_lanes(LLVMTypeOf(source)))
        span *= 2;
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(from));
    LLVMValueRef pieces[HD_MAX_LANES] = {0};
    unsigned count = 0;
    for (unsigned out = 0; out < lanes; out += permute->lanes)
        pieces[count++] = permute_span(builder, permute, source, 0, span,
                                       hd_ir_take_lanes(builder, from, NULL, out, permute->lanes));
    return hd_ir_concatenate(builder, pieces, count, lanes);
}

LLVMValueRef hd_permute(HdPassRun *run, LLVMValueRef source, LLVMValueRef from)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(source));
    bool is_pointer = LLVMGetTypeKind(element) == LLVMPointerTypeKind;
    unsigned bits = (unsigned)LLVMSizeOfTypeInBits(run->layout, element);
    unsigned entries = hd_ir_lanes(LLVMTypeOf(source));
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(from));
    const Permute *permute = choose(run->input->target, bits, entries, lanes);
    unsigned parts = parts_of(permute, bits);
    LLVMTypeRef integer = LLVMIntTypeInContext(run->context, bits);
    LLVMTypeRef whole = LLVMIntTypeInContext(run->context, parts * permute->bits);
    LLVMTypeRef part = LLVMIntTypeInContext(run->context, permute->bits);

    source = LLVMBuildCast(builder, is_pointer ? LLVMPtrToInt : LLVMBitCast, source,
                           LLVMVectorType(integer, entries), "");
    source = LLVMBuildZExtOrBitCast(builder, source, LLVMVectorType(whole, entries), "");
    source = LLVMBuildBitCast(builder, source, LLVMVectorType(part, entries * parts), "");
    from = spread_indices(builder, from, LLVMVectorType(whole, lanes), permute->bits, parts);
    from = LLVMBuildBitCast(builder, from, LLVMVectorType(part, lanes * parts), "");
    LLVMValueRef value = permute_registers(builder, permute, source, from);
    value = LLVMBuildBitCast(builder, value, LLVMVectorType(whole, lanes), "");
    value = LLVMBuildTruncOrBitCast(builder, value, LLVMVectorType(integer, lanes), "");
    return LLVMBuildCast(builder, is_pointer ? LLVMIntToPtr : LLVMBitCast, value,
                         LLVMVectorType(element, lanes), "");
}
