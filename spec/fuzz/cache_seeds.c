/* Usage: cache-seeds FOLDER KERNEL...
 * Writes each kernel's list of files, and an image of its exports with a stand-in for the code. */
#include "driver/image.h"
#include "harness.h"
#include "heddle/internal/cache.h"

static HdBytes image_of(const HdModule *module)
{
    HdContext *context = module->context;
    HdArena *arena = &context->arena;
    const HdTarget *target = module->machine.target;
    HdImage image = {.target = target->name, .cpu = target->cpu, .code = {"code", 4}};
    hd_describe_exports(arena, module->units.items[0], &image.reflection.exports);
    HD_EACH (i, image.reflection.exports)
        hd_push(arena, &image.thunks, "thunk");
    HD_EACH (i, context->files)
        hd_push(arena, &image.reflection.files, context->files.items[i]);
    hd_push(arena, &image.requirements, (HdRequirement){target->name, target->features});
    hd_push(arena, &image.imports, (HdJitUse){"import", {"kernel.ispc", 1, 1}});
    hd_push(arena, &image.reflection.reflect_keys, "KEY");
    return hd_image_write(arena, &image);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        HdContext *context = hd_context_create(NULL);
        HdTargetOptions target = {.name = "seed", .cpu = "x86-64", .width = 4};
        HdModule *module = hd_module_create(context, hd_target_create(context, &target),
                                            &(HdSource){.name = argv[i]});
        fuzz_require(context, module, "the kernel compiles");
        const HdNewFile seeds[] = {
            {hd_format(&context->arena, "%s/%d.image", argv[1], i), image_of(module)},
            {hd_format(&context->arena, "%s/%d.files", argv[1], i), hd_context_save_files(context)},
        };
        fuzz_require(context, hd_write_files(context, seeds, HD_COUNT(seeds)), "seeds are written");
        hd_context_destroy(context);
    }
    return 0;
}
