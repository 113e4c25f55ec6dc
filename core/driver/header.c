/* Writes a header that can stand in for ISPC's: the namespace, the names of types and their guard
 * macros are the same, so headers from both compilers can meet in one file. */
#include "driver/header.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* Typedefs of function pointers can name a type that takes exponential space to spell out. */
enum { LARGEST_SCRATCH = 256 << 20 };

typedef struct Writer {
    HdArena arena;
    const HdUnit *unit;
    HdNames names;
    HdMap declared, defined;           /* sets of interned tags */
    HD_LIST(const HdType *) mentioned; /* structs, each of which will be defined */
    HdText declarations, definitions;
    bool has_several_targets, is_family;
    HdMap exported; /* a set of interned names */
    bool is_cpp;    /* C has a pointer where C++ has a reference */
} Writer;

static const char *const scalar_names[] = {
    [HD_TYPE_VOID] = "void",        [HD_TYPE_BOOL] = "bool",     [HD_TYPE_INT8] = "int8_t",
    [HD_TYPE_UINT8] = "uint8_t",    [HD_TYPE_INT16] = "int16_t", [HD_TYPE_UINT16] = "uint16_t",
    [HD_TYPE_FLOAT16] = "_Float16", [HD_TYPE_INT32] = "int32_t", [HD_TYPE_UINT32] = "uint32_t",
    [HD_TYPE_FLOAT] = "float",      [HD_TYPE_INT64] = "int64_t", [HD_TYPE_UINT64] = "uint64_t",
    [HD_TYPE_DOUBLE] = "double",
};

/* Words that a kernel may use as names, and C or C++ may not. */
static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const_cast consteval constexpr constinit decltype"
    " dynamic_cast explicit friend long mutable namespace noexcept not not_eq nullptr or or_eq"
    " private protected public register reinterpret_cast requires restrict short static_assert"
    " static_cast this thread_local throw try typeid typeof union using virtual volatile wchar_t"
    " xor xor_eq ";

static const char *declare(Writer *writer, const HdType *type, const char *declarator,
                           bool needs_size);

static const char *identifier(Writer *writer, const char *name)
{
    bool is_reserved = strstr(reserved_words, hd_format(&writer->arena, " %s ", name));
    return is_reserved ? hd_format(&writer->arena, "%s_", name) : name;
}

/* Returns whether the tag is new to the set. */
static bool add_tag(Writer *writer, HdMap *set, const char *tag)
{
    tag = hd_intern_string(&writer->arena, &writer->names, tag);
    bool is_new = !hd_map_get(set, tag);
    hd_map_put(&writer->arena, set, tag, tag);
    return is_new;
}

static void define(Writer *writer, const char *kind, const char *tag, const char *definition)
{
    hd_text_printf(&writer->definitions,
                   "#ifndef __ISPC_%s_%s__\n#define __ISPC_%s_%s__\n%s;\n#endif\n\n", kind, tag,
                   kind, tag, definition);
}

/* Nothing for 0. */
static const char *aligned_to(Writer *writer, uint64_t bytes)
{
    return bytes ? hd_format(&writer->arena, " __attribute__((aligned(%" PRIu64 ")))", bytes) : "";
}

static const char *aligned(Writer *writer, const HdType *type)
{
    return aligned_to(writer, hd_type_alignment(writer->unit->types, type, writer->unit->width));
}

static const char *use_enum(Writer *writer, const HdEnum *enumeration)
{
    const char *tag = identifier(writer, enumeration->name);
    if (add_tag(writer, &writer->defined, tag)) {
        HdText text = {.arena = &writer->arena};
        hd_text_printf(&text, "enum %s {", tag);
        HD_EACH (i, enumeration->enumerators) {
            const HdEnumerator *item = &enumeration->enumerators.items[i];
            hd_text_printf(&text, "%s\n    %s = %" PRId32, i ? "," : "",
                           identifier(writer, item->name), (int32_t)item->value);
        }
        hd_text_printf(&text, "\n}");
        define(writer, "ENUM", tag, text.bytes);
    }
    return hd_format(&writer->arena, "enum %s", tag);
}

static const char *use_vector(Writer *writer, const HdType *type)
{
    HdTypeKind kind = type->element->kind;
    const char *element = scalar_names[kind == HD_TYPE_ENUM ? HD_TYPE_UINT32 : kind];
    const char *tag = hd_format(&writer->arena, "%s%" PRIu64, element, type->count);
    if (add_tag(writer, &writer->defined, tag))
        define(writer, "VECTOR", tag,
               hd_format(&writer->arena, "struct %s { %s v[%" PRIu64 "]; }%s", tag, element,
                         type->count, aligned(writer, type)));
    return hd_format(&writer->arena, "struct %s", tag);
}

/* Whether C would align the type as one lane, where the kernel aligns it as the whole gang. */
static bool is_lane_array(const HdType *type)
{
    while (type->kind == HD_TYPE_ARRAY)
        type = type->element;
    return type->rate == HD_VARYING && type->kind != HD_TYPE_STRUCT;
}

static void define_struct(Writer *writer, const HdType *type, const char *tag)
{
    HdText text = {.arena = &writer->arena};
    hd_text_printf(&text, "struct %s {\n", tag);
    HD_EACH (i, type->record->members) {
        const HdType *member = hd_type_member(writer->unit->types, type, i);
        /* A const member would take the constructor and assignment from a C++ struct. */
        const char *name = identifier(writer, type->record->members.items[i].name);
        const char *declaration =
            declare(writer, hd_type_with_const(writer->unit->types, member, false), name, true);
        const char *attributes =
            hd_format(&writer->arena, "%s%s", is_lane_array(member) ? aligned(writer, member) : "",
                      aligned_to(writer, type->record->members.items[i].alignment));
        if (member->kind == HD_TYPE_REFERENCE) {
            name = hd_format(&writer->arena, "&%s", name);
            hd_text_printf(&text, "#ifdef __cplusplus\n    %s%s;\n#else\n    %s%s;\n#endif\n",
                           declare(writer, member->element, name, false), attributes, declaration,
                           attributes);
        } else {
            hd_text_printf(&text, "    %s%s;\n", declaration, attributes);
        }
    }
    hd_text_printf(&text, "}%s", aligned_to(writer, type->record->alignment));
    define(writer, "STRUCT", tag, text.bytes);
}

/* A struct behind a pointer is defined later, so a chain of pointers is no recursion. */
static const char *use_struct(Writer *writer, const HdType *type, bool needs_size)
{
    const char *tag = identifier(writer, type->record->name);
    if (type->rate == HD_VARYING)
        tag = hd_format(&writer->arena, "v%u_varying_%s", writer->unit->width, tag);
    if (add_tag(writer, &writer->declared, tag)) {
        hd_text_printf(&writer->declarations, "struct %s;\n", tag);
        hd_push(&writer->arena, &writer->mentioned, type);
    }
    if (needs_size && type->record->is_complete && add_tag(writer, &writer->defined, tag))
        define_struct(writer, type, tag);
    return hd_format(&writer->arena, "struct %s", tag);
}

/* Appends [...] or (...), which bind more tightly than a pointer's star. */
static const char *add_suffix(Writer *writer, const char *declarator, const char *suffix)
{
    if (*declarator == '*' || *declarator == '&')
        return hd_format(&writer->arena, "(%s)%s", declarator, suffix);
    return hd_format(&writer->arena, "%s%s", declarator, suffix);
}

static const char *add_dimension(Writer *writer, const char *declarator, uint64_t count)
{
    return add_suffix(writer, declarator, hd_format(&writer->arena, "[%" PRIu64 "]", count));
}

/* What has a layout for each target cannot be named in a prototype that serves them all. */
static const char *declare_passed(Writer *writer, const HdType *type, const char *declarator)
{
    const char *declaration = declare(writer, type, declarator, false);
    const HdType *data = type;
    while (data->kind == HD_TYPE_POINTER || data->kind == HD_TYPE_REFERENCE ||
           data->kind == HD_TYPE_ARRAY)
        data = data->element;
    if (!writer->has_several_targets || data == type || data->rate != HD_VARYING ||
        data->kind == HD_TYPE_VOID || data->kind == HD_TYPE_FUNCTION)
        return declaration;
    return hd_format(&writer->arena, "%svoid *%s", type->element->is_const ? "const " : "",
                     declarator);
}

/* `named` may be NULL. */
static const char *declare_function(Writer *writer, const HdType *type, const char *declarator,
                                    const HdVariables *named)
{
    HdText list = {.arena = &writer->arena};
    hd_text_printf(&list, "(%s", type->count ? "" : "void");
    for (size_t i = 0; i < type->count; i++) {
        const char *name = named && i < named->count ? named->items[i]->name : "";
        name = identifier(writer, name);
        const char *parameter = named ? declare_passed(writer, type->parameters[i], name)
                                      : declare(writer, type->parameters[i], name, false);
        hd_text_printf(&list, "%s%s", i ? ", " : "", parameter);
    }
    hd_text_printf(&list, ")");
    const HdType *result = hd_type_with_const(writer->unit->types, type->element, false);
    declarator = add_suffix(writer, declarator, list.bytes);
    /* C cannot return an array, and only kernels call through such a pointer. */
    if (is_lane_array(result) && result->kind != HD_TYPE_VOID)
        return hd_format(&writer->arena, "void %s", declarator);
    return named ? declare_passed(writer, result, declarator)
                 : declare(writer, result, declarator, false);
}

/* Wraps a declarator in a type, from the inside out, and defines what the type needs. */
static const char *declare(Writer *writer, const HdType *type, const char *declarator,
                           bool needs_size)
{
    HdArena *arena = &writer->arena;
    if (arena->total > LARGEST_SCRATCH)
        return "";
    bool has_lanes = type->rate == HD_VARYING;
    const char *constness = type->is_const ? "const " : "";
    const char *base;
    switch (type->kind) {
    case HD_TYPE_FUNCTION:
        return declare_function(writer, type, declarator, NULL);
    case HD_TYPE_REFERENCE:
        declarator = hd_format(arena, "%c%s", writer->is_cpp ? '&' : '*', declarator);
        return declare(writer, type->element, declarator, false);
    case HD_TYPE_POINTER:
        if (has_lanes)
            declarator = add_dimension(writer, declarator, writer->unit->width);
        return declare(writer, type->element, hd_format(arena, "*%s%s", constness, declarator),
                       false);
    case HD_TYPE_ARRAY:
        /* A member of no length is [0], as [] must come last, in the outermost struct. */
        declarator = type->count || needs_size ? add_dimension(writer, declarator, type->count)
                                               : add_suffix(writer, declarator, "[]");
        return declare(writer, type->element, declarator, true);
    case HD_TYPE_VECTOR:
        if (has_lanes)
            return declare(writer, type->element, add_dimension(writer, declarator, type->count),
                           true);
        base = use_vector(writer, type);
        break;
    case HD_TYPE_STRUCT:
        base = use_struct(writer, type, needs_size);
        break;
    default:
        if (has_lanes && type->kind != HD_TYPE_VOID)
            declarator = add_dimension(writer, declarator, writer->unit->width);
        base = type->kind == HD_TYPE_ENUM ? use_enum(writer, type->enumeration)
                                          : scalar_names[type->kind];
    }
    return hd_format(arena, "%s%s%s%s", constness, base, *declarator ? " " : "", declarator);
}

static const char *prototype(Writer *writer, const HdFunction *function, bool is_cpp)
{
    writer->is_cpp = is_cpp;
    const char *name = writer->is_family
                           ? hd_format(&writer->arena, "*%s", identifier(writer, function->name))
                           : function->name;
    const char *text = declare_function(writer, function->type, name, &function->parameters);
    writer->is_cpp = false;
    return hd_format(&writer->arena, "%s%s;\n", writer->is_family ? "    " : "extern ", text);
}

/* A launcher's own names start with "hd_", and a parameter's must not hide them. */
static const char *launcher_parameter(Writer *writer, const HdFunction *function, size_t index)
{
    const char *name = function->parameters.items[index]->name;
    if (!*name || !strncasecmp(name, "hd_", strlen("hd_")) || !strcmp(name, "NULL"))
        return hd_format(&writer->arena, "hd_argument%zu", index + 1);
    return identifier(writer, name);
}

static const char *launcher(Writer *writer, const HdFunction *function, bool is_cpp)
{
    HdText head = {.arena = &writer->arena}, body = head, addresses = head;
    hd_text_printf(&head, "static inline bool %s_launch(const HdGpuLaunch *hd_launch",
                   function->name);
    hd_text_printf(&body, "{\n");
    writer->is_cpp = is_cpp;
    HD_EACH (i, function->parameters) {
        const HdType *type = function->type->parameters[i];
        const char *name = launcher_parameter(writer, function, i);
        hd_text_printf(&head, ", %s", declare(writer, type, name, true));
        if (is_cpp && type->kind == HD_TYPE_REFERENCE) {
            hd_text_printf(&body, "    const void *hd_address%zu = &%s;\n", i + 1, name);
            name = hd_format(&writer->arena, "hd_address%zu", i + 1);
        }
        hd_text_printf(&addresses, "%s&%s", i ? ", " : "", name);
    }
    writer->is_cpp = false;
    const HdType *result = hd_type_with_const(writer->unit->types, function->type->element, false);
    bool has_result = result->kind != HD_TYPE_VOID;
    if (has_result)
        hd_text_printf(&head, ", %s", declare(writer, result, "*hd_result", true));
    if (addresses.size)
        hd_text_printf(&body, "    const void *hd_arguments[] = {%s};\n", addresses.bytes);
    return hd_format(
        &writer->arena, "%s)\n%s    return hd_gpu_launch(hd_launch, \"%s\", %s, %zu, %s);\n}\n",
        head.bytes, body.bytes, function->name, addresses.size ? "hd_arguments" : "NULL",
        function->parameters.count, has_result ? "hd_result, sizeof *hd_result" : "NULL, 0");
}

static void write_exports(Writer *writer, HdText *text, bool is_for_gpu)
{
    const char *(*spell)(Writer *, const HdFunction *, bool) = is_for_gpu ? launcher : prototype;
    HD_EACH (i, writer->unit->functions) {
        const HdFunction *function = writer->unit->functions.items[i];
        if (function->linkage != HD_LINKAGE_EXPORT && function->linkage != HD_LINKAGE_C)
            continue;
        if (is_for_gpu && (function->linkage == HD_LINKAGE_C || !function->body))
            continue;
        if (writer->is_family && function->linkage == HD_LINKAGE_EXPORT && !function->body)
            continue;
        /* C comes first, so that struct definitions are spelled for both languages. The host
         * declares its extern "C" functions itself, but needs their types. */
        const char *for_c = spell(writer, function, false);
        if (function->linkage == HD_LINKAGE_C ||
            !add_tag(writer, &writer->exported, function->name))
            continue;
        const char *for_cpp = spell(writer, function, true);
        if (is_for_gpu && text->size)
            hd_text_printf(text, "\n");
        if (!strcmp(for_c, for_cpp))
            hd_text_printf(text, "%s", for_c);
        else
            hd_text_printf(text, "#ifdef __cplusplus\n%s#else\n%s#endif\n", for_cpp, for_c);
    }
}

static bool is_name_character(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool hd_is_identifier(const char *text)
{
    const char *end = text;
    while (is_name_character(*end))
        end++;
    return !*end && *text > '9';
}

static bool can_name_member(Writer *writer, const char *key)
{
    static const char other_words[] =
        " NULL _Alignas _Alignof _Atomic _Bool _Complex _Generic _Imaginary _Noreturn"
        " _Static_assert _Thread_local bool break case const continue default delete do double else"
        " enum export extern false float for goto if inline int int32_t linux new operator return"
        " signed sizeof static struct switch template true typedef typename unix unsigned void"
        " while ";
    return hd_is_identifier(key) && identifier(writer, key) == key &&
           !strstr(other_words, hd_format(&writer->arena, " %s ", key));
}

/* A key that cannot name a member is given one that does, and is quoted in a comment. */
static void write_key(Writer *writer, HdText *text, HdMap *members, const char *key)
{
    if (can_name_member(writer, key)) {
        hd_text_printf(text, "    int32_t %s;\n", key);
        return;
    }
    HdText member = {.arena = &writer->arena}, quoted = member;
    hd_text_printf(&member, "key_");
    hd_text_printf(&quoted, "\"");
    for (const char *c = key; *c; c++) {
        hd_text_append(&member, is_name_character(*c) ? c : "_", 1);
        if (is_name_character(*c) || strchr(" +-.:=", *c))
            hd_text_append(&quoted, c, 1);
        else
            hd_text_printf(&quoted, "\\%03o", (unsigned char)*c);
    }
    while (!add_tag(writer, members, member.bytes))
        hd_text_printf(&member, "_");
    hd_text_printf(text, "    int32_t %s; /* %s\" */\n", member.bytes, quoted.bytes);
}

static void write_family(Writer *writer, HdText *text, const HdFamily *family)
{
    const char *name = family->name;
    HdMap members = {0};
    for (size_t i = 0; i < family->key_count; i++)
        add_tag(writer, &members, family->keys[i]);
    hd_text_printf(text, "struct %s_keys {\n", name);
    for (size_t i = 0; i < family->key_count; i++)
        write_key(writer, text, &members, family->keys[i]);
    hd_text_printf(text, "};\n\nstruct %s_variant {\n", name);
    write_exports(writer, text, false);
    hd_text_printf(text,
                   "};\n\n/* NULL for a combination that was not built. */\n"
                   "extern const struct %s_variant *%s_pick(const struct %s_keys *keys);\n",
                   name, name, name);
}

#define IF_EXTERN_C                                                                                \
    "#if defined(__cplusplus) && (!defined(__ISPC_NO_EXTERN_C) || !__ISPC_NO_EXTERN_C)\n"

HdBytes hd_write_header(HdArena *arena, HdDiagnostics *diagnostics, const HdUnit *const *units,
                        size_t count, const HdFamily *family, bool is_for_gpu)
{
    Writer writer = {.is_family = family != NULL, .has_several_targets = count > 1};
    writer.declarations.arena = writer.definitions.arena = &writer.arena;
    HdText prototypes = {.arena = &writer.arena};
    for (size_t i = 0; i < count; i++) {
        writer.unit = units[i];
        writer.mentioned.count = 0;
        if (family)
            write_family(&writer, &prototypes, family);
        else
            write_exports(&writer, &prototypes, is_for_gpu);
        HD_EACH (j, writer.mentioned)
            use_struct(&writer, writer.mentioned.items[j], true);
    }

    HdText text = {.arena = arena};
    if (writer.arena.total > LARGEST_SCRATCH) {
        hd_error(diagnostics, (HdLoc){0}, "the exported types are too large to write in a header");
    } else {
        hd_text_printf(&text,
                       "/* Written by Heddle. Edits will be lost. */\n"
                       "#pragma once\n\n"
                       "%s#include <stdint.h>\n\n"
                       "#ifdef __cplusplus\nnamespace ispc {\n"
                       "#else\n#include <stdbool.h>\n#endif\n\n",
                       is_for_gpu ? "#include <heddle/gpu.h>\n" : "");
        if (writer.declarations.size)
            hd_text_printf(&text, "%s\n", writer.declarations.bytes);
        if (writer.definitions.size)
            hd_text_printf(&text, "%s", writer.definitions.bytes);
        hd_text_printf(&text, IF_EXTERN_C "extern \"C\" {\n#endif\n\n");
        if (prototypes.size)
            hd_text_printf(&text, "%s\n", prototypes.bytes);
        hd_text_printf(&text, IF_EXTERN_C "}\n#endif\n\n"
                                          "#ifdef __cplusplus\n} /* namespace ispc */\n#endif\n");
    }
    hd_arena_release(&writer.arena);
    return (HdBytes){text.bytes, text.size};
}

HdBytes hd_header_with_instrumentation(HdArena *arena, HdBytes header)
{
    HdText text = {.arena = arena};
    hd_text_append(&text, header.data, header.size);
    hd_text_printf(&text, "\n#define ISPC_INSTRUMENTATION 1\n" IF_EXTERN_C "extern \"C\"\n#endif\n"
                          "void ISPCInstrument(const char *file, const char *note, int line, "
                          "uint64_t mask);\n");
    return (HdBytes){text.bytes, text.size};
}
