/* Recognises the values that a nest carries as reductions, and combines the warps' results. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/gpu/spread.h"

/* How many results one warp combines between two barriers. A power of two. */
enum { FAN_IN = 32 };

typedef struct Chain {
    HdNest *nest;
    HdCarried *carried;
    HdMap has;
    LLVMValueRef flag;
} Chain;

static bool has(const Chain *chain, LLVMValueRef value)
{
    return hd_map_get(&chain->has, value) != NULL;
}

static bool combines_by(Chain *chain, HdCombine combine)
{
    if (chain->carried->combine == HD_COMBINE_NONE)
        chain->carried->combine = combine;
    return combine != HD_COMBINE_NONE && chain->carried->combine == combine;
}

static bool is_float(LLVMValueRef value)
{
    return LLVMGetTypeKind(hd_ir_scalar_type(LLVMTypeOf(value))) != LLVMIntegerTypeKind;
}

static bool is_comparison(LLVMValueRef value)
{
    return LLVMIsAICmpInst(value) || LLVMIsAFCmpInst(value);
}

/* The condition in a mask that hd_gang_narrow made; any other value itself. */
static LLVMValueRef without_mask(LLVMValueRef condition)
{
    if (!LLVMIsASelectInst(condition))
        return condition;
    LLVMValueRef idle = LLVMGetOperand(condition, 2);
    return LLVMIsConstant(idle) && LLVMIsNull(idle) ? LLVMGetOperand(condition, 1) : condition;
}

/* `if (a[i] > best) best = a[i]` loads twice, under different masks. */
static bool is_same_value(LLVMValueRef compared, LLVMValueRef taken)
{
    HdAccess first;
    HdAccess second;
    if (compared == taken)
        return true;
    if (LLVMIsAFreezeInst(compared) && LLVMIsAFreezeInst(taken)) {
        compared = LLVMGetOperand(compared, 0);
        taken = LLVMGetOperand(taken, 0);
    }
    if (!hd_access_read_any(compared, &first) || !hd_access_read_any(taken, &second) ||
        first.address != second.address || first.form != second.form ||
        first.form == HD_ACCESS_PACKED)
        return false;
    for (LLVMValueRef at = compared; at != taken; at = LLVMGetNextInstruction(at))
        if (hd_ir_has_effects(at))
            return false;
    return true;
}

/* What a select does that keeps the first operand of its comparison. */
static HdCombine keeps_first(LLVMValueRef test)
{
    if (LLVMIsAFCmpInst(test)) {
        LLVMRealPredicate is = LLVMGetFCmpPredicate(test);
        return is == LLVMRealOLT || is == LLVMRealOLE   ? HD_COMBINE_MIN
               : is == LLVMRealOGT || is == LLVMRealOGE ? HD_COMBINE_MAX
                                                        : HD_COMBINE_NONE;
    }
    LLVMIntPredicate is = LLVMGetICmpPredicate(test);
    return is == LLVMIntSLT || is == LLVMIntSLE   ? HD_COMBINE_MIN
           : is == LLVMIntSGT || is == LLVMIntSGE ? HD_COMBINE_MAX
           : is == LLVMIntULT || is == LLVMIntULE ? HD_COMBINE_UMIN
           : is == LLVMIntUGT || is == LLVMIntUGE ? HD_COMBINE_UMAX
                                                  : HD_COMBINE_NONE;
}

static HdCombine read_extreme(const Chain *chain, LLVMValueRef select)
{
    static const HdCombine opposites[] = {[HD_COMBINE_MIN] = HD_COMBINE_MAX,
                                          [HD_COMBINE_MAX] = HD_COMBINE_MIN,
                                          [HD_COMBINE_UMIN] = HD_COMBINE_UMAX,
                                          [HD_COMBINE_UMAX] = HD_COMBINE_UMIN};
    if (!LLVMIsASelectInst(select))
        return HD_COMBINE_NONE;
    bool keeps_if_true = has(chain, LLVMGetOperand(select, 1));
    LLVMValueRef kept = LLVMGetOperand(select, keeps_if_true ? 1 : 2);
    LLVMValueRef taken = LLVMGetOperand(select, keeps_if_true ? 2 : 1);
    LLVMValueRef test = LLVMGetOperand(select, 0);
    if (!keeps_if_true)
        test = without_mask(test);
    if (!has(chain, kept) || has(chain, taken) || !is_comparison(test))
        return HD_COMBINE_NONE;
    bool is_first = LLVMGetOperand(test, 0) == kept;
    if (LLVMGetOperand(test, !is_first) != kept ||
        !is_same_value(LLVMGetOperand(test, is_first), taken))
        return HD_COMBINE_NONE;
    return is_first == keeps_if_true ? keeps_first(test) : opposites[keeps_first(test)];
}

/* Whether a comparison with the running value does nothing but choose the extreme. */
static bool only_picks_extreme(const Chain *chain, LLVMValueRef value, LLVMValueRef test)
{
    HD_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        HdAccess access;
        bool passes_on =
            (value == test && without_mask(user) == test) || LLVMIsAFreezeInst(user) ||
            (hd_access_read_any(user, &access) && !access.is_store && access.mask == value);
        if (passes_on ? !only_picks_extreme(chain, user, test)
                      : !read_extreme(chain, user) || without_mask(LLVMGetOperand(user, 0)) != test)
            return false;
    }
    return true;
}

static bool is_chain_or_flag(Chain *chain, LLVMValueRef value)
{
    if (has(chain, value))
        return true;
    if (!chain->flag)
        chain->flag = value;
    return value == chain->flag && LLVMIsConstant(value) && !is_float(value) &&
           combines_by(chain, HD_COMBINE_FLAG);
}

static HdCombine read_call(const Chain *chain, LLVMValueRef call)
{
    static const struct {
        const char *name;
        HdCombine combine;
    } extremes[] = {
        {"llvm.smin", HD_COMBINE_MIN},   {"llvm.smax", HD_COMBINE_MAX},
        {"llvm.umin", HD_COMBINE_UMIN},  {"llvm.umax", HD_COMBINE_UMAX},
        {"llvm.minnum", HD_COMBINE_MIN}, {"llvm.maxnum", HD_COMBINE_MAX},
    };
    for (size_t i = 0; i < HD_COUNT(extremes); i++)
        if (hd_ir_calls_intrinsic(call, extremes[i].name))
            return extremes[i].combine;
    bool is_fused =
        hd_ir_calls_intrinsic(call, "llvm.fma") || hd_ir_calls_intrinsic(call, "llvm.fmuladd");
    return is_fused && has(chain, LLVMGetOperand(call, 2)) ? HD_COMBINE_ADD : HD_COMBINE_NONE;
}

static HdCombine read_operation(const Chain *chain, LLVMValueRef link)
{
    unsigned links = 0;
    for (int i = 0; i < LLVMGetNumOperands(link); i++)
        links += has(chain, LLVMGetOperand(link, i));
    if (links != 1)
        return HD_COMBINE_NONE;
    switch (LLVMGetInstructionOpcode(link)) {
    case LLVMAdd:
    case LLVMFAdd:
        return HD_COMBINE_ADD;
    case LLVMSub:
    case LLVMFSub:
        return has(chain, LLVMGetOperand(link, 0)) ? HD_COMBINE_ADD : HD_COMBINE_NONE;
    case LLVMXor:
        return HD_COMBINE_XOR;
    case LLVMAnd:
        return HD_COMBINE_AND;
    case LLVMOr:
        return HD_COMBINE_OR;
    case LLVMCall:
        return read_call(chain, link);
    default:
        return HD_COMBINE_NONE;
    }
}

static bool is_reduction_step(Chain *chain, LLVMValueRef link)
{
    if (LLVMIsAPHINode(link)) {
        for (size_t i = 0; i < chain->nest->depth; i++)
            if (LLVMGetInstructionParent(link) == chain->nest->levels[i]->header->ref)
                return false;
        for (unsigned i = 0; i < LLVMCountIncoming(link); i++)
            if (!is_chain_or_flag(chain, LLVMGetIncomingValue(link, i)))
                return false;
        return true;
    }
    if (!LLVMIsASelectInst(link))
        return combines_by(chain, read_operation(chain, link));
    if (has(chain, LLVMGetOperand(link, 0)))
        return false;
    if (read_extreme(chain, link))
        return combines_by(chain, read_extreme(chain, link));
    return is_chain_or_flag(chain, LLVMGetOperand(link, 1)) &&
           is_chain_or_flag(chain, LLVMGetOperand(link, 2));
}

static bool is_reduction(HdNest *nest, HdCarried *carried)
{
    HdArena *arena = nest->spread->run->arena;
    size_t inner = nest->depth - 1;
    LLVMValueRef phi = carried->phis[inner];
    if (hd_ir_is_pointer(phi) || hd_ir_is_aggregate(LLVMTypeOf(phi)))
        return false;
    Chain chain = {.nest = nest, .carried = carried};
    HdValues tests = {0};
    hd_push(arena, &carried->chain, phi);
    hd_map_put(arena, &chain.has, phi, phi);
    HD_EACH (i, carried->chain) {
        HD_EACH_USE (use, carried->chain.items[i]) {
            LLVMValueRef user = LLVMGetUser(use);
            bool is_result =
                i == 0 && (inner ? user == carried->phis[inner - 1] : !hd_nest_defines(nest, user));
            if (is_result || has(&chain, user))
                continue;
            if (!hd_nest_defines(nest, user))
                return false;
            if (is_comparison(user)) {
                hd_push(arena, &tests, user);
                continue;
            }
            hd_push(arena, &carried->chain, user);
            hd_map_put(arena, &chain.has, user, user);
        }
    }
    for (size_t i = 1; i < carried->chain.count; i++)
        if (!is_reduction_step(&chain, carried->chain.items[i]))
            return false;
    HD_EACH (i, tests)
        if (!only_picks_extreme(&chain, tests.items[i], tests.items[i]))
            return false;
    return has(&chain, hd_ir_incoming(phi, nest->levels[inner]->latch));
}

/* A variable that is declared outside a foreach, and assigned first thing in it. */
static bool is_scratch(const HdNest *nest, const HdCarried *carried)
{
    size_t inner = nest->depth - 1;
    HD_EACH_USE (use, carried->phis[0])
        if (!hd_nest_defines(nest, LLVMGetUser(use)))
            return false;
    HD_EACH_USE (use, carried->phis[inner]) {
        LLVMValueRef user = LLVMGetUser(use);
        if (inner && user == carried->phis[inner - 1])
            continue;
        LLVMValueRef mask = LLVMIsASelectInst(user) ? LLVMGetOperand(user, 0) : NULL;
        if (!mask || !LLVMIsACallInst(mask) || hd_gang_op(mask) != HD_GANG_FOREACH_MASK ||
            LLVMGetOperand(mask, 0) != nest->levels[inner]->counter ||
            LLVMGetOperand(user, 1) == carried->phis[inner])
            return false;
    }
    return true;
}

/* Whether each level only hands the value to the next, and takes it back. */
static bool follow_levels(const HdNest *nest, HdCarried *carried)
{
    for (size_t i = 1; i < nest->depth; i++) {
        LLVMValueRef outer = carried->phis[i - 1];
        LLVMValueRef phi = LLVMIsAPHINode(hd_ir_incoming(outer, nest->levels[i - 1]->latch));
        if (!phi || phi == nest->levels[i]->counter ||
            LLVMGetInstructionParent(phi) != nest->levels[i]->header->ref ||
            hd_ir_incoming(phi, nest->levels[i]->before) != outer)
            return false;
        HD_EACH_USE (use, outer) {
            LLVMValueRef user = LLVMGetUser(use);
            if (user != phi && (i > 1 ? user != carried->phis[i - 2] : hd_nest_defines(nest, user)))
                return false;
        }
        carried->phis[i] = phi;
    }
    return true;
}

HdObstacle hd_nest_check_carried(HdNest *nest)
{
    HdObstacle obstacle = {"it carries a value that is not a sum, minimum or maximum", NULL};
    HD_EACH_PHI (phi, nest->levels[0]->header->ref) {
        HdCarried carried = {.phis = {phi}};
        if (phi == nest->levels[0]->counter)
            continue;
        if (!follow_levels(nest, &carried))
            return obstacle;
        if (!is_scratch(nest, &carried) && !is_reduction(nest, &carried)) {
            size_t inner = nest->depth - 1;
            obstacle.where = hd_ir_incoming(carried.phis[inner], nest->levels[inner]->latch);
            return obstacle;
        }
        hd_push(nest->spread->run->arena, &nest->carried, carried);
    }
    for (size_t i = 1; i < nest->depth; i++) {
        size_t phis = 0;
        HD_EACH_PHI (phi, nest->levels[i]->header->ref)
            phis++;
        if (phis != nest->carried.count + 1)
            return obstacle;
    }
    return (HdObstacle){0};
}

bool hd_nest_reduces(const HdNest *nest)
{
    HD_EACH (i, nest->carried)
        if (nest->carried.items[i].combine != HD_COMBINE_NONE)
            return true;
    return false;
}

LLVMValueRef hd_carried_begin(HdSpread *spread, HdCarried *carried)
{
    LLVMBuilderRef builder = spread->run->builder;
    if (carried->combine == HD_COMBINE_FLAG)
        carried->initial = LLVMBuildFreeze(builder, carried->initial, "");
    if (carried->combine != HD_COMBINE_ADD && carried->combine != HD_COMBINE_XOR)
        return carried->initial;
    /* A part of a sum may overflow where the running total would not. */
    HD_EACH (i, carried->chain) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(carried->chain.items[i]);
        if (opcode == LLVMAdd || opcode == LLVMSub) {
            LLVMSetNSW(carried->chain.items[i], false);
            LLVMSetNUW(carried->chain.items[i], false);
        }
    }
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(carried->initial));
    if (is_float(zero))
        zero = LLVMBuildFNeg(builder, zero, "");
    return LLVMBuildSelect(builder, spread->is_first, carried->initial, zero, "");
}

static LLVMValueRef combine(LLVMBuilderRef builder, const HdCarried *carried, LLVMValueRef a,
                            LLVMValueRef b)
{
    const char *name = NULL;
    switch (carried->combine) {
    case HD_COMBINE_NONE:
        return a;
    case HD_COMBINE_FLAG:
        return LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntEQ, a, carried->initial, ""),
                               b, a, "");
    case HD_COMBINE_ADD:
        return LLVMBuildBinOp(builder, is_float(a) ? LLVMFAdd : LLVMAdd, a, b, "");
    case HD_COMBINE_XOR:
        return LLVMBuildXor(builder, a, b, "");
    case HD_COMBINE_AND:
        return LLVMBuildAnd(builder, a, b, "");
    case HD_COMBINE_OR:
        return LLVMBuildOr(builder, a, b, "");
    case HD_COMBINE_MIN:
        name = is_float(a) ? "llvm.minnum" : "llvm.smin";
        break;
    case HD_COMBINE_MAX:
        name = is_float(a) ? "llvm.maxnum" : "llvm.smax";
        break;
    case HD_COMBINE_UMIN:
        name = "llvm.umin";
        break;
    case HD_COMBINE_UMAX:
        name = "llvm.umax";
        break;
    }
    return hd_ir_simple_intrinsic(builder, name, (LLVMValueRef[]){a, b}, 2);
}

/* A reduction's partial results, one for each warp. */
typedef struct Partials {
    HdCarried *carried;
    LLVMValueRef first, running;
    int64_t size;
} Partials;

typedef struct Tree {
    HdSpread *spread;
    LLVMBuilderRef builder;
    LLVMTypeRef wide;
    LLVMValueRef warp, warps;
    HD_LIST(Partials) lists;
} Tree;

static LLVMValueRef slot(const Tree *tree, const Partials *list, LLVMValueRef warp)
{
    return hd_access_offset(
        tree->builder, list->first,
        LLVMBuildMul(tree->builder, warp, hd_ir_int(tree->wide, list->size), ""));
}

static LLVMValueRef load_partial(const Tree *tree, const Partials *list, LLVMValueRef warp)
{
    return hd_grid_load(tree->spread, LLVMTypeOf(list->carried->partial), slot(tree, list, warp));
}

/* Adds to this warp's result those of the next warps that are `gap` apart. */
static void gather_group(Tree *tree, LLVMValueRef gap)
{
    LLVMBuilderRef builder = tree->builder;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    HD_EACH (i, tree->lists)
        tree->lists.items[i].running = load_partial(tree, &tree->lists.items[i], tree->warp);
    LLVMBasicBlockRef loop = hd_ir_next_block(builder, "reduce.gather");
    LLVMBuildBr(builder, loop);
    LLVMPositionBuilderAtEnd(builder, loop);
    LLVMValueRef turn = LLVMBuildPhi(builder, tree->wide, "");
    HD_EACH (i, tree->lists) {
        Partials *list = &tree->lists.items[i];
        LLVMValueRef phi = LLVMBuildPhi(builder, LLVMTypeOf(list->running), "");
        hd_ir_add_incoming(phi, list->running, before);
        list->running = phi;
    }
    /* With no branch and a fixed count, the loads can all be in flight at once. */
    LLVMValueRef other =
        LLVMBuildAdd(builder, tree->warp, LLVMBuildMul(builder, turn, gap, ""), "");
    LLVMValueRef exists = LLVMBuildICmp(builder, LLVMIntULT, other, tree->warps, "");
    other = LLVMBuildSelect(builder, exists, other, tree->warp, "");
    HD_EACH (i, tree->lists) {
        Partials *list = &tree->lists.items[i];
        LLVMValueRef phi = list->running;
        LLVMValueRef both = combine(builder, list->carried, phi, load_partial(tree, list, other));
        list->running = LLVMBuildSelect(builder, exists, both, phi, "");
        hd_ir_add_incoming(phi, list->running, loop);
    }
    LLVMValueRef next = LLVMBuildAdd(builder, turn, hd_ir_int(tree->wide, 1), "");
    hd_ir_add_incoming(turn, hd_ir_int(tree->wide, 1), before);
    hd_ir_add_incoming(turn, next, loop);
    LLVMBasicBlockRef after = hd_ir_next_block(builder, "reduce.store");
    LLVMBuildCondBr(builder,
                    LLVMBuildICmp(builder, LLVMIntULT, next, hd_ir_int(tree->wide, FAN_IN), ""),
                    loop, after);
    LLVMPositionBuilderAtEnd(builder, after);
    HD_EACH (i, tree->lists)
        hd_grid_store(tree->spread, tree->lists.items[i].running,
                      slot(tree, &tree->lists.items[i], tree->warp));
}

/* Leaves the results in the slots of warp 0. The order depends only on the size of the grid. */
static void build_tree(Tree *tree)
{
    LLVMBuilderRef builder = tree->builder;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef done = hd_ir_next_block(builder, "reduce.done");
    LLVMBasicBlockRef latch = hd_ir_next_block(builder, "reduce.next");
    LLVMBasicBlockRef lead = hd_ir_next_block(builder, "reduce.lead");
    LLVMBasicBlockRef round = hd_ir_next_block(builder, "reduce");
    LLVMBuildBr(builder, round);
    LLVMPositionBuilderAtEnd(builder, round);
    LLVMValueRef one = hd_ir_int(tree->wide, 1);
    LLVMValueRef gap = LLVMBuildPhi(builder, tree->wide, "");
    hd_grid_barrier(tree->spread);
    LLVMValueRef group = LLVMBuildMul(builder, gap, hd_ir_int(tree->wide, FAN_IN), "");
    LLVMValueRef place =
        LLVMBuildAnd(builder, tree->warp, LLVMBuildSub(builder, group, one, ""), "");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, place, ""), lead, latch);
    LLVMPositionBuilderAtEnd(builder, lead);
    gather_group(tree, gap);
    LLVMBuildBr(builder, latch);
    LLVMPositionBuilderAtEnd(builder, latch);
    hd_ir_add_incoming(gap, one, before);
    hd_ir_add_incoming(gap, group, latch);
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, group, tree->warps, ""), round,
                    done);
    LLVMPositionBuilderAtEnd(builder, done);
}

void hd_nest_combine(HdNest *nest)
{
    if (!hd_nest_reduces(nest))
        return;
    HdSpread *spread = nest->spread;
    LLVMBuilderRef builder = spread->run->builder;
    Tree tree = {spread, builder, .wide = LLVMInt64TypeInContext(spread->run->context)};
    tree.warp = LLVMBuildZExt(builder, spread->warp, tree.wide, "");
    tree.warps = LLVMBuildZExt(builder, spread->warps, tree.wide, "");
    HD_EACH (i, nest->carried) {
        Partials list = {.carried = &nest->carried.items[i]};
        if (list.carried->combine == HD_COMBINE_NONE)
            continue;
        list.size = (int64_t)hd_grid_size(spread, LLVMTypeOf(list.carried->partial));
        LLVMValueRef taken = hd_ir_int(tree.wide, (int64_t)spread->per_warp_size);
        list.first = hd_access_offset(builder, spread->per_warp,
                                      LLVMBuildMul(builder, tree.warps, taken, ""));
        spread->per_warp_size += (uint64_t)list.size;
        hd_grid_store(spread, list.carried->partial, slot(&tree, &list, tree.warp));
        hd_push(spread->run->arena, &tree.lists, list);
    }
    build_tree(&tree);
    if (!nest->is_last)
        hd_grid_barrier(spread);
    HD_EACH (i, tree.lists)
        tree.lists.items[i].carried->partial = load_partial(
            &tree, &tree.lists.items[i], nest->is_last ? tree.warp : hd_ir_int(tree.wide, 0));
}
