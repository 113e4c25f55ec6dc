#include "emit/emitter.h"

static bool is_root(const HdFunction *function, const HdEmitOptions *options)
{
    return function->body && function->linkage != HD_LINKAGE_STATIC &&
           (function->linkage == HD_LINKAGE_C ||
            (!options->is_whole_program && !function->is_inline && !function->is_external_only));
}

/* Bodies name more functions and variables, and initializers do too. */
static void emit_all_used(HdUnitEmitter *unit)
{
    size_t functions = 0;
    size_t variables = 0;
    while (functions < unit->declared.count || variables < unit->defined_globals.count) {
        if (functions < unit->declared.count)
            hd_emit_body(unit, unit->declared.items[functions++]);
        else
            hd_emit_global_initializer(unit, unit->defined_globals.items[variables++]);
    }
}

bool hd_emit_unit(HdArena *arena, HdDiagnostics *diagnostics, const HdUnit *unit,
                  const HdEmitOptions *options, LLVMModuleRef module)
{
    size_t earlier_errors = diagnostics->errors;
    HdUnitEmitter emitter = {.diagnostics = diagnostics, .options = options};
    hd_spmd_module_begin(&emitter.module, arena, unit, module,
                         (HdSpmdOptions){options->file, options->dwarf_version,
                                         options->is_instrumented, options->has_line_tables});
    emitter.module.wraps_signed_integers = options->wraps_signed_integers;

    HD_EACH (i, unit->globals)
        if (unit->globals.items[i]->storage == HD_STORAGE_GLOBAL)
            hd_emit_global(&emitter, unit->globals.items[i]);
    LLVMValueRef *entries = hd_new_array(arena, LLVMValueRef, unit->functions.count);
    HD_EACH (i, unit->functions) {
        const HdFunction *function = unit->functions.items[i];
        if (function->body && function->linkage == HD_LINKAGE_EXPORT)
            entries[i] = hd_emit_c_entry(&emitter, function);
        if (is_root(function, options))
            hd_emit_callee(&emitter, function, function->loc);
    }
    hd_emit_check_specialized(&emitter, unit);
    emit_all_used(&emitter);
    HD_EACH (i, unit->functions) {
        HdCallee *callee = hd_map_get(&emitter.callees, unit->functions.items[i]);
        if (callee && entries[i])
            hd_emit_share_entry(&emitter, callee, entries[i]);
    }

    hd_emit_bound_inlining(&emitter);
    hd_spmd_module_end(&emitter.module);
    return diagnostics->errors == earlier_errors;
}
