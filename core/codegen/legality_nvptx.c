/* Refuses what LLVM's NVPTX back end would end the process on, or ptxas would not assemble. */
#include <fnmatch.h>
#include <string.h>

#include "codegen/legality_parts.h"

const char *hd_nvptx_objection(HdLegality *check, LLVMValueRef intrinsic)
{
    static const char *const absent[] = {"llvm.sin.*", "llvm.cos.*", "llvm.tan.*",
                                         "llvm.exp.*", "llvm.log.*", "llvm.pow.*"};
    (void)check;
    for (size_t i = 0; i < HD_COUNT(absent); i++)
        if (!fnmatch(absent[i], hd_ir_name(intrinsic), 0))
            return "has no PTX instruction: call libdevice instead";
    return NULL;
}

void hd_check_nvptx(HdLegality *check, LLVMModuleRef module)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
    HD_EACH_GLOBAL(global, module)
    {
        const char *name = hd_ir_name(global);
        if (!hd_ir_is_local(global) && strncmp(name, "llvm.", strlen("llvm.")) != 0 &&
            name[strspn(name, letters)])
            hd_refuse(check, global, "", "'%s' is not a name that PTX allows", name);
    }
}
