/* The lanes of `x[clamp(i, low, high)]` that are not clamped are one masked load. Those that were
 * raised all read the first lane's element, and those that were lowered the last lane's. */
#include "passes/memory/memory_edges.h"

#include "ir/gang.h"

enum { MOST_LIMITS = 2 };

typedef struct Clamp {
    LLVMValueRef limits[MOST_LIMITS]; /* calls of smin and smax, the outermost first */
    unsigned sides[MOST_LIMITS];      /* which operand of each is uniform */
    unsigned count;
    LLVMValueRef counter;
} Clamp;

static bool is_uniform(HdShapes *shapes, LLVMValueRef value)
{
    HdShape shape = hd_shape(shapes, value);
    return hd_shape_kind(&shape) == HD_SHAPE_UNIFORM;
}

static Clamp find_clamp(HdShapes *shapes, LLVMValueRef index)
{
    Clamp clamp = {.counter = index};
    while (clamp.count < MOST_LIMITS && (hd_ir_calls_intrinsic(clamp.counter, "llvm.smin") ||
                                         hd_ir_calls_intrinsic(clamp.counter, "llvm.smax"))) {
        unsigned side = is_uniform(shapes, LLVMGetOperand(clamp.counter, 1));
        if (!is_uniform(shapes, LLVMGetOperand(clamp.counter, side)))
            break;
        clamp.limits[clamp.count] = clamp.counter;
        clamp.sides[clamp.count++] = side;
        clamp.counter = LLVMGetOperand(clamp.counter, !side);
    }
    return clamp;
}

static LLVMValueRef element_at(LLVMBuilderRef builder, const HdAccess *access, LLVMValueRef base,
                               LLVMValueRef index)
{
    LLVMValueRef size = hd_ir_int(LLVMTypeOf(index), access->size);
    return hd_access_offset(builder, base, LLVMBuildMul(builder, index, size, ""));
}

/* The element at `index`, once clamped, in every lane. `lanes` are those that need it. */
static LLVMValueRef load_edge(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                              const Clamp *clamp, LLVMValueRef base, LLVMValueRef index,
                              LLVMValueRef lanes)
{
    for (unsigned i = clamp->count; i-- > 0;) {
        LLVMValueRef call = clamp->limits[i];
        LLVMValueRef limit = hd_shape_build_scalar(
            shapes, builder, LLVMGetOperand(call, clamp->sides[i]), access->call);
        LLVMValueRef operands[] = {index, LLVMBuildSExt(builder, limit, LLVMTypeOf(index), "")};
        index = hd_ir_simple_intrinsic(
            builder, hd_ir_calls_intrinsic(call, "llvm.smin") ? "llvm.smin" : "llvm.smax", operands,
            2);
    }
    HdAccess edge = *access;
    if (!hd_ir_is_all_ones(access->mask))
        edge.mask = lanes;
    LLVMValueRef pointer =
        hd_access_unless_idle(builder, &edge, element_at(builder, access, base, index));
    LLVMValueRef load = LLVMBuildLoad2(builder, access->element, pointer, "");
    LLVMSetAlignment(load, access->alignment);
    return hd_ir_splat(builder, load, access->lanes);
}

static LLVMValueRef lanes_where(LLVMBuilderRef builder, const HdAccess *access, LLVMValueRef index,
                                LLVMIntPredicate predicate, LLVMValueRef counter)
{
    return hd_gang_narrow(builder, access->mask,
                          LLVMBuildICmp(builder, predicate, index, counter, ""));
}

LLVMValueRef hd_load_clamped(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                             const HdShape *address)
{
    if (access->is_store || !address->root || !address->index || address->index_is_unsigned ||
        address->scale != access->size || address->offsets || address->stride ||
        address->assumptions || hd_range_bits(LLVMTypeOf(address->index)) != 32)
        return NULL;
    Clamp clamp = find_clamp(shapes, address->index);
    HdShape counter = hd_shape_extended(shapes, clamp.counter);
    int64_t step;
    if (!clamp.count || counter.index || counter.stride || counter.assumptions ||
        !hd_shape_step(&counter, access->lanes, &step) || step != 1)
        return NULL;

    LLVMValueRef base = hd_shape_build_base(shapes, builder, address, access->call);
    LLVMValueRef first = hd_shape_build_base(shapes, builder, &counter, access->call);
    LLVMValueRef last =
        LLVMBuildAdd(builder, first, hd_ir_int(LLVMTypeOf(first), access->lanes - 1), "");
    LLVMValueRef raised = lanes_where(builder, access, address->index, LLVMIntSGT, clamp.counter);
    LLVMValueRef lowered = lanes_where(builder, access, address->index, LLVMIntSLT, clamp.counter);
    LLVMValueRef low = load_edge(builder, shapes, access, &clamp, base, first, raised);
    LLVMValueRef high = load_edge(builder, shapes, access, &clamp, base, last, lowered);
    HdAccess rest = *access;
    rest.mask = lanes_where(builder, access, address->index, LLVMIntEQ, clamp.counter);
    rest.value = LLVMBuildSelect(builder, raised, low, high, "");
    LLVMValueRef loaded = hd_access_build(builder, &rest, element_at(builder, access, base, first));
    return hd_access_fill_idle(builder, access, loaded);
}
