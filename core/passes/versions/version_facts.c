/* Interval arithmetic at run time. Each integer gets two i64 scalars that bound its lanes, read as
 * signed, for a whole iteration. */
#include "passes/versions/version_facts.h"

#include <stdlib.h>

#include "ir/predicate.h"

enum { MOST_BITS = 62 };     /* so that the tests cannot overflow */
enum { STEEPEST = 1 << 16 }; /* also stands for a factor that is not known */

static LLVMTypeRef wide_type(const HdGuesser *g)
{
    return LLVMInt64TypeInContext(LLVMGetBuilderContext(g->builder));
}

static LLVMValueRef number(const HdGuesser *g, int64_t value)
{
    return hd_ir_int(wide_type(g), value);
}

static unsigned width_of(LLVMValueRef value)
{
    return hd_range_bits(LLVMTypeOf(value));
}

void hd_fact_require(HdGuesser *g, HdFact *fact, LLVMValueRef test)
{
    fact->test = fact->test ? LLVMBuildAnd(g->builder, fact->test, test, "") : test;
}

static void require_order(HdGuesser *g, HdFact *fact, LLVMValueRef lower, LLVMValueRef upper)
{
    hd_fact_require(g, fact, LLVMBuildICmp(g->builder, LLVMIntSLE, lower, upper, ""));
}

/* Makes `fact` depend on `part` being a number of `bits` bits. */
static void require_fit(HdGuesser *g, HdFact *fact, const HdFact *part, unsigned bits)
{
    if (part->bits <= bits)
        return;
    require_order(g, fact, number(g, -(INT64_C(1) << (bits - 1))), part->least);
    require_order(g, fact, part->most, number(g, (INT64_C(1) << (bits - 1)) - 1));
}

void hd_fact_require_natural(HdGuesser *g, HdFact *fact, const HdFact *part)
{
    require_order(g, fact, number(g, 0), part->least);
}

static void take_bounds(HdFact *fact, const HdFact *from)
{
    fact->least = from->least;
    fact->most = from->most;
    fact->bits = from->bits;
    fact->varies = from->varies;
    fact->steepness = from->steepness;
    fact->moves = from->moves;
}

bool hd_fact_read_operands(HdGuesser *g, HdFact *fact, unsigned count, unsigned depth)
{
    for (unsigned i = 0; i < count; i++) {
        fact->inputs[i] = hd_fact_bounds(g, LLVMGetOperand(fact->value, i), depth + 1);
        if (!fact->inputs[i]->least)
            return false;
        fact->varies |= fact->inputs[i]->varies;
        fact->steepness = HD_MAX(fact->steepness, fact->inputs[i]->steepness);
        fact->moves |= fact->inputs[i]->moves;
    }
    return true;
}

bool hd_fact_is_number(const HdFact *fact, int64_t *value)
{
    if (fact->least != fact->most || !LLVMIsAConstantInt(fact->least))
        return false;
    *value = LLVMConstIntGetSExtValue(fact->least);
    return true;
}

static unsigned bits_of_number(int64_t value)
{
    return 64 - (unsigned)__builtin_clrsbll(value);
}

static bool bound_constant(HdGuesser *g, HdFact *fact)
{
    HdShape shape = hd_shape_extended(g->shapes, fact->value);
    if (shape.index || shape.base)
        return false;
    int64_t least = shape.constant, most = shape.constant;
    for (unsigned lane = 0; shape.offsets && lane < hd_ir_lanes(LLVMTypeOf(fact->value)); lane++) {
        int64_t value = (int64_t)((uint64_t)shape.constant + (uint64_t)shape.offsets[lane]);
        least = HD_MIN(least, value);
        most = HD_MAX(most, value);
    }
    fact->least = number(g, least);
    fact->most = number(g, most);
    fact->bits = HD_MAX(bits_of_number(least), bits_of_number(most));
    fact->varies = least != most;
    return true;
}

bool hd_fact_precedes_place(const HdGuesser *g, LLVMValueRef value)
{
    const HdBlock *own = hd_cfg_block_of(g->loop->cfg, value);
    const HdBlock *block = hd_cfg_block_of(g->loop->cfg, g->place);
    if (own != block)
        return !LLVMIsAInstruction(value) || (own && hd_block_dominates(own, block));
    while (value && value != g->place)
        value = LLVMGetPreviousInstruction(value);
    return !value;
}

/* The same load at the place, if it reads a field of a parameter that nothing writes. */
static LLVMValueRef load_early(HdGuesser *g, LLVMValueRef load)
{
    LLVMValueRef pointer = LLVMGetOperand(load, 0);
    HdShape shape = hd_shape(g->shapes, pointer);
    LLVMValueRef root = LLVMIsAArgument(hd_shape_root(&shape));
    if (!root || shape.base || LLVMGetVolatile(load) ||
        LLVMGetOrdering(load) != LLVMAtomicOrderingNotAtomic)
        return NULL;
    const HdCfg *cfg = g->loop->cfg;
    if (!hd_ir_parameter_attribute(root, "noalias") ||
        !hd_ir_parameter_attribute(root, "readonly") ||
        !hd_block_dominates(hd_cfg_block_of(cfg, load), hd_cfg_block(cfg, g->loop->latch)))
        return NULL;
    pointer = hd_shape_build_base(g->shapes, g->builder, &shape, g->place);
    LLVMValueRef copy = LLVMBuildLoad2(g->builder, LLVMTypeOf(load), pointer, "");
    LLVMSetAlignment(copy, LLVMGetAlignment(load));
    return copy;
}

static bool bound_scalar(HdGuesser *g, HdFact *fact, LLVMValueRef scalar)
{
    if (!scalar)
        return false;
    /* Poison in what one guess reads must not spoil the tests of the others. */
    scalar = LLVMBuildFreeze(g->builder, scalar, "");
    fact->least = fact->most = LLVMBuildSExtOrBitCast(g->builder, scalar, wide_type(g), "");
    fact->bits = width_of(scalar);
    fact->moves |= LLVMIsAPHINode(fact->value) != NULL;
    require_fit(g, fact, fact, 32);
    fact->bits = HD_MIN(fact->bits, 32);
    return true;
}

/* A vector that is known before the place, such as a counter that each lane keeps. */
static bool bound_shape(HdGuesser *g, HdFact *fact)
{
    HdShape shape = hd_shape_extended(g->shapes, fact->value);
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(fact->value));
    int64_t step;
    if (shape.index || shape.stride || !hd_shape_step(&shape, lanes, &step) ||
        step != hd_sign_extend(step, 16))
        return false;
    LLVMValueRef first = hd_shape_build_base(g->shapes, g->builder, &shape, g->place);
    if (!bound_scalar(g, fact, first))
        return false;
    LLVMValueRef *last = step < 0 ? &fact->least : &fact->most;
    if (step)
        *last = LLVMBuildAdd(g->builder, *last, number(g, step * (lanes - 1)), "");
    fact->bits++;
    fact->varies = step != 0;
    return true;
}

/* Whether a counter, or its header's splat of it, has a reader but the guard and the body. */
static bool is_read_after(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef value,
                          LLVMValueRef guard)
{
    HD_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        const HdBlock *block = hd_cfg_block_of(cfg, user);
        if (user == guard || (block != loop->header && hd_loop_contains(loop, block)))
            continue;
        bool splats = LLVMIsAPHINode(value) ? LLVMIsAInsertElementInst(user) != NULL
                                            : hd_ir_only_scalar(user) != NULL;
        if (!splats || !is_read_after(cfg, loop, user, guard))
            return false;
    }
    return true;
}

/* The comparison that ends a loop, if all else that reads the counter has just passed it. */
static LLVMValueRef find_guard(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef counter)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->header->ref);
    if (!hd_ir_is_conditional(branch) ||
        hd_loop_contains(loop, hd_cfg_block(cfg, LLVMGetSuccessor(branch, 1))))
        return NULL;
    LLVMValueRef guard = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!guard || LLVMGetOperand(guard, 0) != counter ||
        hd_predicate_is_equality(LLVMGetICmpPredicate(guard)))
        return NULL;
    return is_read_after(cfg, loop, counter, guard) ? guard : NULL;
}

/* The counter of an inner loop. */
static bool bound_counter(HdGuesser *g, HdFact *fact, unsigned depth)
{
    const HdCfg *cfg = g->loop->cfg;
    LLVMValueRef phi = fact->value;
    const HdBlock *block = hd_cfg_block_of(cfg, phi);
    LLVMValueRef next = block && block->loop ? hd_loop_increment(cfg, block->loop, phi) : NULL;
    LLVMValueRef guard = next ? find_guard(cfg, block->loop, phi) : NULL;
    if (!guard)
        return false;
    LLVMValueRef parts[] = {LLVMGetIncomingValue(phi, LLVMGetIncomingValue(phi, 0) == next),
                            LLVMGetOperand(guard, 1), LLVMGetOperand(next, 1)};
    for (size_t i = 0; i < HD_COUNT(parts); i++) {
        fact->inputs[i] = hd_fact_bounds(g, parts[i], depth + 1);
        if (!fact->inputs[i]->least)
            return false;
    }
    const HdFact *start = fact->inputs[0], *end = fact->inputs[1], *step = fact->inputs[2];
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(guard);
    LLVMValueRef gap = number(g, hd_predicate_is_strict(predicate));
    bool rises = hd_predicate_is_less(predicate);
    fact->least = rises ? start->least : LLVMBuildAdd(g->builder, end->least, gap, "");
    fact->most = rises ? LLVMBuildSub(g->builder, end->most, gap, "") : start->most;
    fact->bits = HD_MAX(start->bits, end->bits) + 1;
    fact->moves = true;
    require_order(g, fact, rises ? number(g, 0) : step->most, rises ? step->least : number(g, 0));
    if (predicate == hd_predicate_as_signed(predicate) && LLVMGetNSW(next))
        return true;
    hd_fact_require_natural(g, fact, start);
    hd_fact_require_natural(g, fact, end);
    HdFact beyond = {.least = fact->least,
                     .most = LLVMBuildAdd(g->builder, fact->most, step->most, ""),
                     .bits = 64};
    require_fit(g, fact, &beyond, HD_MIN(width_of(phi), 32));
    return rises;
}

static LLVMValueRef extreme(HdGuesser *g, const char *name, LLVMValueRef a, LLVMValueRef b)
{
    return a == b ? a : hd_ir_simple_intrinsic(g->builder, name, (LLVMValueRef[]){a, b}, 2);
}

static void bound_product(HdGuesser *g, HdFact *fact, const HdFact *a, const HdFact *b)
{
    int64_t factor;
    if (hd_fact_is_number(a, &factor) && !hd_fact_is_number(b, &factor)) {
        bound_product(g, fact, b, a);
        return;
    }
    if (fact->varies)
        fact->steepness = hd_fact_is_number(b, &factor) && factor > -STEEPEST && factor < STEEPEST
                              ? HD_MIN(HD_MAX(a->steepness, 1) * llabs(factor), STEEPEST)
                              : STEEPEST;
    require_fit(g, fact, a, a->bits + b->bits > MOST_BITS ? MOST_BITS / 2 : a->bits);
    require_fit(g, fact, b, a->bits + b->bits > MOST_BITS ? MOST_BITS / 2 : b->bits);
    fact->bits = HD_MIN(a->bits + b->bits, MOST_BITS);
    LLVMValueRef low = LLVMBuildMul(g->builder, a->least, b->least, "");
    if (a->least == a->most && b->least == b->most) {
        fact->least = fact->most = low;
        return;
    }
    LLVMValueRef high = LLVMBuildMul(g->builder, a->most, b->most, "");
    if (hd_fact_is_number(b, &factor)) {
        fact->least = factor < 0 ? high : low;
        fact->most = factor < 0 ? low : high;
        return;
    }
    LLVMValueRef corners[] = {high, LLVMBuildMul(g->builder, a->least, b->most, ""),
                              LLVMBuildMul(g->builder, a->most, b->least, "")};
    fact->least = fact->most = low;
    for (size_t i = 0; i < HD_COUNT(corners); i++) {
        fact->least = extreme(g, "llvm.smin", fact->least, corners[i]);
        fact->most = extreme(g, "llvm.smax", fact->most, corners[i]);
    }
}

static bool bound_arithmetic(HdGuesser *g, HdFact *fact, LLVMOpcode opcode)
{
    const HdFact *a = fact->inputs[0], *b = fact->inputs[1];
    int64_t count;
    if (opcode == LLVMMul) {
        bound_product(g, fact, a, b);
    } else if (opcode == LLVMShl) {
        if (!hd_fact_is_number(b, &count) || count < 0 || count > 16)
            return false;
        LLVMValueRef factor = number(g, INT64_C(1) << count);
        bound_product(g, fact, a, &(HdFact){.least = factor, .most = factor, .bits = count + 2});
    } else {
        bool flips = opcode == LLVMSub;
        fact->least = LLVMBuildBinOp(g->builder, opcode, a->least, flips ? b->most : b->least, "");
        fact->most =
            a->least == a->most && b->least == b->most
                ? fact->least
                : LLVMBuildBinOp(g->builder, opcode, a->most, flips ? b->least : b->most, "");
        fact->bits = HD_MAX(a->bits, b->bits) + 1;
    }
    if (!LLVMGetNSW(fact->value)) {
        require_fit(g, fact, fact, width_of(fact->value));
        fact->bits = HD_MIN(fact->bits, width_of(fact->value));
        fact->never_wraps = true;
    }
    return true;
}

/* A division or a right shift by a constant keeps the order. */
static bool bound_quotient(HdGuesser *g, HdFact *fact, LLVMOpcode opcode)
{
    const HdFact *a = fact->inputs[0];
    int64_t amount;
    bool shifts = opcode == LLVMAShr || opcode == LLVMLShr;
    if (!hd_fact_is_number(fact->inputs[1], &amount) || amount < 1 || (shifts && amount > 31))
        return false;
    if (opcode == LLVMLShr || opcode == LLVMUDiv)
        hd_fact_require_natural(g, fact, a);
    fact->least = LLVMBuildBinOp(g->builder, opcode, a->least, number(g, amount), "");
    fact->most = a->least == a->most
                     ? fact->least
                     : LLVMBuildBinOp(g->builder, opcode, a->most, number(g, amount), "");
    fact->bits = a->bits;
    return true;
}

/* Lanes that divide by less than this too often fall in different periods. */
static bool is_short_period(const HdFact *fact, int64_t period)
{
    return period < 4 * (int64_t)hd_ir_lanes(LLVMTypeOf(fact->value));
}

/* Guesses that all of x lies in one period of x % n, x & (n - 1) or x / n. */
static bool bound_in_period(HdGuesser *g, HdFact *fact, LLVMOpcode opcode)
{
    LLVMBuilderRef builder = g->builder;
    fact->kept = opcode == LLVMAnd && fact->inputs[1]->varies;
    const HdFact *x = fact->inputs[fact->kept], *n = fact->inputs[!fact->kept];
    LLVMValueRef one = number(g, 1), period = n->least, rest;
    bool shifts = opcode == LLVMAShr || opcode == LLVMLShr;
    int64_t known;
    if (!x->varies || n->least != n->most ||
        (shifts && (!hd_fact_is_number(n, &known) || known < 0 || known > 30)))
        return false;
    period = shifts              ? LLVMBuildShl(builder, one, period, "")
             : opcode == LLVMAnd ? LLVMBuildAdd(builder, period, one, "")
                                 : period;
    if (x->steepness == STEEPEST ||
        (LLVMIsAConstantInt(period) &&
         is_short_period(fact, LLVMConstIntGetSExtValue(period) / HD_MAX(x->steepness, 1))))
        return false;
    require_fit(g, fact, x, HD_MIN(width_of(fact->value), 32));
    require_fit(g, fact, n, 32);
    LLVMValueRef last = LLVMBuildSub(builder, period, one, ""), quotient = NULL;
    if (opcode == LLVMAnd) {
        hd_fact_require(g, fact,
                        LLVMBuildIsNull(builder, LLVMBuildAnd(builder, last, period, ""), ""));
        rest = LLVMBuildAnd(builder, x->least, last, "");
    } else {
        hd_fact_require_natural(g, fact, x);
        LLVMTypeRef int32 = LLVMInt32TypeInContext(LLVMGetBuilderContext(builder));
        LLVMValueRef first = LLVMBuildTrunc(builder, x->least, int32, "");
        LLVMValueRef divisor = LLVMBuildTrunc(builder, period, int32, "");
        divisor = extreme(g, "llvm.umax", divisor, hd_ir_int(int32, 1));
        rest = LLVMBuildZExt(builder, LLVMBuildURem(builder, first, divisor, ""), wide_type(g), "");
        if (opcode != LLVMSRem && opcode != LLVMURem)
            quotient = LLVMBuildUDiv(builder, first, divisor, "");
    }
    LLVMValueRef excess = LLVMBuildSub(builder, x->least, rest, "");
    LLVMValueRef end = LLVMBuildSub(builder, x->most, excess, "");
    require_order(g, fact, end, last);
    fact->bits = 34;
    if (quotient) {
        fact->least = fact->most = fact->only = LLVMBuildZExt(builder, quotient, wide_type(g), "");
        fact->varies = false;
    } else {
        fact->least = rest;
        fact->most = end;
        fact->excess = excess;
    }
    return fact->is_guess = true;
}

static bool is_minimum(LLVMValueRef call)
{
    return hd_ir_calls_intrinsic(call, "llvm.smin") || hd_ir_calls_intrinsic(call, "llvm.umin");
}

static bool is_unsigned_limit(LLVMValueRef call)
{
    return hd_ir_calls_intrinsic(call, "llvm.umin") || hd_ir_calls_intrinsic(call, "llvm.umax");
}

static bool is_limit(LLVMValueRef call)
{
    return is_minimum(call) || is_unsigned_limit(call) || hd_ir_calls_intrinsic(call, "llvm.smax");
}

static bool bound_limit(HdGuesser *g, HdFact *fact)
{
    const HdFact *a = fact->inputs[0], *b = fact->inputs[1];
    bool is_min = is_minimum(fact->value);
    if (is_unsigned_limit(fact->value)) {
        hd_fact_require_natural(g, fact, a);
        hd_fact_require_natural(g, fact, b);
    }
    if (a->varies == b->varies) {
        const char *name = is_min ? "llvm.smin" : "llvm.smax";
        fact->least = extreme(g, name, a->least, b->least);
        fact->most = a->least == a->most && b->least == b->most
                         ? fact->least
                         : extreme(g, name, a->most, b->most);
        fact->bits = HD_MAX(a->bits, b->bits);
        return !a->varies;
    }
    fact->kept = b->varies;
    const HdFact *x = fact->inputs[fact->kept], *limit = fact->inputs[!fact->kept];
    int64_t known;
    if (is_min && hd_fact_is_number(limit, &known) && known <= HD_NEAR_THE_START)
        return false;
    require_order(g, fact, (is_min ? x : limit)->most, (is_min ? limit : x)->least);
    take_bounds(fact, x);
    return fact->is_guess = true;
}

static bool bound_select(HdGuesser *g, HdFact *fact, unsigned depth)
{
    const HdFact *a = hd_fact_bounds(g, LLVMGetOperand(fact->value, 1), depth + 1);
    const HdFact *b = hd_fact_bounds(g, LLVMGetOperand(fact->value, 2), depth + 1);
    HdTruth likely = !a->least || !b->least || a->varies == b->varies ? HD_TRUTH_UNKNOWN
                     : a->varies                                      ? HD_TRUTH_TRUE
                                                                      : HD_TRUTH_FALSE;
    fact->inputs[0] = hd_fact_truth(g, LLVMGetOperand(fact->value, 0), likely, depth + 1);
    if (!fact->inputs[0]->truth)
        return false;
    unsigned side = fact->inputs[0]->truth == HD_TRUTH_TRUE ? 1 : 2;
    fact->inputs[1] = hd_fact_bounds(g, LLVMGetOperand(fact->value, side), depth + 1);
    take_bounds(fact, fact->inputs[1]);
    return fact->least != NULL;
}

static bool bound_instruction(HdGuesser *g, HdFact *fact, unsigned depth)
{
    LLVMValueRef value = fact->value;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    switch (opcode) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
        return hd_fact_read_operands(g, fact, 2, depth) && bound_arithmetic(g, fact, opcode);
    case LLVMAShr:
    case LLVMLShr:
    case LLVMSDiv:
    case LLVMUDiv:
        return hd_fact_read_operands(g, fact, 2, depth) &&
               (bound_in_period(g, fact, opcode) || bound_quotient(g, fact, opcode));
    case LLVMSRem:
    case LLVMURem:
    case LLVMAnd:
        return hd_fact_read_operands(g, fact, 2, depth) && bound_in_period(g, fact, opcode);
    case LLVMSExt:
    case LLVMZExt:
    case LLVMTrunc:
        if (!hd_fact_read_operands(g, fact, 1, depth))
            return false;
        take_bounds(fact, fact->inputs[0]);
        if (opcode == LLVMZExt)
            hd_fact_require_natural(g, fact, fact);
        require_fit(g, fact, fact, width_of(value));
        return true;
    case LLVMShuffleVector:
        if (!hd_ir_only_scalar(value))
            return false;
        fact->inputs[0] = hd_fact_bounds(g, hd_ir_only_scalar(value), depth + 1);
        take_bounds(fact, fact->inputs[0]);
        return fact->least != NULL;
    case LLVMSelect:
        return bound_select(g, fact, depth);
    case LLVMPHI:
        return !hd_fact_precedes_place(g, value) && bound_counter(g, fact, depth);
    case LLVMLoad:
        return !hd_ir_lanes(LLVMTypeOf(value)) && bound_scalar(g, fact, load_early(g, value));
    default:
        if (is_limit(value))
            return hd_fact_read_operands(g, fact, 2, depth) && bound_limit(g, fact);
        if (!hd_ir_calls_intrinsic(value, "llvm.abs") || !hd_fact_read_operands(g, fact, 1, depth))
            return false;
        take_bounds(fact, fact->inputs[0]);
        hd_fact_require_natural(g, fact, fact);
        return fact->is_guess = true;
    }
}

bool hd_fact_find(HdGuesser *g, LLVMValueRef value, HdFact **fact)
{
    *fact = hd_map_get(&g->facts, value);
    if (*fact)
        return true;
    *fact = hd_new(g->arena, HdFact);
    (*fact)->value = value;
    hd_map_put(g->arena, &g->facts, value, *fact);
    return false;
}

HdFact *hd_fact_bounds(HdGuesser *g, LLVMValueRef value, unsigned depth)
{
    HdFact *fact;
    if (width_of(value) < 8)
        return hd_new(g->arena, HdFact);
    if (hd_fact_find(g, value, &fact) || depth > HD_DEEPEST_FACT)
        return fact;
    HdFact found = {.value = value};
    bool is_early = hd_fact_precedes_place(g, value), is_known;
    if (LLVMIsConstant(value)) {
        is_known = bound_constant(g, &found);
    } else if (is_early && !hd_ir_lanes(LLVMTypeOf(value))) {
        is_known = bound_scalar(g, &found, value);
    } else {
        is_known = LLVMIsAInstruction(value) && bound_instruction(g, &found, depth);
        /* What has been worked out before the test cannot be replaced. */
        if (is_early && (!is_known || found.is_guess)) {
            found = (HdFact){.value = value};
            is_known = bound_shape(g, &found);
        }
        found.never_wraps &= !is_early;
    }
    if (is_known && found.bits <= MOST_BITS)
        *fact = found;
    return fact;
}

bool hd_guess_may_replace(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    bool divides =
        opcode == LLVMSDiv || opcode == LLVMUDiv || opcode == LLVMAShr || opcode == LLVMLShr;
    return opcode == LLVMICmp ||
           (hd_ir_lanes(LLVMTypeOf(instruction)) && width_of(instruction) >= 8 &&
            (divides || opcode == LLVMSRem || opcode == LLVMURem || opcode == LLVMAnd ||
             is_limit(instruction) || hd_ir_calls_intrinsic(instruction, "llvm.abs")));
}
