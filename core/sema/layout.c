/* Where the parts of an object lie in memory. */
#include "sema/type_table.h"

typedef struct Layout {
    unsigned width;
    uint64_t size, alignment;
    uint32_t asked_alignment;
    bool holds_uniform, holds_varying;
    uint64_t *offsets;         /* of a struct's members */
    const struct Layout *next; /* the same type at another width */
} Layout;

static Layout layout_of(HdTypes *types, const HdType *type, unsigned width);

static Layout lay_out_struct(HdTypes *types, const HdType *type, unsigned width)
{
    uint32_t asked = type->record->alignment;
    Layout layout = {.alignment = HD_MAX(asked, 1u), .asked_alignment = asked};
    layout.offsets = hd_new_array(types->arena, uint64_t, type->record->members.count + 1);
    HD_EACH (i, type->record->members) {
        Layout member = layout_of(types, hd_type_member(types, type, i), width);
        asked = HD_MAX(type->record->members.items[i].alignment, member.asked_alignment);
        member.alignment = HD_MAX(member.alignment, HD_MAX(asked, 1u));
        layout.asked_alignment = HD_MAX(layout.asked_alignment, asked);
        layout.offsets[i] = hd_round_up(layout.size, member.alignment);
        layout.size = layout.offsets[i] + member.size;
        layout.alignment = HD_MAX(layout.alignment, member.alignment);
        layout.holds_uniform |= member.holds_uniform;
        layout.holds_varying |= member.holds_varying;
    }
    layout.size = hd_round_up(HD_MAX(layout.size, 1), layout.alignment);
    return layout;
}

static Layout lay_out_sequence(HdTypes *types, const HdType *type, unsigned width)
{
    Layout layout = layout_of(types, type->element, width);
    if (type->kind == HD_TYPE_VECTOR && type->rate == HD_UNIFORM) {
        uint64_t padded = 4;
        while (padded < type->count)
            padded *= 2;
        layout.size *= padded;
        layout.alignment = layout.size;
    } else {
        layout.size *= type->count;
    }
    return layout;
}

static const Layout *aggregate_layout(HdTypes *types, const HdType *type, unsigned width)
{
    const Layout *first = hd_map_get(&types->layouts, type);
    for (const Layout *known = first; known; known = known->next)
        if (known->width == width)
            return known;

    Layout *layout = hd_new(types->arena, Layout);
    *layout =
        type->record ? lay_out_struct(types, type, width) : lay_out_sequence(types, type, width);
    layout->width = width;
    layout->next = first;
    if (!type->record || type->record->is_complete)
        hd_map_put(types->arena, &types->layouts, type, layout);
    return layout;
}

static Layout layout_of(HdTypes *types, const HdType *type, unsigned width)
{
    if (hd_type_is_aggregate(type))
        return *aggregate_layout(types, type, width);
    bool is_varying = type->rate != HD_UNIFORM;
    uint64_t size = (uint64_t)hd_type_scalar_size(type) * (is_varying ? width : 1);
    return (Layout){
        .size = size, .alignment = size, .holds_uniform = !is_varying, .holds_varying = is_varying};
}

bool hd_type_holds_varying(HdTypes *types, const HdType *type)
{
    return layout_of(types, type, 1).holds_varying;
}

bool hd_type_holds_uniform(HdTypes *types, const HdType *type)
{
    return layout_of(types, type, 1).holds_uniform;
}

uint64_t hd_type_size(HdTypes *types, const HdType *type, unsigned width)
{
    return layout_of(types, type, width).size;
}

uint64_t hd_type_alignment(HdTypes *types, const HdType *type, unsigned width)
{
    return layout_of(types, type, width).alignment;
}

uint32_t hd_type_asked_alignment(HdTypes *types, const HdType *type)
{
    return layout_of(types, type, 1).asked_alignment;
}

uint64_t hd_type_member_offset(HdTypes *types, const HdType *structure, size_t index,
                               unsigned width)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a struct always has offsets */
    return aggregate_layout(types, structure, width)->offsets[index];
}
