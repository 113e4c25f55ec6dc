/* Writes an image as bytes; image_reader.c mirrors it. A number takes seven bits a byte, lowest
 * first. A string is its size, its bytes and a NUL. A list is its count and its items. A type is
 * its place in a table, from 1, in which what a type holds by value comes before it. */
#include <llvm-c/blake3.h>
#include <string.h>

#include "driver/image.h"

typedef struct Writer {
    HdText text;
    HdArena scratch;
    HD_LIST(const HdDataType *) types, pointed;
    HdMap places; /* HdDataType -> size_t */
} Writer;

void hd_image_checksum(const char *bytes, size_t size, uint8_t checksum[HD_IMAGE_CHECKSUM_SIZE])
{
    llvm_blake3_hasher hasher;
    llvm_blake3_hasher_init(&hasher);
    llvm_blake3_hasher_update(&hasher, bytes, size);
    llvm_blake3_hasher_finalize(&hasher, checksum, HD_IMAGE_CHECKSUM_SIZE);
}

static void write_number(Writer *writer, uint64_t number)
{
    do {
        uint8_t byte = (number & 0x7f) | (number > 0x7f ? 0x80 : 0);
        hd_text_append(&writer->text, (const char *)&byte, 1);
    } while (number >>= 7);
}

static void write_bytes(Writer *writer, const char *bytes, size_t size)
{
    write_number(writer, size);
    hd_text_append(&writer->text, bytes, size);
    hd_text_append(&writer->text, "", 1);
}

static void write_string(Writer *writer, const char *text)
{
    write_bytes(writer, text, strlen(text));
}

/* What is pointed at waits its turn, so a chain of pointers is no recursion. */
static void place_type(Writer *writer, const HdDataType *type)
{
    if (hd_map_get(&writer->places, type))
        return;
    if (hd_data_is_address(type->kind))
        hd_push(&writer->scratch, &writer->pointed, type->element);
    else if (type->element)
        place_type(writer, type->element);
    for (size_t i = 0; type->members && i < type->count; i++)
        place_type(writer, type->members[i].type);
    hd_push(&writer->scratch, &writer->types, type);
    hd_map_put(&writer->scratch, &writer->places, type,
               hd_arena_copy(&writer->scratch, &writer->types.count, sizeof(size_t)));
}

static void write_place(Writer *writer, const HdDataType *type)
{
    write_number(writer, *(const size_t *)hd_map_get(&writer->places, type));
}

static void write_type(Writer *writer, const HdDataType *type)
{
    write_number(writer, type->kind);
    write_string(writer, type->name);
    write_number(writer, type->is_const);
    write_number(writer, type->is_varying);
    write_number(writer, type->size);
    write_number(writer, type->alignment);
    write_number(writer, type->count);
    if (type->element)
        write_place(writer, type->element);
    if (type->kind == HD_DATA_STRUCT)
        write_number(writer, type->members != NULL);
    for (size_t i = 0; type->members && i < type->count; i++) {
        write_string(writer, type->members[i].name);
        write_place(writer, type->members[i].type);
        write_number(writer, type->members[i].offset);
    }
}

static void write_types(Writer *writer, const HdExports *exports)
{
    HD_EACH (i, *exports) {
        place_type(writer, exports->items[i].result);
        for (size_t j = 0; j < exports->items[i].parameter_count; j++)
            place_type(writer, exports->items[i].parameters[j].type);
    }
    HD_EACH (i, writer->pointed)
        place_type(writer, writer->pointed.items[i]);
    write_number(writer, writer->types.count);
    HD_EACH (i, writer->types)
        write_type(writer, writer->types.items[i]);
}

static void write_loc(Writer *writer, HdLoc loc)
{
    write_string(writer, loc.file ? loc.file : "");
    write_number(writer, loc.line);
    write_number(writer, loc.column);
}

static void write_exports(Writer *writer, const HdImage *image)
{
    write_number(writer, image->reflection.exports.count);
    HD_EACH (i, image->reflection.exports) {
        const HdExport *export = &image->reflection.exports.items[i];
        write_string(writer, export->name);
        write_loc(writer, (HdLoc){export->file, export->line, export->column});
        write_string(writer, image->sm ? "" : image->thunks.items[i]);
        write_place(writer, export->result);
        write_number(writer, export->parameter_count);
        for (size_t j = 0; j < export->parameter_count; j++) {
            write_string(writer, export->parameters[j].name);
            write_place(writer, export->parameters[j].type);
        }
    }
}

static void write_inputs(Writer *writer, const HdReflection *reflection)
{
    write_number(writer, reflection->reflect_keys.count);
    HD_EACH (i, reflection->reflect_keys)
        write_string(writer, reflection->reflect_keys.items[i]);
    write_number(writer, reflection->files.count);
    HD_EACH (i, reflection->files) {
        const HdFile *file = &reflection->files.items[i];
        write_string(writer, file->path);
        write_number(writer, file->is_missing);
        write_bytes(writer, (const char *)file->digest, sizeof file->digest);
    }
}

static void write_code(Writer *writer, const HdImage *image)
{
    write_string(writer, image->target);
    write_string(writer, image->cpu);
    write_number(writer, image->sm);
    write_number(writer, image->requirements.count);
    HD_EACH (i, image->requirements) {
        write_string(writer, image->requirements.items[i].user);
        write_string(writer, image->requirements.items[i].features);
    }
    write_number(writer, image->imports.count);
    HD_EACH (i, image->imports) {
        const HdJitUse *import = &image->imports.items[i];
        write_string(writer, import->name);
        write_loc(writer, import->loc);
    }
    write_bytes(writer, image->code.data, image->code.size);
}

HdBytes hd_image_write(HdArena *arena, const HdImage *image)
{
    static const char header[HD_IMAGE_MAGIC_SIZE + HD_IMAGE_CHECKSUM_SIZE] = HD_IMAGE_MAGIC;
    Writer writer = {.text.arena = arena};
    hd_text_append(&writer.text, header, sizeof header);
    write_string(&writer, hd_build_identity());
    write_types(&writer, &image->reflection.exports);
    write_exports(&writer, image);
    write_inputs(&writer, &image->reflection);
    write_code(&writer, image);
    hd_arena_release(&writer.scratch);

    char *bytes = writer.text.bytes;
    hd_image_checksum(bytes + sizeof header, writer.text.size - sizeof header,
                      (uint8_t *)bytes + HD_IMAGE_MAGIC_SIZE);
    return (HdBytes){bytes, writer.text.size};
}
