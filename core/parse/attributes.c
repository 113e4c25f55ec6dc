/* __attribute__ and __declspec. */
#include <string.h>

#include "base/text.h"
#include "parse/grammar.h"

static const char *parse_string_argument(HdParser *p)
{
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    const char *text = hd_parse_string(p);
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return text;
}

static void skip_arguments(HdParser *p)
{
    if (!hd_parser_accept(p, HD_TOKEN_LEFT_PAREN))
        return;
    for (size_t open = 1; open && p->kind != HD_TOKEN_END; hd_parser_advance(p))
        open += (size_t)(p->kind == HD_TOKEN_LEFT_PAREN) - (p->kind == HD_TOKEN_RIGHT_PAREN);
}

static uint32_t parse_alignment(HdParser *p)
{
    hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
    uint32_t alignment = hd_read_alignment(p->sema, hd_parse_assignment(p));
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return alignment;
}

/* A promise about the function's effects, which the optimizer finds for itself. */
static void parse_memory(HdParser *p, HdLoc loc)
{
    const char *effects = parse_string_argument(p);
    if (strcmp(effects, "none") != 0 && strcmp(effects, "read") != 0)
        hd_sema_error(p->sema, loc, "attribute 'memory' takes \"none\" or \"read\"");
}

static void parse_attribute(HdParser *p, HdDeclaration *declaration)
{
    HdLoc loc = p->token->loc;
    const char *name = p->kind > HD_BEFORE_KEYWORDS ? hd_parser_advance(p)->text
                                                    : hd_parser_expect_name(p, "an attribute");
    if (!name)
        return;
    if (strcmp(name, "primitive") == 0) {
        declaration->primitive = parse_string_argument(p);
    } else if (strcmp(name, "deprecated") == 0) {
        declaration->deprecation = p->kind == HD_TOKEN_LEFT_PAREN ? parse_string_argument(p) : "";
    } else if (strcmp(name, "aligned") == 0) {
        uint32_t alignment = parse_alignment(p);
        declaration->alignment = HD_MAX(declaration->alignment, alignment);
    } else if (strcmp(name, "unmangled") == 0) {
        declaration->is_unmangled = true;
    } else if (strcmp(name, "external_only") == 0) {
        declaration->is_external_only = true;
    } else if (strcmp(name, "noescape") == 0) {
        declaration->is_noescape = true;
    } else if (strcmp(name, "memory") == 0) {
        parse_memory(p, loc);
    } else {
        if (strcmp(name, "address_space") == 0)
            hd_sema_error(p->sema, loc,
                          "attribute 'address_space' is for Intel Xe, which is not supported");
        else
            hd_sema_warning(p->sema, loc, "unknown attribute '%s' is ignored", name);
        skip_arguments(p);
    }
}

/* "safe" and "costN" tell ISPC when to branch round a call, which is decided here from the body. */
static void parse_declspec(HdParser *p)
{
    HdLoc loc = p->token->loc;
    const char *name = hd_parser_expect_name(p, "'safe' or a cost");
    if (name && strcmp(name, "safe") != 0 && !hd_starts_with(name, "cost"))
        hd_sema_error(p->sema, loc, "__declspec takes 'safe' and costs such as 'cost2', not '%s'",
                      name);
}

bool hd_parser_sees_attributes(const HdParser *p)
{
    return p->kind == HD_KEYWORD_ATTRIBUTE || p->kind == HD_KEYWORD_DECLSPEC;
}

/* attributes: ("__attribute__" "(" "(" attribute ("," attribute)* ")" ")"
 *              | "__declspec" "(" NAME ("," NAME)* ")")* */
void hd_parse_attributes(HdParser *p, HdDeclaration *declaration)
{
    while (hd_parser_sees_attributes(p)) {
        bool is_declspec = p->kind == HD_KEYWORD_DECLSPEC;
        hd_parser_advance(p);
        hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
        if (!is_declspec)
            hd_parser_expect(p, HD_TOKEN_LEFT_PAREN);
        do {
            if (is_declspec)
                parse_declspec(p);
            else
                parse_attribute(p, declaration);
        } while (hd_parser_accept(p, HD_TOKEN_COMMA));
        if (!is_declspec)
            hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
        hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    }
}
