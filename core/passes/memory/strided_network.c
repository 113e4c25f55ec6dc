/* The shuffles, masks and addresses from which strided loads and stores are both built. */
#include "passes/memory/strided.h"

#include "ir/gang.h"
#include "ir/metadata.h"

LLVMTypeRef hd_strided_type(const HdStrided *group, unsigned size, unsigned element_size)
{
    return LLVMVectorType(LLVMIntTypeInContext(group->run->context, 8 * element_size),
                          size / element_size);
}

void hd_strided_set_pointer(HdStrided *group, LLVMValueRef pointer)
{
    LLVMBuilderRef builder = group->run->builder;
    group->pointer = pointer;
    if (!group->is_by_lane || group->is_plain)
        return;
    LLVMTypeRef byte = LLVMInt8TypeInContext(group->run->context);
    LLVMValueRef spare =
        hd_access_new_local(builder, LLVMArrayType2(byte, (uint64_t)group->extent), 16);
    LLVMValueRef bits = hd_gang_bits(builder, group->mask);
    LLVMTypeRef type = LLVMTypeOf(bits);
    group->records = hd_new_array(group->run->arena, LLVMValueRef, group->lanes);
    for (unsigned lane = 0; lane < group->lanes; lane++) {
        group->records[lane] = hd_access_offset_by(builder, pointer, group->offsets[lane]);
        if (hd_strided_is_reached(group, group->offsets[lane], group->extent))
            continue;
        LLVMValueRef bit = LLVMBuildShl(builder, hd_ir_int(type, 1), hd_ir_int(type, lane), "");
        LLVMValueRef is_on = LLVMBuildIsNotNull(builder, LLVMBuildAnd(builder, bits, bit, ""), "");
        group->records[lane] = LLVMBuildSelect(builder, is_on, group->records[lane], spare, "");
        hd_ir_mark_unpredictable(group->records[lane]);
    }
}

LLVMValueRef hd_strided_address(const HdStrided *group, unsigned lane, int64_t offset)
{
    return group->is_by_lane ? hd_access_offset_by(group->run->builder, group->records[lane],
                                                   offset - group->offsets[lane])
                             : hd_access_offset_by(group->run->builder, group->pointer, offset);
}

/* Turns a choice of bytes into one of elements, if each stays whole. */
static bool choose_elements(const int *from, unsigned count, int size, int *elements)
{
    for (unsigned i = 0; i < count / size; i++) {
        elements[i] = HD_ANY_BYTE;
        for (int byte = 0; byte < size; byte++) {
            int source = from[i * size + byte];
            if (source == HD_ANY_BYTE)
                continue;
            if (source % size != byte ||
                (elements[i] != HD_ANY_BYTE && elements[i] != source / size))
                return false;
            elements[i] = source / size;
        }
    }
    return true;
}

LLVMValueRef hd_strided_shuffle(const HdStrided *group, LLVMValueRef a, LLVMValueRef b,
                                const int *from)
{
    LLVMBuilderRef builder = group->run->builder;
    int elements[HD_MAX_REGISTER] = {0};
    unsigned size = 4;
    while (!choose_elements(from, group->register_size, (int)size, elements))
        size /= 2;
    /* An element that is left open is poison, which would spread to the rest of its word. */
    unsigned count = group->register_size / size;
    unsigned in_word = 4 / size;
    for (unsigned i = 0; i < count; i++)
        for (unsigned other = 0; other < in_word && elements[i] == HD_ANY_BYTE; other++)
            elements[i] = elements[i - i % in_word + other];
    LLVMTypeRef type = hd_strided_type(group, group->register_size, size);
    return hd_ir_pick_lanes(builder, LLVMBuildBitCast(builder, a, type, ""),
                            LLVMBuildBitCast(builder, b, type, ""), elements, count);
}

void hd_strided_collect(const HdStrided *group, const HdWord *words, HdPlaces *places,
                        size_t word_count, unsigned first, unsigned lane_count)
{
    int from[HD_MAX_REGISTER];
    for (unsigned i = 0; i < HD_MAX_REGISTER; i++)
        from[i] = HD_ANY_BYTE;
    HdPlace *moved[HD_MAX_REGISTER];
    size_t moved_count = 0;
    LLVMValueRef a = places[0][first].vector;
    LLVMValueRef b = a;
    unsigned room = group->piece_lanes / lane_count;
    for (unsigned piece = 0; piece < group->register_lanes; piece += group->piece_lanes) {
        for (unsigned lane = 0; lane < lane_count; lane++) {
            for (unsigned word = 0; word < word_count; word++) {
                HdPlace *place = &places[word][piece + first + lane];
                int source = place->byte;
                if (place->vector != a) {
                    b = place->vector;
                    source += (int)group->register_size;
                }
                place->byte = (int)((piece + lane * room + word) * group->word_size);
                for (int byte = 0; byte < (int)words[word].length; byte++)
                    from[place->byte + byte] = source + byte;
                moved[moved_count++] = place;
            }
        }
    }
    LLVMValueRef vector = hd_strided_shuffle(group, a, b, from);
    for (size_t i = 0; i < moved_count; i++)
        moved[i]->vector = vector;
}

static bool has_whole_owners(const int *owners, unsigned count, unsigned size)
{
    for (unsigned i = 0; i < count; i++)
        if (owners[i] != owners[i - i % size])
            return false;
    return true;
}

/* Each element tests its lane's bit. LLVM 22.1 would get a shuffle of the mask with zeros wrong. */
LLVMValueRef hd_strided_mask(const HdStrided *group, const int *owners, unsigned size,
                             LLVMTypeRef *type)
{
    LLVMBuilderRef builder = group->run->builder;
    int lanes[HD_MAX_REGISTER];
    int first = HD_MAX_LANES;
    int last = 0;
    for (unsigned i = 0; i < size; i++) {
        lanes[i] = group->mask ? owners[i] : HD_MIN(owners[i], 0);
        first = lanes[i] < 0 ? first : HD_MIN(first, lanes[i]);
        last = HD_MAX(last, lanes[i]);
    }
    unsigned element_size = 4;
    while (!has_whole_owners(lanes, size, element_size))
        element_size /= 2;
    *type = hd_strided_type(group, size, element_size);

    int width = 8 * (int)element_size;
    while (first / width != last / width)
        width *= 2;
    LLVMTypeRef integer = LLVMIntTypeInContext(group->run->context, width);
    unsigned count = size / element_size;
    LLVMValueRef tested[HD_MAX_REGISTER];
    for (size_t i = 0; i < count; i++) {
        int lane = lanes[i * element_size];
        tested[i] = LLVMConstInt(integer, lane < 0 ? 0 : UINT64_C(1) << lane % width, false);
    }
    LLVMValueRef bits = LLVMConstVector(tested, count);
    if (group->mask) {
        LLVMValueRef on = hd_gang_bits(builder, group->mask);
        on = LLVMBuildLShr(builder, on, hd_ir_int(LLVMTypeOf(on), first - first % width), "");
        on = LLVMBuildIntCast2(builder, on, integer, false, "");
        bits = LLVMBuildAnd(builder, hd_ir_splat(builder, on, count), bits, "");
    }
    return LLVMBuildIsNotNull(builder, bits, "");
}
