/* What the parser's files share.
 *
 * After a syntax error the parser is "lost": it sees only the end of the input and says nothing, so
 * every rule returns by itself. The enclosing statement or declaration then recovers. */
#ifndef HD_PARSE_GRAMMAR_H
#define HD_PARSE_GRAMMAR_H

#include "parse/parser.h"
#include "sema/sema.h"

/* Those that can start a declaration come first, from VOID to ATTRIBUTE. */
/* clang-format off */
#define HD_KEYWORDS(X)                                                                             \
    X(VOID, "void") X(BOOL, "bool") X(INT8, "int8") X(INT16, "int16") X(INT, "int")                \
    X(INT32, "int32") X(INT64, "int64") X(FLOAT16, "float16") X(FLOAT, "float")                    \
    X(DOUBLE, "double") X(STRUCT, "struct") X(ENUM, "enum") X(SIGNED, "signed")                    \
    X(UNSIGNED, "unsigned") X(CONST, "const") X(UNIFORM, "uniform") X(VARYING, "varying")          \
    X(STATIC, "static") X(EXTERN, "extern") X(TYPEDEF, "typedef") X(EXPORT, "export")              \
    X(INLINE, "inline") X(NOINLINE, "noinline") X(TASK, "task") X(UNMASKED, "unmasked")            \
    X(REGCALL, "__regcall") X(VECTORCALL, "__vectorcall") X(DECLSPEC, "__declspec")                \
    X(SOA, "soa") X(ATTRIBUTE, "__attribute__")                                                    \
    X(IF, "if") X(CIF, "cif") X(ELSE, "else") X(FOR, "for") X(CFOR, "cfor") X(WHILE, "while")      \
    X(CWHILE, "cwhile") X(DO, "do") X(CDO, "cdo") X(FOREACH, "foreach")                            \
    X(FOREACH_TILED, "foreach_tiled") X(FOREACH_ACTIVE, "foreach_active")                          \
    X(FOREACH_UNIQUE, "foreach_unique") X(SWITCH, "switch") X(CASE, "case") X(DEFAULT, "default")  \
    X(BREAK, "break") X(CONTINUE, "continue") X(RETURN, "return") X(LAUNCH, "launch")              \
    X(SYNC, "sync") X(SIZEOF, "sizeof") X(TRUE, "true") X(FALSE, "false") X(NULL_POINTER, "NULL")  \
    X(OPERATOR, "operator") X(REFLECT, "__nvvm_reflect") X(PRINT, "print") X(ASSERT, "assert")     \
    X(GOTO, "goto") X(NEW, "new") X(DELETE, "delete")                                              \
    X(TEMPLATE, "template") X(TYPENAME, "typename")                                                \
    /* From here on, reserved but not supported. */                                                \
    X(INVOKE_SYCL, "invoke_sycl")
/* clang-format on */

/* These extend HdTokenKind: to the parser, a token's kind is an int that may be either. */
enum {
    HD_BEFORE_KEYWORDS = 127,
#define HD_KEYWORD_KIND(name, spelling) HD_KEYWORD_##name,
    HD_KEYWORDS(HD_KEYWORD_KIND)
#undef HD_KEYWORD_KIND
};

typedef struct HdParser {
    const HdLexContext *context;
    HdSema *sema;
    HdMap keywords;
    const HdLibrary *library;
    HdMap library_bodies; /* HdFunction -> the text of its body */

    const HdToken *token;
    int kind; /* of `token`, or HD_TOKEN_END while lost */
    bool is_lost;
    bool has_stopped;   /* lost for good */
    bool has_odd_brace; /* so after a syntax error, nobody can tell where a block ends */
    unsigned depth;
    int unroll_copies; /* the product of the counts of the pragmas round this statement, or 0 */
} HdParser;

/* cursor.c */

void hd_parser_add_keywords(HdParser *p);
void hd_parser_seek(HdParser *p, const HdToken *token);
/* The kind of a token after the current one. */
int hd_parser_peek(const HdParser *p, size_t ahead);
/* Returns the token that it passed. */
const HdToken *hd_parser_advance(HdParser *p);
bool hd_parser_accept(HdParser *p, int kind);
bool hd_parser_expect(HdParser *p, int kind);
/* NULL after an error. */
const char *hd_parser_expect_name(HdParser *p, const char *what);
/* Reports that the current token is not `what`, and becomes lost. Returns poison. */
HdExpr *hd_parser_expected(HdParser *p, const char *what);
/* For after an error that would be followed by many more. */
void hd_parser_stop(HdParser *p);
/* If lost, skips the rest of the statement or declaration that began at `start`. */
void hd_parser_recover(HdParser *p, const HdToken *start);
/* Every recursive rule is bracketed by these. Past the limit, the parser stops. */
void hd_parser_enter(HdParser *p);
void hd_parser_leave(HdParser *p);

/* Reads other tokens, then goes back to what the first call returned. */
typedef struct HdDetour {
    const HdToken *token;
    bool was_lost;
} HdDetour;

HdDetour hd_parser_begin_detour(HdParser *p, const HdToken *tokens);
/* A detour through text, all of which is said to be at `loc`. */
HdDetour hd_parser_begin_text(HdParser *p, HdLoc loc, const char *text);
void hd_parser_end_detour(HdParser *p, HdDetour detour);

/* literals.c */

HdExpr *hd_parse_number(HdParser *p);
/* Adjacent strings, joined and without their escapes. "" after an error. */
const char *hd_parse_string(HdParser *p);

/* expressions.c */

HdExpr *hd_parse_expression(HdParser *p);
HdExpr *hd_parse_assignment(HdParser *p);
/* An expression that stops before any '>' outside parentheses. */
HdExpr *hd_parse_angle_argument(HdParser *p);
HdExpr *hd_parse_initializer(HdParser *p);
/* "operator" and its symbol, as one name; NULL after an error. */
const char *hd_parse_operator_name(HdParser *p);

/* specifiers.c */

/* Whether a declaration or a type starts `ahead` tokens from here. */
bool hd_parser_sees_type(HdParser *p, size_t ahead);
/* Gives all of a declaration but what its declarator adds. */
HdDeclaration hd_parse_specifiers(HdParser *p);
/* The same for a type's name or a member, where `uniform` or `varying` replaces a typedef's rate.
 */
HdDeclaration hd_parse_type_specifiers(HdParser *p);

/* attributes.c */

bool hd_parser_sees_attributes(const HdParser *p);
void hd_parse_attributes(HdParser *p, HdDeclaration *declaration);

/* declarators.c */

/* The name is NULL if the declarator is abstract, which is an error if `needs_name`. */
HdDeclaration hd_parse_declarator(HdParser *p, const HdDeclaration *specifiers, bool needs_name);
/* Whether what follows a variable's declarator cannot continue the declaration. */
bool hd_parser_is_cut_off(const HdParser *p);
/* Reports storage classes and the like, which `what` cannot have. */
void hd_parser_forbid_storage(HdParser *p, const HdDeclaration *declaration, const char *what);
const HdType *hd_parse_type_name(HdParser *p);

/* declarations.c */

/* Local variables are added to `block`, which is NULL outside a function. Returns the last
 * function declared, or NULL. */
HdFunction *hd_parse_declaration(HdParser *p, HdStmt *block);
void hd_parse_function_body(HdParser *p, HdFunction *function);
void hd_parse_file(HdParser *p);

/* templates.c */

/* Takes a '>', or half of a '>>'. */
void hd_parser_close_angle(HdParser *p);
HdTemplateArguments hd_parse_template_arguments(HdParser *p);
/* A name that was just passed, with its template arguments if it has any. */
HdExpr *hd_parse_name_use(HdParser *p, HdLoc loc, const char *name);
void hd_parse_template(HdParser *p);
HdDeclaration hd_parser_read_head(void *parser, const HdToken *tokens);
/* Gives a wanted instance its body, if its template has one. */
void hd_parse_instance(HdParser *p, HdFunction *function);

/* statements.c */

HdStmt *hd_parse_block(HdParser *p);

#endif
