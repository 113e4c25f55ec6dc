#include "passes/remarks/remarks_address.h"

#include <inttypes.h>
#include <string.h>

#include "passes/remarks/remarks_parts.h"

enum { MOST_VISITS = 64 };

/* Where the lanes of an index come from. A later one says more. */
typedef enum Origin { COMPUTED, CHOSEN, DIVIDED, CARRIED, LOCAL, PASSED, CONVERTED, LOADED } Origin;

static const char *const origins[] = {
    [COMPUTED] = "is not a linear function of the lane's number",
    [CHOSEN] = "is chosen or clamped in each lane",
    [DIVIDED] = "comes from a division, a remainder, a shift or a bit mask",
    [CARRIED] = "changes in each lane on its own, in a loop or a branch",
    [LOCAL] = "is read from a local variable that stayed in memory",
    [PASSED] = "comes from a varying parameter or a call, so inline the function if it is regular",
    [CONVERTED] = "is converted from a floating-point value",
    [LOADED] = "is loaded from memory",
};

static Origin own_origin(LLVMValueRef value)
{
    HdTouch touch;
    if (LLVMIsAArgument(value) || hd_ir_defined_callee(value))
        return PASSED;
    if (hd_remarks_read_touch(value, &touch))
        return hd_remarks_is_local(touch.address) ? LOCAL : LOADED;
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMFPToSI:
    case LLVMFPToUI:
        return CONVERTED;
    case LLVMPHI:
        return CARRIED;
    case LLVMSelect:
    case LLVMCall:
        return CHOSEN;
    case LLVMSDiv:
    case LLVMUDiv:
    case LLVMSRem:
    case LLVMURem:
    case LLVMLShr:
    case LLVMAShr:
    case LLVMAnd:
        return DIVIDED;
    default:
        return COMPUTED;
    }
}

static Origin origin_of(LLVMValueRef value, int *visits_left)
{
    if (LLVMIsConstant(value) || !hd_ir_lanes(LLVMTypeOf(value)) || hd_ir_is_mask(value) ||
        (*visits_left)-- <= 0)
        return COMPUTED;
    Origin origin = own_origin(value);
    for (int i = 0; origin < CARRIED && i < LLVMGetNumOperands(value); i++) {
        Origin inner = origin_of(LLVMGetOperand(value, i), visits_left);
        origin = HD_MAX(origin, inner);
    }
    return origin;
}

const char *hd_why_scattered(const HdPassRun *run, HdShapes *shapes, const HdAccess *access)
{
    if (hd_access_is_rare(access->call))
        return "this is kept small, because it runs only where the faster form cannot";
    HdShape shape = hd_shape(shapes, access->address);
    int visits_left = MOST_VISITS;
    int64_t step = 0;
    if (shape.index)
        return hd_format(run->arena, "the %s %s", shape.root ? "index" : "pointer",
                         origins[origin_of(shape.index, &visits_left)]);
    if (shape.stride)
        return "the stride between lanes is known only at run time, so specialize it or make it a "
               "constant";
    if (shape.offsets && !hd_shape_step(&shape, access->lanes, &step))
        return "the lanes' addresses are at uneven distances";
    if (step == 0 || step == access->size)
        return "the addresses are regular, but the pass 'memory' did not run after that was known";
    return hd_format(run->arena,
                     "the lanes are %" PRId64 " bytes apart, and an element has %u, so let the "
                     "lanes run along the last index or use an array for each field",
                     step, access->size);
}

void hd_remark_skipped(const HdPassRun *run, const char *pass, LLVMValueRef function)
{
    static const char *const helpful[] = {"memory", "strided", "tables", "records",
                                          "select-private"};
    for (size_t i = 0; run->input->remarks && i < HD_COUNT(helpful); i++) {
        if (strcmp(pass, helpful[i]) != 0)
            continue;
        HdAccesses accesses = hd_access_list(run->arena, hd_cfg_build(run->arena, function));
        HD_EACH (j, accesses)
            if (accesses.items[j].form == HD_ACCESS_SCATTERED)
                hd_remark(run, accesses.items[j].call, HD_OBSTACLE,
                          "the policy switches off the pass '%s'", pass);
    }
}

static void remark_warp_access(const HdPassRun *run, HdShapes *shapes, LLVMValueRef instruction,
                               HdTouch touch)
{
    static const char consecutive[] = "the threads of a warp use consecutive addresses";
    HdAccess access;
    int64_t step;
    if (touch.outcome == HD_AS_VECTOR || touch.outcome == HD_AS_MASKED_VECTOR)
        hd_remark(run, instruction, HD_AS_COALESCED, consecutive);
    if (touch.outcome != HD_AS_GATHER || !hd_access_read(instruction, &access))
        return;
    HdShape shape = hd_shape(shapes, access.address);
    if (hd_shape_kind(&shape) == HD_SHAPE_UNIFORM)
        hd_remark(run, instruction, HD_AS_WARP_UNIFORM, "the whole warp uses one address");
    else if (!shape.index && !shape.stride && hd_shape_step(&shape, access.lanes, &step) &&
             (step == access.size || -step == access.size))
        hd_remark(run, instruction, HD_AS_COALESCED, consecutive);
    else
        hd_remark(run, instruction, HD_AS_UNCOALESCED, "%s",
                  hd_why_scattered(run, shapes, &access));
}

void hd_remark_warp_accesses(const HdPassRun *run, LLVMValueRef function)
{
    if (!run->input->remarks)
        return;
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdShapes *shapes = hd_shapes_of_addresses(run->arena, cfg, true);
    HdTouch touch;
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
            if (hd_remarks_read_touch(instruction, &touch) && !hd_remarks_is_local(touch.address))
                remark_warp_access(run, shapes, instruction, touch);
}
