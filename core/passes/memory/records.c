/* Turns gathers that are a few bytes apart in every lane, such as the fields of `mesh[k]`, into one
 * load for each lane and a transpose; and likewise scatters. No load passes the first or last byte
 * that its lane reads, a store writes only fields, and an idle lane goes to a spare variable.
 *
 * Run it after `strided` and `tables`, which do better where they apply. */
#include <stdlib.h>

#include "passes/memory/strided.h"
#include "passes/remarks/remarks_address.h"
#include "passes/values/lanewise.h"

enum { OPTION_FEWEST, OPTION_STORES, OPTION_MASKED, OPTION_BUDGET };

static const HdPassOption options[] = {
    [OPTION_FEWEST] = {"fewest", 2, 2, 16, "the fewest fields in 16 bytes that are done together"},
    [OPTION_STORES] = {"stores", 1, 0, 1, "also join scatters"},
    [OPTION_MASKED] = {"masked", 1, 0, 1, "also where some lanes may be idle"},
    [OPTION_BUDGET] = {"budget", 2048, 0, INT32_MAX,
                       "the most accesses that are made in one function"},
};

/* x86 shuffles most cheaply within blocks of 16 bytes. A gap that is read must not hold a page. */
enum { BLOCK = 16, MOST_WORDS = 4, REACH = 256 };

/* What each lane does in one access. */
typedef struct Chunk {
    const HdField *fields;
    size_t field_count;
    int64_t start;         /* as the constant of a shape */
    unsigned length, size; /* the bytes that are reached, and the power of two that holds them */
    unsigned word;         /* the bytes that are transposed as one */
} Chunk;

typedef struct Records {
    HdPassRun *run;
    HdShapes *shapes;
    HdLanewise lanewise;
    int64_t budget;

    unsigned lanes; /* from here on, of the current group */
    int64_t start, end;
    LLVMValueRef pointers[HD_MAX_LANES]; /* to `start` */
} Records;

static int by_address(const void *a, const void *b)
{
    const HdField *first = a;
    const HdField *second = b;
    if (first->address.constant != second->address.constant)
        return first->address.constant < second->address.constant ? -1 : 1;
    return (first->access > second->access) - (first->access < second->access);
}

static int64_t end_of(const HdField *field)
{
    return field->address.constant + field->access->size;
}

static Chunk plan_chunk(const Records *records, const HdField *fields, size_t count)
{
    bool is_store = fields->access->is_store;
    Chunk chunk = {fields, .start = fields->address.constant, .word = 4};
    for (; chunk.field_count < count; chunk.field_count++) {
        const HdField *field = &fields[chunk.field_count];
        if (end_of(field) - chunk.start > BLOCK ||
            (is_store && field->address.constant != chunk.start + chunk.length))
            break;
        chunk.length = HD_MAX(chunk.length, (unsigned)(end_of(field) - chunk.start));
        chunk.word = HD_MAX(chunk.word, field->access->size);
    }
    for (chunk.size = chunk.word; chunk.size < chunk.length;)
        chunk.size *= 2;
    if (!is_store && records->end - records->start >= chunk.size) {
        chunk.start = HD_MIN(chunk.start, records->end - chunk.size);
        chunk.length = chunk.size;
    }
    return chunk;
}

static LLVMTypeRef integer(const Records *records, unsigned bytes)
{
    return LLVMIntTypeInContext(records->run->context, 8 * bytes);
}

/* The shuffles of floats are the ones that take two sources. */
static LLVMTypeRef real(const Records *records, unsigned bytes)
{
    LLVMContextRef context = records->run->context;
    return bytes == 8 ? LLVMDoubleTypeInContext(context) : LLVMFloatTypeInContext(context);
}

static LLVMValueRef number(const Records *records, int64_t value)
{
    return hd_ir_int(integer(records, 8), value);
}

static unsigned register_lanes(const Records *records, const Chunk *chunk)
{
    return HD_MIN(records->lanes,
                  hd_target_vector_bits(records->run->input->target) / 8 / chunk->word);
}

/* Within each block, parts the words of all the vectors into the even and the odd ones, or undoes
 * that. Repeated, it takes `count` vectors of records to vectors of one word from each. */
static void transpose(const Records *records, const Chunk *chunk, LLVMValueRef *vectors,
                      bool undoes)
{
    size_t count = chunk->size / chunk->word;
    unsigned lanes = register_lanes(records, chunk);
    unsigned per_block = BLOCK / chunk->word;
    LLVMValueRef masks[2];
    for (unsigned side = 0; side < 2; side++) {
        LLVMValueRef picks[HD_MAX_REGISTER];
        for (unsigned i = 0; i < lanes; i++) {
            unsigned at = i % per_block;
            unsigned from =
                undoes ? at % 2 * per_block + (side * per_block + at) / 2 : 2 * at + side;
            picks[i] = hd_ir_int(integer(records, 4),
                                 i - at + from % per_block + from / per_block * lanes);
        }
        masks[side] = LLVMConstVector(picks, lanes);
    }
    for (size_t done = 1; done < count; done *= 2) {
        LLVMValueRef next[MOST_WORDS] = {0};
        for (size_t i = 0; i < count / 2; i++) {
            size_t near[] = {2 * i, 2 * i + 1};
            size_t far[] = {i, i + count / 2};
            const size_t *from = undoes ? far : near;
            for (size_t side = 0; side < 2; side++)
                next[(undoes ? near : far)[side]] = LLVMBuildShuffleVector(
                    records->run->builder, vectors[from[0]], vectors[from[1]], masks[side], "");
        }
        for (size_t i = 0; i < count; i++)
            vectors[i] = next[i];
    }
}

static LLVMValueRef address_of(const Records *records, const Chunk *chunk, unsigned lane)
{
    return hd_access_offset(records->run->builder, records->pointers[lane],
                            number(records, chunk->start - records->start));
}

static LLVMTypeRef type_in_memory(const Records *records, const Chunk *chunk)
{
    if (chunk->length % 4 || chunk->length == 4)
        return integer(records, chunk->length);
    return chunk->length == 8 ? real(records, 8)
                              : LLVMVectorType(real(records, 4), chunk->length / 4);
}

/* One lane's bytes, in a value of the chunk's size. */
static LLVMValueRef load_lane(const Records *records, const Chunk *chunk, unsigned lane)
{
    LLVMBuilderRef builder = records->run->builder;
    LLVMTypeRef type = type_in_memory(records, chunk);
    LLVMValueRef address = address_of(records, chunk, lane);
    if (hd_ir_lanes(type) == 3 && hd_target_has(records->run->input->target, "avx")) {
        LLVMTypeRef bit = LLVMInt1TypeInContext(records->run->context);
        LLVMValueRef on = LLVMConstAllOnes(bit);
        LLVMValueRef mask[] = {on, on, on, LLVMConstNull(bit)};
        return hd_ir_masked_load(builder, LLVMVectorType(real(records, 4), 4), address,
                                 LLVMConstVector(mask, 4), 1);
    }
    LLVMValueRef load = LLVMBuildLoad2(builder, type, address, "");
    LLVMSetAlignment(load, 1);
    if (chunk->length == chunk->size)
        return load;
    return hd_ir_lanes(type) ? hd_ir_take_lanes(builder, load, LLVMConstNull(type), 0, 4)
                             : LLVMBuildZExt(builder, load, integer(records, chunk->size), "");
}

static LLVMValueRef load_block(const Records *records, const Chunk *chunk, unsigned first_lane)
{
    LLVMBuilderRef builder = records->run->builder;
    LLVMValueRef block = load_lane(records, chunk, first_lane);
    if (chunk->size < BLOCK) {
        LLVMValueRef first = block;
        block = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(first), BLOCK / chunk->size));
        for (unsigned i = 0; i < BLOCK / chunk->size; i++)
            block = LLVMBuildInsertElement(builder, block,
                                           i ? load_lane(records, chunk, first_lane + i) : first,
                                           number(records, i), "");
    }
    return LLVMBuildBitCast(builder, block,
                            LLVMVectorType(real(records, chunk->word), BLOCK / chunk->word), "");
}

/* Moves the bytes of each lane up, or down if `bytes` is negative. */
static LLVMValueRef shift(LLVMBuilderRef builder, LLVMValueRef words, int64_t bytes)
{
    if (!bytes)
        return words;
    return LLVMBuildBinOp(builder, bytes > 0 ? LLVMShl : LLVMLShr, words,
                          hd_ir_int(LLVMTypeOf(words), 8 * llabs(bytes)), "");
}

static LLVMValueRef combine(LLVMBuilderRef builder, LLVMValueRef so_far, LLVMValueRef part)
{
    return so_far ? LLVMBuildOr(builder, so_far, part, "") : part;
}

static bool is_pointer(const HdAccess *access)
{
    return LLVMGetTypeKind(access->element) == LLVMPointerTypeKind;
}

static LLVMValueRef unpack(const Records *records, const Chunk *chunk, const LLVMValueRef *words,
                           const HdField *field)
{
    LLVMBuilderRef builder = records->run->builder;
    const HdAccess *access = field->access;
    int64_t at = field->address.constant - chunk->start;
    LLVMValueRef value = NULL;
    for (int64_t i = at / chunk->word; i * chunk->word < at + access->size; i++)
        value = combine(builder, value, shift(builder, words[i], i * chunk->word - at));
    value = LLVMBuildTrunc(builder, value,
                           LLVMVectorType(integer(records, access->size), records->lanes), "");
    value = LLVMBuildCast(builder, is_pointer(access) ? LLVMIntToPtr : LLVMBitCast, value,
                          LLVMTypeOf(access->value), "");
    return hd_access_fill_idle(builder, access, value);
}

static void load_words(const Records *records, const Chunk *chunk, LLVMValueRef *words)
{
    LLVMBuilderRef builder = records->run->builder;
    unsigned count = chunk->size / chunk->word;
    unsigned lanes = register_lanes(records, chunk);
    unsigned per_block = BLOCK / chunk->word;
    LLVMValueRef pieces[MOST_WORDS][HD_MAX_LANES / 2];
    unsigned piece_count = 0;
    for (unsigned first = 0; first < records->lanes; first += lanes, piece_count++) {
        LLVMValueRef vectors[MOST_WORDS] = {0};
        for (unsigned i = 0; i < count; i++) {
            LLVMValueRef blocks[HD_MAX_REGISTER / BLOCK];
            for (unsigned j = 0; j < lanes / per_block; j++)
                blocks[j] =
                    load_block(records, chunk, first + j * per_block + i * per_block / count);
            vectors[i] = hd_ir_concatenate(builder, blocks, lanes / per_block, lanes);
        }
        transpose(records, chunk, vectors, false);
        for (unsigned i = 0; i < count; i++)
            pieces[i][piece_count] = vectors[i];
    }
    for (unsigned i = 0; i < count; i++)
        words[i] = LLVMBuildBitCast(
            builder, hd_ir_concatenate(builder, pieces[i], piece_count, records->lanes),
            LLVMVectorType(integer(records, chunk->word), records->lanes), "");
}

static void load_chunk(const Records *records, const Chunk *chunk, LLVMValueRef before)
{
    LLVMValueRef words[MOST_WORDS] = {0};
    hd_pass_position(records->run, before);
    load_words(records, chunk, words);
    for (size_t i = 0; i < chunk->field_count; i++) {
        HdAccess *access = chunk->fields[i].access;
        hd_pass_position(records->run, access->call);
        access->replacement = unpack(records, chunk, words, &chunk->fields[i]);
    }
}

static void pack(const Records *records, const Chunk *chunk, LLVMValueRef *words,
                 const HdField *field)
{
    LLVMBuilderRef builder = records->run->builder;
    const HdAccess *access = field->access;
    /* A field that is poison must not spoil its neighbours. */
    LLVMValueRef value =
        access->size < chunk->word ? LLVMBuildFreeze(builder, access->value, "") : access->value;
    value = LLVMBuildCast(builder, is_pointer(access) ? LLVMPtrToInt : LLVMBitCast, value,
                          LLVMVectorType(integer(records, access->size), records->lanes), "");
    value = LLVMBuildZExt(builder, value,
                          LLVMVectorType(integer(records, chunk->word), records->lanes), "");
    int64_t at = field->address.constant - chunk->start;
    for (int64_t i = at / chunk->word; i * chunk->word < at + access->size; i++)
        words[i] = combine(builder, words[i], shift(builder, value, at - i * chunk->word));
}

/* Stores the bytes of the `rank`th record in a vector. */
static LLVMValueRef store_lane(const Records *records, const Chunk *chunk, LLVMValueRef vector,
                               unsigned rank, unsigned lane)
{
    LLVMBuilderRef builder = records->run->builder;
    LLVMTypeRef type = type_in_memory(records, chunk);
    unsigned per_block = BLOCK / chunk->word;
    unsigned sharing = BLOCK / chunk->size;
    LLVMValueRef value =
        hd_ir_take_lanes(builder, vector, NULL, rank / sharing * per_block, per_block);
    if (hd_ir_lanes(type)) {
        value = LLVMBuildBitCast(builder, value, LLVMVectorType(real(records, 4), 4), "");
        value = hd_ir_take_lanes(builder, value, NULL, 0, hd_ir_lanes(type));
    } else {
        LLVMTypeRef whole = chunk->length == chunk->size ? type : integer(records, chunk->size);
        value = LLVMBuildBitCast(builder, value, LLVMVectorType(whole, sharing), "");
        value = LLVMBuildExtractElement(builder, value, number(records, rank % sharing), "");
        value = LLVMBuildTruncOrBitCast(builder, value, type, "");
    }
    LLVMValueRef store = LLVMBuildStore(builder, value, address_of(records, chunk, lane));
    LLVMSetAlignment(store, 1);
    return store;
}

/* Lanes go in order, so of two with the same record the higher wins, as in a scatter. */
static void store_chunk(const Records *records, const Chunk *chunk)
{
    LLVMBuilderRef builder = records->run->builder;
    LLVMValueRef words[MOST_WORDS] = {0};
    for (size_t i = 0; i < chunk->field_count; i++)
        pack(records, chunk, words, &chunk->fields[i]);
    unsigned count = chunk->size / chunk->word;
    unsigned lanes = register_lanes(records, chunk);
    unsigned per_block = BLOCK / chunk->word;
    unsigned sharing = BLOCK / chunk->size;
    LLVMTypeRef type = LLVMVectorType(real(records, chunk->word), lanes);
    LLVMValueRef store = NULL;
    for (unsigned first = 0; first < records->lanes; first += lanes) {
        LLVMValueRef vectors[MOST_WORDS] = {0};
        for (unsigned i = 0; i < count; i++)
            vectors[i] =
                words[i] ? LLVMBuildBitCast(builder,
                                            hd_ir_take_lanes(builder, words[i], NULL, first, lanes),
                                            type, "")
                         : LLVMGetPoison(type);
        transpose(records, chunk, vectors, true);
        for (unsigned lane = 0; lane < lanes; lane++)
            store = store_lane(records, chunk, vectors[lane % per_block / sharing],
                               lane / per_block * sharing + lane % sharing, first + lane);
    }
    for (size_t i = 0; i < chunk->field_count; i++)
        chunk->fields[i].access->replacement = store;
}

static void join_group(Records *records, HdFields fields)
{
    HdPassRun *run = records->run;
    HdField anchor = fields.items[fields.items[0].access->is_store ? fields.count - 1 : 0];
    const HdAccess *access = anchor.access;
    if (access->lanes < 4 || (access->is_store && !run->options[OPTION_STORES]) ||
        (!hd_ir_is_all_ones(access->mask) && !run->options[OPTION_MASKED]))
        return;
    qsort(fields.items, fields.count, sizeof(HdField), by_address);
    records->lanes = access->lanes;
    records->start = records->end = fields.items[0].address.constant;
    HD_EACH (i, fields)
        records->end = HD_MAX(records->end, end_of(&fields.items[i]));

    bool has_pointers = false;
    for (size_t i = 0; i < fields.count && records->budget >= access->lanes;) {
        Chunk chunk = plan_chunk(records, fields.items + i, fields.count - i);
        i += chunk.field_count;
        if ((int64_t)chunk.field_count < run->options[OPTION_FEWEST])
            continue;
        records->budget -= access->lanes;
        for (size_t field = 0; field < chunk.field_count; field++)
            hd_remark(run, chunk.fields[field].access->call, HD_AS_RECORD,
                      "%s, but %zu neighbouring fields share one access for each lane",
                      hd_why_scattered(run, records->shapes, access), (size_t)chunk.field_count);
        if (!has_pointers)
            hd_lanewise_pointers(&records->lanewise, records->shapes, access,
                                 records->start - anchor.address.constant,
                                 records->end - records->start, records->pointers);
        has_pointers = true;
        if (access->is_store)
            store_chunk(records, &chunk);
        else
            load_chunk(records, &chunk, access->call);
    }
}

static bool join_records(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    size_t scattered = 0;
    HD_EACH (i, accesses)
        scattered += accesses.items[i].form == HD_ACCESS_SCATTERED &&
                     !hd_access_is_rare(accesses.items[i].call);
    if (scattered < 2)
        return false;
    Records records = {run,
                       hd_shapes_of_addresses(run->arena, cfg, false),
                       {.run = run},
                       .budget = run->options[OPTION_BUDGET]};
    HdFieldGroups groups = hd_record_groups(run, cfg, records.shapes, accesses, REACH);
    HD_EACH (i, groups)
        join_group(&records, *groups.items[i]);
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_records = {
    .name = "records",
    .summary = "joins the gathers or scatters of a record into one access for each lane",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = join_records,
};
