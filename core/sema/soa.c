/* soa<N> S: a block of N elements. It is a struct of its own, in which each scalar of S has become
 * a column of N, so layout, initializers and headers need no rules for it. */

#include "sema/internal.h"

static const HdType *block_of(HdSema *sema, HdLoc loc, HdRecord *plain, unsigned width);

static const HdType *columns_of(HdSema *sema, HdLoc loc, const HdType *type, unsigned width)
{
    if (type->kind == HD_TYPE_POISON)
        return type;
    if (type->record)
        return hd_type_with_const(sema->types, block_of(sema, loc, type->record, width),
                                  type->is_const);
    if (hd_type_is_aggregate(type))
        return hd_array_of(sema, loc, columns_of(sema, loc, type->element, width), type->count);
    return hd_array_of(sema, loc, hd_type_with_rate(sema->types, type, HD_UNIFORM), width);
}

static const HdType *block_of(HdSema *sema, HdLoc loc, HdRecord *plain, unsigned width)
{
    HD_EACH (i, plain->blocks)
        if (plain->blocks.items[i]->record->soa_width == width)
            return plain->blocks.items[i];

    HdRecord *record = hd_new(sema->arena, HdRecord);
    *record = (HdRecord){
        .name = hd_format(sema->arena, "%s_SOA%u", plain->name, width),
        .loc = loc,
        .is_damaged = plain->is_damaged,
        .depth = 1,
        .soa_width = width,
        .plain = plain,
    };
    const HdType *block = hd_type_intern(
        sema->types, (HdType){.kind = HD_TYPE_STRUCT, .rate = HD_UNIFORM, .record = record});
    HD_EACH (i, plain->members) {
        HdMember member = plain->members.items[i];
        if (member.type->rate != HD_UNBOUND && member.type->kind != HD_TYPE_POISON) {
            hd_sema_error(sema, loc, "struct '%s' cannot be soa, as its member '%s' is '%s'",
                          plain->name, member.name, hd_spell(sema, member.type));
            hd_sema_note(sema, member.loc, "a member must not be uniform, varying or soa itself");
            member.type = sema->poison->type;
        }
        member.type = columns_of(sema, loc, member.type, width);
        hd_struct_add(sema, block, member);
    }
    hd_struct_close(sema, block);
    hd_push(sema->arena, &plain->blocks, block);
    return block;
}

const HdType *hd_derive_soa(HdSema *sema, HdLoc loc, const HdType *type, HdExpr *width)
{
    if (sema->scope->is_pattern &&
        (!type->record || hd_known_value(width)->kind != HD_EXPR_CONSTANT))
        return hd_pattern_sequence(sema, HD_TYPE_VECTOR, type, width);
    int64_t count;
    if (!hd_expr_read_integer(sema, width, "the width of soa", &count) ||
        type->kind == HD_TYPE_POISON)
        return sema->poison->type;
    if (count < 1 || count > 1 << HD_SOA_SLOT_BITS || (count & (count - 1)))
        return hd_sema_error(sema, width->loc,
                             "the width of soa must be a power of two from 1 to %d, but is %lld",
                             1 << HD_SOA_SLOT_BITS, (long long)count)
            ->type;
    if (!type->record || hd_type_soa_width(type))
        return hd_sema_error(sema, loc, "soa needs an ordinary struct, but is given '%s'",
                             hd_spell(sema, type))
            ->type;
    if (type->rate == HD_VARYING && !sema->scope->instance)
        return hd_sema_error(sema, loc, "a type cannot be both soa and varying")->type;
    if (!hd_require_complete(sema, loc, type, "soa"))
        return sema->poison->type;
    return hd_type_with_const(sema->types, block_of(sema, loc, type->record, (unsigned)count),
                              type->is_const);
}
