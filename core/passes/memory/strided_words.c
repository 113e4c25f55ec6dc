/* Plans a strided group: packs its fields into words, and chooses the sizes of its registers. */
#include "passes/memory/strided.h"

#include <stdlib.h>

enum { PIECE_SIZE = 16 };

static unsigned power_of_two_below(int64_t size, unsigned most)
{
    while (most > size)
        most /= 2;
    return most;
}

static int64_t offset_of(const HdStrided *group, const HdField *field)
{
    return field->address.constant - group->start;
}

/* Returns whether two lanes share a record. */
static bool measure(HdStrided *group)
{
    int64_t end = INT64_MIN;
    group->start = INT64_MAX;
    HD_EACH (i, group->fields) {
        const HdField *field = &group->fields.items[i];
        group->start = HD_MIN(group->start, field->address.constant);
        end = HD_MAX(end, field->address.constant + field->access->size);
    }
    group->extent = end - group->start;
    group->step = INT64_MAX;
    bool repeats = false;
    for (unsigned lane = 0; lane < group->lanes; lane++) {
        group->least = HD_MIN(group->least, group->offsets[lane]);
        group->end = HD_MAX(group->end, group->offsets[lane] + group->extent);
        for (unsigned other = 0; other < lane; other++) {
            int64_t distance = llabs(group->offsets[lane] - group->offsets[other]);
            repeats |= !distance;
            group->step = distance ? HD_MIN(group->step, distance) : group->step;
        }
    }
    return repeats;
}

static int compare_fields(const void *a, const void *b)
{
    int64_t first = ((const HdField *)a)->address.constant;
    int64_t second = ((const HdField *)b)->address.constant;
    return (first > second) - (first < second);
}

/* The word that holds these bytes of the record, or NULL. */
static HdWord *word_at(const HdStrided *group, int64_t offset, unsigned size)
{
    HD_EACH (i, group->words) {
        HdWord *word = &group->words.items[i];
        if (word->offset <= offset && offset + size <= word->offset + word->length)
            return word;
    }
    return NULL;
}

/* A field that is wider than a word is split into several. */
static unsigned part_size(const HdStrided *group, const HdField *field)
{
    return HD_MIN(field->access->size, group->word_size);
}

static void find_words(HdStrided *group, int64_t capacity)
{
    HdArena *arena = group->run->arena;
    size_t count = group->fields.count;
    HdField *sorted = hd_arena_copy(arena, group->fields.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_fields);
    for (size_t i = 0; i < count; i++) {
        unsigned size = part_size(group, &sorted[i]);
        for (unsigned part = 0; part < sorted[i].access->size; part += size) {
            int64_t offset = offset_of(group, &sorted[i]) + part;
            HdWord *word = group->words.count ? &group->words.items[group->words.count - 1] : NULL;
            if (!word || offset < word->offset || offset + size > word->offset + capacity) {
                hd_push(arena, &group->words, (HdWord){.offset = offset});
                word = &group->words.items[group->words.count - 1];
            }
            unsigned at = (unsigned)(offset - word->offset);
            word->length = HD_MAX(word->length, at + size);
            for (unsigned byte = at; byte < at + size; byte++)
                word->used |= 1u << byte;
        }
    }
}

/* Whether the words' sizes and places are multiples of a power of two. */
static bool has_aligned_words(const HdStrided *group, int64_t unit)
{
    int64_t all = group->word_size;
    HD_EACH (i, group->words)
        all |= group->words.items[i].offset;
    for (unsigned lane = 0; lane < group->lanes; lane++)
        all |= group->offsets[lane];
    return all % unit == 0;
}

static bool is_plain(const HdStrided *group)
{
    int64_t step;
    return group->words.count == 1 && group->words.items[0].used == (1u << group->word_size) - 1 &&
           hd_shape_step(&group->fields.items[0].address, group->lanes, &step) &&
           step == group->word_size;
}

static void choose_sizes(HdStrided *group, unsigned largest)
{
    const HdTarget *target = group->run->input->target;
    unsigned widest =
        HD_MIN(hd_target_vector_bits(target) / 8, hd_target_has(target, "avx512bw") ? 64 : 32);
    group->register_size = HD_MIN(widest, HD_MAX(PIECE_SIZE, group->lanes * group->word_size));
    group->register_lanes = HD_MIN(group->lanes, group->register_size / group->word_size);

    int64_t readable = group->is_by_lane ? group->extent : group->end - group->least;
    bool is_exact = group->has_masks && !group->is_by_lane;
    int64_t capacity = power_of_two_below(is_exact ? INT64_MAX : readable, group->word_size);
    /* Under a mask, each byte of a load must belong to one lane. */
    if (is_exact && group->mask)
        capacity = HD_MIN(capacity, HD_MAX(group->step, largest));
    find_words(group, capacity);

    int64_t finest = hd_target_has(target, "avx512vbmi") ? 1 : 2;
    group->piece_size =
        is_exact && has_aligned_words(group, finest) ? group->register_size : PIECE_SIZE;
    group->piece_lanes = HD_MIN(group->lanes, group->piece_size / group->word_size);
    group->window_size = power_of_two_below(
        is_exact ? HD_MAX(PIECE_SIZE, 2 * readable - 1) : readable, group->piece_size);
}

static bool is_partly_reached(const HdStrided *group)
{
    return hd_strided_is_reached(group, group->offsets[group->lanes / 2], group->extent);
}

/* Whether wide accesses beat one for each lane and field. */
static bool pays(const HdStrided *group, bool is_store, bool repeats)
{
    if (!has_aligned_words(group, 4) && !hd_target_has(group->run->input->target, "ssse3"))
        return false;
    int64_t bytes = 0;
    int64_t end = INT64_MIN;
    bool has_neighbours = group->words.count < group->fields.count;
    HD_EACH (i, group->words) {
        const HdWord *word = &group->words.items[i];
        has_neighbours |= word->offset == end;
        end = word->offset + word->length;
        bytes += __builtin_popcount(word->used);
    }
    if (has_neighbours || is_partly_reached(group))
        return true;
    if (group->is_by_lane)
        return false;
    if (is_store)
        return group->has_masks ? 2 * group->step <= group->piece_size : bytes == group->step;
    return repeats || group->fields.count > 1 || group->step + bytes <= group->window_size;
}

/* Whether a masked access of a whole register would serve only a small part of one record. Plain
 * accesses of that part are then quicker. */
static bool is_sparse(const HdStrided *group, bool is_store)
{
    int64_t bytes = 0;
    HD_EACH (i, group->fields)
        bytes += group->fields.items[i].access->size;
    if (group->step < HD_MAX_REGISTER)
        return false;
    if (is_store)
        return bytes == group->extent && bytes <= 3 * PIECE_SIZE;
    return group->mask && !is_partly_reached(group) && group->extent <= 2 * bytes &&
           bytes <= 2 * PIECE_SIZE;
}

bool hd_strided_plan(HdPassRun *run, HdFields fields, HdByteSpan reached, HdStrided *group)
{
    const HdAccess *first = fields.items[0].access;
    const HdTarget *target = run->input->target;
    *group = (HdStrided){
        .run = run,
        .fields = fields,
        .lanes = first->lanes,
        .offsets = fields.items[0].address.offsets,
        .mask = hd_ir_is_all_ones(first->mask) ? NULL : first->mask,
        .has_masks = hd_target_has(target, "avx512bw") && hd_target_has(target, "avx512vl"),
    };
    bool repeats = measure(group);
    int64_t shift = offset_of(group, &fields.items[0]);
    group->reached = (HdByteSpan){reached.start + shift, reached.end + shift};
    if (hd_strided_is_reached(group, group->least, group->end - group->least))
        group->mask = NULL;
    unsigned smallest = 8;
    unsigned largest = 1;
    HD_EACH (i, fields) {
        smallest = HD_MIN(smallest, fields.items[i].access->size);
        largest = HD_MAX(largest, fields.items[i].access->size);
    }
    if (largest > group->step || (repeats && first->is_store))
        return false;
    group->word_size = smallest == 8 ? 8 : group->step > 2 ? 4 : (unsigned)group->step;
    group->has_masks &= !is_sparse(group, first->is_store);
    group->is_by_lane = group->mask && (!group->has_masks || repeats);
    choose_sizes(group, largest);
    group->is_plain = is_plain(group);
    return group->is_plain || pays(group, first->is_store, repeats);
}

static LLVMTypeRef integers(const HdStrided *group, unsigned size)
{
    return hd_strided_type(group, group->lanes * size, size);
}

static bool holds_pointers(const HdAccess *access)
{
    return LLVMGetTypeKind(access->element) == LLVMPointerTypeKind;
}

/* Moves the bytes from the `from`th on to the `to`th, in integers of another size. */
static LLVMValueRef move_bytes(const HdStrided *group, LLVMValueRef value, int64_t from,
                               unsigned size, LLVMTypeRef type, int64_t to)
{
    LLVMBuilderRef builder = group->run->builder;
    if (from)
        value = LLVMBuildLShr(builder, value, hd_ir_int(LLVMTypeOf(value), 8 * from), "");
    value = LLVMBuildIntCast2(builder, value, integers(group, size), false, "");
    value = LLVMBuildIntCast2(builder, value, type, false, "");
    return to ? LLVMBuildShl(builder, value, hd_ir_int(type, 8 * to), "") : value;
}

static LLVMValueRef combine(LLVMBuilderRef builder, LLVMValueRef whole, LLVMValueRef part)
{
    return whole ? LLVMBuildOr(builder, whole, part, "") : part;
}

LLVMValueRef hd_strided_unpack(const HdStrided *group, const HdField *field)
{
    LLVMBuilderRef builder = group->run->builder;
    const HdAccess *access = field->access;
    unsigned size = part_size(group, field);
    LLVMValueRef value = NULL;
    for (unsigned part = 0; part < access->size; part += size) {
        int64_t offset = offset_of(group, field) + part;
        const HdWord *word = word_at(group, offset, size);
        value = combine(builder, value,
                        move_bytes(group, word->value, offset - word->offset, size,
                                   integers(group, access->size), part));
    }
    return LLVMBuildCast(builder, holds_pointers(access) ? LLVMIntToPtr : LLVMBitCast, value,
                         LLVMTypeOf(access->value), "");
}

void hd_strided_pack(HdStrided *group)
{
    LLVMBuilderRef builder = group->run->builder;
    HD_EACH (i, group->fields) {
        const HdField *field = &group->fields.items[i];
        const HdAccess *access = field->access;
        /* Poison must not spread to the bytes that it is packed with. */
        LLVMValueRef value =
            access->size < 4 ? LLVMBuildFreeze(builder, access->value, "") : access->value;
        value = LLVMBuildCast(builder, holds_pointers(access) ? LLVMPtrToInt : LLVMBitCast, value,
                              integers(group, access->size), "");
        unsigned size = part_size(group, field);
        for (unsigned part = 0; part < access->size; part += size) {
            int64_t offset = offset_of(group, field) + part;
            HdWord *word = word_at(group, offset, size);
            word->value =
                combine(builder, word->value,
                        move_bytes(group, value, part, size, integers(group, group->word_size),
                                   offset - word->offset));
        }
    }
}
