/* Takes the source position off the instructions that no stock pass reports at, which leaves it on
 * gathers, scatters and calls of functions. Positions make inlining, copying and verifying slower.
 * A module with debug info or remarks is left alone.
 *
 * Run it before inlining. */
#include <llvm-c/DebugInfo.h>

#include "ir/access.h"
#include "ir/location.h"
#include "passes/pass.h"

static bool needs_location(LLVMValueRef instruction)
{
    if (!LLVMIsAIntrinsicInst(instruction))
        return LLVMIsACallInst(instruction) || LLVMIsAInvokeInst(instruction);
    HdAccess access;
    return hd_access_read_any(instruction, &access) && access.form == HD_ACCESS_SCATTERED;
}

static bool drop_locations(HdPassRun *run, LLVMValueRef function)
{
    if (run->input->remarks || !hd_ir_has_only_locations(run->input->module))
        return false;
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            if (!LLVMInstructionGetDebugLoc(instruction) || needs_location(instruction))
                continue;
            LLVMInstructionSetDebugLoc(instruction, NULL);
            changed = true;
        }
    }
    return changed;
}

const HdPass hd_pass_drop_locations = {
    .name = "drop-locations",
    .summary = "drops the source positions that no warning needs",
    .run_function = drop_locations,
};
