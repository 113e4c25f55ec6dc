/* What comes before a declarator: qualifiers, storage classes, attributes and the base type. */
#include <string.h>

#include "parse/grammar.h"

/* Whether a name that is not a type was meant as one, as in "flaot x" and "(Vec *)". */
static bool is_mistaken_type(HdParser *p, size_t ahead)
{
    int next = hd_parser_peek(p, ahead + 1), after = hd_parser_peek(p, ahead + 2);
    bool is_followed =
        next == HD_TOKEN_NAME || (next >= HD_KEYWORD_VOID && next <= HD_KEYWORD_ATTRIBUTE) ||
        (next == HD_TOKEN_STAR && (after == HD_TOKEN_RIGHT_PAREN || after == HD_KEYWORD_UNIFORM)) ||
        (!ahead && (next == HD_TOKEN_STAR || next == HD_TOKEN_AMPERSAND));
    return is_followed && !hd_name_is_declared(p->sema, p->token[ahead].text);
}

bool hd_parser_sees_type(HdParser *p, size_t ahead)
{
    int kind = hd_parser_peek(p, ahead);
    if (kind == HD_TOKEN_NAME)
        return hd_name_type(p->sema, p->token[ahead].text) || is_mistaken_type(p, ahead);
    return kind >= HD_KEYWORD_VOID && kind <= HD_KEYWORD_ATTRIBUTE;
}

/* members: specifiers (declarator ("," declarator)*)? ";" */
static void parse_members(HdParser *p, const HdType *structure)
{
    HdDeclaration specifiers = hd_parse_type_specifiers(p);
    hd_parser_forbid_storage(p, &specifiers, "a member");
    if (hd_parser_accept(p, HD_TOKEN_SEMICOLON))
        return;
    do {
        HdDeclaration member = hd_parse_declarator(p, &specifiers, true);
        if (member.name)
            hd_struct_add(p->sema, structure,
                          (HdMember){member.name, member.loc, member.type, member.alignment});
    } while (hd_parser_accept(p, HD_TOKEN_COMMA));
    hd_parser_expect(p, HD_TOKEN_SEMICOLON);
}

/* Takes "struct" or "enum" and perhaps a name, which is NULL only if a '{' follows or is missed. */
static const char *parse_tag(HdParser *p, HdLoc *loc)
{
    hd_parser_advance(p);
    *loc = p->token->loc;
    return p->kind == HD_TOKEN_LEFT_BRACE ? NULL : hd_parser_expect_name(p, "a name or '{'");
}

/* struct: "struct" NAME | "struct" NAME? "{" members* "}" attributes */
static const HdType *parse_struct(HdParser *p)
{
    HdLoc loc;
    const char *name = parse_tag(p, &loc);
    if (!hd_parser_accept(p, HD_TOKEN_LEFT_BRACE))
        return name ? hd_struct_named(p->sema, loc, name) : p->sema->poison->type;
    const HdType *type = hd_struct_open(p->sema, loc, name);
    while (p->kind != HD_TOKEN_RIGHT_BRACE && p->kind != HD_TOKEN_END) {
        const HdToken *start = p->token;
        if (!hd_parser_accept(p, HD_TOKEN_SEMICOLON))
            parse_members(p, type);
        type->record->is_damaged |= p->is_lost;
        hd_parser_recover(p, start);
    }
    hd_parser_expect(p, HD_TOKEN_RIGHT_BRACE);
    HdDeclaration attributes = {0};
    hd_parse_attributes(p, &attributes);
    type->record->alignment = attributes.alignment;
    hd_struct_close(p->sema, type);
    return type;
}

/* enum: "enum" NAME | "enum" NAME? "{" (NAME ("=" assignment)? ","?)* "}" */
static const HdType *parse_enum(HdParser *p)
{
    HdLoc loc;
    const char *name = parse_tag(p, &loc);
    if (!hd_parser_accept(p, HD_TOKEN_LEFT_BRACE))
        return name ? hd_enum_named(p->sema, loc, name) : p->sema->poison->type;
    const HdType *type = hd_enum_open(p->sema, loc, name);
    while (p->kind != HD_TOKEN_RIGHT_BRACE) {
        loc = p->token->loc;
        name = hd_parser_expect_name(p, "an enumerator");
        if (name)
            hd_enum_add(p->sema, type, loc, name,
                        hd_parser_accept(p, HD_TOKEN_EQUAL) ? hd_parse_assignment(p) : NULL);
        if (!hd_parser_accept(p, HD_TOKEN_COMMA))
            break;
    }
    hd_parser_expect(p, HD_TOKEN_RIGHT_BRACE);
    return type;
}

typedef struct Specifiers {
    HdDeclaration declaration; /* its type is NULL until the base type is seen */
    HdRate rate;
    HdExpr *soa_width;
    bool is_const, is_signed, is_unsigned;
} Specifiers;

static HdTypeKind basic_kind(int keyword)
{
    static const HdTypeKind kinds[] = {
        [HD_KEYWORD_VOID] = HD_TYPE_VOID,   [HD_KEYWORD_BOOL] = HD_TYPE_BOOL,
        [HD_KEYWORD_INT8] = HD_TYPE_INT8,   [HD_KEYWORD_INT16] = HD_TYPE_INT16,
        [HD_KEYWORD_INT] = HD_TYPE_INT32,   [HD_KEYWORD_INT32] = HD_TYPE_INT32,
        [HD_KEYWORD_INT64] = HD_TYPE_INT64, [HD_KEYWORD_FLOAT16] = HD_TYPE_FLOAT16,
        [HD_KEYWORD_FLOAT] = HD_TYPE_FLOAT, [HD_KEYWORD_DOUBLE] = HD_TYPE_DOUBLE,
    };
    return (size_t)keyword < HD_COUNT(kinds) ? kinds[keyword] : HD_TYPE_POISON;
}

static bool is_qualified(const Specifiers *seen)
{
    return seen->is_const || seen->rate != HD_UNBOUND;
}

/* NULL if the name is the declarator's. */
static const HdType *accept_named_type(HdParser *p, Specifiers *seen)
{
    int next = hd_parser_peek(p, 1);
    const HdType *type = hd_name_type(p->sema, p->token->text);
    if (seen->is_signed || seen->is_unsigned) {
        if (!type || next == HD_TOKEN_EQUAL || next == HD_TOKEN_SEMICOLON)
            return NULL;
    } else if (!type) {
        if (next == HD_TOKEN_LEFT_PAREN || next == HD_TOKEN_EQUAL || next == HD_TOKEN_SEMICOLON ||
            next == HD_TOKEN_LEFT_BRACKET ||
            (is_qualified(seen) && (next == HD_TOKEN_COMMA || next == HD_TOKEN_RIGHT_PAREN)))
            return NULL;
        type = hd_name_unknown_type(p->sema, p->token->loc, p->token->text);
    }
    seen->declaration.typedef_alignment = hd_name_alignment(p->sema, hd_parser_advance(p)->text);
    return type;
}

/* base: (basic type | NAME | struct | enum) ("<" length ">")?; NULL if none is next. */
static const HdType *accept_base_type(HdParser *p, Specifiers *seen)
{
    const HdType *type = NULL;
    if (p->kind == HD_KEYWORD_STRUCT)
        return parse_struct(p);
    if (p->kind == HD_KEYWORD_ENUM)
        return parse_enum(p);
    if (p->kind == HD_TOKEN_NAME) {
        type = accept_named_type(p, seen);
    } else if (basic_kind(p->kind) != HD_TYPE_POISON) {
        type = hd_type_basic(p->sema->types, basic_kind(p->kind), HD_UNBOUND);
        hd_parser_advance(p);
    }
    if (type && p->kind == HD_TOKEN_LESS) {
        HdLoc loc = hd_parser_advance(p)->loc;
        type = hd_derive_vector(p->sema, loc, type, hd_parse_angle_argument(p));
        hd_parser_close_angle(p);
    }
    return type;
}

static unsigned specifier_of(int keyword)
{
    static const unsigned specifiers[] = {
        [HD_KEYWORD_STATIC] = HD_IS_STATIC,   [HD_KEYWORD_EXTERN] = HD_IS_EXTERN,
        [HD_KEYWORD_TYPEDEF] = HD_IS_TYPEDEF, [HD_KEYWORD_EXPORT] = HD_IS_EXPORT,
        [HD_KEYWORD_INLINE] = HD_IS_INLINE,   [HD_KEYWORD_NOINLINE] = HD_IS_NOINLINE,
        [HD_KEYWORD_TASK] = HD_IS_TASK,       [HD_KEYWORD_UNMASKED] = HD_IS_UNMASKED,
        [HD_KEYWORD_REGCALL] = HD_IS_REGCALL,
    };
    return (size_t)keyword < HD_COUNT(specifiers) ? specifiers[keyword] : 0;
}

static void parse_storage(HdParser *p, unsigned *specifiers)
{
    unsigned specifier = specifier_of(p->kind);
    const HdToken *token = hd_parser_advance(p);
    if (specifier == HD_IS_EXTERN && p->kind == HD_TOKEN_STRING) {
        if (strcmp(hd_parse_string(p), "C") != 0)
            hd_sema_error(p->sema, token[1].loc, "the only linkage supported is extern \"C\"");
        specifier = HD_IS_EXTERN_C;
    }
    unsigned exclusive = HD_IS_STATIC | HD_IS_EXTERN | HD_IS_EXTERN_C | HD_IS_TYPEDEF;
    if ((specifier & exclusive) && (*specifiers & exclusive & ~specifier))
        hd_sema_error(p->sema, token->loc, "only one of static, extern and typedef may be given");
    else
        *specifiers |= specifier;
}

static bool accept_specifier(HdParser *p, Specifiers *seen)
{
    if (p->kind == HD_KEYWORD_UNIFORM || p->kind == HD_KEYWORD_VARYING) {
        HdRate rate = p->kind == HD_KEYWORD_UNIFORM ? HD_UNIFORM : HD_VARYING;
        if (seen->rate != HD_UNBOUND && seen->rate != rate)
            hd_sema_error(p->sema, p->token->loc, "a type cannot be both uniform and varying");
        seen->rate = rate;
        hd_parser_advance(p);
    } else if (hd_parser_accept(p, HD_KEYWORD_SOA)) {
        if (seen->soa_width)
            hd_sema_error(p->sema, p->token[-1].loc, "soa may be given only once");
        hd_parser_expect(p, HD_TOKEN_LESS);
        seen->soa_width = hd_parse_angle_argument(p);
        hd_parser_close_angle(p);
    } else if (hd_parser_accept(p, HD_KEYWORD_CONST)) {
        seen->is_const = true;
    } else if (hd_parser_accept(p, HD_KEYWORD_SIGNED)) {
        seen->is_signed = true;
    } else if (hd_parser_accept(p, HD_KEYWORD_UNSIGNED)) {
        seen->is_unsigned = true;
    } else if (specifier_of(p->kind)) {
        parse_storage(p, &seen->declaration.specifiers);
    } else if (p->kind == HD_KEYWORD_VECTORCALL) {
        hd_sema_error(p->sema, hd_parser_advance(p)->loc,
                      "__vectorcall is for Windows, which is not supported");
    } else if (hd_parser_sees_attributes(p)) {
        hd_parse_attributes(p, &seen->declaration);
    } else {
        if (seen->declaration.type)
            return false;
        seen->declaration.type = accept_base_type(p, seen);
        if (!seen->declaration.type)
            return false;
        /* What stands on the line after a definition is the next declaration: a ';' is missing. */
        bool ends_definition = p->token[-1].kind == HD_TOKEN_RIGHT_BRACE &&
                               p->token[-1].loc.line != p->token->loc.line;
        return !ends_definition || p->kind == HD_KEYWORD_ATTRIBUTE;
    }
    return true;
}

static const HdType *apply_sign(HdParser *p, const Specifiers *seen)
{
    HdTypes *types = p->sema->types;
    const HdType *type = seen->declaration.type;

    const HdType *scalar = hd_type_without_vector(type);
    if (type->kind == HD_TYPE_POISON)
        return type;
    if (!hd_type_is_integer(scalar) || scalar->enumeration ||
        (seen->is_signed && (seen->is_unsigned || !hd_type_is_signed(scalar))))
        return hd_sema_error(p->sema, seen->declaration.loc, "'%s%s' cannot be %s",
                             seen->is_signed && seen->is_unsigned ? "unsigned " : "",
                             hd_type_name(types, type), seen->is_signed ? "signed" : "unsigned")
            ->type;
    if (seen->is_signed || !hd_type_is_signed(scalar))
        return type;
    /* Each unsigned kind follows its signed one. */
    scalar = hd_type_with_const(types, hd_type_basic(types, scalar->kind + 1, scalar->rate),
                                scalar->is_const);
    return type->kind == HD_TYPE_VECTOR ? hd_type_sequence(types, type->kind, scalar, type->count)
                                        : scalar;
}

static HdDeclaration parse_specifiers(HdParser *p, bool replaces_rate)
{
    Specifiers seen = {.declaration.loc = p->token->loc};
    hd_parser_enter(p);
    while (accept_specifier(p, &seen))
        ;
    hd_parser_leave(p);

    /* As in C89, qualifiers or `extern` alone mean int. */
    bool has_sign = seen.is_signed || seen.is_unsigned;
    if (!seen.declaration.type &&
        (has_sign || is_qualified(&seen) || (seen.declaration.specifiers & HD_IS_EXTERN)))
        seen.declaration.type = hd_type_basic(p->sema->types, HD_TYPE_INT32, HD_UNBOUND);
    const HdType *type = has_sign ? apply_sign(p, &seen) : seen.declaration.type;
    if (!type)
        type = hd_parser_expected(p, "a type")->type;
    type = hd_derive_rate(p->sema, seen.declaration.loc, type, seen.rate, replaces_rate);
    if (seen.soa_width)
        type = hd_derive_soa(p->sema, seen.declaration.loc, type, seen.soa_width);
    seen.declaration.type = seen.is_const ? hd_type_with_const(p->sema->types, type, true) : type;
    return seen.declaration;
}

HdDeclaration hd_parse_specifiers(HdParser *p)
{
    return parse_specifiers(p, false);
}

HdDeclaration hd_parse_type_specifiers(HdParser *p)
{
    return parse_specifiers(p, true);
}
