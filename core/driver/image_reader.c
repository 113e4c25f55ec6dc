/* Reads what image_writer.c writes, and trusts none of it. After a fault every read gives zero, so
 * the result is tested once, at the end. Memory grows no faster than the input. */
#include <string.h>

#include "driver/image.h"

typedef struct Reader {
    HdArena *arena;
    const char *next;
    size_t left;
    bool has_failed;
    HdDataType *types; /* from 1; the first stands in after a fault */
    size_t type_count;
} Reader;

static bool require(Reader *reader, bool condition)
{
    if (!condition) {
        reader->has_failed = true;
        reader->left = 0;
    }
    return !reader->has_failed;
}

static uint64_t read_number(Reader *reader, uint64_t most)
{
    uint64_t number = 0;
    for (unsigned shift = 0; require(reader, reader->left && shift < 64); shift += 7) {
        uint8_t byte = (uint8_t)*reader->next++;
        reader->left--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return require(reader, number <= most) ? number : 0;
    }
    return 0;
}

/* Of items that take a byte or more each. */
static size_t read_count(Reader *reader)
{
    return read_number(reader, reader->left);
}

static HdBytes read_bytes(Reader *reader)
{
    size_t size = read_count(reader);
    if (!require(reader, size < reader->left && !reader->next[size]))
        return (HdBytes){"", 0};
    HdBytes bytes = {reader->next, size};
    reader->next += size + 1;
    reader->left -= size + 1;
    return bytes;
}

static const char *read_string(Reader *reader)
{
    HdBytes bytes = read_bytes(reader);
    return bytes.size ? hd_arena_copy(reader->arena, bytes.data, bytes.size) : "";
}

static const HdDataType *read_place(Reader *reader, size_t last)
{
    size_t place = read_number(reader, last);
    require(reader, place);
    return &reader->types[place];
}

static void read_members(Reader *reader, HdDataType *type, size_t place)
{
    if (!require(reader, type->count <= reader->left))
        return;
    HdDataMember *members = hd_new_array(reader->arena, HdDataMember, type->count);
    type->members = members;
    for (size_t i = 0; i < type->count; i++) {
        members[i].name = read_string(reader);
        members[i].type = read_place(reader, place - 1);
        members[i].offset = read_number(reader, type->size);
        require(reader, members[i].type->size <= type->size - members[i].offset);
    }
}

/* Hosts walk types and index memory by them, so each must hold its parts, and not itself. */
static void read_type(Reader *reader, size_t place)
{
    HdDataType *type = &reader->types[place];
    type->kind = (HdDataKind)read_number(reader, HD_DATA_FUNCTION);
    type->name = read_string(reader);
    type->is_const = read_number(reader, 1);
    type->is_varying = read_number(reader, 1);
    type->size = read_number(reader, UINT64_MAX);
    type->alignment = read_number(reader, UINT64_MAX);
    type->count = read_number(reader, UINT64_MAX);
    require(reader, !(type->alignment & (type->alignment - 1)));
    if (hd_data_is_address(type->kind)) {
        type->element = read_place(reader, reader->type_count);
    } else if (type->kind == HD_DATA_ARRAY || type->kind == HD_DATA_VECTOR) {
        type->element = read_place(reader, place - 1);
        /* LLVM packs a vector of narrow integers. */
        require(reader, !type->size || !type->count || type->kind == HD_DATA_VECTOR ||
                            type->element->size <= type->size / type->count);
    } else if (type->kind == HD_DATA_STRUCT && read_number(reader, 1)) {
        read_members(reader, type, place);
    } else {
        require(reader, !type->count);
    }
}

static HdLoc read_loc(Reader *reader)
{
    const char *file = read_string(reader);
    HdLoc loc = {.file = *file ? file : NULL};
    loc.line = read_number(reader, UINT32_MAX);
    loc.column = read_number(reader, UINT32_MAX);
    return loc;
}

static void read_exports(Reader *reader, HdImage *image)
{
    reader->type_count = read_count(reader);
    reader->types = hd_new_array(reader->arena, HdDataType, reader->type_count + 1);
    for (size_t place = 1; place <= reader->type_count; place++)
        read_type(reader, place);

    for (size_t left = read_count(reader); left && !reader->has_failed; left--) {
        const char *name = read_string(reader);
        HdLoc loc = read_loc(reader);
        HdExport export = {.name = name, .file = loc.file, .line = loc.line, .column = loc.column};
        hd_push(reader->arena, &image->thunks, read_string(reader));
        export.result = read_place(reader, reader->type_count);
        export.parameter_count = read_count(reader);
        HdParameter *parameters = hd_new_array(reader->arena, HdParameter, export.parameter_count);
        for (size_t i = 0; i < export.parameter_count; i++) {
            parameters[i].name = read_string(reader);
            parameters[i].type = read_place(reader, reader->type_count);
        }
        export.parameters = parameters;
        hd_push(reader->arena, &image->reflection.exports, export);
    }
}

static void read_inputs(Reader *reader, HdReflection *reflection)
{
    for (size_t left = read_count(reader); left && !reader->has_failed; left--)
        hd_push(reader->arena, &reflection->reflect_keys, read_string(reader));
    for (size_t left = read_count(reader); left && !reader->has_failed; left--) {
        HdFile file = {.path = read_string(reader)};
        file.is_missing = read_number(reader, 1);
        HdBytes digest = read_bytes(reader);
        if (require(reader, digest.size == sizeof file.digest))
            memcpy(file.digest, digest.data, digest.size);
        hd_push(reader->arena, &reflection->files, file);
    }
}

static void read_code(Reader *reader, HdImage *image)
{
    image->target = read_string(reader);
    image->cpu = read_string(reader);
    image->sm = (unsigned)read_number(reader, UINT32_MAX);
    for (size_t left = read_count(reader); left && !reader->has_failed; left--) {
        HdRequirement requirement = {.user = read_string(reader)};
        requirement.features = read_string(reader);
        hd_push(reader->arena, &image->requirements, requirement);
    }
    for (size_t left = read_count(reader); left && !reader->has_failed; left--) {
        HdJitUse import = {.name = read_string(reader)};
        import.loc = read_loc(reader);
        hd_push(reader->arena, &image->imports, import);
    }
    image->code = read_bytes(reader);
}

const char *hd_image_read(HdArena *arena, HdBytes bytes, HdImage *image)
{
    const size_t header = HD_IMAGE_MAGIC_SIZE + HD_IMAGE_CHECKSUM_SIZE;
    if (bytes.size < header || memcmp(bytes.data, HD_IMAGE_MAGIC, HD_IMAGE_MAGIC_SIZE) != 0)
        return "it is not one of Heddle's";
    Reader reader = {.arena = arena, .next = bytes.data + header, .left = bytes.size - header};
    uint8_t checksum[HD_IMAGE_CHECKSUM_SIZE];
    hd_image_checksum(reader.next, reader.left, checksum);
    if (memcmp(checksum, bytes.data + HD_IMAGE_MAGIC_SIZE, sizeof checksum) != 0)
        return "it is damaged";
    if (strcmp(read_bytes(&reader).data, hd_build_identity()) != 0)
        return "another build of Heddle made it";
    *image = (HdImage){0};
    read_exports(&reader, image);
    read_inputs(&reader, &image->reflection);
    read_code(&reader, image);
    return require(&reader, !reader.left) ? NULL : "it is malformed";
}
