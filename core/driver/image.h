/* A program before it is loaded, and its form as bytes. */
#ifndef HD_DRIVER_IMAGE_H
#define HD_DRIVER_IMAGE_H

#include "codegen/jit.h"
#include "driver/exports.h"

/* What a program tells its host about itself. */
typedef struct HdReflection {
    HdExports exports;
    HD_LIST(const char *) reflect_keys;
    HD_LIST(HdFile) files;
} HdReflection;

/* The x86 features that some of the code uses. */
typedef struct HdRequirement {
    const char *user; /* for a message: a target or a function */
    const char *features;
} HdRequirement;

typedef struct HdImage {
    const char *target, *cpu;
    unsigned sm;  /* 0 for x86 */
    HdBytes code; /* an object, or PTX */
    HD_LIST(HdRequirement) requirements;
    HD_LIST(HdJitUse) imports;
    HD_LIST(const char *) thunks; /* for each export, the symbol of its `call`, or "" */
    HdReflection reflection;
} HdImage;

/* The bytes start with these, and the checksum covers all that follows it. */
#define HD_IMAGE_MAGIC "HeddleIm"
enum { HD_IMAGE_MAGIC_SIZE = sizeof HD_IMAGE_MAGIC - 1, HD_IMAGE_CHECKSUM_SIZE = 32 };

void hd_image_checksum(const char *bytes, size_t size, uint8_t checksum[HD_IMAGE_CHECKSUM_SIZE]);
HdBytes hd_image_write(HdArena *arena, const HdImage *image);
/* Returns NULL, or why the bytes are refused. The code points into them; the rest is in `arena`. */
const char *hd_image_read(HdArena *arena, HdBytes bytes, HdImage *image);

#endif
