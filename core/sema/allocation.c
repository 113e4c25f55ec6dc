/* new, delete and alloca. The first two are calls of the library, which knows each target's heap.
 */
#include "sema/internal.h"

/* A program may count on room from `new` being aligned for a gang of floats. */
enum { LEAST_ALIGNMENT = 16, MOST_GANG_ALIGNMENT = 64 };

static HdExpr *call_library(HdSema *sema, HdLoc loc, const char *name, HdExpr **arguments,
                            size_t count)
{
    const HdSymbol *symbol = hd_scope_find_in_library(sema, hd_sema_intern(sema, name));
    if (!symbol)
        return sema->poison; /* a parser that an error has stopped reads no more of the library */
    return hd_expr_call(sema, loc, hd_overload_set(sema, loc, symbol),
                        (HdExprs){.items = arguments, .count = count});
}

static HdExpr *allocate(HdSema *sema, HdLoc loc, HdRate rate, const HdType *type, HdExpr *count)
{
    uint64_t width = sema->unit->width;
    uint64_t alignment = HD_MAX(HD_MIN(sizeof(float) * width, (uint64_t)MOST_GANG_ALIGNMENT),
                                (uint64_t)LEAST_ALIGNMENT);
    alignment = HD_MAX(alignment, hd_type_alignment(sema->types, type, sema->unit->width));
    HdExpr *arguments[] = {
        hd_convert(sema, count, hd_type_basic(sema->types, HD_TYPE_UINT64, rate),
                   "in the count of 'new'"),
        hd_expr_integer(sema, loc, HD_TYPE_UINT64,
                        HD_MAX(hd_type_size(sema->types, type, sema->unit->width), 1u)),
        hd_expr_integer(sema, loc, HD_TYPE_UINT64, alignment),
    };
    HdExpr *room = call_library(sema, loc, "__allocate", arguments, HD_COUNT(arguments));
    return hd_coerce(sema, room, hd_type_pointer(sema->types, type, rate));
}

HdExpr *hd_expr_new(HdSema *sema, HdLoc loc, HdRate rate, const HdType *type, HdExpr *count,
                    HdExpr *values)
{
    type = hd_type_bind(sema->types, type, HD_UNIFORM);
    if (!hd_require_complete(sema, loc, type, "what 'new' makes") ||
        hd_derive_pointer(sema, loc, type, rate)->kind == HD_TYPE_POISON)
        return sema->poison;
    HdExpr *pointer = allocate(sema, loc, rate, type,
                               count ? count : hd_expr_integer(sema, loc, HD_TYPE_INT32, 1));
    if (!values || hd_is_poison(pointer))
        return pointer;

    if (rate == HD_VARYING)
        type = hd_type_with_rate(sema->types, type, HD_VARYING);
    /* As in C++, one struct of the same kind is copied, and is not the first member's value. */
    if (values->list.count == 1 && type->record &&
        values->list.items[0]->type->record == type->record)
        values = values->list.items[0];
    return hd_node(sema, HD_EXPR_CONSTRUCT, loc, pointer->type, pointer,
                   hd_initializer(sema, values, type), NULL);
}

HdExpr *hd_expr_delete(HdSema *sema, HdLoc loc, HdExpr *pointer)
{
    if (pointer->type->kind == HD_TYPE_ARRAY)
        return hd_sema_error(sema, loc, "cannot delete an array, which 'new' did not make");
    pointer = hd_value(sema, pointer);
    const HdType *type = pointer->type;
    if (hd_is_poison(pointer))
        return pointer;
    if (type->kind != HD_TYPE_POINTER || type->element->kind == HD_TYPE_FUNCTION)
        return hd_sema_error(sema, loc, "'delete' needs a pointer to data, but is given '%s'",
                             hd_spell(sema, type));
    pointer = hd_coerce(sema, pointer,
                        hd_type_pointer(sema->types, hd_uniform(sema, HD_TYPE_VOID), type->rate));
    return call_library(sema, loc, "__release", &pointer, 1);
}

HdExpr *hd_expr_alloca(HdSema *sema, HdLoc loc, HdExpr *size)
{
    size = hd_convert(sema, size, hd_uniform(sema, HD_TYPE_UINT64), "in the size of 'alloca'");
    const HdType *type = hd_type_pointer(sema->types, hd_uniform(sema, HD_TYPE_VOID), HD_UNIFORM);
    if (size->kind == HD_EXPR_CONSTANT && size->constant.value.bits > HD_MAX_VARIABLE_SIZE)
        return hd_sema_error(sema, loc, "'alloca' takes more than the limit of 1 GiB");
    return hd_node(sema, HD_EXPR_ALLOCA, loc, type, size, NULL, NULL);
}
