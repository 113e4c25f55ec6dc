/* Fuzzes what the cache reads: program images, lists of files, and the store's own files. Each
 * input is tried as all three. No code is linked or run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/image.h"
#include "driver/store.h"
#include "harness.h"
#include "heddle/internal/cache.h"

enum { HEADER = HD_IMAGE_MAGIC_SIZE + HD_IMAGE_CHECKSUM_SIZE, STORE_LIMIT = 64 << 10 };

static bool are_equal(HdBytes a, HdBytes b)
{
    return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

/* The checksum is mended, so that only the reader's own checks stand between it and the damage. */
static void read_image(HdContext *context, HdBytes input)
{
    HdArena *arena = &context->arena;
    char *bytes = memcpy(hd_arena_alloc(arena, input.size), input.data, input.size);
    if (input.size >= HEADER)
        hd_image_checksum(bytes + HEADER, input.size - HEADER,
                          (uint8_t *)bytes + HD_IMAGE_MAGIC_SIZE);
    HdImage image;
    const char *fault = hd_image_read(arena, (HdBytes){bytes, input.size}, &image);
    if (fault) {
        fuzz_require(context, *fault, "a refusal has a cause");
        return;
    }
    HD_EACH (i, image.requirements)
        hd_target_missing_feature(&(HdTarget){.architecture = HD_ARCH_X86,
                                              .features = image.requirements.items[i].features});
    /* Writing walks every type and string, as a host would. */
    HdBytes written = hd_image_write(arena, &image);
    fuzz_require(context, !hd_image_read(arena, written, &image), "what is written can be read");
    fuzz_require(context, are_equal(written, hd_image_write(arena, &image)), "nothing is lost");
}

static void read_file_list(HdContext *context, HdBytes input)
{
    hd_context_files_match(context, input);
    hd_context_restore_files(context, input);
    hd_context_save_files(context);
}

static void overwrite(HdContext *context, const char *path, long offset, HdBytes bytes)
{
    FILE *file = fopen(path, "r+b");
    fuzz_require(context,
                 file && !fseek(file, offset, SEEK_SET) &&
                     fwrite(bytes.data, 1, bytes.size, file) == bytes.size && !fclose(file),
                 "the store has the file");
}

/* The input is a value, then the ledger, then damage to the value's file. */
static void read_store(HdContext *context, HdBytes input)
{
    HdArena *arena = &context->arena;
    const HdStoreKey key = {0};
    const char *entry = hd_format(arena, "%s/%064d.heddle", STORE, 0);
    if (hd_store_write(arena, STORE, STORE_LIMIT, &key, input.data, input.size))
        return;
    HdBytes value;
    value.data = hd_store_read(arena, STORE, &key, &value.size);
    fuzz_require(context, value.data && are_equal(value, input), "a value is kept");
    overwrite(context, STORE "/heddle-cache.size", 0, input);
    overwrite(context, entry, (uint8_t)input.data[0], (HdBytes){input.data, input.size % 7});
    value.data = hd_store_read(arena, STORE, &key, &value.size);
    fuzz_require(context, !value.data || are_equal(value, input), "damage is noticed");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    HdBytes input = {(const char *)data, size};
    FuzzKernel kernel;
    fuzz_open(&kernel, data, size);
    read_image(kernel.context, input);
    read_file_list(kernel.context, input);
    /* Files are slow, and the store treats all bytes alike. */
    if (size % 16 == 1)
        read_store(kernel.context, input);
    fuzz_close(&kernel, true);
    return 0;
}
