/* Gives a performance warning for each gather and scatter. Run it just before lower-memory. */
#include "ir/access.h"
#include "passes/pass.h"

static LLVMValueRef warn(HdPassRun *run, LLVMValueRef call)
{
    HdAccess access;
    if (hd_access_read(call, &access) && access.form == HD_ACCESS_SCATTERED &&
        !hd_access_is_rare(call))
        hd_pass_report(run, HD_SEVERITY_PERFORMANCE, call,
                       "this %s, because the lanes' addresses may not be consecutive",
                       access.is_store ? "store needs a scatter" : "load needs a gather");
    return NULL;
}

const HdPass hd_pass_memory_warnings = {
    .name = "memory-warnings",
    .summary = "reports each gather and scatter at its source line",
    .opcode = LLVMCall,
    .rewrite = warn,
};
