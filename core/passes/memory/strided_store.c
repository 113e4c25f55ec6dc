/* Stores a strided group. Each round of shuffles leaves twice as many words of half as many lanes
 * in a register, until a window on memory draws on only a few. A window with gaps is stored under a
 * mask, or else in parts. */
#include "passes/memory/strided.h"

#include <stdlib.h>

enum { MOST_PIECES = HD_MAX_REGISTER / 16, MOST_SOURCES = 3 };

/* A byte that is written. */
typedef struct Byte {
    int64_t offset;
    unsigned lane; /* in the register */
    unsigned word, in_word;
} Byte;

/* Bytes of one piece, by offset, that one store can reach. */
typedef struct Window {
    const Byte *bytes;
    size_t count;
} Window;

/* A window of each piece. They are put together in one register. */
typedef struct Row {
    Window windows[MOST_PIECES];
} Row;

typedef struct Writer {
    const HdStrided *group;
    unsigned first_lane; /* of the register that is being stored */
    HdPlaces *places;
    HD_LIST(Row) rows;
    LLVMValueRef store; /* the latest */
} Writer;

static int compare_bytes(const void *a, const void *b)
{
    int64_t first = ((const Byte *)a)->offset;
    int64_t second = ((const Byte *)b)->offset;
    return (first > second) - (first < second);
}

static void find_windows(Writer *writer, unsigned piece)
{
    const HdStrided *group = writer->group;
    HdArena *arena = group->run->arena;
    Byte *bytes =
        hd_new_array(arena, Byte, group->words.count * group->piece_lanes * group->word_size);
    size_t count = 0;
    for (unsigned i = 0; i < group->piece_lanes; i++) {
        unsigned lane = piece * group->piece_lanes + i;
        for (unsigned j = 0; j < group->words.count; j++) {
            const HdWord *word = &group->words.items[j];
            int64_t offset = group->offsets[writer->first_lane + lane] + word->offset;
            for (unsigned byte = 0; byte < word->length; byte++)
                if (word->used >> byte & 1)
                    bytes[count++] = (Byte){offset + byte, lane, j, byte};
        }
    }
    qsort(bytes, count, sizeof *bytes, compare_bytes);
    for (size_t first = 0, row = 0; first < count; row++) {
        size_t end = first + 1;
        while (end < count && bytes[end].offset - bytes[first].offset < group->piece_size &&
               (!group->is_by_lane || bytes[end].lane == bytes[first].lane))
            end++;
        if (row == writer->rows.count)
            hd_push(arena, &writer->rows, (Row){0});
        writer->rows.items[row].windows[piece] = (Window){bytes + first, end - first};
        first = end;
    }
}

/* The place of each byte of a row's register; one without a vector is not written. */
static void find_places(const Writer *writer, const Row *row, HdPlace *places)
{
    for (unsigned i = 0; i < HD_MAX_REGISTER; i++)
        places[i] = (HdPlace){0};
    for (int64_t piece = 0; piece < MOST_PIECES; piece++) {
        const Window *window = &row->windows[piece];
        for (size_t i = 0; i < window->count; i++) {
            const Byte *byte = &window->bytes[i];
            HdPlace place = writer->places[byte->word][byte->lane];
            place.byte += (int)byte->in_word;
            places[piece * writer->group->piece_size + byte->offset - window->bytes->offset] =
                place;
        }
    }
}

static size_t find_sources(const HdPlace *places, LLVMValueRef *sources)
{
    size_t count = 0;
    for (unsigned byte = 0; byte < HD_MAX_REGISTER; byte++) {
        size_t i = 0;
        while (i < count && sources[i] != places[byte].vector)
            i++;
        if (i == count && places[byte].vector)
            sources[count++] = places[byte].vector;
    }
    return count;
}

static bool has_few_sources(const Writer *writer)
{
    HdPlace places[HD_MAX_REGISTER];
    LLVMValueRef sources[HD_MAX_REGISTER];
    size_t total = 0;
    HD_EACH (i, writer->rows) {
        find_places(writer, &writer->rows.items[i], places);
        total += find_sources(places, sources);
    }
    /* Only a masked permute takes in a third source as cheaply as a round would. */
    size_t most = writer->group->has_masks ? MOST_SOURCES : MOST_SOURCES - 1;
    return total <= most * writer->rows.count;
}

static void interleave(Writer *writer)
{
    const HdStrided *group = writer->group;
    size_t count = group->words.count;
    for (size_t room = 2; room <= group->piece_lanes && !has_few_sources(writer); room *= 2) {
        unsigned block = group->piece_lanes / room;
        /* Words that have no others to be paired with stay where they are. */
        for (size_t word = 0; word + room / 2 < count; word += room)
            for (unsigned first = 0; first < group->piece_lanes; first += block)
                hd_strided_collect(group, group->words.items + word, writer->places + word,
                                   HD_MIN(room, count - word), first, block);
    }
}

static LLVMValueRef build_row(const Writer *writer, const Row *row)
{
    const HdStrided *group = writer->group;
    HdPlace places[HD_MAX_REGISTER];
    LLVMValueRef sources[HD_MAX_REGISTER] = {0};
    find_places(writer, row, places);
    size_t count = find_sources(places, sources);
    LLVMValueRef vector = sources[0];
    for (size_t i = count > 1; i < count; i++) {
        int from[HD_MAX_REGISTER];
        for (unsigned byte = 0; byte < HD_MAX_REGISTER; byte++)
            from[byte] = places[byte].vector == vector ? places[byte].byte
                         : places[byte].vector == sources[i]
                             ? places[byte].byte + (int)group->register_size
                             : HD_ANY_BYTE;
        vector = hd_strided_shuffle(group, vector, sources[i], from);
        for (int byte = 0; byte < HD_MAX_REGISTER; byte++)
            if (from[byte] != HD_ANY_BYTE)
                places[byte] = (HdPlace){vector, byte};
    }
    return vector;
}

static LLVMValueRef address_of(const Writer *writer, const Byte *byte)
{
    return hd_strided_address(writer->group, writer->first_lane + byte->lane, byte->offset);
}

static void store_masked(Writer *writer, const Window *window, LLVMValueRef piece)
{
    const HdStrided *group = writer->group;
    LLVMBuilderRef builder = group->run->builder;
    int owners[HD_MAX_REGISTER];
    for (unsigned byte = 0; byte < HD_MAX_REGISTER; byte++)
        owners[byte] = -1;
    for (size_t i = 0; i < window->count; i++)
        owners[window->bytes[i].offset - window->bytes->offset] =
            (int)(writer->first_lane + window->bytes[i].lane);
    LLVMTypeRef type;
    LLVMValueRef mask = hd_strided_mask(group, owners, group->piece_size, &type);
    writer->store = hd_ir_masked_store(builder, LLVMBuildBitCast(builder, piece, type, ""),
                                       address_of(writer, window->bytes), mask, 1);
}

static void store_parts(Writer *writer, const Window *window, LLVMValueRef piece)
{
    const HdStrided *group = writer->group;
    LLVMBuilderRef builder = group->run->builder;
    for (size_t i = 0; i < window->count;) {
        const Byte *first = &window->bytes[i];
        int64_t at = first->offset - window->bytes->offset;
        unsigned size = group->piece_size;
        while (at % size || i + size > window->count ||
               first[size - 1].offset != first->offset + size - 1)
            size /= 2;
        LLVMValueRef part = piece;
        if (size < group->piece_size) {
            part = LLVMBuildBitCast(builder, piece, hd_strided_type(group, group->piece_size, size),
                                    "");
            part = LLVMBuildExtractElement(
                builder, part, hd_ir_int(LLVMInt32TypeInContext(group->run->context), at / size),
                "");
        }
        writer->store = LLVMBuildStore(builder, part, address_of(writer, first));
        LLVMSetAlignment(writer->store, 1);
        i += size;
    }
}

static void store_register(Writer *writer)
{
    const HdStrided *group = writer->group;
    LLVMBuilderRef builder = group->run->builder;
    HD_EACH (i, group->words) {
        LLVMValueRef vector =
            hd_ir_take_lanes(builder, group->words.items[i].value, NULL, writer->first_lane,
                             group->register_size / group->word_size);
        if (group->register_lanes * group->word_size < group->register_size)
            vector = LLVMBuildFreeze(builder, vector, "");
        for (unsigned lane = 0; lane < group->register_lanes; lane++)
            writer->places[i][lane] = (HdPlace){vector, (int)(lane * group->word_size)};
    }
    unsigned piece_count = group->register_lanes / group->piece_lanes;
    writer->rows.count = 0;
    for (unsigned piece = 0; piece < piece_count; piece++)
        find_windows(writer, piece);
    interleave(writer);

    LLVMValueRef *rows = hd_new_array(group->run->arena, LLVMValueRef, writer->rows.count);
    HD_EACH (i, writer->rows)
        rows[i] = LLVMBuildBitCast(builder, build_row(writer, &writer->rows.items[i]),
                                   hd_strided_type(group, group->register_size, 4), "");
    /* Stores in order of address are merged best on their way to the cache. */
    unsigned length = group->piece_size / 4;
    for (unsigned piece = 0; piece < piece_count; piece++) {
        HD_EACH (i, writer->rows) {
            const Window *window = &writer->rows.items[i].windows[piece];
            if (!window->count)
                break;
            LLVMValueRef part = hd_ir_take_lanes(builder, rows[i], NULL, piece * length, length);
            (group->has_masks ? store_masked : store_parts)(writer, window, part);
        }
    }
}

LLVMValueRef hd_strided_store(HdStrided *group, LLVMValueRef pointer)
{
    hd_strided_set_pointer(group, pointer);
    hd_strided_pack(group);
    if (group->is_plain)
        return hd_ir_masked_store(group->run->builder, group->words.items[0].value, pointer,
                                  group->fields.items[0].access->mask, 1);
    Writer writer = {group,
                     .places = hd_new_array(group->run->arena, HdPlaces, group->words.count)};
    for (; writer.first_lane < group->lanes; writer.first_lane += group->register_lanes)
        store_register(&writer);
    return writer.store;
}
