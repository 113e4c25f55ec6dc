/* Changes each byte of an image and mends its checksum, so that only the reader's own checks stand
 * between it and the damage. What is read is never loaded, as its code could be anything. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/image.h"

enum { HEADER = HD_IMAGE_MAGIC_SIZE + HD_IMAGE_CHECKSUM_SIZE };

static HdBytes make_image(HdArena *arena)
{
    HdDataType number = {.kind = HD_DATA_FLOAT, .name = "float", .size = 4, .alignment = 4};
    HdDataType node = {.kind = HD_DATA_STRUCT, .name = "Node", .size = 16, .count = 2};
    HdDataType array = {
        .kind = HD_DATA_ARRAY, .name = "float[2]", .size = 8, .element = &number, .count = 2};
    HdDataType pointer = {.kind = HD_DATA_POINTER, .name = "Node *", .size = 8, .element = &node};
    node.members = (HdDataMember[]){{"values", &array, 0}, {"next", &pointer, 8}};
    HdImage image = {.target = "t", .cpu = "c", .code = {"code", 4}};
    hd_push(arena, &image.reflection.exports,
            (HdExport){.name = "f",
                       .result = &number,
                       .parameters = &(HdParameter){"node", &pointer},
                       .parameter_count = 1});
    hd_push(arena, &image.thunks, "thunk");
    hd_push(arena, &image.requirements, (HdRequirement){"target", "+sse2"});
    hd_push(arena, &image.imports, (HdJitUse){"g", {"k.ispc", 1, 2}});
    hd_push(arena, &image.reflection.reflect_keys, "KEY");
    hd_push(arena, &image.reflection.files, (HdFile){.path = "k.ispc"});
    return hd_image_write(arena, &image);
}

/* Reads the first `size` bytes, from a block of just that size, with one of them replaced. */
static const char *read_changed(HdBytes original, size_t size, size_t place, int byte)
{
    char *bytes = malloc(size);
    if (!bytes)
        abort();
    memcpy(bytes, original.data, size);
    bytes[place] = (char)byte;
    hd_image_checksum(bytes + HEADER, size - HEADER, (uint8_t *)bytes + HD_IMAGE_MAGIC_SIZE);
    HdArena arena = {0};
    HdImage image;
    const char *fault = hd_image_read(&arena, (HdBytes){bytes, size}, &image);
    /* Writing walks every type, so it would not end if one held itself. */
    if (!fault)
        hd_image_write(&arena, &image);
    hd_arena_release(&arena);
    free(bytes);
    return fault;
}

int main(void)
{
    HdArena arena = {0};
    HdBytes image = make_image(&arena);
    const char *foreign = read_changed(image, image.size, HEADER + 1, 'x');
    bool is_right = !read_changed(image, image.size, 0, image.data[0]) && foreign &&
                    strstr(foreign, "another build");
    for (size_t place = HEADER; place < image.size; place++) {
        is_right &= read_changed(image, place, 0, image.data[0]) != NULL;
        for (int byte = 0; byte < 256; byte += byte < 20 ? 1 : 47)
            read_changed(image, image.size, place, byte);
    }
    hd_arena_release(&arena);
    if (!is_right)
        (void)fputs("an image was wrongly accepted or refused\n", stderr);
    return !is_right;
}
