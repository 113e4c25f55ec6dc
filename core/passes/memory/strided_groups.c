/* Finds the strided accesses that can be done together. It walks each chain of blocks that run
 * equally often. A load joins an earlier one if no store between them may touch its bytes, and a
 * store waits for a later one while nothing may touch its own. A load in a branch off the chain may
 * join too, if the source read its bytes before the branch. */
#include "passes/memory/strided.h"

#include <stdlib.h>

#include "ir/edit.h"
#include "ir/gep.h"
#include "passes/memory/note_records.h"
#include "passes/remarks/remarks.h"

/* These keep the cost linear. */
enum { MOST_SKIPPED_BLOCKS = 32, MOST_OPEN_GROUPS = 32, MOST_FIELDS = 64, MOST_PASSED = 256 };
enum { LONGEST_CHAIN = 8 };

typedef enum Way { ON_CHAIN, IN_BRANCH, IN_LOOP } Way;

/* The bytes that an instruction may read or write. */
typedef struct Touch {
    HdShape address;
    unsigned lanes; /* 1 for a contiguous access */
    int64_t size;
} Touch;

typedef struct Group {
    HdFields fields;
    bool is_store;
    HD_LIST(Touch) passed; /* for loads, what was stored since the first */
} Group;

typedef struct Finder {
    HdPassRun *run;
    HdShapes *shapes;
    int64_t reach;
    bool takes_any; /* whatever the distance between lanes */
    HdMap accesses; /* call -> HdAccess */
    HdMap hoisted;  /* the calls that joined a group from off its chain */
    HdMap escapes;  /* object -> bool */
    Group *open[MOST_OPEN_GROUPS];
    size_t open_count;
    HdFieldGroups groups;
} Finder;

static Touch field_touch(const HdField *field)
{
    return (Touch){field->address, field->access->lanes, field->access->size};
}

static LLVMValueRef object_of(const HdShape *address)
{
    LLVMValueRef root = hd_shape_root(address);
    while (root && hd_ir_is_gep(root))
        root = LLVMGetOperand(root, 0);
    return root;
}

/* Whether no other parameter or variable reaches the object. */
static bool is_exclusive(LLVMValueRef object)
{
    return LLVMIsAAllocaInst(object) || hd_ir_parameter_attribute(object, "noalias");
}

static bool is_named(LLVMValueRef object)
{
    return LLVMIsAArgument(object) || LLVMIsAAllocaInst(object) || LLVMIsAGlobalVariable(object);
}

/* Whether a pointer may be put where a load can find it. */
static bool may_escape(LLVMValueRef pointer, unsigned depth)
{
    HD_EACH_USE (use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        HdAccess access;
        bool escapes = !LLVMIsALoadInst(user) && !LLVMIsAICmpInst(user);
        if (LLVMIsAGetElementPtrInst(user))
            escapes = depth == LONGEST_CHAIN || may_escape(user, depth + 1);
        else if (LLVMIsAStoreInst(user))
            escapes = LLVMGetOperand(user, 0) == pointer;
        else if (hd_access_read(user, &access))
            escapes = access.value == pointer;
        if (escapes)
            return true;
    }
    return false;
}

/* Whether `other` is a loaded pointer, which cannot lead to the object. */
static bool is_hidden_from(Finder *finder, LLVMValueRef object, LLVMValueRef other)
{
    if (!LLVMIsALoadInst(other) || !is_exclusive(object))
        return false;
    bool *escapes = hd_map_get(&finder->escapes, object);
    if (!escapes) {
        escapes = hd_new(finder->run->arena, bool);
        *escapes = may_escape(object, 0);
        hd_map_put(finder->run->arena, &finder->escapes, object, escapes);
    }
    return !*escapes;
}

static bool are_different_objects(Finder *finder, LLVMValueRef a, LLVMValueRef b)
{
    if (!is_named(a) || !is_named(b))
        return is_hidden_from(finder, a, b) || is_hidden_from(finder, b, a);
    return a != b && (is_exclusive(a) || is_exclusive(b) ||
                      (LLVMIsAGlobalVariable(a) && LLVMIsAGlobalVariable(b)));
}

static int64_t lane_offset(const Touch *touch, unsigned lane)
{
    return touch->address.offsets ? touch->address.offsets[lane] : 0;
}

static bool may_meet(Finder *finder, const Touch *a, const Touch *b)
{
    const HdShape *first = &a->address;
    const HdShape *second = &b->address;
    if (first->root != second->root)
        return !are_different_objects(finder, object_of(first), object_of(second));
    int64_t distance;
    if (first->root && first->index && !first->stride &&
        hd_shape_distance(first, second, &distance))
        return hd_spans_meet(distance, hd_shape_lane_period(finder->shapes, first, a->lanes),
                             a->size, b->size);
    if (!first->root || first->base != second->base || first->stride || second->stride ||
        first->index || second->index)
        return true;
    int64_t step;
    if (hd_shape_distance(first, second, &distance) && hd_shape_step(first, a->lanes, &step) &&
        !hd_spans_meet(distance, hd_common_divisor(step, 0), a->size, b->size))
        return false;
    for (unsigned i = 0; i < a->lanes; i++) {
        uint64_t from = (uint64_t)first->constant + (uint64_t)lane_offset(a, i);
        for (unsigned j = 0; j < b->lanes; j++) {
            uint64_t to = (uint64_t)second->constant + (uint64_t)lane_offset(b, j);
            if (to - from < (uint64_t)a->size || from - to < (uint64_t)b->size)
                return true;
        }
    }
    return false;
}

/* The last field that the touch may meet, or NULL. */
static const HdField *met_field(Finder *finder, const Group *group, const Touch *touch)
{
    for (size_t i = group->fields.count; i--;) {
        Touch field = field_touch(&group->fields.items[i]);
        if (may_meet(finder, &field, touch))
            return &group->fields.items[i];
    }
    return NULL;
}

static void close_group(Finder *finder, size_t index)
{
    finder->open_count--;
    for (size_t i = index; i < finder->open_count; i++)
        finder->open[i] = finder->open[i + 1];
}

static void close_stores_that_meet(Finder *finder, const Touch *touch)
{
    for (size_t i = finder->open_count; i--;)
        if (finder->open[i]->is_store && met_field(finder, finder->open[i], touch))
            close_group(finder, i);
}

static void note_store(Finder *finder, const Touch *touch)
{
    for (size_t i = finder->open_count; i--;) {
        Group *group = finder->open[i];
        if (group->passed.count == MOST_PASSED)
            close_group(finder, i);
        else if (!group->is_store)
            hd_push(finder->run->arena, &group->passed, *touch);
    }
}

static bool is_within(int64_t distance, int64_t reach)
{
    return distance >= -reach && distance <= reach;
}

static bool can_be_field(const Finder *finder, const HdField *field)
{
    const HdShape *address = &field->address;
    const HdAccess *access = field->access;
    if (access->form != HD_ACCESS_SCATTERED || hd_access_is_rare(access->call) ||
        (access->lanes & (access->lanes - 1)) || !is_within(address->constant, INT64_MAX / 4))
        return false;
    if (finder->takes_any)
        return true;
    if (!address->root || !address->offsets || address->stride || address->index)
        return false;
    for (unsigned lane = 1; lane < access->lanes; lane++)
        if (!is_within(address->offsets[lane], finder->reach * lane) ||
            !is_within(address->offsets[lane] - address->offsets[lane - 1], finder->reach))
            return false;
    return true;
}

static bool can_join(Finder *finder, const Group *group, const HdField *field)
{
    const HdField *first = &group->fields.items[0];
    int64_t distance;
    if (group->is_store != field->access->is_store || group->fields.count == MOST_FIELDS ||
        first->access->mask != field->access->mask ||
        !hd_shape_distance(&first->address, &field->address, &distance) ||
        !is_within(distance, finder->reach))
        return false;
    Touch touch = field_touch(field);
    HD_EACH (i, group->passed) {
        if (!may_meet(finder, &group->passed.items[i], &touch))
            continue;
        hd_remark(finder->run, field->access->call, HD_OBSTACLE,
                  "it cannot join an earlier load, because a store in between may alias it, so "
                  "load first");
        return false;
    }
    return true;
}

static Group *open_group(Finder *finder, bool is_store)
{
    HdArena *arena = finder->run->arena;
    Group *group = hd_new(arena, Group);
    group->is_store = is_store;
    hd_push(arena, &finder->groups, &group->fields);
    /* A store that is still waiting may end up after this load. */
    for (size_t i = 0; i < finder->open_count && !is_store; i++) {
        const Group *other = finder->open[i];
        for (size_t j = 0; j < other->fields.count && other->is_store; j++) {
            if (group->passed.count == MOST_PASSED)
                return group;
            hd_push(arena, &group->passed, field_touch(&other->fields.items[j]));
        }
    }
    if (finder->open_count == MOST_OPEN_GROUPS)
        close_group(finder, 0);
    finder->open[finder->open_count++] = group;
    return group;
}

static void add_field(Finder *finder, const HdField *field)
{
    Group *group = NULL;
    for (size_t i = finder->open_count; !group && i--;)
        if (can_join(finder, finder->open[i], field))
            group = finder->open[i];
    if (!group)
        group = open_group(finder, field->access->is_store);
    hd_push(finder->run->arena, &group->fields, *field);
}

static void hoist_field(Finder *finder, const HdField *field)
{
    for (size_t i = finder->open_count; i--;) {
        Group *group = finder->open[i];
        const HdField *first = &group->fields.items[0];
        if (can_join(finder, group, field) &&
            hd_record_is_readable(first->access, field->address.constant - first->address.constant,
                                  field->access->size)) {
            hd_push(finder->run->arena, &group->fields, *field);
            hd_map_put(finder->run->arena, &finder->hoisted, field->access->call, group);
            return;
        }
    }
}

/* Nothing has touched the bytes of a store that is still waiting, so its value can be reused. */
static bool reads_back(Finder *finder, const HdField *load)
{
    Touch touch = field_touch(load);
    HdAccess *access = load->access;
    for (size_t i = 0; i < finder->open_count; i++) {
        const HdField *store =
            finder->open[i]->is_store ? met_field(finder, finder->open[i], &touch) : NULL;
        int64_t distance;
        int64_t step;
        if (!store || !hd_shape_distance(&store->address, &load->address, &distance) || distance ||
            store->access->element != access->element ||
            !hd_shape_step(&load->address, access->lanes, &step) || llabs(step) < access->size ||
            (store->access->mask != access->mask && !hd_ir_is_all_ones(store->access->mask)))
            continue;
        LLVMBuilderRef builder = finder->run->builder;
        hd_pass_position(finder->run, access->call);
        /* The value may be a gather that is replaced too, so it is held as an operand. */
        access->replacement = hd_access_fill_idle(
            builder, access, LLVMBuildFreeze(builder, store->access->value, ""));
        return true;
    }
    return false;
}

static void pass_touch(Finder *finder, const Touch *touch, bool is_store)
{
    close_stores_that_meet(finder, touch);
    if (is_store)
        note_store(finder, touch);
}

static void visit_access(Finder *finder, HdAccess *access, Way way)
{
    HdField field = {access, hd_shape(finder->shapes, access->address)};
    bool is_free = !hd_map_get(&finder->hoisted, access->call) && can_be_field(finder, &field);
    bool is_field = way == ON_CHAIN && is_free;
    if (is_field && !finder->takes_any && !access->is_store && reads_back(finder, &field))
        return;
    Touch touch = field_touch(&field);
    if (access->form != HD_ACCESS_SCATTERED)
        touch = (Touch){field.address, 1, (int64_t)access->lanes * access->size};
    pass_touch(finder, &touch, access->is_store);
    if (is_field)
        add_field(finder, &field);
    else if (way == IN_BRANCH && is_free && !access->is_store)
        hoist_field(finder, &field);
}

static void visit_plain_access(Finder *finder, LLVMValueRef instruction)
{
    bool is_store = LLVMIsAStoreInst(instruction);
    LLVMTypeRef type = LLVMTypeOf(is_store ? LLVMGetOperand(instruction, 0) : instruction);
    Touch touch = {hd_shape(finder->shapes, LLVMGetOperand(instruction, is_store ? 1 : 0)), 1,
                   (int64_t)LLVMStoreSizeOfType(finder->run->layout, type)};
    pass_touch(finder, &touch, is_store);
}

static bool is_barrier(LLVMValueRef instruction)
{
    if (LLVMIsABranchInst(instruction) || LLVMIsASwitchInst(instruction) ||
        hd_ir_is_hint(instruction))
        return false;
    return hd_ir_has_effects(instruction) || hd_ir_call_uses_memory(instruction);
}

static void visit_block(Finder *finder, const HdBlock *block, Way way)
{
    HD_EACH_INSTRUCTION (instruction, block->ref) {
        HdAccess *access = hd_map_get(&finder->accesses, instruction);
        if (access)
            visit_access(finder, access, way);
        else if (finder->open_count && hd_ir_is_plain_access(instruction))
            visit_plain_access(finder, instruction);
        else if (finder->open_count && is_barrier(instruction))
            finder->open_count = 0;
    }
}

/* The next block that runs once for each run of `from`, with only those between them in the list
 * on the way; NULL if there is none nearby. */
static const HdBlock *next_on_chain(const HdCfg *cfg, const HdBlock *from)
{
    size_t furthest = from->index;
    size_t end = HD_MIN(cfg->blocks.count, from->index + MOST_SKIPPED_BLOCKS);
    for (size_t i = from->index; i < end; i++) {
        const HdBlock *block = cfg->blocks.items[i];
        if (!hd_block_dominates(from, block))
            return NULL;
        bool is_reentered = false;
        HD_EACH (j, block->predecessors)
            is_reentered |= block->predecessors.items[j]->index >= i;
        if (i > from->index && i == furthest && !is_reentered && block->loop == from->loop)
            return block;
        LLVMValueRef jump = LLVMGetBasicBlockTerminator(block->ref);
        for (unsigned j = 0; j < LLVMGetNumSuccessors(jump); j++) {
            size_t next = hd_cfg_block(cfg, LLVMGetSuccessor(jump, j))->index;
            if (next <= from->index)
                return NULL;
            furthest = HD_MAX(furthest, next);
        }
    }
    return NULL;
}

static HdFieldGroups find_groups(Finder finder, const HdCfg *cfg, HdAccesses accesses)
{
    HdPassRun *run = finder.run;
    HD_EACH (i, accesses)
        hd_map_put(run->arena, &finder.accesses, accesses.items[i].call, &accesses.items[i]);
    bool *is_done = hd_new_array(run->arena, bool, cfg->blocks.count);
    HD_EACH (i, cfg->blocks) {
        finder.open_count = 0;
        for (const HdBlock *block = cfg->blocks.items[i]; block && !is_done[block->index];) {
            is_done[block->index] = true;
            visit_block(&finder, block, ON_CHAIN);
            const HdBlock *next = finder.open_count ? next_on_chain(cfg, block) : NULL;
            for (size_t j = block->index + 1; next && j < next->index; j++)
                visit_block(&finder, cfg->blocks.items[j],
                            cfg->blocks.items[j]->loop == block->loop ? IN_BRANCH : IN_LOOP);
            block = next;
        }
    }
    return finder.groups;
}

HdFieldGroups hd_strided_groups(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                                HdAccesses accesses, int64_t reach)
{
    return find_groups((Finder){.run = run, .shapes = shapes, .reach = reach}, cfg, accesses);
}

HdFieldGroups hd_record_groups(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                               HdAccesses accesses, int64_t reach)
{
    return find_groups((Finder){.run = run, .shapes = shapes, .reach = reach, .takes_any = true},
                       cfg, accesses);
}
