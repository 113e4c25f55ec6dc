/* print and assert. */
#include <string.h>

#include "sema/internal.h"

/* With a value for each of many lanes, this keeps the call that prints them to a sane size. */
enum { MOST_PRINTED_VALUES = 256 };

typedef HD_LIST(const char *) Texts;

/* Cuts a format at each '%' into the texts around the values. With `has_escapes`, "%%" is text. */
static Texts split_format(HdArena *arena, const char *format, bool has_escapes)
{
    Texts texts = {0};
    char *to = hd_arena_alloc(arena, strlen(format) + 1);
    hd_push(arena, &texts, to);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            *to++ = *at;
        else if (has_escapes && at[1] == '%')
            *to++ = *at++;
        else
            hd_push(arena, &texts, ++to);
    }
    return texts;
}

HdExpr *hd_expr_print(HdSema *sema, HdLoc loc, const char *format, HdExprs arguments)
{
    HdExprs values = {0};
    HD_EACH (i, arguments) {
        HdExpr *value = hd_value(sema, arguments.items[i]);
        if (hd_is_poison(value))
            return value;
        if (!hd_type_is_scalar(value->type))
            return hd_sema_error(sema, value->loc, "cannot print a value of type '%s'",
                                 hd_spell(sema, value->type));
        hd_push(sema->arena, &values, value);
    }
    if (values.count > MOST_PRINTED_VALUES)
        return hd_sema_error(sema, loc, "'print' takes at most %d values", MOST_PRINTED_VALUES);

    /* To ISPC "%%" is two values, so it is an escape only where there are too few for that. */
    Texts texts = split_format(sema->arena, format, false);
    if (texts.count > values.count + 1)
        texts = split_format(sema->arena, format, true);
    if (texts.count != values.count + 1)
        return hd_sema_error(sema, loc, "the format takes %zu value%s, but is given %zu",
                             texts.count - 1, texts.count == 2 ? "" : "s", values.count);
    HdExpr *print =
        hd_node(sema, HD_EXPR_PRINT, loc, hd_uniform(sema, HD_TYPE_VOID), NULL, NULL, NULL);
    print->texts = texts.items;
    return hd_node_with_list(sema, print, values);
}

HdExpr *hd_expr_assert(HdSema *sema, HdLoc loc, HdExpr *condition, const char *text)
{
    condition = hd_expr_condition(sema, condition);
    if (hd_is_poison(condition))
        return condition;
    HdExpr *assertion =
        hd_node(sema, HD_EXPR_ASSERT, loc, hd_uniform(sema, HD_TYPE_VOID), condition, NULL, NULL);
    if (!hd_is_poison(assertion))
        assertion->text = text;
    return assertion;
}
