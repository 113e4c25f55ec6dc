/* Where each variable lives. */
#include "emit/emitter.h"
#include "spmd/debug_info.h"

/* A constant aggregate of up to this many bytes is stored piece by piece, not copied. */
enum { LARGEST_STORED_CONSTANT = 256 };
/* Code reaches a frame by offsets of 32 bits. */
enum { MOST_LOCAL_BYTES = 1 << 30 };

static const HdType *stored_type(HdEmitter *emitter, const HdVariable *variable)
{
    const HdType *type = variable->type;
    if (type->kind == HD_TYPE_REFERENCE)
        return hd_type_pointer(emitter->unit->module.types, type->element, HD_UNIFORM);
    return type;
}

static HdPlace *put(HdEmitter *emitter, const HdVariable *variable, HdPlace place)
{
    HdArena *arena = emitter->unit->module.arena;
    HdPlace *kept = hd_new(arena, HdPlace);
    *kept = place;
    kept->is_temporary = false;
    if (variable->outlives_block)
        kept->depth = HD_ALWAYS_MASKED;
    hd_map_put(arena, &emitter->locals, variable, kept);
    return kept;
}

static HdPlace *allocate_as(HdEmitter *emitter, const HdVariable *variable, unsigned parameter)
{
    HdSpmd *spmd = &emitter->spmd;
    HdPlace place = hd_spmd_local(spmd, stored_type(emitter, variable),
                                  variable->is_address_taken || hd_spmd_is_debugged(spmd));
    bool had_room = emitter->local_bytes <= MOST_LOCAL_BYTES;
    emitter->local_bytes += hd_spmd_size(spmd->module, place.type);
    if (had_room && emitter->local_bytes > MOST_LOCAL_BYTES)
        hd_error(emitter->unit->diagnostics, variable->loc,
                 "'%s' takes its function's variables past the limit of 1 GiB", variable->name);
    if (variable->alignment > LLVMGetAlignment(place.address))
        LLVMSetAlignment(place.address, variable->alignment);
    hd_spmd_describe(spmd, variable, place, parameter);
    return put(emitter, variable, place);
}

static HdPlace *allocate(HdEmitter *emitter, const HdVariable *variable)
{
    return allocate_as(emitter, variable, 0);
}

static HdPlace storage_of(HdEmitter *emitter, const HdVariable *variable)
{
    if (variable->storage != HD_STORAGE_LOCAL)
        return (HdPlace){stored_type(emitter, variable), hd_emit_global(emitter->unit, variable),
                         .reach = HD_REACH_WHOLE};
    HdPlace *place = hd_map_get(&emitter->locals, variable);
    if (!place) { /* a switch or a goto jumped over its declaration */
        place = allocate(emitter, variable);
        place->depth = HD_ALWAYS_MASKED;
    }
    return *place;
}

HdPlace hd_emit_variable(HdEmitter *emitter, const HdVariable *variable)
{
    HdPlace place = storage_of(emitter, variable);
    if (variable->type->kind != HD_TYPE_REFERENCE)
        return place;
    return (HdPlace){variable->type->element, hd_spmd_load(&emitter->spmd, place),
                     .reach = HD_REACH_WHOLE};
}

/* A table in a function is not rebuilt on each call. Returns false if this is no such table. */
static bool declare_table(HdEmitter *emitter, const HdVariable *variable)
{
    HdSpmdModule *module = &emitter->unit->module;
    const HdType *type = variable->type;
    const HdExpr *initializer = variable->initializer;
    if (type->kind != HD_TYPE_ARRAY || initializer->kind != HD_EXPR_AGGREGATE ||
        2 * initializer->list.count < type->count)
        return false;
    bool is_large = hd_spmd_size(module, type) > LARGEST_STORED_CONSTANT &&
                    !hd_type_holds_varying(module->types, type);
    if (!(type->is_const || is_large) || !hd_emit_reserve_data(emitter->unit, variable))
        return false;
    LLVMValueRef value = hd_emit_constant(emitter->unit, initializer);
    if (!value)
        return false;

    HdPlace table = {type, hd_spmd_private_constant(module, value, variable->name),
                     .reach = HD_REACH_WHOLE};
    LLVMSetAlignment(table.address, HD_MAX(hd_spmd_alignment(module, type), variable->alignment));
    if (type->is_const) {
        put(emitter, variable, table);
        hd_debug_info_global(module, table.address, variable);
    } else {
        hd_spmd_write(&emitter->spmd, *allocate(emitter, variable), (HdOperand){.object = table});
    }
    return true;
}

void hd_emit_declaration(HdEmitter *emitter, const HdVariable *variable)
{
    /* Not undef, which lets LLVM drop a blend: real code leaves lanes unset and then scales them by
     * zero, and would meet the NaN that a masked-off division made. */
    if (!variable->initializer)
        hd_spmd_forget(&emitter->spmd, *allocate(emitter, variable), LLVMConstNull);
    else if (!declare_table(emitter, variable))
        hd_emit_initialize(emitter, *allocate(emitter, variable), variable->initializer);
}

void hd_emit_bind(HdEmitter *emitter, const HdVariable *variable, HdOperand value,
                  unsigned parameter)
{
    if (value.scalar || hd_spmd_is_debugged(&emitter->spmd))
        hd_spmd_write(&emitter->spmd, *allocate_as(emitter, variable, parameter), value);
    else
        put(emitter, variable, value.object);
}
