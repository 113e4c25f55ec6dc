/* Function templates.
 *
 * A template keeps its text, which the parser reads once as a pattern, with stand-ins for the
 * parameters, and again for each instance, with their arguments. An instance's signature is read
 * when it becomes a candidate for a call; its body only if it is used, after the whole file. */
#ifndef HD_SEMA_TEMPLATE_H
#define HD_SEMA_TEMPLATE_H

#include "sema/sema.h"

typedef struct HdTemplateParameter {
    const char *name; /* NULL if it has none */
    HdLoc loc;
    const HdType *type; /* of a value; NULL for a typename */
} HdTemplateParameter;

typedef HD_LIST(HdTemplateParameter) HdTemplateParameters;

/* One declaration of a template. */
typedef struct HdTemplateText {
    HdTemplateParameters parameters;
    const struct HdToken *tokens; /* from the specifiers on */
    size_t head_size, size;       /* in tokens, without the body and with it */
    size_t horizon;               /* it sees the names whose `serial` is at most this */
} HdTemplateText;

typedef struct HdTemplate {
    HdDeclaration pattern;
    HdTemplateText first, definition; /* the latter has no tokens until there is a body */
    bool is_library;
    const char *rejection; /* why the signature was wrong for the last call, or NULL */
    HdMap instances;       /* interned arguments -> HdFunction */
} HdTemplate;

/* Between these two, the parameters are in scope as stand-ins. */
void hd_pattern_open(HdSema *sema, HdTemplateParameters parameters);
void hd_declare_template(HdSema *sema, const HdDeclaration *pattern, HdTemplateText text,
                         bool is_definition);

bool hd_name_is_template(HdSema *sema, const char *name);
HdTemplateArgument hd_template_type_argument(HdSema *sema, const HdType *type);
HdTemplateArgument hd_template_value_argument(HdSema *sema, HdExpr *value);
/* name<arguments>, where the name is a template's. */
HdExpr *hd_expr_template(HdSema *sema, HdLoc loc, const char *name, HdTemplateArguments arguments);

/* template <> declaration. NULL after an error. */
HdFunction *hd_declare_specialization(HdSema *sema, const HdDeclaration *declaration,
                                      HdTemplateArguments arguments, bool is_definition);
/* template declaration; */
void hd_declare_instantiation(HdSema *sema, const HdDeclaration *declaration,
                              HdTemplateArguments arguments);

/* Readies an instance in `wanted` for hd_function_open. Returns the text that ends with its body,
 * or NULL if it needs none from its template. */
const HdTemplateText *hd_instance_enter(HdSema *sema, HdFunction *function);
void hd_instance_take_head(HdSema *sema, HdFunction *function, const HdDeclaration *head);

#endif
