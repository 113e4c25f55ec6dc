/* Function templates: their declarations, their arguments, and the reading of their instances. */
#include "parse/grammar.h"
#include "sema/template.h"

void hd_parser_close_angle(HdParser *p)
{
    /* In f<float<3>>, one token closes two. */
    if (p->kind == HD_TOKEN_SHIFT_RIGHT)
        p->kind = HD_TOKEN_GREATER;
    else
        hd_parser_expect(p, HD_TOKEN_GREATER);
}

/* template arguments: "<" ((type | angle argument) ","?)* ">" */
HdTemplateArguments hd_parse_template_arguments(HdParser *p)
{
    HdTemplateArguments arguments = {0};
    hd_parser_enter(p);
    hd_parser_advance(p);
    if (p->kind != HD_TOKEN_GREATER) {
        do {
            HdTemplateArgument argument =
                hd_parser_sees_type(p, 0)
                    ? hd_template_type_argument(p->sema, hd_parse_type_name(p))
                    : hd_template_value_argument(p->sema, hd_parse_angle_argument(p));
            hd_push(p->sema->arena, &arguments, argument);
        } while (hd_parser_accept(p, HD_TOKEN_COMMA));
    }
    hd_parser_close_angle(p);
    hd_parser_leave(p);
    return arguments;
}

HdExpr *hd_parse_name_use(HdParser *p, HdLoc loc, const char *name)
{
    if (p->kind != HD_TOKEN_LESS || !hd_name_is_template(p->sema, name))
        return hd_expr_name(p->sema, loc, name);
    return hd_expr_template(p->sema, loc, name, hd_parse_template_arguments(p));
}

/* template parameter: ("typename" | specifiers) NAME? */
static HdTemplateParameter parse_parameter(HdParser *p)
{
    HdTemplateParameter parameter = {0};
    if (!hd_parser_accept(p, HD_KEYWORD_TYPENAME)) {
        HdDeclaration specifiers = hd_parse_specifiers(p);
        hd_parser_forbid_storage(p, &specifiers, "a parameter");
        parameter.type = specifiers.type;
    }
    parameter.loc = p->token->loc;
    if (p->kind == HD_TOKEN_NAME)
        parameter.name = hd_parser_advance(p)->text;
    if (p->kind == HD_TOKEN_EQUAL) {
        hd_sema_error(p->sema, p->token->loc, "a template's parameter cannot have a default");
        hd_parser_stop(p);
    }
    return parameter;
}

static HdDeclaration parse_head(HdParser *p)
{
    HdDeclaration specifiers = hd_parse_specifiers(p);
    return hd_parse_declarator(p, &specifiers, true);
}

HdDeclaration hd_parser_read_head(void *parser, const HdToken *tokens)
{
    HdParser *p = parser;
    bool had_stopped = p->has_stopped;
    HdDetour detour = hd_parser_begin_detour(p, tokens);
    HdDeclaration head = parse_head(p);
    hd_parser_end_detour(p, detour);
    /* What stops the parser does more than rule out one candidate. */
    if (p->has_stopped && !had_stopped && p->sema->rejection)
        hd_error(p->context->diagnostics, p->token->loc, "%s", p->sema->rejection);
    return head;
}

static void skip_block(HdParser *p)
{
    hd_parser_advance(p);
    size_t inner = 0;
    for (; p->kind != HD_TOKEN_END && (inner || p->kind != HD_TOKEN_RIGHT_BRACE);
         hd_parser_advance(p))
        inner += (size_t)(p->kind == HD_TOKEN_LEFT_BRACE) - (p->kind == HD_TOKEN_RIGHT_BRACE);
    hd_parser_expect(p, HD_TOKEN_RIGHT_BRACE);
}

static void parse_primary_template(HdParser *p)
{
    HdTemplateText text = {0};
    do {
        HdTemplateParameter parameter = parse_parameter(p);
        hd_push(p->sema->arena, &text.parameters, parameter);
    } while (hd_parser_accept(p, HD_TOKEN_COMMA));
    hd_parser_expect(p, HD_TOKEN_GREATER);

    text.tokens = p->token;
    hd_pattern_open(p->sema, text.parameters);
    HdDeclaration pattern = parse_head(p);
    text.head_size = (size_t)(p->token - text.tokens);
    bool is_definition = p->kind == HD_TOKEN_LEFT_BRACE;
    if (is_definition)
        skip_block(p);
    else
        hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    text.size = (size_t)(p->token - text.tokens);
    hd_declare_template(p->sema, &pattern, text, is_definition);
}

/* template: "template" ("<" (template parameter ","?)* ">")? specifiers declarator (block | ";")
 * With no parameters, the declarator's name may have template arguments. */
void hd_parse_template(HdParser *p)
{
    hd_parser_advance(p);
    bool is_instantiation = !hd_parser_accept(p, HD_TOKEN_LESS);
    if (!is_instantiation && !hd_parser_accept(p, HD_TOKEN_GREATER)) {
        parse_primary_template(p);
        return;
    }
    HdTemplateArguments arguments = {0};
    HdDeclaration specifiers = hd_parse_specifiers(p);
    specifiers.template_arguments = &arguments;
    HdDeclaration head = hd_parse_declarator(p, &specifiers, true);
    bool is_definition = !is_instantiation && p->kind == HD_TOKEN_LEFT_BRACE;
    HdFunction *function = NULL;
    if (is_instantiation)
        hd_declare_instantiation(p->sema, &head, arguments);
    else
        function = hd_declare_specialization(p->sema, &head, arguments, is_definition);

    if (!is_definition)
        hd_parser_expect(p, HD_TOKEN_SEMICOLON);
    else if (function)
        hd_parse_function_body(p, function);
    else
        skip_block(p);
}

void hd_parse_instance(HdParser *p, HdFunction *function)
{
    const HdTemplateText *text = hd_instance_enter(p->sema, function);
    if (!text)
        return;
    HdDetour detour = hd_parser_begin_detour(p, text->tokens);
    HdDeclaration head = parse_head(p);
    hd_instance_take_head(p->sema, function, &head);
    hd_parse_function_body(p, function);
    hd_parser_end_detour(p, detour);
}
