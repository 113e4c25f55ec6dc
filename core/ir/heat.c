#include "ir/heat.h"

#include "ir/gang.h"
#include "ir/rare.h"
#include "ir/trips.h"

enum { UNKNOWN_TRIPS = 6 };

/* Deep nests must not overflow. */
static const double most_runs = 1e30;

typedef struct Node Node;

typedef struct Call {
    Node *callee;
    double runs;
} Call;

struct Node {
    LLVMValueRef function;
    HD_LIST(Call) calls;
    size_t followed; /* how many of the calls the ordering has seen */
    bool is_seen, is_called;
    double size;
    double heat;      /* of an instruction outside loops */
    double own, cost; /* the instructions that one call runs, without and with its callees' */
};

typedef HD_LIST(Node *) Nodes;

static double runs_of(const HdHeat *heat, LLVMBasicBlockRef block)
{
    const double *runs = hd_map_get(&heat->runs, block);
    return runs ? *runs : 1;
}

static double runs_in(const HdHeat *heat, const HdLoop *loop)
{
    return loop ? runs_of(heat, loop->header->ref) : 1;
}

static void set_runs(HdHeat *heat, LLVMBasicBlockRef block, double runs)
{
    double *kept = hd_new(heat->arena, double);
    *kept = HD_MIN(runs, most_runs);
    hd_map_put(heat->arena, &heat->runs, block, kept);
}

static void measure(HdHeat *heat, Node *node)
{
    const HdCfg *cfg = hd_cfg_build(heat->arena, node->function);
    for (size_t i = cfg->loops.count; i--;) {
        const HdLoop *loop = cfg->loops.items[i];
        int64_t trips = hd_loop_trips(cfg, loop);
        set_runs(heat, loop->header->ref,
                 runs_in(heat, loop->parent) * (double)(trips ? trips : UNKNOWN_TRIPS));
    }
    HD_EACH (i, cfg->blocks) {
        const HdBlock *block = cfg->blocks.items[i];
        double runs = runs_in(heat, block->loop);
        set_runs(heat, block->ref, runs);
        HD_EACH_INSTRUCTION (instruction, block->ref) {
            node->size++;
            node->own += runs;
            LLVMValueRef function = hd_ir_defined_callee(instruction);
            if (!function)
                continue;
            Node *callee = hd_map_get(&heat->functions, function);
            callee->is_called |= callee != node;
            if (!hd_ir_is_rare_call(instruction))
                hd_push(heat->arena, &node->calls, ((Call){callee, runs}));
        }
    }
}

/* Lists callees before their callers, and finds their costs. Recursive calls cost nothing. */
static void order_from(HdArena *arena, Node *root, Nodes *order)
{
    Nodes path = {0};
    root->is_seen = true;
    hd_push(arena, &path, root);
    while (path.count) {
        Node *node = path.items[path.count - 1];
        if (node->followed < node->calls.count) {
            Node *callee = node->calls.items[node->followed++].callee;
            if (!callee->is_seen)
                hd_push(arena, &path, callee);
            callee->is_seen = true;
            continue;
        }
        double cost = node->own;
        HD_EACH (i, node->calls)
            cost += node->calls.items[i].runs * node->calls.items[i].callee->cost;
        node->cost = HD_MIN(cost, most_runs);
        hd_push(arena, order, node);
        path.count--;
    }
}

static bool is_export(LLVMValueRef function)
{
    return LLVMGetLinkage(function) == LLVMExternalLinkage && !hd_gang_mask_parameter(function);
}

static void estimate(HdHeat *heat, LLVMModuleRef module)
{
    HdArena *arena = heat->arena;
    Nodes all = {0}, order = {0};
    bool has_exports = false;
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function))
            continue;
        Node *node = hd_new(arena, Node);
        node->function = function;
        hd_map_put(arena, &heat->functions, function, node);
        hd_push(arena, &all, node);
    }
    HD_EACH (i, all)
        measure(heat, all.items[i]);
    HD_EACH (i, all) {
        Node *node = all.items[i];
        has_exports |= is_export(node->function);
        if (!node->is_seen)
            order_from(arena, node, &order);
    }
    for (size_t i = order.count; i--;) {
        Node *node = order.items[i];
        /* Beside exports, a function that nothing calls is likely a helper that was inlined. */
        if (is_export(node->function) ||
            (!node->is_called && (!has_exports || LLVMGetFirstUse(node->function))))
            node->heat += 1 / node->cost;
        HD_EACH (k, node->calls)
            node->calls.items[k].callee->heat += node->heat * node->calls.items[k].runs;
    }
}

static const Node *node_of(HdHeat *heat, LLVMValueRef function)
{
    if (!hd_map_get(&heat->functions, function))
        estimate(heat, LLVMGetGlobalParent(function));
    return hd_map_get(&heat->functions, function);
}

bool hd_block_is_hot(HdHeat *heat, LLVMBasicBlockRef block, int64_t hottest)
{
    const Node *node = node_of(heat, LLVMGetBasicBlockParent(block));
    return node->heat * runs_of(heat, block) * (double)hottest >= 1;
}

bool hd_function_is_hot(HdHeat *heat, LLVMValueRef function, int64_t hottest)
{
    const Node *node = node_of(heat, function);
    return node->heat * node->own / node->size * (double)hottest >= 1;
}
