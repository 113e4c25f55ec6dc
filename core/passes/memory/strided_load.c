/* Loads a strided group. Neighbouring words form a cluster. Each load is a window on the cluster in
 * a block of lanes, and each round of shuffles joins pairs of blocks, so that a register holds half
 * as many words of twice as many lanes. */
#include "passes/memory/strided.h"

typedef struct Cluster {
    const HdStrided *group;
    const HdWord *words;
    size_t count;
    int64_t start, end;  /* in the record */
    unsigned first_lane; /* of the register that is being filled */
    HdPlaces *places;
} Cluster;

/* The bytes that hold the cluster in some lanes. */
static HdByteSpan span_of(const Cluster *cluster, unsigned first, unsigned count)
{
    const int64_t *offsets = cluster->group->offsets;
    HdByteSpan span = {INT64_MAX, INT64_MIN};
    for (unsigned lane = first; lane < first + count; lane++) {
        span.start = HD_MIN(span.start, offsets[lane] + cluster->start);
        span.end = HD_MAX(span.end, offsets[lane] + cluster->end);
    }
    return span;
}

static bool blocks_fit(const Cluster *cluster, unsigned block)
{
    for (unsigned lane = 0; lane < cluster->group->lanes; lane += block) {
        HdByteSpan span = span_of(cluster, lane, block);
        if (span.end - span.start > cluster->group->window_size)
            return false;
    }
    return true;
}

/* What a window that serves a lane may read without a mask. */
static HdByteSpan readable(const HdStrided *group, unsigned lane)
{
    if (group->is_by_lane)
        return (HdByteSpan){group->offsets[lane], group->offsets[lane] + group->extent};
    return (HdByteSpan){group->least, group->end};
}

static bool masks_windows(const HdStrided *group)
{
    return group->has_masks && !group->is_by_lane;
}

/* Windows on a grid are shared between clusters, and cross fewer cache lines. */
static int64_t preferred_start(const Cluster *cluster, unsigned lane, unsigned block)
{
    const HdStrided *group = cluster->group;
    HdByteSpan span = span_of(cluster, lane, block);
    if (group->is_by_lane)
        return span.start;
    HdByteSpan piece = span_of(cluster, lane - lane % group->piece_lanes, group->piece_lanes);
    int64_t start = span.start - (span.start - piece.start + cluster->start) % group->window_size;
    return start + group->window_size >= span.end ? start : span.start;
}

static int64_t overhang(const HdStrided *group, unsigned lane, int64_t start)
{
    return HD_MAX(0, start + group->window_size - readable(group, lane).end);
}

static LLVMValueRef load_masked(const Cluster *cluster, unsigned first, unsigned block,
                                int64_t start)
{
    const HdStrided *group = cluster->group;
    int owners[HD_MAX_REGISTER];
    for (int byte = 0; byte < (int)group->window_size; byte++)
        owners[byte] = !group->mask && start + byte < group->end ? 0 : -1;
    for (unsigned lane = first; group->mask && lane < first + block; lane++)
        for (int64_t byte = cluster->start; byte < cluster->end; byte++)
            owners[group->offsets[lane] + byte - start] = (int)lane;
    LLVMTypeRef type;
    LLVMValueRef mask = hd_strided_mask(group, owners, group->window_size, &type);
    if (hd_strided_is_reached(group, start, group->window_size))
        mask = LLVMConstAllOnes(LLVMTypeOf(mask));
    LLVMValueRef load = hd_ir_masked_load(group->run->builder, type,
                                          hd_strided_address(group, first, start), mask, 1);
    if (LLVMIsACallInst(load))
        LLVMSetOperand(load, 2, LLVMConstNull(type));
    return load;
}

/* A piece that starts with the window. */
static LLVMValueRef load_window(const Cluster *cluster, unsigned lane, unsigned block,
                                int64_t start)
{
    const HdStrided *group = cluster->group;
    LLVMBuilderRef builder = group->run->builder;
    LLVMTypeRef piece = hd_strided_type(group, group->piece_size, 4);
    unsigned size = group->window_size;
    if (masks_windows(group)) {
        LLVMValueRef window = LLVMBuildBitCast(builder, load_masked(cluster, lane, block, start),
                                               hd_strided_type(group, size, 4), "");
        return hd_ir_take_lanes(builder, window, NULL, 0, hd_ir_lanes(piece));
    }
    bool is_whole = size == group->piece_size;
    LLVMTypeRef type = is_whole ? piece : LLVMIntTypeInContext(group->run->context, 8 * size);
    LLVMValueRef window = LLVMBuildLoad2(builder, type, hd_strided_address(group, lane, start), "");
    LLVMSetAlignment(window, 1);
    if (is_whole)
        return window;
    window = LLVMBuildInsertElement(builder,
                                    LLVMConstNull(hd_strided_type(group, group->piece_size, size)),
                                    window, hd_ir_int(LLVMGetElementType(piece), 0), "");
    return LLVMBuildBitCast(builder, window, piece, "");
}

/* Loads one block of lanes of each piece into a register. */
static void load_block(Cluster *cluster, unsigned first, unsigned block)
{
    const HdStrided *group = cluster->group;
    unsigned piece_count = group->register_lanes / group->piece_lanes;
    /* Where one window must step back, all try to, so that the pieces are shuffled alike. */
    int64_t back = 0;
    for (unsigned i = 0; i < piece_count && !masks_windows(group); i++) {
        unsigned lane = cluster->first_lane + i * group->piece_lanes + first;
        back = HD_MAX(back, overhang(group, lane, preferred_start(cluster, lane, block)));
    }
    LLVMValueRef pieces[HD_MAX_REGISTER / 16];
    int64_t starts[HD_COUNT(pieces)];
    for (unsigned i = 0; i < piece_count; i++) {
        unsigned lane = cluster->first_lane + i * group->piece_lanes + first;
        int64_t earliest = HD_MAX(readable(group, lane).start,
                                  span_of(cluster, lane, block).end - group->window_size);
        starts[i] = HD_MAX(preferred_start(cluster, lane, block) - back, earliest);
        pieces[i] = load_window(cluster, lane, block, starts[i]);
    }
    LLVMValueRef vector =
        hd_ir_concatenate(group->run->builder, pieces, piece_count, group->register_size / 4);
    for (unsigned i = 0; i < piece_count; i++) {
        for (unsigned j = 0; j < block; j++) {
            unsigned lane = i * group->piece_lanes + first + j;
            int64_t record = (int64_t)i * group->piece_size +
                             group->offsets[cluster->first_lane + lane] - starts[i];
            for (size_t word = 0; word < cluster->count; word++)
                cluster->places[word][lane] =
                    (HdPlace){vector, (int)(record + cluster->words[word].offset)};
        }
    }
}

static void fill_registers(Cluster *cluster, unsigned block)
{
    const HdStrided *group = cluster->group;
    unsigned lanes = group->piece_lanes;
    for (unsigned first = 0; first < lanes; first += block)
        load_block(cluster, first, block);
    for (block = HD_MIN(2 * block, lanes); block <= lanes; block *= 2)
        for (unsigned first = 0; first < lanes; first += block)
            for (size_t word = 0; word < cluster->count; word += lanes / block)
                hd_strided_collect(group, cluster->words + word, cluster->places + word,
                                   HD_MIN(lanes / block, cluster->count - word), first, block);
}

/* Loads the cluster that starts with a word, and returns how many words it has. */
static size_t load_cluster(const HdStrided *group, HdWord *words, size_t most)
{
    HdArena *arena = group->run->arena;
    LLVMBuilderRef builder = group->run->builder;
    Cluster cluster = {group, words, 1, words->offset, words->offset + words->length, 0, NULL};
    for (; cluster.count < most; cluster.count++) {
        const HdWord *word = &words[cluster.count];
        int64_t end = HD_MAX(cluster.end, word->offset + word->length);
        if (word->offset < cluster.start ||
            end - cluster.start > HD_MIN(group->step, group->window_size))
            break;
        cluster.end = end;
    }
    unsigned block = group->is_by_lane ? 1 : group->piece_lanes;
    while (!blocks_fit(&cluster, block))
        block /= 2;

    cluster.places = hd_new_array(arena, HdPlaces, cluster.count);
    unsigned count = group->lanes / group->register_lanes;
    LLVMValueRef *registers = hd_new_array(arena, LLVMValueRef, cluster.count * count);
    LLVMTypeRef type = hd_strided_type(group, group->register_size, group->word_size);
    for (unsigned i = 0; i < count; i++) {
        cluster.first_lane = i * group->register_lanes;
        fill_registers(&cluster, block);
        for (size_t word = 0; word < cluster.count; word++) {
            LLVMValueRef vector = LLVMBuildBitCast(builder, cluster.places[word]->vector, type, "");
            registers[word * count + i] =
                hd_ir_take_lanes(builder, vector, NULL, 0, group->register_lanes);
        }
    }
    for (size_t word = 0; word < cluster.count; word++)
        words[word].value =
            hd_ir_concatenate(builder, registers + word * count, count, group->lanes);
    return cluster.count;
}

void hd_strided_load(HdStrided *group, LLVMValueRef pointer)
{
    hd_strided_set_pointer(group, pointer);
    if (group->is_plain) {
        LLVMTypeRef type =
            hd_strided_type(group, group->lanes * group->word_size, group->word_size);
        group->words.items[0].value = hd_ir_masked_load(group->run->builder, type, pointer,
                                                        group->fields.items[0].access->mask, 1);
        return;
    }
    for (size_t word = 0; word < group->words.count;)
        word += load_cluster(group, &group->words.items[word], group->words.count - word);
}
