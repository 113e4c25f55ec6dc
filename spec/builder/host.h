/* What the builder's test host shares: its cases, and short names for calls on `b`. */
#ifndef SPEC_BUILDER_HOST_H
#define SPEC_BUILDER_HOST_H

#include "heddle/builder.h"

typedef struct Case {
    const char *name;
    HdBuild *build; /* `user` points at an int from the command line */
} Case;

/* Each ends with a NULL name. */
extern const Case pairs[], graphs[], misuses[];

static inline unsigned roll_from(uint32_t *state, size_t sides)
{
    *state = *state * 1664525 + 1013904223;
    return (unsigned)((*state >> 8) % sides);
}

#define NONE ((HdNode){0})
#define LIST(Type, ...) (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}) / sizeof(Type)
#define T(spelling) hd_build_type(b, spelling)
#define N(name) hd_build_name(b, name)
#define I(value) hd_build_int(b, value)
#define F(value) hd_build_float(b, value)
#define OP(left, op, right) hd_build_binary(b, left, #op, right)
#define AT(sequence, index) hd_build_index(b, sequence, index)
#define DOT(whole, name) hd_build_member(b, whole, name)
#define CALL(name, ...) hd_build_call(b, N(name), LIST(HdNode, __VA_ARGS__))
#define BRACES(...) hd_build_list(b, LIST(HdNode, __VA_ARGS__))
#define LET(type, name, value) hd_build_variable(b, name, 0, T(type), value)
#define SET(place, op, value) hd_build_assign(b, place, #op, value)
#define FUNCTION(flags, result, name, ...)                                                         \
    hd_build_function(b, name, flags, T(result), LIST(HdField, __VA_ARGS__))
#define FOREACH(name, end) hd_build_foreach(b, &(HdBuiltRange){name, I(0), end}, 1, false)
#define END hd_build_end(b)

/* Opens "export void run(uniform int x[], uniform int n)". */
static inline void open_run(HdBuilder *b)
{
    FUNCTION(HD_BUILD_EXPORT, "void", "run", {"x", T("uniform int[]")}, {"n", T("uniform int")});
}

#endif
