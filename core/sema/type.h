/* The language's types and their layout in memory. Types are interned: equal ones are one pointer.
 */
#ifndef HD_SEMA_TYPE_H
#define HD_SEMA_TYPE_H

#include "base/diagnostics.h"

/* Unbound types appear only in struct members and typedefs, and inside the parser. Dependent ones
 * appear only in a template's pattern. */
typedef enum HdRate { HD_UNBOUND, HD_UNIFORM, HD_VARYING, HD_DEPENDENT } HdRate;

typedef enum HdTypeKind {
    HD_TYPE_POISON,
    HD_TYPE_VOID,
    /* Arithmetic types, from the least general to the most. */
    HD_TYPE_BOOL,
    HD_TYPE_INT8,
    HD_TYPE_UINT8,
    HD_TYPE_INT16,
    HD_TYPE_UINT16,
    HD_TYPE_INT32,
    HD_TYPE_UINT32,
    HD_TYPE_FLOAT16, /* ISPC's manual has it before int32, but its compiler and tests do not */
    HD_TYPE_FLOAT,
    HD_TYPE_INT64,
    HD_TYPE_UINT64,
    HD_TYPE_DOUBLE,
    HD_TYPE_ENUM, /* an unsigned 32-bit integer */
    HD_TYPE_POINTER,
    HD_TYPE_REFERENCE, /* held as a uniform pointer; no expression has this type */
    HD_TYPE_ARRAY,
    HD_TYPE_VECTOR, /* float<3> */
    HD_TYPE_STRUCT,
    HD_TYPE_FUNCTION,
} HdTypeKind;

typedef struct HdType HdType;

typedef struct HdMember {
    const char *name;
    HdLoc loc;
    const HdType *type; /* as declared, so perhaps unbound: see hd_type_member */
    uint32_t alignment; /* from an attribute, or 0 */
} HdMember;

/* What all rates of one struct share. */
typedef struct HdRecord {
    const char *name; /* never NULL: an anonymous struct is given one */
    HdLoc loc;
    bool is_complete;
    bool is_damaged;    /* a syntax error may have cost it members */
    uint32_t depth;     /* of the structs and arrays that it holds by value */
    uint32_t breadth;   /* its members, with those of the structs that it holds by value */
    uint32_t alignment; /* from an attribute, or 0 */
    HD_LIST(HdMember) members;
    HdMap positions; /* interned name -> one more than its index in `members` */
    /* soa<N> S is a struct of its own, whose members are arrays of N of those of S. */
    unsigned soa_width;
    struct HdRecord *plain;         /* S */
    HD_LIST(const HdType *) blocks; /* of S: those made so far */
} HdRecord;

/* How many bits of a pointer say which element of an soa block it means. */
enum { HD_SOA_SLOT_BITS = 12 };

typedef struct HdEnumerator {
    const char *name;
    uint32_t value;
} HdEnumerator;

typedef struct HdEnum {
    const char *name; /* never NULL */
    HdLoc loc;
    HD_LIST(HdEnumerator) enumerators;
    size_t position; /* from 1, of the template parameter that it stands in for; otherwise 0 */
} HdEnum;

struct HdType {
    HdTypeKind kind;
    HdRate rate; /* an array or a vector has the rate and constness of its element */
    bool is_const;
    bool is_task;     /* of a function */
    bool is_unmasked; /* of a function that is passed no mask: unmasked, or extern "C" */
    /* What is pointed at, referred to or repeated; a function's result. */
    const HdType *element;
    /* Elements of an array (0 if unsized) or a vector; parameters of a function. */
    uint64_t count;
    const HdType *const *parameters; /* arrays have decayed to uniform pointers */
    HdRecord *record;
    HdEnum *enumeration;
    uint32_t weight; /* the number of types in its written form, counting a struct as one */
};

/* The table that interns a unit's types. */
typedef struct HdTypes HdTypes;

HdTypes *hd_types_new(HdArena *arena);
/* The one type with these fields. Nothing is checked: sema/sema.h has the checked constructors. */
const HdType *hd_type_intern(HdTypes *types, HdType fields);

/* Poison, void, or an arithmetic type. The first two are always uniform. */
const HdType *hd_type_basic(HdTypes *types, HdTypeKind kind, HdRate rate);
const HdType *hd_type_pointer(HdTypes *types, const HdType *element, HdRate rate);
/* Changes a pointer's own rate, not its element's; for an array or vector, the element's. */
const HdType *hd_type_with_rate(HdTypes *types, const HdType *type, HdRate rate);
const HdType *hd_type_with_const(HdTypes *types, const HdType *type, bool is_const);
/* Gives `rate` to a type that has none yet. */
const HdType *hd_type_bind(HdTypes *types, const HdType *type, HdRate rate);
/* An array or a vector. */
const HdType *hd_type_sequence(HdTypes *types, HdTypeKind kind, const HdType *element,
                               uint64_t count);
/* A member's type inside this struct type: unbound members take the struct's rate. */
const HdType *hd_type_member(HdTypes *types, const HdType *structure, size_t index);
/* N for soa<N> S, and 0 for any other type. */
unsigned hd_type_soa_width(const HdType *type);
/* uniform S, for soa<N> S. */
const HdType *hd_type_soa_element(HdTypes *types, const HdType *block);

bool hd_type_points_to_soa(const HdType *type);
/* A short vector's element; any other type itself. */
const HdType *hd_type_without_vector(const HdType *type);
bool hd_type_is_float(const HdType *type);
bool hd_type_is_integer(const HdType *type);   /* enums count, bool does not */
bool hd_type_is_signed(const HdType *type);    /* a signed integer */
bool hd_type_is_aggregate(const HdType *type); /* an array, a vector or a struct */
bool hd_type_is_number(const HdType *type);    /* arithmetic or an enum */
bool hd_type_is_scalar(const HdType *type);    /* a number or a pointer */
/* The bytes in one lane of a scalar or a reference. */
unsigned hd_type_scalar_size(const HdType *type);
/* Whether any part of the object itself has a value for each lane. */
bool hd_type_holds_varying(HdTypes *types, const HdType *type);
/* Whether any part of it has one value for the whole gang. */
bool hd_type_holds_uniform(HdTypes *types, const HdType *type);

/* Layout is C's. A varying scalar is `width` uniform ones in a row, aligned to that whole size,
 * and a bool is a byte. Array and vector elements lie their own size apart. As in ISPC, a uniform
 * vector is padded to a power of two elements, at least four, and aligned to its size. Each call is
 * O(1) after the first for that type and width. */
uint64_t hd_type_size(HdTypes *types, const HdType *type, unsigned width);
uint64_t hd_type_alignment(HdTypes *types, const HdType *type, unsigned width);
/* The most that `aligned` attributes in the type ask for, or 0. */
uint32_t hd_type_asked_alignment(HdTypes *types, const HdType *type);
uint64_t hd_type_member_offset(HdTypes *types, const HdType *structure, size_t index,
                               unsigned width);

/* The type as a programmer writes it, such as "const uniform float * varying". */
const char *hd_type_name(HdTypes *types, const HdType *type);

#endif
