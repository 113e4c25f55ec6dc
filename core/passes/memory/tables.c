/* Turns a gather from a small table into a load of the whole table and permutes. The table is a
 * variable of known size, or whatever an index of a small range can reach from a pointer. Not all
 * of that need exist, so it is read only if it lies on one page, which an active lane then vouches
 * for.
 *
 * Run it after the last instcombine, and follow it with common subexpressions and licm. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/metadata.h"
#include "ir/shape.h"
#include "passes/memory/permute.h"
#include "passes/remarks/remarks.h"

enum { OPTION_LANES_PER_PERMUTE, OPTION_PAGE_TESTS };

static const HdPassOption options[] = {
    [OPTION_LANES_PER_PERMUTE] =
        {"lanes_per_permute", 2, 1, HD_MAX_LANES,
         "the fewest lanes that a look-up serves for each of its permutes"},
    [OPTION_PAGE_TESTS] = {"page_tests", 1, 0, 1,
                           "also read tables of unknown size, if they lie on one page"},
};

enum {
    MOST_ENTRIES = 1024,
    MOST_TERMS = 4,
    MOST_GEPS = 8,
    LARGEST_STEP = 1 << 16,
    LARGEST_TESTED = 512, /* bytes; a larger table too often crosses a page */
    MOST_SIFTED = 4,      /* registers that are loaded to pick one field from each record */
    WORD_BITS = 32,
};

typedef struct Term {
    LLVMValueRef index;
    int64_t bytes;
} Term;

typedef struct Table {
    HdPassRun *run;
    const HdAccess *access;
    HdShape shape; /* its constant leads to the first entry, and its scale to the next */
    int64_t least; /* the index of the first entry */
    unsigned count;
    bool is_tested;
    Term terms[MOST_TERMS]; /* where the shape has no index, these add up to it, in bytes */
    unsigned term_count;

    LLVMValueRef *numbers; /* the entries, if they are constant integers that fit narrower ones */
    bool is_signed;
    unsigned bits;  /* of an entry in a register */
    bool is_packed; /* a lane picks the word that holds its entry, and shifts it */
} Table;

static bool set_range(Table *table, HdRange range)
{
    uint64_t last = (uint64_t)range.most - (uint64_t)range.least;
    if (last >= MOST_ENTRIES)
        return false;
    table->least = range.least;
    table->count = (unsigned)last + 1;
    table->shape.constant =
        (int64_t)(table->shape.constant + (uint64_t)range.least * table->shape.scale);
    return true;
}

static bool read_step(Table *table, const HdGepStep *step, int64_t *constant)
{
    if (step->is_scalable || step->bytes < 0 || step->bytes > LARGEST_STEP)
        return false;
    if (step->index && !LLVMIsAConstantInt(step->index)) {
        if (table->term_count == MOST_TERMS)
            return false;
        table->terms[table->term_count++] = (Term){step->index, step->bytes};
        return true;
    }
    *constant +=
        step->bytes * (step->index ? hd_sign_extend(LLVMConstIntGetZExtValue(step->index), 32) : 1);
    return true;
}

/* For an address with several indices. Active lanes are inside the variable, so 32 bits of their
 * offsets are enough. */
static bool find_by_steps(Table *table, HdShapes *shapes)
{
    LLVMTargetDataRef layout = table->run->layout;
    LLVMValueRef pointer = table->access->address;
    int64_t constant = 0;
    for (unsigned i = 0; i < MOST_GEPS && hd_ir_is_gep(pointer); i++) {
        for (HdGepStep step = {.gep = pointer}; hd_ir_next_gep_step(layout, &step);)
            if (!read_step(table, &step, &constant))
                return false;
        pointer = LLVMGetOperand(pointer, 0);
    }
    if (!LLVMIsAAllocaInst(pointer) && !LLVMIsAGlobalVariable(pointer))
        return false;
    HdShape shape = hd_shape(shapes, pointer);
    for (unsigned i = 0; i < table->term_count; i++)
        shape.scale = hd_common_divisor(shape.scale, table->terms[i].bytes);
    if (!shape.scale)
        return false;
    shape.constant = constant;
    int64_t first = (constant % shape.scale + shape.scale) % shape.scale;
    int64_t room = (int64_t)hd_shape_object_size(&shape, layout) - table->access->size - first;
    int64_t least = (first - constant) / shape.scale;
    table->shape = shape;
    return room >= 0 && set_range(table, (HdRange){least, least + room / shape.scale, 0});
}

static bool find_table(Table *table, HdShapes *shapes)
{
    HdShape shape = table->shape = hd_shape(shapes, table->access->address);
    bool is_plain = shape.root && shape.index && !shape.offsets && !shape.stride &&
                    shape.scale > 0 && shape.scale <= LARGEST_STEP;
    HdRange range;
    if (is_plain && hd_shape_indices_inside(shapes, &shape, table->access->size, &range))
        return set_range(table, range);
    if (is_plain && table->run->options[OPTION_PAGE_TESTS] &&
        set_range(table, hd_shape_index_range(shapes, &shape))) {
        table->is_tested = true;
        return table->count * shape.scale <= LARGEST_TESTED;
    }
    return shape.index && find_by_steps(table, shapes);
}

static bool is_constant(const Table *table)
{
    LLVMValueRef global = LLVMIsAGlobalVariable(hd_shape_root(&table->shape));
    return global && LLVMIsGlobalConstant(global) && !table->is_tested;
}

/* The integer of a given type at an offset in a constant; NULL if something else is there. */
static LLVMValueRef number_at(LLVMTargetDataRef layout, LLVMValueRef constant, uint64_t offset,
                              LLVMTypeRef wanted)
{
    while (constant && hd_ir_is_aggregate(LLVMTypeOf(constant))) {
        LLVMTypeRef type = LLVMTypeOf(constant);
        if (offset >= LLVMABISizeOfType(layout, type))
            return NULL;
        bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
        uint64_t size = is_struct ? 1 : LLVMABISizeOfType(layout, LLVMGetElementType(type));
        unsigned at =
            is_struct ? LLVMElementAtOffset(layout, type, offset) : (unsigned)(offset / size);
        offset -= is_struct ? LLVMOffsetOfElement(layout, type, at) : at * size;
        constant = LLVMGetAggregateElement(constant, at);
    }
    return !offset && LLVMIsAConstantInt(constant) && LLVMTypeOf(constant) == wanted ? constant
                                                                                     : NULL;
}

static void narrow_entries(Table *table)
{
    HdPassRun *run = table->run;
    LLVMValueRef initializer = LLVMGetInitializer(hd_shape_root(&table->shape));
    LLVMValueRef *numbers = hd_new_array(run->arena, LLVMValueRef, table->count);
    int64_t least = 0;
    int64_t most = 0;
    for (unsigned i = 0; i < table->count; i++) {
        numbers[i] =
            number_at(run->layout, initializer, table->shape.constant + i * table->shape.scale,
                      table->access->element);
        if (!numbers[i])
            return;
        least = HD_MIN(least, LLVMConstIntGetSExtValue(numbers[i]));
        most = HD_MAX(most, LLVMConstIntGetSExtValue(numbers[i]));
    }
    table->is_signed = least < 0;
    for (unsigned bits = 8; bits < table->bits; bits *= 2) {
        int64_t limit = INT64_C(1) << (bits - table->is_signed);
        if (least >= -limit && most < limit) {
            table->bits = bits;
            table->numbers = numbers;
        }
    }
}

static unsigned word_count(const Table *table)
{
    return (table->count * table->bits - 1) / WORD_BITS + 1;
}

/* Chooses the form of the entries, and returns whether the look-up is worth it. */
static bool plan(Table *table)
{
    const HdTarget *target = table->run->input->target;
    const HdAccess *access = table->access;
    int64_t scale = table->shape.scale;
    if (!is_constant(table) && scale != access->size &&
        (scale % access->size ||
         table->count * scale * 8 > (int64_t)MOST_SIFTED * hd_target_vector_bits(target)))
        return false;
    table->bits = 8 * access->size;
    unsigned permutes = hd_permute_count(target, table->bits, table->count, access->lanes);
    unsigned registers = (access->lanes * WORD_BITS - 1) / hd_target_vector_bits(target) + 1;
    if (is_constant(table) && permutes > registers) {
        narrow_entries(table);
        permutes = hd_permute_count(target, table->bits, table->count, access->lanes);
    }
    if (table->bits < WORD_BITS && hd_target_has(target, "avx2")) {
        unsigned packed = hd_permute_count(target, WORD_BITS, word_count(table), access->lanes);
        table->is_packed = packed + registers < permutes;
        permutes = table->is_packed ? packed : permutes;
    }
    return permutes * table->run->options[OPTION_LANES_PER_PERMUTE] <= access->lanes;
}

/* `count` lanes, `step` apart; those past the end are 0. */
static LLVMValueRef pick_lanes(HdPassRun *run, LLVMValueRef vector, unsigned count, int64_t step)
{
    LLVMValueRef *picks = hd_new_array(run->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        picks[i] = hd_ir_int(LLVMInt32TypeInContext(run->context),
                             HD_MIN(i * step, hd_ir_lanes(LLVMTypeOf(vector))));
    return LLVMBuildShuffleVector(run->builder, vector, LLVMConstNull(LLVMTypeOf(vector)),
                                  LLVMConstVector(picks, count), "");
}

static unsigned span_of(const Table *table)
{
    return (table->count - 1) * (unsigned)table->shape.scale + table->access->size;
}

static LLVMValueRef load(const Table *table, LLVMTypeRef type, LLVMValueRef pointer)
{
    LLVMValueRef loaded = LLVMBuildLoad2(table->run->builder, type, pointer, "");
    LLVMSetAlignment(loaded, 1);
    /* It may pass the end of its object, from which LLVM must conclude nothing. */
    LLVMSetVolatile(loaded, table->is_tested);
    return loaded;
}

static LLVMValueRef load_entries(const Table *table, LLVMValueRef start)
{
    HdPassRun *run = table->run;
    LLVMBuilderRef builder = run->builder;
    const HdAccess *access = table->access;
    if (table->numbers)
        return LLVMBuildTrunc(
            builder, LLVMConstVector(table->numbers, table->count),
            LLVMVectorType(LLVMIntTypeInContext(run->context, table->bits), table->count), "");
    if (table->shape.scale == access->size || !is_constant(table)) {
        LLVMValueRef all =
            load(table, LLVMVectorType(access->element, span_of(table) / access->size), start);
        return pick_lanes(run, all, table->count, table->shape.scale / access->size);
    }
    /* These fold to one constant. */
    LLVMValueRef entries = LLVMGetPoison(LLVMVectorType(access->element, table->count));
    LLVMTypeRef int64 = LLVMInt64TypeInContext(run->context);
    for (unsigned i = 0; i < table->count; i++) {
        LLVMValueRef pointer = hd_access_offset_by(builder, start, i * table->shape.scale);
        entries = LLVMBuildInsertElement(builder, entries, load(table, access->element, pointer),
                                         hd_ir_int(int64, i), "");
    }
    return entries;
}

/* Each lane's entry, counted from the first. */
static LLVMValueRef build_rank(const Table *table)
{
    LLVMBuilderRef builder = table->run->builder;
    if (table->shape.index)
        return hd_shape_build_rank(builder, &table->shape, table->least);
    unsigned lanes = table->access->lanes;
    LLVMTypeRef type = LLVMVectorType(LLVMInt32TypeInContext(table->run->context), lanes);
    LLVMValueRef rank = hd_ir_int(type, -table->least);
    for (unsigned i = 0; i < table->term_count; i++) {
        LLVMValueRef index = table->terms[i].index;
        if (!hd_ir_lanes(LLVMTypeOf(index)))
            index = hd_ir_splat(builder, index, lanes);
        index = LLVMBuildMul(builder, LLVMBuildIntCast2(builder, index, type, true, ""),
                             hd_ir_int(type, table->terms[i].bytes / table->shape.scale), "");
        rank = LLVMBuildAdd(builder, rank, index, "");
    }
    return rank;
}

static LLVMValueRef look_up_packed(const Table *table, LLVMValueRef entries, LLVMValueRef rank)
{
    HdPassRun *run = table->run;
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(rank);
    unsigned per_word = WORD_BITS / table->bits;
    LLVMValueRef words =
        LLVMBuildBitCast(builder, pick_lanes(run, entries, word_count(table) * per_word, 1),
                         LLVMVectorType(LLVMGetElementType(type), word_count(table)), "");
    LLVMValueRef word =
        hd_permute(run, words, LLVMBuildUDiv(builder, rank, hd_ir_int(type, per_word), ""));
    LLVMValueRef bit = LLVMBuildMul(builder, rank, hd_ir_int(type, table->bits), "");
    word = LLVMBuildLShr(builder, word,
                         LLVMBuildAnd(builder, bit, hd_ir_int(type, WORD_BITS - 1), ""), "");
    word = LLVMBuildTrunc(
        builder, word, hd_ir_type_like(LLVMIntTypeInContext(run->context, table->bits), type), "");
    return LLVMBuildBitCast(builder, word,
                            hd_ir_type_like(LLVMGetElementType(LLVMTypeOf(entries)), type), "");
}

static LLVMValueRef look_up(const Table *table, LLVMValueRef start)
{
    LLVMBuilderRef builder = table->run->builder;
    LLVMValueRef entries = LLVMBuildFreeze(builder, load_entries(table, start), "");
    LLVMValueRef rank = LLVMBuildFreeze(builder, build_rank(table), "");
    LLVMValueRef value = table->is_packed ? look_up_packed(table, entries, rank)
                                          : hd_permute(table->run, entries, rank);
    if (table->numbers)
        value = LLVMBuildIntCast2(builder, value, LLVMTypeOf(table->access->value),
                                  table->is_signed, "");
    return hd_access_fill_idle(builder, table->access, value);
}

static LLVMValueRef look_up_if_on_one_page(const Table *table, LLVMValueRef start)
{
    LLVMBuilderRef builder = table->run->builder;
    const HdAccess *access = table->access;
    LLVMValueRef is_safe =
        LLVMBuildNot(builder, hd_access_crosses_page(builder, start, span_of(table)), "");
    if (!hd_ir_is_all_ones(access->mask))
        is_safe = LLVMBuildSelect(builder, hd_gang_any(builder, access->mask), is_safe,
                                  LLVMConstNull(LLVMTypeOf(is_safe)), "");
    HdIfElse sides = hd_ir_if_else(builder, access->call, is_safe);
    LLVMBasicBlockRef head = LLVMGetPreviousBasicBlock(LLVMGetInstructionParent(sides.then_end));
    hd_ir_set_likely(LLVMGetBasicBlockTerminator(head), true);
    hd_ir_position_before(builder, sides.then_end);
    LLVMValueRef fast = look_up(table, start);
    hd_ir_position_before(builder, sides.else_end);
    LLVMValueRef slow = hd_access_build(builder, access, access->address);
    hd_access_mark_rare(slow);
    return hd_ir_join(builder, sides, fast, slow);
}

static void remark_too_large(const Table *table)
{
    if (!table->run->input->remarks || !table->count ||
        (table->is_tested && table->count > LARGEST_TESTED))
        return;
    unsigned limit = 0;
    for (Table smaller = *table; !limit && smaller.count > 1;) {
        smaller.count = 1u << (31 - __builtin_clz(smaller.count - 1));
        Table trial = smaller;
        trial.numbers = NULL;
        if ((!table->is_tested || trial.count * trial.shape.scale <= LARGEST_TESTED) &&
            plan(&trial))
            limit = trial.count;
    }
    if (limit > 1)
        hd_remark(table->run, table->access->call, HD_OBSTACLE,
                  "a table of %u entries is too large for registers, which would take %u here",
                  table->count, limit);
}

static bool use_tables(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HdShapes *shapes = NULL;
    HD_EACH (i, accesses) {
        HdAccess *access = &accesses.items[i];
        if (access->form != HD_ACCESS_SCATTERED || access->is_store ||
            hd_access_is_rare(access->call))
            continue;
        if (!shapes)
            shapes = hd_shapes_of_addresses(run->arena, cfg, false);
        Table table = {.run = run, .access = access};
        if (!find_table(&table, shapes) || !plan(&table)) {
            remark_too_large(&table);
            continue;
        }
        hd_remark(run, access->call, HD_AS_TABLE,
                  "the index reaches only %u entries, so permutes look them up%s", table.count,
                  table.is_tested ? ", if a test at run time finds them on one page" : "");
        LLVMValueRef start = hd_shape_build_base(shapes, run->builder, &table.shape, access->call);
        access->replacement =
            table.is_tested ? look_up_if_on_one_page(&table, start) : look_up(&table, start);
    }
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_tables = {
    .name = "tables",
    .summary = "reads small tables from registers, with permutes",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = use_tables,
};
