/* Expressions. */
#include <string.h>

#include "parse/grammar.h"
#include "parse/pp.h"

static HdExpr *parse_unary(HdParser *p);
static HdExpr *parse_initializers(HdParser *p, int closer);

enum { SHIFT_PRECEDENCE = 8 };

typedef struct Infix {
    HdOperator op;
    int precedence; /* 0 if the token is no binary operator */
    bool is_update; /* a compound assignment */
} Infix;

static Infix infix_of(int kind)
{
    static const Infix table[] = {
        [HD_TOKEN_BAR_BAR] = {HD_OP_OR, 1, false},
        [HD_TOKEN_AND_AND] = {HD_OP_AND, 2, false},
        [HD_TOKEN_BAR] = {HD_OP_BIT_OR, 3, false},
        [HD_TOKEN_CARET] = {HD_OP_BIT_XOR, 4, false},
        [HD_TOKEN_AMPERSAND] = {HD_OP_BIT_AND, 5, false},
        [HD_TOKEN_EQUAL_EQUAL] = {HD_OP_EQUAL, 6, false},
        [HD_TOKEN_BANG_EQUAL] = {HD_OP_NOT_EQUAL, 6, false},
        [HD_TOKEN_LESS] = {HD_OP_LESS, 7, false},
        [HD_TOKEN_LESS_EQUAL] = {HD_OP_LESS_EQUAL, 7, false},
        [HD_TOKEN_GREATER] = {HD_OP_GREATER, 7, false},
        [HD_TOKEN_GREATER_EQUAL] = {HD_OP_GREATER_EQUAL, 7, false},
        [HD_TOKEN_SHIFT_LEFT] = {HD_OP_SHIFT_LEFT, SHIFT_PRECEDENCE, false},
        [HD_TOKEN_SHIFT_RIGHT] = {HD_OP_SHIFT_RIGHT, SHIFT_PRECEDENCE, false},
        [HD_TOKEN_PLUS] = {HD_OP_ADD, 9, false},
        [HD_TOKEN_MINUS] = {HD_OP_SUBTRACT, 9, false},
        [HD_TOKEN_STAR] = {HD_OP_MULTIPLY, 10, false},
        [HD_TOKEN_SLASH] = {HD_OP_DIVIDE, 10, false},
        [HD_TOKEN_PERCENT] = {HD_OP_REMAINDER, 10, false},
        [HD_TOKEN_PLUS_EQUAL] = {HD_OP_ADD, 0, true},
        [HD_TOKEN_MINUS_EQUAL] = {HD_OP_SUBTRACT, 0, true},
        [HD_TOKEN_STAR_EQUAL] = {HD_OP_MULTIPLY, 0, true},
        [HD_TOKEN_SLASH_EQUAL] = {HD_OP_DIVIDE, 0, true},
        [HD_TOKEN_PERCENT_EQUAL] = {HD_OP_REMAINDER, 0, true},
        [HD_TOKEN_AMPERSAND_EQUAL] = {HD_OP_BIT_AND, 0, true},
        [HD_TOKEN_BAR_EQUAL] = {HD_OP_BIT_OR, 0, true},
        [HD_TOKEN_CARET_EQUAL] = {HD_OP_BIT_XOR, 0, true},
        [HD_TOKEN_SHIFT_LEFT_EQUAL] = {HD_OP_SHIFT_LEFT, 0, true},
        [HD_TOKEN_SHIFT_RIGHT_EQUAL] = {HD_OP_SHIFT_RIGHT, 0, true},
    };
    return (size_t)kind < HD_COUNT(table) ? table[kind] : (Infix){0};
}

const char *hd_parse_operator_name(HdParser *p)
{
    hd_parser_advance(p);
    Infix infix = infix_of(p->kind);
    if (!infix.precedence && !infix.is_update && p->kind != HD_TOKEN_EQUAL &&
        p->kind != HD_TOKEN_BANG && p->kind != HD_TOKEN_TILDE && p->kind != HD_TOKEN_PLUS_PLUS &&
        p->kind != HD_TOKEN_MINUS_MINUS) {
        hd_parser_expected(p, "an operator that can be overloaded");
        return NULL;
    }
    return hd_sema_intern(p->sema,
                          hd_format(p->sema->arena, "operator%s", hd_parser_advance(p)->text));
}

/* list: assignment ("," assignment)* */
static void parse_list(HdParser *p, HdExprs *list)
{
    do {
        HdExpr *item = hd_parse_assignment(p);
        hd_push(p->sema->arena, list, item);
    } while (hd_parser_accept(p, HD_TOKEN_COMMA));
}

/* arguments: "(" list? ")" */
static HdExprs parse_arguments(HdParser *p)
{
    HdExprs arguments = {0};
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    if (p->kind != HD_TOKEN_RIGHT_PAREN)
        parse_list(p, &arguments);
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return arguments;
}

/* print: "print" "(" STRING+ ("," list)? ")" */
static HdExpr *parse_print(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    const char *format = hd_parse_string(p);
    HdExprs arguments = {0};
    if (hd_parser_accept(p, HD_TOKEN_COMMA))
        parse_list(p, &arguments);
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return hd_expr_print(p->sema, loc, format, arguments);
}

/* assert: "assert" "(" expression ")" */
static HdExpr *parse_assert(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    const HdToken *first = p->token;
    HdExpr *condition = hd_parse_expression(p);
    size_t count = (size_t)(p->token - first);
    if (!hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN) || condition == p->sema->poison)
        return p->sema->poison;
    return hd_expr_assert(p->sema, loc, condition, hd_tokens_spell(p->sema->arena, first, count));
}

/* The name is not reserved, so a program's own declaration hides it. */
static bool sees_alloca(HdParser *p)
{
    return p->kind == HD_TOKEN_NAME && strcmp(p->token->text, "alloca") == 0 &&
           !hd_name_is_declared(p->sema, p->token->text);
}

/* alloca: "alloca" "(" assignment ")" */
static HdExpr *parse_alloca(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    HdExpr *size = hd_parse_assignment(p);
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return hd_expr_alloca(p->sema, loc, size);
}

/* intrinsic: "@" WORD arguments
 * The word's parts have no space between them, and may look like keywords or numbers. */
static HdExpr *parse_intrinsic(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    HdText name = {.arena = p->sema->arena};
    do
        hd_text_printf(&name, "%s", hd_parser_advance(p)->text);
    while (!p->token->follows_space && (p->token->kind == HD_TOKEN_NAME ||
                                        p->kind == HD_TOKEN_DOT || p->kind == HD_TOKEN_NUMBER));
    HdExprs arguments = parse_arguments(p);
    return hd_expr_intrinsic(p->sema, loc, name.bytes, arguments);
}

static HdExpr *parse_primary(HdParser *p)
{
    HdSema *sema = p->sema;
    HdLoc loc = p->token->loc;
    int kind = p->kind;
    if (kind == HD_TOKEN_NUMBER)
        return hd_parse_number(p);
    if (sees_alloca(p))
        return parse_alloca(p);
    if (kind == HD_TOKEN_STRAY && *p->token->text == '@' && !strcmp(p->token[1].text, "llvm"))
        return parse_intrinsic(p);
    if (kind == HD_TOKEN_NAME && !hd_name_type(sema, p->token->text))
        return hd_parse_name_use(p, loc, hd_parser_advance(p)->text);
    if (kind == HD_KEYWORD_OPERATOR) {
        const char *name = hd_parse_operator_name(p);
        return name ? hd_parse_name_use(p, loc, name) : sema->poison;
    }
    if (hd_parser_accept(p, HD_KEYWORD_TRUE) || hd_parser_accept(p, HD_KEYWORD_FALSE))
        return hd_expr_integer(sema, loc, HD_TYPE_BOOL, kind == HD_KEYWORD_TRUE);
    if (hd_parser_accept(p, HD_KEYWORD_NULL_POINTER))
        return hd_expr_null(sema, loc);
    if (hd_parser_accept(p, HD_KEYWORD_SYNC))
        return hd_expr_sync(sema, loc);
    if (kind == HD_KEYWORD_PRINT)
        return parse_print(p);
    if (kind == HD_KEYWORD_ASSERT)
        return parse_assert(p);

    HdExpr *expr;
    if (hd_parser_accept(p, HD_KEYWORD_REFLECT)) {
        hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
        expr = hd_expr_reflect(sema, loc, hd_parse_string(p));
    } else if (hd_parser_accept(p, HD_TOKEN_LEFT_PAREN)) {
        expr = hd_parse_expression(p);
    } else {
        return hd_parser_expected(p, "an expression");
    }
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return expr;
}

/* postfix: primary ("[" expression "]" | arguments | ("." | "->") NAME | "++" | "--")*
 * A launch takes its callee's arguments for itself. */
static HdExpr *parse_postfix(HdParser *p, bool takes_calls)
{
    HdSema *sema = p->sema;
    HdLoc start = p->token->loc;
    HdExpr *expr = parse_primary(p);
    for (;;) {
        HdLoc loc = p->token->loc;
        int kind = p->kind;
        if (kind == HD_TOKEN_LEFT_PAREN && takes_calls) {
            HdExprs arguments = parse_arguments(p);
            expr = hd_expr_call(sema, start, expr, arguments);
        } else if (hd_parser_accept(p, HD_TOKEN_LEFT_BRACKET)) {
            HdExpr *index = hd_parse_expression(p);
            hd_parser_expect(p, HD_TOKEN_RIGHT_BRACKET);
            expr = hd_expr_index(sema, start, expr, index);
        } else if (hd_parser_accept(p, HD_TOKEN_DOT) || hd_parser_accept(p, HD_TOKEN_ARROW)) {
            loc = p->token->loc;
            const char *name = hd_parser_expect_name(p, "a member's name");
            if (!name)
                return sema->poison;
            expr = (kind == HD_TOKEN_DOT ? hd_expr_member : hd_expr_arrow)(sema, loc, expr, name);
        } else if (hd_parser_accept(p, HD_TOKEN_PLUS_PLUS) ||
                   hd_parser_accept(p, HD_TOKEN_MINUS_MINUS)) {
            expr = hd_expr_step(sema, loc, kind == HD_TOKEN_PLUS_PLUS ? HD_OP_ADD : HD_OP_SUBTRACT,
                                expr, true);
        } else {
            return expr;
        }
    }
}

/* launch: "launch" ("[" list "]")* postfix arguments
 * [x, y, z] and [z][y][x] mean the same. */
static HdExpr *parse_launch(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    HdExprs counts = {0};
    size_t brackets = 0;
    for (; hd_parser_accept(p, HD_TOKEN_LEFT_BRACKET); brackets++) {
        parse_list(p, &counts);
        hd_parser_expect(p, HD_TOKEN_RIGHT_BRACKET);
    }
    if (brackets > 1 && brackets != counts.count)
        hd_sema_error(p->sema, loc, "write the counts as either [x, y, z] or [z][y][x]");
    for (size_t i = 0; brackets > 1 && i < counts.count / 2; i++) {
        HdExpr *outer = counts.items[i];
        counts.items[i] = counts.items[counts.count - 1 - i];
        counts.items[counts.count - 1 - i] = outer;
    }
    HdExpr *callee = parse_postfix(p, false);
    HdExprs arguments = parse_arguments(p);
    return hd_expr_launch(p->sema, loc, counts, callee, arguments);
}

/* "(" type ")", or NULL if that is not next. */
static const HdType *accept_type_in_parentheses(HdParser *p)
{
    if (p->kind != HD_TOKEN_LEFT_PAREN || !hd_parser_sees_type(p, 1) ||
        hd_parser_peek(p, 2) == HD_KEYWORD_NEW)
        return NULL;
    hd_parser_advance(p);
    const HdType *type = hd_parse_type_name(p);
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return type;
}

static HdExpr *parse_operand(HdParser *p)
{
    hd_parser_enter(p);
    HdExpr *operand = parse_unary(p);
    hd_parser_leave(p);
    return operand;
}

static HdExpr *parse_prefixed(HdParser *p)
{
    hd_parser_advance(p);
    return parse_operand(p);
}

static HdExpr *parse_sizeof(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    const HdType *type = accept_type_in_parentheses(p);
    return hd_expr_sizeof(p->sema, loc, type ? type : parse_operand(p)->type);
}

/* new: ("uniform" | "varying")? "new" specifiers ("[" expression "]" | "(" initializers ")")? */
static HdExpr *parse_new(HdParser *p)
{
    HdLoc loc = p->token->loc;
    HdRate rate = p->kind == HD_KEYWORD_UNIFORM ? HD_UNIFORM : HD_VARYING;
    if (p->kind != HD_KEYWORD_NEW && hd_parser_peek(p, 1) != HD_KEYWORD_NEW)
        return hd_parser_expected(p, "an expression");
    if (p->kind != HD_KEYWORD_NEW)
        hd_parser_advance(p);
    hd_parser_advance(p);
    HdDeclaration made = hd_parse_type_specifiers(p);
    hd_parser_forbid_storage(p, &made, "this type");

    HdExpr *count = NULL, *values = NULL;
    if (hd_parser_accept(p, HD_TOKEN_LEFT_BRACKET)) {
        count = hd_parse_expression(p);
        hd_parser_expect(p, HD_TOKEN_RIGHT_BRACKET);
    } else if (p->kind == HD_TOKEN_LEFT_PAREN) {
        values = parse_initializers(p, HD_TOKEN_RIGHT_PAREN);
    }
    return hd_expr_new(p->sema, loc, rate, made.type, count, values);
}

/* delete: "delete" ("[" "]")? unary */
static HdExpr *parse_delete(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    if (hd_parser_accept(p, HD_TOKEN_LEFT_BRACKET))
        hd_parser_expect(p, HD_TOKEN_RIGHT_BRACKET);
    return hd_expr_delete(p->sema, loc, parse_operand(p));
}

/* unary: (prefix operator | "(" type ")") unary | sizeof | launch | new | delete | postfix */
static HdExpr *parse_unary(HdParser *p)
{
    HdSema *sema = p->sema;
    HdLoc loc = p->token->loc;
    switch (p->kind) {
    case HD_TOKEN_PLUS:
        return hd_expr_plus(sema, loc, parse_prefixed(p));
    case HD_TOKEN_MINUS:
        return hd_expr_unary(sema, loc, HD_OP_NEGATE, parse_prefixed(p));
    case HD_TOKEN_BANG:
        return hd_expr_unary(sema, loc, HD_OP_NOT, parse_prefixed(p));
    case HD_TOKEN_TILDE:
        return hd_expr_unary(sema, loc, HD_OP_COMPLEMENT, parse_prefixed(p));
    case HD_TOKEN_STAR:
        return hd_expr_deref(sema, loc, parse_prefixed(p));
    case HD_TOKEN_AMPERSAND:
        return hd_expr_address(sema, loc, parse_prefixed(p));
    case HD_TOKEN_PLUS_PLUS:
        return hd_expr_step(sema, loc, HD_OP_ADD, parse_prefixed(p), false);
    case HD_TOKEN_MINUS_MINUS:
        return hd_expr_step(sema, loc, HD_OP_SUBTRACT, parse_prefixed(p), false);
    case HD_KEYWORD_SIZEOF:
        return parse_sizeof(p);
    case HD_KEYWORD_LAUNCH:
        return parse_launch(p);
    case HD_KEYWORD_UNIFORM:
    case HD_KEYWORD_VARYING:
    case HD_KEYWORD_NEW:
        return parse_new(p);
    case HD_KEYWORD_DELETE:
        return parse_delete(p);
    default: {
        const HdType *type = accept_type_in_parentheses(p);
        return type ? hd_expr_cast(sema, loc, type, parse_operand(p)) : parse_postfix(p, true);
    }
    }
}

/* Takes the binary operators that bind more tightly than `floor`. */
static HdExpr *parse_binary(HdParser *p, int floor)
{
    HdExpr *left = parse_unary(p);
    for (Infix infix; (infix = infix_of(p->kind)).precedence > floor;) {
        HdLoc loc = hd_parser_advance(p)->loc;
        left = hd_expr_binary(p->sema, loc, infix.op, left, parse_binary(p, infix.precedence));
    }
    return left;
}

HdExpr *hd_parse_angle_argument(HdParser *p)
{
    return parse_binary(p, SHIFT_PRECEDENCE);
}

/* assignment: binary ("?" expression ":" assignment | assignment operator assignment)? */
HdExpr *hd_parse_assignment(HdParser *p)
{
    HdSema *sema = p->sema;
    hd_parser_enter(p);
    HdExpr *expr = parse_binary(p, 0);
    HdLoc loc = p->token->loc;
    Infix infix = infix_of(p->kind);
    if (hd_parser_accept(p, HD_TOKEN_QUESTION)) {
        HdExpr *if_true = hd_parse_expression(p);
        hd_parser_expect(p, HD_TOKEN_COLON);
        expr = hd_expr_conditional(sema, loc, expr, if_true, hd_parse_assignment(p));
    } else if (hd_parser_accept(p, HD_TOKEN_EQUAL)) {
        expr = hd_expr_assign(sema, loc, expr, hd_parse_assignment(p));
    } else if (infix.is_update) {
        hd_parser_advance(p);
        expr = hd_expr_update(sema, loc, infix.op, expr, hd_parse_assignment(p));
    }
    hd_parser_leave(p);
    return expr;
}

HdExpr *hd_parse_expression(HdParser *p)
{
    HdExpr *expr = hd_parse_assignment(p);
    while (p->kind == HD_TOKEN_COMMA) {
        HdLoc loc = hd_parser_advance(p)->loc;
        expr = hd_expr_comma(p->sema, loc, expr, hd_parse_assignment(p));
    }
    return expr;
}

/* initializers: (initializer ("," initializer)* ","?)?, with the brackets round them */
static HdExpr *parse_initializers(HdParser *p, int closer)
{
    hd_parser_enter(p);
    HdLoc loc = hd_parser_advance(p)->loc;
    HdExprs items = {0};
    while (p->kind != closer) {
        HdExpr *item = hd_parse_initializer(p);
        hd_push(p->sema->arena, &items, item);
        if (!hd_parser_accept(p, HD_TOKEN_COMMA))
            break;
    }
    hd_parser_leave(p);
    return hd_parser_expect(p, closer) ? hd_expr_braces(p->sema, loc, items) : p->sema->poison;
}

/* initializer: assignment | "{" initializers "}" */
HdExpr *hd_parse_initializer(HdParser *p)
{
    return p->kind == HD_TOKEN_LEFT_BRACE ? parse_initializers(p, HD_TOKEN_RIGHT_BRACE)
                                          : hd_parse_assignment(p);
}
