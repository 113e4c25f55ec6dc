/* Declarators: the pointers, arrays and parameter lists around a declared name. */
#include "parse/grammar.h"

/* One step from a type to the next. */
typedef struct Derivation {
    HdTypeKind kind; /* a pointer, reference, array or function */
    HdLoc loc;
    HdRate rate;
    bool is_const;
    HdExpr *count;
    HdParameters parameters;
} Derivation;

/* The one nearest to the name comes first, and is applied last. */
typedef HD_LIST(Derivation) Derivations;

void hd_parser_forbid_storage(HdParser *p, const HdDeclaration *declaration, const char *what)
{
    if (declaration->specifiers & ~(unsigned)(HD_IS_TASK | HD_IS_UNMASKED))
        hd_sema_error(p->sema, declaration->loc,
                      "%s cannot be static, extern, typedef, export or inline", what);
}

/* parameter: specifiers declarator ("=" initializer)? */
static HdDeclaredParameter parse_parameter(HdParser *p)
{
    HdDeclaration specifiers = hd_parse_specifiers(p);
    hd_parser_forbid_storage(p, &specifiers, "a parameter");
    HdDeclaration parameter = hd_parse_declarator(p, &specifiers, false);
    const HdType *type = parameter.type;
    if (parameter.is_noescape && type->kind != HD_TYPE_POISON && type->kind != HD_TYPE_ARRAY &&
        type->kind != HD_TYPE_REFERENCE &&
        (type->kind != HD_TYPE_POINTER || type->rate != HD_UNIFORM))
        hd_sema_error(p->sema, parameter.loc, "only a uniform pointer can be noescape");
    return (HdDeclaredParameter){parameter.name, parameter.loc, parameter.type,
                                 hd_parser_accept(p, HD_TOKEN_EQUAL) ? hd_parse_initializer(p)
                                                                     : NULL};
}

/* parameters: ("void" | parameter ("," parameter)*)? ")" */
static HdParameters parse_parameters(HdParser *p)
{
    HdParameters parameters = {0};
    if (p->kind == HD_KEYWORD_VOID && hd_parser_peek(p, 1) == HD_TOKEN_RIGHT_PAREN)
        hd_parser_advance(p);
    if (hd_parser_accept(p, HD_TOKEN_RIGHT_PAREN))
        return parameters;
    do {
        HdDeclaredParameter parameter = parse_parameter(p);
        hd_push(p->sema->arena, &parameters, parameter);
    } while (hd_parser_accept(p, HD_TOKEN_COMMA));
    hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    return parameters;
}

/* prefix: "&" | "*" ("const" | "uniform" | "varying")* */
static Derivation parse_prefix(HdParser *p)
{
    Derivation prefix = {.kind = p->kind == HD_TOKEN_STAR ? HD_TYPE_POINTER : HD_TYPE_REFERENCE};
    prefix.loc = hd_parser_advance(p)->loc;
    while (p->kind == HD_KEYWORD_CONST || p->kind == HD_KEYWORD_UNIFORM ||
           p->kind == HD_KEYWORD_VARYING) {
        HdRate rate = p->kind == HD_KEYWORD_UNIFORM ? HD_UNIFORM : HD_VARYING;
        if (p->kind == HD_KEYWORD_CONST)
            prefix.is_const = true;
        else if (prefix.kind == HD_TYPE_REFERENCE && rate == HD_VARYING)
            hd_sema_error(p->sema, p->token->loc, "a reference itself cannot be varying");
        else if (prefix.rate != HD_UNBOUND && prefix.rate != rate)
            hd_sema_error(p->sema, p->token->loc, "a pointer cannot be both uniform and varying");
        else
            prefix.rate = rate;
        hd_parser_advance(p);
    }
    return prefix;
}

/* suffix: "[" assignment? "]" | "(" parameters */
static Derivation parse_suffix(HdParser *p)
{
    Derivation suffix = {.kind = p->kind == HD_TOKEN_LEFT_PAREN ? HD_TYPE_FUNCTION : HD_TYPE_ARRAY};
    suffix.loc = hd_parser_advance(p)->loc;
    if (suffix.kind == HD_TYPE_FUNCTION) {
        suffix.parameters = parse_parameters(p);
    } else if (!hd_parser_accept(p, HD_TOKEN_RIGHT_BRACKET)) {
        suffix.count = hd_parse_assignment(p);
        hd_parser_expect(p, HD_TOKEN_RIGHT_BRACKET);
    }
    return suffix;
}

/* Whether a '(' groups a declarator, and does not open a list of parameters. */
static bool sees_group(HdParser *p)
{
    int next = hd_parser_peek(p, 1);
    return p->kind == HD_TOKEN_LEFT_PAREN &&
           (next == HD_TOKEN_STAR || next == HD_TOKEN_AMPERSAND || next == HD_TOKEN_LEFT_PAREN ||
            (next == HD_TOKEN_NAME && !hd_parser_sees_type(p, 1)));
}

/* declarator: prefix declarator | (NAME | "(" declarator ")")? suffix* */
static void parse_derivations(HdParser *p, HdDeclaration *declaration, bool needs_name,
                              Derivations *derivations)
{
    hd_parser_enter(p);
    if (p->kind == HD_TOKEN_STAR || p->kind == HD_TOKEN_AMPERSAND) {
        Derivation prefix = parse_prefix(p);
        parse_derivations(p, declaration, needs_name, derivations);
        hd_push(p->sema->arena, derivations, prefix);
        hd_parser_leave(p);
        return;
    }
    if (sees_group(p)) {
        hd_parser_advance(p);
        parse_derivations(p, declaration, needs_name, derivations);
        hd_parser_expect(p, HD_TOKEN_RIGHT_PAREN);
    } else if (p->kind == HD_TOKEN_NAME || p->kind == HD_KEYWORD_OPERATOR || needs_name) {
        declaration->loc = p->token->loc;
        declaration->name = p->kind == HD_KEYWORD_OPERATOR ? hd_parse_operator_name(p)
                                                           : hd_parser_expect_name(p, "a name");
        if (declaration->template_arguments && p->kind == HD_TOKEN_LESS)
            *declaration->template_arguments = hd_parse_template_arguments(p);
    }
    while (p->kind == HD_TOKEN_LEFT_BRACKET || p->kind == HD_TOKEN_LEFT_PAREN) {
        Derivation suffix = parse_suffix(p);
        hd_push(p->sema->arena, derivations, suffix);
    }
    hd_parser_leave(p);
}

static const HdType *derive(HdSema *sema, const HdType *type, const Derivation *step,
                            unsigned specifiers)
{
    switch (step->kind) {
    case HD_TYPE_POINTER:
        return hd_type_with_const(sema->types, hd_derive_pointer(sema, step->loc, type, step->rate),
                                  step->is_const);
    case HD_TYPE_REFERENCE:
        return hd_derive_reference(sema, step->loc, type);
    case HD_TYPE_ARRAY:
        return hd_derive_array(sema, step->loc, type, step->count);
    default:
        return hd_derive_function(sema, step->loc, type, step->parameters, specifiers);
    }
}

bool hd_parser_is_cut_off(const HdParser *p)
{
    return p->kind != HD_TOKEN_EQUAL && p->kind != HD_TOKEN_COMMA && p->kind != HD_TOKEN_SEMICOLON;
}

HdDeclaration hd_parse_declarator(HdParser *p, const HdDeclaration *specifiers, bool needs_name)
{
    HdDeclaration declaration = *specifiers;
    Derivations derivations = {0};
    parse_derivations(p, &declaration, needs_name, &derivations);
    hd_parse_attributes(p, &declaration);

    /* Task and unmasked go to the function nearest to the name, even through a pointer. */
    size_t nearest = 0;
    while (nearest < derivations.count && derivations.items[nearest].kind != HD_TYPE_FUNCTION)
        nearest++;
    unsigned qualifiers = declaration.specifiers & (HD_IS_TASK | HD_IS_UNMASKED);
    bool is_misplaced = qualifiers && nearest == derivations.count;
    if (is_misplaced && needs_name && hd_parser_is_cut_off(p))
        hd_parser_expected(p, "'('");
    else if (is_misplaced)
        hd_sema_error(p->sema, declaration.loc, "only a function can be task or unmasked");
    if (!nearest && derivations.count) {
        qualifiers = declaration.specifiers;
        declaration.parameters = derivations.items[0].parameters;
    }
    bool is_same_object = true; /* as the specifiers name, or an array of them */
    HD_EACH (i, derivations)
        is_same_object &= derivations.items[i].kind == HD_TYPE_ARRAY;
    if (is_same_object)
        declaration.alignment = HD_MAX(declaration.alignment, declaration.typedef_alignment);
    for (size_t i = derivations.count; i--;)
        declaration.type =
            derive(p->sema, declaration.type, &derivations.items[i], i == nearest ? qualifiers : 0);
    if (p->is_lost)
        declaration.type = p->sema->poison->type;
    return declaration;
}

const HdType *hd_parse_type_name(HdParser *p)
{
    HdDeclaration specifiers = hd_parse_type_specifiers(p);
    hd_parser_forbid_storage(p, &specifiers, "this type");
    HdDeclaration abstract = hd_parse_declarator(p, &specifiers, false);
    if (abstract.name)
        return hd_sema_error(p->sema, abstract.loc, "expected ')', but found '%s'", abstract.name)
            ->type;
    return abstract.type;
}
