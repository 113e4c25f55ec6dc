/* Statements. */
#include <string.h>

#include "parse/grammar.h"

static HdStmt *parse_statement(HdParser *p);

static bool sees_declaration(HdParser *p)
{
    int next = hd_parser_peek(p, 1);
    if ((p->kind == HD_KEYWORD_UNMASKED && next == HD_TOKEN_LEFT_BRACE) || next == HD_KEYWORD_NEW)
        return false;
    return hd_parser_sees_type(p, 0);
}

static bool sees_label(const HdParser *p)
{
    return p->kind == HD_KEYWORD_CASE || p->kind == HD_KEYWORD_DEFAULT ||
           (p->kind == HD_TOKEN_NAME && hd_parser_peek(p, 1) == HD_TOKEN_COLON);
}

/* label: ("case" assignment | "default" | NAME) ":" */
static HdStmt *parse_label(HdParser *p)
{
    int kind = p->kind;
    const HdToken *token = hd_parser_advance(p);
    HdExpr *value = kind == HD_KEYWORD_CASE ? hd_parse_assignment(p) : NULL;
    hd_parser_expect(p, HD_TOKEN_COLON);
    return kind == HD_TOKEN_NAME ? hd_stmt_mark(p->sema, token->loc, HD_STMT_LABEL, token->text)
                                 : hd_stmt_case(p->sema, token->loc, value);
}

/* item: label | declaration | statement */
static void parse_item(HdParser *p, HdStmt *block)
{
    const HdToken *start = p->token;
    if (sees_label(p)) {
        HdStmt *label = parse_label(p);
        hd_push(p->sema->arena, &block->list, label);
        hd_parser_recover(p, start);
    } else if (sees_declaration(p)) {
        hd_parse_declaration(p, block);
        hd_parser_recover(p, start);
    } else {
        HdStmt *stmt = parse_statement(p);
        hd_push(p->sema->arena, &block->list, stmt);
    }
}

static void parse_labelled_item(HdParser *p, HdStmt *block)
{
    while (sees_label(p))
        parse_item(p, block);
    parse_item(p, block);
}

/* items: "{" item* "}" */
static void parse_items(HdParser *p, HdStmt *block)
{
    hd_parser_expect(p, HD_TOKEN_LEFT_BRACE);
    while (p->kind != HD_TOKEN_RIGHT_BRACE && p->kind != HD_TOKEN_END)
        parse_item(p, block);
    hd_parser_expect(p, HD_TOKEN_RIGHT_BRACE);
}

HdStmt *hd_parse_block(HdParser *p)
{
    parse_items(p, hd_stmt_open(p->sema, p->token->loc, HD_STMT_BLOCK));
    return hd_stmt_close(p->sema);
}

static HdExpr *parse_parenthesized(HdParser *p)
{
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    HdExpr *expr = hd_parse_expression(p);
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return expr;
}

static HdExpr *parse_condition(HdParser *p)
{
    return hd_expr_condition(p->sema, parse_parenthesized(p));
}

/* Passes the keyword, which is `coherent` or its plain form. */
static HdStmt *open_control(HdParser *p, HdStmtKind kind, int coherent)
{
    HdStmt *stmt = hd_stmt_open(p->sema, p->token->loc, kind);
    stmt->is_coherent = p->kind == coherent;
    hd_parser_advance(p);
    return stmt;
}

/* if: "if" "(" expression ")" statement ("else" statement)? */
static HdStmt *parse_if(HdParser *p)
{
    HdStmt *stmt = open_control(p, HD_STMT_IF, HD_KEYWORD_CIF);
    stmt->expr = parse_condition(p);
    stmt->body = parse_statement(p);
    if (hd_parser_accept(p, HD_KEYWORD_ELSE))
        stmt->otherwise = parse_statement(p);
    return hd_stmt_close(p->sema);
}

/* while: "while" "(" expression ")" statement */
static HdStmt *parse_while(HdParser *p)
{
    HdStmt *stmt = open_control(p, HD_STMT_LOOP, HD_KEYWORD_CWHILE);
    stmt->expr = parse_condition(p);
    stmt->body = parse_statement(p);
    return hd_stmt_close(p->sema);
}

/* do: "do" statement "while" "(" expression ")" ";" */
static HdStmt *parse_do(HdParser *p)
{
    HdStmt *stmt = open_control(p, HD_STMT_LOOP, HD_KEYWORD_CDO);
    stmt->tests_last = true;
    stmt->body = parse_statement(p);
    hd_parser_expect(p, HD_KEYWORD_WHILE);
    stmt->expr = parse_condition(p);
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    return hd_stmt_close(p->sema);
}

static HdStmt *parse_expression_statement(HdParser *p)
{
    HdStmt *stmt = hd_stmt_expr(p->sema, hd_parse_expression(p));
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    return stmt;
}

/* for: "for" "(" (declaration | expression? ";") expression? ";" expression? ")" statement */
static HdStmt *parse_for(HdParser *p)
{
    HdStmt *stmt = open_control(p, HD_STMT_LOOP, HD_KEYWORD_CFOR);
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    if (sees_declaration(p)) {
        stmt->init = hd_stmt_empty(p->sema, p->token->loc);
        hd_parse_declaration(p, stmt->init);
    } else if (!hd_parser_accept(p, HD_TOKEN_SEMICOLON)) {
        stmt->init = parse_expression_statement(p);
    }
    if (p->kind != HD_TOKEN_SEMICOLON)
        stmt->expr = hd_expr_condition(p->sema, hd_parse_expression(p));
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    if (p->kind != HD_TOKEN_RIGHT_PAREN)
        stmt->step = hd_stmt_expr(p->sema, hd_parse_expression(p))->expr;
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    stmt->body = parse_statement(p);
    return hd_stmt_close(p->sema);
}

/* Never NULL, so that the loop can be built even after an error. */
static const char *parse_loop_variable(HdParser *p)
{
    const char *name = hd_parser_expect_name(p, "the name of the loop's variable");
    return name ? name : "";
}

static HdStmt *finish_foreach(HdParser *p, HdStmt *stmt)
{
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    stmt->body = parse_statement(p);
    return hd_stmt_close(p->sema);
}

/* foreach: "foreach" "(" (NAME "=" assignment "..." assignment ","?)+ ")" statement */
static HdStmt *parse_foreach(HdParser *p)
{
    bool is_tiled = p->kind == HD_KEYWORD_FOREACH_TILED;
    HdLoc loc = hd_parser_advance(p)->loc;
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    HdRanges ranges = {0};
    do {
        HdRange range = {.loc = p->token->loc};
        range.name = parse_loop_variable(p);
        hd_parser_expect(p, HD_TOKEN_EQUAL);
        range.start = hd_parse_assignment(p);
        hd_parser_expect(p, HD_TOKEN_ELLIPSIS);
        range.end = hd_parse_assignment(p);
        hd_push(p->sema->arena, &ranges, range);
    } while (hd_parser_accept(p, HD_TOKEN_COMMA));
    HdStmt *stmt = hd_stmt_open_foreach(p->sema, loc, ranges);
    stmt->is_tiled = is_tiled;
    return finish_foreach(p, stmt);
}

/* foreach_active: "foreach_active" "(" NAME ")" statement */
static HdStmt *parse_foreach_active(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    return finish_foreach(p, hd_stmt_open_active(p->sema, loc, parse_loop_variable(p)));
}

/* foreach_unique: "foreach_unique" "(" NAME "in" expression ")" statement */
static HdStmt *parse_foreach_unique(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    const char *name = parse_loop_variable(p);
    if (p->kind == HD_TOKEN_NAME && strcmp(p->token->text, "in") == 0)
        hd_parser_advance(p);
    else
        hd_parser_expected(p, "'in'");
    return finish_foreach(p, hd_stmt_open_unique(p->sema, loc, name, hd_parse_expression(p)));
}

/* switch: "switch" "(" expression ")" (items | label* item) */
static HdStmt *parse_switch(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    HdStmt *stmt = hd_stmt_open_switch(p->sema, loc, parse_parenthesized(p));
    if (p->kind == HD_TOKEN_LEFT_BRACE)
        parse_items(p, stmt);
    else
        parse_labelled_item(p, stmt);
    return hd_stmt_close(p->sema);
}

/* A label where one statement is wanted takes that statement with it. */
static HdStmt *parse_labelled(HdParser *p)
{
    parse_labelled_item(p, hd_stmt_open(p->sema, p->token->loc, HD_STMT_BLOCK));
    return hd_stmt_close(p->sema);
}

/* goto: "goto" NAME ";" */
static HdStmt *parse_goto(HdParser *p)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    const char *name = hd_parser_expect_name(p, "a label");
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    return name ? hd_stmt_mark(p->sema, loc, HD_STMT_GOTO, name) : hd_stmt_empty(p->sema, loc);
}

/* unmasked: "unmasked" items */
static HdStmt *parse_unmasked(HdParser *p)
{
    HdStmt *stmt = hd_stmt_open(p->sema, hd_parser_advance(p)->loc, HD_STMT_UNMASKED);
    stmt->body = hd_stmt_empty(p->sema, p->token->loc);
    parse_items(p, stmt->body);
    return hd_stmt_close(p->sema);
}

static HdStmt *parse_jump(HdParser *p, HdStmtKind kind)
{
    HdLoc loc = hd_parser_advance(p)->loc;
    HdExpr *value =
        kind == HD_STMT_RETURN && p->kind != HD_TOKEN_SEMICOLON ? hd_parse_expression(p) : NULL;
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    return kind == HD_STMT_RETURN ? hd_stmt_return(p->sema, loc, value)
                                  : hd_stmt_jump(p->sema, loc, kind);
}

enum { MOST_UNROLLED_COPIES = 1024 };

/* unroll: "nounroll" | "unroll" (NUMBER | "(" NUMBER ")")?; returns HdStmt's `unroll`. */
static int parse_unroll(HdParser *p, const HdToken *pragma)
{
    HdTokens tokens = hd_lex(p->context, pragma->loc.file, pragma->text, strlen(pragma->text));
    if (tokens.count <= 2)
        return tokens.count == 2 && strcmp(tokens.items[0].text, "nounroll") == 0 ? 1 : -1;

    HD_EACH (i, tokens)
        tokens.items[i].loc = pragma->loc;
    HdDetour detour = hd_parser_begin_detour(p, tokens.items + 1);
    int64_t count = 0;
    HdExpr *expr = hd_parse_assignment(p);
    if (p->kind != HD_TOKEN_END)
        hd_parser_expected(p, "the end of the #pragma");
    else if (hd_expr_read_integer(p->sema, expr, "an unroll count", &count) && count < 1)
        hd_sema_error(p->sema, pragma->loc, "an unroll count must be positive");
    hd_parser_end_detour(p, detour);
    return (int)HD_MIN(count, INT32_MAX);
}

static HdStmt *parse_pragma(HdParser *p)
{
    const HdToken *pragma = hd_parser_advance(p);
    int unroll = parse_unroll(p, pragma), outer = p->unroll_copies;
    int64_t copies = (int64_t)HD_MAX(outer, 1) * HD_MAX(unroll, 1);
    if (copies > MOST_UNROLLED_COPIES)
        hd_sema_error(p->sema, pragma->loc, "unrolling makes more copies than the limit of %d",
                      MOST_UNROLLED_COPIES);
    else
        p->unroll_copies = (int)copies;
    HdStmt *stmt = p->kind == HD_TOKEN_RIGHT_BRACE || sees_declaration(p)
                       ? hd_stmt_empty(p->sema, pragma->loc)
                       : parse_statement(p);
    p->unroll_copies = outer;
    if (stmt->kind >= HD_STMT_LOOP && stmt->kind <= HD_STMT_UNIQUE)
        stmt->unroll = unroll;
    else
        hd_sema_warning(p->sema, pragma->loc, "this #pragma is ignored, as no loop follows it");
    return stmt;
}

static HdStmt *parse_simple_statement(HdParser *p)
{
    HdLoc loc = p->token->loc;
    if (sees_label(p))
        return parse_labelled(p);
    if (hd_parser_accept(p, HD_TOKEN_SEMICOLON))
        return hd_stmt_empty(p->sema, loc);
    if (!sees_declaration(p))
        return parse_expression_statement(p);
    hd_parse_declaration(p, hd_stmt_open(p->sema, loc, HD_STMT_BLOCK));
    return hd_stmt_close(p->sema);
}

static HdStmt *parse_any_statement(HdParser *p)
{
    switch (p->kind) {
    case HD_TOKEN_LEFT_BRACE:
        return hd_parse_block(p);
    case HD_TOKEN_PRAGMA:
        return parse_pragma(p);
    case HD_KEYWORD_IF:
    case HD_KEYWORD_CIF:
        return parse_if(p);
    case HD_KEYWORD_WHILE:
    case HD_KEYWORD_CWHILE:
        return parse_while(p);
    case HD_KEYWORD_DO:
    case HD_KEYWORD_CDO:
        return parse_do(p);
    case HD_KEYWORD_FOR:
    case HD_KEYWORD_CFOR:
        return parse_for(p);
    case HD_KEYWORD_FOREACH:
    case HD_KEYWORD_FOREACH_TILED:
        return parse_foreach(p);
    case HD_KEYWORD_FOREACH_ACTIVE:
        return parse_foreach_active(p);
    case HD_KEYWORD_FOREACH_UNIQUE:
        return parse_foreach_unique(p);
    case HD_KEYWORD_SWITCH:
        return parse_switch(p);
    case HD_KEYWORD_GOTO:
        return parse_goto(p);
    case HD_KEYWORD_UNMASKED:
        return parse_unmasked(p);
    case HD_KEYWORD_BREAK:
        return parse_jump(p, HD_STMT_BREAK);
    case HD_KEYWORD_CONTINUE:
        return parse_jump(p, HD_STMT_CONTINUE);
    case HD_KEYWORD_RETURN:
        return parse_jump(p, HD_STMT_RETURN);
    default:
        return parse_simple_statement(p);
    }
}

static HdStmt *parse_statement(HdParser *p)
{
    const HdToken *start = p->token;
    /* An error in the header of an enclosing statement is for that statement to recover from. */
    bool was_lost = p->is_lost;
    hd_parser_enter(p);
    HdStmt *stmt = parse_any_statement(p);
    hd_parser_leave(p);
    if (!was_lost)
        hd_parser_recover(p, start);
    return stmt;
}
