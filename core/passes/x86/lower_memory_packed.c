/* A table gives the permute for each mask of a register, as a lane's number in each four bits. */
#include "passes/x86/lower_memory_packed.h"

#include "ir/gang.h"
#include "ir/globals.h"

enum { LANES = 8, LANE_BYTES = 4, INDEX_BITS = 4 };
enum { QUAD = 4, QUAD_BYTES = 16, QUAD_ROW = 32 };

static LLVMValueRef permute_table(HdPassRun *run, bool is_store)
{
    const char *name = is_store ? ".compress" : ".expand";
    LLVMValueRef table = LLVMGetNamedGlobal(run->input->module, name);
    if (table)
        return table;
    LLVMTypeRef int32 = LLVMInt32TypeInContext(run->context);
    LLVMValueRef rows[1 << LANES];
    for (unsigned mask = 0; mask < HD_COUNT(rows); mask++) {
        uint32_t row = 0;
        for (unsigned lane = 0, rank = 0; lane < LANES; rank += mask >> lane & 1, lane++)
            if (mask >> lane & 1)
                row |= is_store ? lane << INDEX_BITS * rank : rank << INDEX_BITS * lane;
        rows[mask] = hd_ir_int(int32, row);
    }
    return hd_ir_private_constant(run->input->module, name,
                                  LLVMConstArray2(int32, rows, HD_COUNT(rows)));
}

static LLVMValueRef permute(HdPassRun *run, bool is_store, LLVMValueRef value, LLVMValueRef bits)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef int32 = LLVMTypeOf(bits), words = LLVMVectorType(int32, LANES);
    LLVMValueRef place = LLVMBuildGEP2(builder, int32, permute_table(run, is_store), &bits, 1, "");
    LLVMValueRef row = hd_ir_splat(builder, LLVMBuildLoad2(builder, int32, place, ""), LANES);
    LLVMValueRef arguments[] = {
        LLVMBuildBitCast(builder, LLVMBuildFreeze(builder, value, ""), words, ""),
        LLVMBuildLShr(builder, row, hd_ir_ramp(words, INDEX_BITS), ""),
    };
    LLVMValueRef moved = hd_ir_intrinsic(builder, "llvm.x86.avx2.permd", NULL, 0, arguments, 2);
    return LLVMBuildBitCast(builder, moved, LLVMTypeOf(value), "");
}

/* As many of the lowest lanes as the access has on. */
static LLVMValueRef lowest_lanes(LLVMBuilderRef builder, const HdAccess *access)
{
    LLVMValueRef bits = hd_gang_bits(builder, access->mask);
    LLVMValueRef count =
        LLVMBuildIntCast2(builder, hd_ir_simple_intrinsic(builder, "llvm.ctpop", &bits, 1),
                          LLVMInt32TypeInContext(LLVMGetBuilderContext(builder)), false, "");
    LLVMValueRef counts = hd_ir_splat(builder, count, access->lanes);
    return LLVMBuildICmp(builder, LLVMIntSGT, counts, hd_ir_ramp(LLVMTypeOf(counts), 1), "");
}

LLVMValueRef hd_lower_packed_by_compress(HdPassRun *run, const HdAccess *access)
{
    /* As integers: LLVM cannot always select this for `half`. */
    LLVMTypeRef bits = LLVMIntTypeInContext(run->context, 8 * access->size);
    LLVMValueRef value = access->value;
    if (access->size == 2)
        value = LLVMBuildBitCast(run->builder, value, LLVMVectorType(bits, access->lanes), "");
    LLVMValueRef arguments[] = {value, access->mask, LLVMConstNull(LLVMTypeOf(value))};
    LLVMValueRef packed =
        hd_ir_simple_intrinsic(run->builder, "llvm.experimental.vector.compress", arguments, 3);
    return hd_ir_masked_store(run->builder, packed, access->address,
                              lowest_lanes(run->builder, access), access->alignment);
}

/* For each mask of four lanes: the bytes for a shuffle, then an offset for each of four stores.
 * Those that are not needed repeat the last. */
static LLVMValueRef quad_table(HdPassRun *run)
{
    static const char name[] = ".compress4";
    LLVMValueRef table = LLVMGetNamedGlobal(run->input->module, name);
    if (table)
        return table;
    char rows[1 << QUAD][QUAD_ROW] = {0};
    for (unsigned mask = 1; mask < HD_COUNT(rows); mask++) {
        unsigned left = mask;
        for (int store = 0; store < QUAD; store++) {
            for (int byte = 0; byte < LANE_BYTES; byte++)
                rows[mask][store * LANE_BYTES + byte] =
                    (char)(__builtin_ctz(left) * LANE_BYTES + byte);
            rows[mask][QUAD_BYTES + store] = (char)(__builtin_popcount(mask ^ left) * LANE_BYTES);
            left = left & (left - 1) ? left & (left - 1) : left;
        }
    }
    table = hd_ir_private_constant(
        run->input->module, name,
        LLVMConstStringInContext2(run->context, (const char *)rows, sizeof rows, true));
    LLVMSetAlignment(table, QUAD_BYTES);
    return table;
}

static LLVMValueRef store_quad(HdPassRun *run, const HdAccess *access)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef int8 = LLVMInt8TypeInContext(run->context),
                int64 = LLVMInt64TypeInContext(run->context);
    LLVMTypeRef bytes = LLVMVectorType(int8, QUAD_BYTES);
    LLVMValueRef bits = LLVMBuildZExt(builder, hd_gang_bits(builder, access->mask), int64, "");
    LLVMValueRef row = hd_access_offset(
        builder, quad_table(run), LLVMBuildMul(builder, bits, hd_ir_int(int64, QUAD_ROW), ""));
    LLVMValueRef arguments[] = {
        LLVMBuildBitCast(builder, LLVMBuildFreeze(builder, access->value, ""), bytes, ""),
        LLVMBuildLoad2(builder, bytes, row, ""),
    };
    LLVMValueRef packed = LLVMBuildBitCast(
        builder, hd_ir_intrinsic(builder, "llvm.x86.ssse3.pshuf.b.128", NULL, 0, arguments, 2),
        LLVMTypeOf(access->value), "");
    LLVMValueRef start = hd_access_unless_idle(builder, access, access->address);
    LLVMValueRef store = NULL;
    for (int i = 0; i < QUAD; i++) {
        LLVMValueRef pointer = start;
        if (i) {
            LLVMValueRef offset = LLVMBuildLoad2(
                builder, int8, hd_access_offset_by(builder, row, QUAD_BYTES + i), "");
            pointer = hd_access_offset(builder, start, LLVMBuildZExt(builder, offset, int64, ""));
        }
        store = LLVMBuildStore(
            builder, LLVMBuildExtractElement(builder, packed, hd_ir_int(int64, i), ""), pointer);
        LLVMSetAlignment(store, HD_MIN(access->alignment, LANE_BYTES));
    }
    return store;
}

LLVMValueRef hd_lower_packed_by_permute(HdPassRun *run, const HdAccess *access)
{
    if (access->form == HD_ACCESS_PACKED && access->is_store && access->lanes == QUAD &&
        access->size == LANE_BYTES && hd_target_has(run->input->target, "ssse3"))
        return store_quad(run, access);
    if (access->form != HD_ACCESS_PACKED || access->lanes != LANES || access->size != LANE_BYTES ||
        !hd_target_has(run->input->target, "avx2"))
        return NULL;
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef int32 = LLVMInt32TypeInContext(run->context);
    LLVMValueRef bits = LLVMBuildZExt(builder, hd_gang_bits(builder, access->mask), int32, "");
    LLVMValueRef lowest = lowest_lanes(builder, access);
    if (access->is_store)
        return hd_ir_masked_store(builder, permute(run, true, access->value, bits), access->address,
                                  lowest, access->alignment);
    LLVMValueRef loaded = hd_ir_masked_load(builder, LLVMTypeOf(access->value), access->address,
                                            lowest, access->alignment);
    return hd_access_fill_idle(builder, access, permute(run, false, loaded, bits));
}
