/* Declarations, function definitions, and the file that is made of them. */
#include <string.h>

#include "parse/grammar.h"

void hd_parse_function_body(HdParser *p, HdFunction *function)
{
    hd_function_open(p->sema, function);
    hd_function_close(p->sema, hd_parse_block(p));
}

static void declare_variable(HdParser *p, const HdDeclaration *declaration, HdStmt *block)
{
    /* As in ISPC, the name is not yet in scope here, so "float min = min(a, b)" works. */
    HdExpr *initializer = hd_parser_accept(p, HD_TOKEN_EQUAL) ? hd_parse_initializer(p) : NULL;
    HdStmt *stmt = hd_declare_variable(p->sema, declaration, initializer);
    if (block && stmt)
        hd_push(p->sema->arena, &block->list, stmt);
}

/* Whether a struct or an enum was just defined, and the next declaration follows with no ';'. */
static bool lacks_semicolon(HdParser *p)
{
    return p->token[-1].kind == HD_TOKEN_RIGHT_BRACE && hd_parser_sees_type(p, 0) &&
           hd_parser_peek(p, 1) != HD_TOKEN_SEMICOLON && hd_parser_peek(p, 1) != HD_TOKEN_COMMA;
}

/* declaration: specifiers (declarator ("=" initializer)? ","?)* ";" | specifiers declarator block
 */
static HdFunction *parse_declaration(HdParser *p, HdStmt *block, unsigned inherited)
{
    HdDeclaration specifiers = hd_parse_specifiers(p);
    if (!(specifiers.specifiers & (HD_IS_STATIC | HD_IS_TYPEDEF | HD_IS_EXPORT)))
        specifiers.specifiers |= inherited;
    if (p->kind == HD_TOKEN_SEMICOLON || (!p->is_lost && lacks_semicolon(p))) {
        hd_parser_expect(p, HD_TOKEN_SEMICOLON);
        return NULL;
    }
    HdFunction *function = NULL;
    do {
        HdDeclaration declaration = hd_parse_declarator(p, &specifiers, true);
        if (!declaration.name)
            return NULL;
        if (declaration.specifiers & HD_IS_TYPEDEF) {
            hd_declare_typedef(p->sema, &declaration);
        } else if (declaration.type->kind != HD_TYPE_FUNCTION && hd_parser_is_cut_off(p)) {
            /* It may have been meant as an array or a function, so its type is not to be judged. */
            if (hd_parser_expect(p, HD_TOKEN_SEMICOLON))
                declare_variable(p, &declaration, block);
            return NULL;
        } else if (declaration.type->kind != HD_TYPE_FUNCTION) {
            declare_variable(p, &declaration, block);
        } else if (p->kind != HD_TOKEN_LEFT_BRACE) {
            function = hd_declare_function(p->sema, &declaration, false);
        } else if (block) {
            hd_sema_error(p->sema, declaration.loc,
                          "a function cannot be defined inside another; is a '}' missing above?");
            hd_parser_stop(p);
        } else {
            function = hd_declare_function(p->sema, &declaration, true);
            hd_parse_function_body(p, function);
            return function;
        }
    } while (hd_parser_accept(p, HD_TOKEN_COMMA));
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    return function;
}

HdFunction *hd_parse_declaration(HdParser *p, HdStmt *block)
{
    return parse_declaration(p, block, 0);
}

static bool sees_c_block(const HdParser *p)
{
    return p->kind == HD_KEYWORD_EXTERN && hd_parser_peek(p, 1) == HD_TOKEN_STRING &&
           hd_parser_peek(p, 2) == HD_TOKEN_LEFT_BRACE && strcmp(p->token[1].text, "\"C\"") == 0;
}

static bool are_braces_paired(const HdToken *token)
{
    ptrdiff_t open = 0;
    for (; token->kind != HD_TOKEN_END; token++)
        open += (token->kind == HD_TOKEN_LEFT_BRACE) - (token->kind == HD_TOKEN_RIGHT_BRACE);
    return open == 0;
}

/* file: (declaration | ";" | "extern" "\"C\"" "{" file "}")* */
void hd_parse_file(HdParser *p)
{
    size_t open_blocks = 0;
    p->has_odd_brace = !are_braces_paired(p->token);
    while (p->kind != HD_TOKEN_END) {
        const HdToken *start = p->token;
        if (sees_c_block(p)) {
            hd_parser_seek(p, start + 3);
            open_blocks++;
        } else if (open_blocks && hd_parser_accept(p, HD_TOKEN_RIGHT_BRACE)) {
            open_blocks--;
        } else if (hd_parser_accept(p, HD_TOKEN_PRAGMA)) {
            hd_sema_warning(p->sema, start->loc, "this #pragma is ignored, as no loop follows it");
        } else if (p->kind == HD_KEYWORD_TEMPLATE) {
            hd_parse_template(p);
        } else if (p->kind == HD_TOKEN_NAME ? hd_parser_peek(p, 1) != HD_TOKEN_EQUAL &&
                                                  hd_parser_peek(p, 1) != HD_TOKEN_LEFT_BRACKET
                                            : hd_parser_sees_type(p, 0)) {
            parse_declaration(p, NULL, open_blocks ? HD_IS_EXTERN_C : 0);
        } else if (!hd_parser_accept(p, HD_TOKEN_SEMICOLON)) {
            /* Most likely a function has ended too soon, and all the rest of it is misplaced. */
            hd_parser_expected(p, "a declaration");
            hd_parser_stop(p);
        }
        hd_parser_recover(p, start);
    }
    if (open_blocks)
        hd_parser_expect(p, HD_TOKEN_RIGHT_BRACE);
}
