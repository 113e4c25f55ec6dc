/* Chooses how each masked access is done on x86: by an instruction, or else lane by lane. LLVM
 * would give every lane a branch, which is slow to compile and to run.
 *
 * Run it after the last instcombine. */
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/metadata.h"
#include "passes/remarks/remarks_address.h"
#include "passes/values/lanewise.h"
#include "passes/x86/lower_memory_packed.h"

enum {
    OPTION_GATHER,
    OPTION_SCATTER,
    OPTION_UNROLL_STRIDED,
    OPTION_UNROLL_INDEXED,
    OPTION_MASKED_UNROLL,
    OPTION_HOT_UNROLL,
    OPTION_UNROLL_BUDGET,
    OPTION_READ_IDLE,
    OPTION_COMPRESS_FIRST,
    OPTION_TEST_FULL,
    OPTION_BYTE_LANES,
};

static const HdPassOption options[] = {
    [OPTION_GATHER] = {"gather", 1, 0, 1, "use gather instructions"},
    [OPTION_SCATTER] = {"scatter", 1, 0, 1, "use scatter instructions"},
    [OPTION_UNROLL_STRIDED] = {"unroll_strided", 1, 0, 1,
                               "prefer scalar accesses at affine addresses when every lane is on"},
    [OPTION_UNROLL_INDEXED] = {"unroll_indexed", 0, 0, 1,
                               "prefer them at any other addresses too, in innermost loops"},
    [OPTION_MASKED_UNROLL] = {"masked_unroll", 4, 0, HD_MAX_LANES,
                              "the most lanes of a masked access that are unrolled"},
    [OPTION_HOT_UNROLL] = {"hot_unroll", 16, 0, HD_MAX_LANES,
                           "the same for a gather or scatter in an innermost loop"},
    [OPTION_UNROLL_BUDGET] = {"unroll_budget", 512, 0, INT32_MAX,
                              "the most lanes that are unrolled in one function"},
    [OPTION_TEST_FULL] = {"test_full", 1, 0, 1,
                          "test in loops whether a mask is all on, where no instruction takes it"},
    [OPTION_READ_IDLE] = {"read_idle", 1, 0, 1,
                          "let a masked load read idle lanes on the page of an active one"},
    [OPTION_COMPRESS_FIRST] =
        {"compress_first", 1, 0, 1,
         "compress a packed store in a register, where it could go straight to memory"},
    [OPTION_BYTE_LANES] = {"byte_lanes", 16, 0, HD_MAX_LANES,
                           "the fewest lanes for which a masked gather of bytes reads whole words"},
};

typedef struct Lowering {
    HdPassRun *run;
    HdShapes *shapes; /* NULL if the function has no gather or scatter */
    const HdCfg *cfg;
    HdLanewise lanewise;
    HdMap outer_loops;
    int64_t budget;
} Lowering;

enum { WORD_BYTES = 4 };

static bool has_instruction(const HdPassRun *run, const HdAccess *access)
{
    const HdTarget *target = run->input->target;
    bool is_wide = access->size >= 4;
    switch (access->form) {
    case HD_ACCESS_CONTIGUOUS:
        return hd_target_has(target, is_wide ? "avx" : "avx512bw");
    case HD_ACCESS_PACKED:
        return hd_target_has(target, is_wide ? "avx512f" : "avx512vbmi2");
    default:
        return is_wide && run->options[access->is_store ? OPTION_SCATTER : OPTION_GATHER] &&
               hd_target_has(target, access->is_store ? "avx512f" : "avx2");
    }
}

/* NULL unless the access is in a loop that holds no other. The masked tail of a foreach is not. */
static const HdLoop *innermost_loop(const Lowering *lowering, const HdAccess *access)
{
    const HdBlock *block = hd_cfg_block_of(lowering->cfg, access->call);
    return block && block->loop && !hd_map_get(&lowering->outer_loops, block->loop) ? block->loop
                                                                                    : NULL;
}

/* Scalar accesses beat the instruction when no index has to leave a vector register, and on some
 * CPUs even then. */
static bool prefers_scalars(const Lowering *lowering, const HdAccess *access)
{
    const int64_t *chosen = lowering->run->options;
    if (hd_shape(lowering->shapes, access->address).index)
        return chosen[OPTION_UNROLL_INDEXED] && innermost_loop(lowering, access);
    return chosen[OPTION_UNROLL_STRIDED] && hd_ir_is_all_ones(access->mask);
}

/* Takes the access from the function's budget if so. */
static bool unrolls(Lowering *lowering, const HdAccess *access)
{
    bool is_hot = access->form == HD_ACCESS_SCATTERED && innermost_loop(lowering, access);
    int64_t most = lowering->run->options[is_hot ? OPTION_HOT_UNROLL : OPTION_MASKED_UNROLL];
    bool is_small = hd_ir_is_all_ones(access->mask) || access->lanes <= most;
    if (!is_small || hd_access_is_rare(access->call) || lowering->budget < access->lanes)
        return false;
    lowering->budget -= access->lanes;
    return true;
}

static bool fits_32_bits(int64_t value)
{
    return value >= INT32_MIN && value <= INT32_MAX;
}

/* The largest of x86's address scales that divides every lane's offset. */
static int64_t common_unit(const HdShape *shape, unsigned lanes)
{
    int64_t all = 8 | shape->scale;
    for (unsigned lane = 0; shape->offsets && lane < lanes; lane++)
        all |= shape->offsets[lane];
    return all & -all;
}

/* Whether each (scale * index + offset) / unit is sure to fit in 32 signed bits. */
static bool has_small_offsets(const Lowering *lowering, const HdShape *shape, unsigned lanes,
                              int64_t unit)
{
    int64_t least = 0;
    int64_t most = 0;
    if (shape->index) {
        HdRange range = hd_shape_index_range(lowering->shapes, shape);
        if (!fits_32_bits(range.least) || !fits_32_bits(range.most) || !fits_32_bits(shape->scale))
            return false;
        least = range.least * (shape->scale / unit);
        most = range.most * (shape->scale / unit);
    }
    for (unsigned lane = 0; lane < lanes; lane++) {
        int64_t offset = shape->offsets ? shape->offsets[lane] / unit : 0;
        if (!fits_32_bits(offset) || !fits_32_bits(least + offset) || !fits_32_bits(most + offset))
            return false;
    }
    return true;
}

/* (scale * index + offset) / unit for each lane, in the given vector type. */
static LLVMValueRef build_indices(LLVMBuilderRef builder, const HdShape *shape, int64_t unit,
                                  LLVMTypeRef type)
{
    LLVMValueRef offsets = hd_shape_offsets_over(shape, unit, type);
    if (!shape->index)
        return offsets;
    LLVMValueRef indices =
        LLVMBuildIntCast2(builder, shape->index, type, !shape->index_is_unsigned, "");
    if (shape->scale != unit)
        indices = LLVMBuildMul(builder, indices, hd_ir_int(type, shape->scale / unit), "");
    return shape->offsets ? LLVMBuildAdd(builder, indices, offsets, "") : indices;
}

/* base + unit * indices */
static LLVMValueRef scaled(LLVMBuilderRef builder, LLVMValueRef base, LLVMValueRef indices,
                           int64_t unit)
{
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetTypeContext(LLVMTypeOf(base)));
    return LLVMBuildGEP2(builder, LLVMArrayType2(byte, (uint64_t)unit), base, &indices, 1, "");
}

/* Gathers the aligned word round each byte at base + unit * index, which is on the byte's page. */
static LLVMValueRef gather_words(LLVMBuilderRef builder, const HdAccess *access, LLVMValueRef base,
                                 LLVMValueRef indices, int64_t unit)
{
    LLVMTypeRef type = LLVMTypeOf(indices), word = LLVMGetElementType(type);
    LLVMValueRef skew = LLVMBuildAnd(builder, LLVMBuildPtrToInt(builder, base, word, ""),
                                     hd_ir_int(word, WORD_BYTES - 1), "");
    base = hd_access_offset(builder, base, LLVMBuildNeg(builder, skew, ""));
    LLVMValueRef place = hd_ir_splat(builder, skew, access->lanes);
    if (unit < WORD_BYTES) {
        /* In two parts, because an index plus the skew might overflow. */
        LLVMValueRef low =
            LLVMBuildAnd(builder, indices, hd_ir_int(type, WORD_BYTES / unit - 1), "");
        place =
            LLVMBuildAdd(builder, place, LLVMBuildMul(builder, low, hd_ir_int(type, unit), ""), "");
        indices = LLVMBuildAdd(
            builder, LLVMBuildAShr(builder, indices, hd_ir_int(type, unit == 1 ? 2 : 1), ""),
            LLVMBuildLShr(builder, place, hd_ir_int(type, 2), ""), "");
        place = LLVMBuildAnd(builder, place, hd_ir_int(type, WORD_BYTES - 1), "");
        unit = WORD_BYTES;
    }
    HdAccess wide = *access;
    wide.element = word;
    wide.size = WORD_BYTES;
    wide.value = LLVMConstNull(type);
    LLVMValueRef words = hd_access_build(builder, &wide, scaled(builder, base, indices, unit));
    words = LLVMBuildLShr(builder, words, LLVMBuildMul(builder, place, hd_ir_int(type, 8), ""), "");
    return hd_access_fill_idle(builder, access,
                               LLVMBuildTrunc(builder, words, LLVMTypeOf(access->value), ""));
}

/* Gives a gather or scatter the address that x86 has: a scalar plus a scaled vector. A 32-bit index
 * needs half as many instructions as a 64-bit one, so it is used wherever it is exact. */
static LLVMValueRef use_instruction(Lowering *lowering, const HdAccess *access)
{
    HdPassRun *run = lowering->run;
    LLVMBuilderRef builder = run->builder;
    HdShape shape = hd_shape(lowering->shapes, access->address);
    if (!shape.root || shape.stride || (!shape.index && !shape.offsets))
        return NULL;

    int64_t unit = common_unit(&shape, access->lanes);
    /* Active lanes are inside a variable, so they are no further from its start than it is long. */
    bool is_in_variable = hd_shape_starts_inside(&shape, run->layout, 1, access->size) &&
                          hd_shape_object_size(&shape, run->layout) <= INT32_MAX;
    bool is_small = is_in_variable || has_small_offsets(lowering, &shape, access->lanes, unit);
    /* An unsigned index less 2^31 is a signed one. */
    bool is_biased = !is_small && shape.index && shape.index_is_unsigned && !shape.offsets &&
                     shape.scale == unit && hd_range_bits(LLVMTypeOf(shape.index)) == 32;
    if (access->size == 1 && !is_small && !is_biased)
        return NULL;

    LLVMTypeRef integer = LLVMIntTypeInContext(run->context, is_small || is_biased ? 32 : 64);
    LLVMTypeRef type = LLVMVectorType(integer, access->lanes);
    LLVMValueRef base = hd_shape_build_base(lowering->shapes, builder, &shape, access->call);
    LLVMValueRef indices = build_indices(builder, &shape, unit, type);
    if (is_biased) {
        indices = LLVMBuildXor(builder, indices, hd_ir_int(type, INT32_MIN), "");
        base = hd_access_offset_by(builder, base, unit << 31);
    }
    /* Or licm would add the indices to the root before the loop, and so make them 64 bits wide. */
    const HdBlock *block = hd_cfg_block_of(lowering->cfg, access->call);
    if (block && block->loop && shape.base &&
        (!shape.index ||
         !hd_loop_contains(block->loop, hd_cfg_block_of(lowering->cfg, shape.index))))
        base = LLVMBuildFreeze(builder, base, "");
    return access->size == 1
               ? gather_words(builder, access, base, indices, unit)
               : hd_access_build(builder, access, scaled(builder, base, indices, unit));
}

/* Lane by lane, a mask costs a test and a choice for each lane. The instruction takes it for free.
 */
static bool prefers_words(const Lowering *lowering, const HdAccess *access)
{
    const int64_t *chosen = lowering->run->options;
    HdAccess wide = *access;
    wide.size = WORD_BYTES;
    return access->form == HD_ACCESS_SCATTERED && access->size == 1 && !access->is_store &&
           !hd_ir_is_all_ones(access->mask) && chosen[OPTION_READ_IDLE] &&
           chosen[OPTION_BYTE_LANES] && access->lanes >= chosen[OPTION_BYTE_LANES] &&
           has_instruction(lowering->run, &wide) &&
           hd_shape(lowering->shapes, access->address).index && !prefers_scalars(lowering, access);
}

static const char *why_no_instruction(const HdPassRun *run, const HdAccess *access)
{
    const char *name = access->form == HD_ACCESS_CONTIGUOUS ? "masked"
                       : access->form == HD_ACCESS_PACKED   ? "packing"
                       : access->is_store                   ? "scatter"
                                                            : "gather";
    if (has_instruction(run, access))
        return hd_format(run->arena, "scalar accesses are faster here than a %s instruction", name);
    if (access->form == HD_ACCESS_SCATTERED && access->size >= WORD_BYTES &&
        hd_target_has(run->input->target, access->is_store ? "avx512f" : "avx2"))
        return hd_format(run->arena, "the policy switches off %s instructions", name);
    return hd_format(run->arena, "the target has no %s instruction for elements of %u bits", name,
                     access->size * 8);
}

static const char *why_not_whole(const Lowering *lowering, const HdAccess *access)
{
    return access->form == HD_ACCESS_SCATTERED
               ? hd_why_scattered(lowering->run, lowering->shapes, access)
               : "the elements are consecutive, but some lanes may be off";
}

/* NULL to keep the access. */
static LLVMValueRef lower(Lowering *lowering, const HdAccess *access)
{
    HdPassRun *run = lowering->run;
    bool is_scattered = access->form == HD_ACCESS_SCATTERED;
    bool is_native = has_instruction(run, access);
    hd_pass_position(run, access->call);
    if (!is_scattered && hd_ir_is_all_ones(access->mask))
        return hd_access_build(run->builder, access, access->address);
    if (access->form == HD_ACCESS_PACKED && access->is_store && is_native &&
        access->lanes * access->size == 64 && run->options[OPTION_COMPRESS_FIRST]) {
        hd_remark(run, access->call, HD_AS_COMPRESSED,
                  "the lanes that are on are packed in a register, and stored together");
        return hd_lower_packed_by_compress(run, access);
    }
    if (!is_scattered && is_native)
        return NULL;
    if (access->form == HD_ACCESS_CONTIGUOUS && !access->is_store &&
        run->options[OPTION_READ_IDLE]) {
        hd_remark(run, access->call, HD_AS_WHOLE_VECTOR,
                  "%s, so idle lanes are read too, unless that could touch another page",
                  why_no_instruction(run, access));
        return hd_lanewise_load_whole(&lowering->lanewise, access);
    }
    if (is_scattered)
        hd_remark(run, access->call, HD_AS_GATHER, "%s", why_not_whole(lowering, access));
    LLVMValueRef permuted = hd_lower_packed_by_permute(run, access);
    if (permuted) {
        hd_remark(run, access->call, HD_AS_COMPRESSED,
                  "%s, so a permute from a table moves the lanes", why_no_instruction(run, access));
        return permuted;
    }
    LLVMValueRef bytes = prefers_words(lowering, access) ? use_instruction(lowering, access) : NULL;
    if (bytes)
        return bytes;

    bool is_unrolled =
        (!is_native || prefers_scalars(lowering, access)) && unrolls(lowering, access);
    if (is_native && !is_unrolled)
        return use_instruction(lowering, access);
    hd_remark(run, access->call, HD_AS_LANES, "%s; %s", why_not_whole(lowering, access),
              why_no_instruction(run, access));
    HdLaneAddresses addresses = hd_lanewise_addresses(run->builder, lowering->shapes, access);
    return is_unrolled ? hd_lanewise_unroll(&lowering->lanewise, access, &addresses)
                       : hd_lanewise_loop(&lowering->lanewise, access, &addresses);
}

/* A mask that a loop does not change is usually all on, and a branch on it is well predicted. */
static bool is_worth_testing(const Lowering *lowering, const HdAccess *access)
{
    const HdLoop *loop = innermost_loop(lowering, access);
    return lowering->run->options[OPTION_TEST_FULL] && loop &&
           access->form == HD_ACCESS_CONTIGUOUS && !LLVMIsConstant(access->mask) &&
           !has_instruction(lowering->run, access) &&
           !hd_loop_contains(loop, hd_cfg_block_of(lowering->cfg, access->mask));
}

static LLVMValueRef lower_with_test(Lowering *lowering, const HdAccess *access)
{
    LLVMBuilderRef builder = lowering->run->builder;
    hd_pass_position(lowering->run, access->call);
    LLVMValueRef is_full = hd_gang_all(builder, access->mask);
    HdIfElse sides = hd_ir_if_else(builder, access->call, is_full);
    hd_ir_set_likely(LLVMGetNextInstruction(is_full), true);

    HdAccess full = *access, partial = *access;
    full.mask = LLVMConstAllOnes(LLVMTypeOf(access->mask));
    hd_pass_position(lowering->run, sides.then_end);
    LLVMValueRef whole = hd_access_build(builder, &full, access->address);
    LLVMBasicBlockRef slow = LLVMGetInstructionParent(sides.else_end);
    hd_pass_position(lowering->run, sides.else_end);
    partial.call = hd_access_build(builder, access, access->address);
    hd_remark_path(lowering->run, &slow, 1, HD_PATH_FALLBACK);
    hd_remark(lowering->run, access->call, HD_AS_TESTED, "%s, so it tests whether every lane is on",
              why_no_instruction(lowering->run, access));
    LLVMValueRef lanes = lower(lowering, &partial);
    LLVMInstructionEraseFromParent(partial.call);
    return access->is_store ? whole : hd_ir_join(builder, sides, whole, lanes);
}

static bool lower_memory(HdPassRun *run, LLVMValueRef function)
{
    Lowering lowering = {
        .run = run,
        .lanewise = {.run = run},
        .budget = run->options[OPTION_UNROLL_BUDGET],
    };
    const HdCfg *cfg = lowering.cfg = hd_cfg_build(run->arena, function);
    HD_EACH (i, cfg->loops)
        if (cfg->loops.items[i]->parent)
            hd_map_put(run->arena, &lowering.outer_loops, cfg->loops.items[i]->parent, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HD_EACH (i, accesses)
        if (!lowering.shapes && accesses.items[i].form == HD_ACCESS_SCATTERED)
            lowering.shapes = hd_shapes_of_addresses(run->arena, cfg, false);
    /* Lowering splits blocks, and so hides where masks are made. */
    bool *is_tested = hd_new_array(run->arena, bool, accesses.count);
    HD_EACH (i, accesses)
        is_tested[i] = is_worth_testing(&lowering, &accesses.items[i]);
    HD_EACH (i, accesses)
        accesses.items[i].replacement =
            (is_tested[i] ? lower_with_test : lower)(&lowering, &accesses.items[i]);
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_lower_memory = {
    .name = "lower-memory",
    .summary = "chooses the code for each gather, scatter and masked access",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = lower_memory,
};
