/* Runs LLVM pipeline strings. Some of LLVM's passes print, write files or end the process, so a
 * string is screened first. LLVM itself reports bad parameters and brackets. */
#include "codegen/optimizer.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

#include "codegen/attributes.h"
#include "codegen/llvm_faults.h"
#include "ir/build.h"

enum { DEEPEST_PIPELINE = 32 };

/* Sets of names, with a space on either side of each. */
static const char allowed_names[] =
    /* Pipelines and adaptors. */
    " default module cgscc devirt function loop loop-mssa function-simplification require"
    " invalidate verify"
    /* On modules and call graphs. */
    " always-inline argpromotion attributor attributor-light called-value-propagation constmerge"
    " deadargelim elim-avail-extern function-attrs globaldce globalopt inferattrs inline"
    " inliner-wrapper internalize ipsccp mergefunc module-inline partial-inliner"
    " recompute-globalsaa rpo-function-attrs strip strip-dead-debug-info strip-dead-prototypes"
    /* On functions. */
    " adce aggressive-instcombine alignment-from-assumptions bdce break-crit-edges"
    " callsite-splitting consthoist constraint-elimination correlated-propagation dce"
    " dfa-jump-threading div-rem-pairs dse early-cse expand-reductions fix-irreducible flatten-cfg"
    " float2int gvn gvn-hoist gvn-sink infer-address-spaces infer-alignment instcombine instnamer"
    " instsimplify irce jump-threading lcssa load-store-vectorizer loop-distribute loop-load-elim"
    " loop-simplify loop-sink loop-unroll loop-vectorize loop-versioning lower-constant-intrinsics"
    " lower-expect lower-switch mem2reg memcpyopt mergereturn mldst-motion nary-reassociate newgvn"
    " reassociate reg2mem scalarize-masked-mem-intrin scalarizer sccp"
    " separate-const-offset-from-gep simplifycfg sink slp-vectorizer slsr speculative-execution"
    " sroa tailcallelim unreachableblockelim vector-combine"
    /* On loops. */
    " indvars licm lnicm loop-deletion loop-flatten loop-idiom loop-instsimplify loop-interchange"
    " loop-reduce loop-rotate loop-simplifycfg loop-unroll-and-jam loop-unroll-full"
    " simple-loop-unswitch ";
static const char need_memory_ssa[] = " licm lnicm ";
static const char keep_memory_ssa[] = " indvars licm lnicm loop-deletion loop-idiom"
                                      " loop-instsimplify loop-rotate loop-simplifycfg"
                                      " simple-loop-unswitch ";

static bool is_among(HdArena *arena, const char *names, const char *name)
{
    return strstr(names, hd_format(arena, " %s ", name)) != NULL;
}

static bool check_name(HdArena *arena, HdDiagnostics *diagnostics, const char *name,
                       bool has_memory_ssa)
{
    if (!is_among(arena, allowed_names, name))
        hd_error(diagnostics, (HdLoc){0}, "'%s' is not an LLVM pass that a pipeline may run", name);
    else if (!has_memory_ssa && is_among(arena, need_memory_ssa, name))
        hd_error(diagnostics, (HdLoc){0}, "LLVM pass '%s' must be inside loop-mssa(...)", name);
    else if (has_memory_ssa && !is_among(arena, keep_memory_ssa, name))
        hd_error(diagnostics, (HdLoc){0}, "LLVM pass '%s' cannot be inside loop-mssa(...)", name);
    else
        return true;
    return false;
}

/* Appends "name<parameters>". Unless told otherwise, instcombine ends the process when one round
 * leaves it more to do. */
static void append_pass(HdText *text, const char *name, const char *parameters, size_t length)
{
    hd_text_printf(text, "%s", name);
    if (strcmp(name, "instcombine") != 0)
        hd_text_append(text, parameters, length);
    else if (length <= strlen("<>"))
        hd_text_printf(text, "<no-verify-fixpoint>");
    else
        hd_text_printf(text, "%.*s;no-verify-fixpoint>", (int)length - 1, parameters);
}

/* Returns the string to give LLVM, without white space, or NULL after reporting an error. */
static const char *screen(HdArena *arena, HdDiagnostics *diagnostics, const char *pipeline)
{
    HdText text = {.arena = arena};
    hd_text_append(&text, "", 0);
    bool has_memory_ssa[DEEPEST_PIPELINE] = {false};
    const char *name = "";
    size_t depth = 0;
    for (const char *at = pipeline; *at;) {
        if (strchr(" \t\r\n", *at)) {
            at++;
        } else if (strchr("(),", *at)) {
            if (*at == '(' && ++depth == DEEPEST_PIPELINE) {
                hd_error(diagnostics, (HdLoc){0}, "LLVM pipeline is nested more than %d deep",
                         DEEPEST_PIPELINE - 1);
                return NULL;
            }
            if (*at == '(')
                has_memory_ssa[depth] = !strcmp(name, "loop-mssa");
            else if (*at == ')' && depth)
                depth--;
            name = "";
            hd_text_append(&text, at++, 1);
        } else if (*name) {
            hd_error(diagnostics, (HdLoc){0}, "expected ',' after LLVM pass '%s'", name);
            return NULL;
        } else {
            size_t length = strcspn(at, "(), \t\r\n");
            size_t name_length = strcspn(at, "<(), \t\r\n");
            name = hd_arena_copy(arena, at, name_length);
            if (!check_name(arena, diagnostics, name, has_memory_ssa[depth]))
                return NULL;
            append_pass(&text, name, at + name_length, length - name_length);
            at += length;
        }
    }
    return text.bytes;
}

/* LLVM's reflect pass would answer queries its own way, and ends the process on a key that is not
 * constant. It goes by these names, so they are out of its sight while LLVM's passes run. */
static const struct {
    const char *name, *disguise;
} queries[] = {
    {"__nvvm_reflect", "heddle.query"},
    {"__nvvm_reflect_ocl", "heddle.query.ocl"},
    {"llvm.nvvm.reflect", "heddle.query.intrinsic"},
};

static void disguise_queries(LLVMModuleRef module, bool is_disguised)
{
    static const char nomerge[] = "nomerge"; /* merged calls would have a key that varies */
    for (size_t i = 0; i < HD_COUNT(queries); i++) {
        const char *from = is_disguised ? queries[i].name : queries[i].disguise;
        const char *to = is_disguised ? queries[i].disguise : queries[i].name;
        LLVMValueRef function = LLVMGetNamedFunction(module, from);
        if (!function)
            continue;
        LLVMSetValueName2(function, to, strlen(to));
        if (is_disguised)
            hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, nomerge, 0);
        else
            hd_ir_remove_attribute(function, nomerge);
    }
}

/* Whether a pipeline names instcombine, or one of LLVM's own that includes it. */
static bool may_combine(const char *pipeline)
{
    return strstr(pipeline, "instcombine") || strstr(pipeline, "default") ||
           strstr(pipeline, "function-simplification");
}

const char *hd_llvm_pass_names(void)
{
    return allowed_names;
}

/* LLVM-C does not say whether passes changed anything. Takes the text from before they ran. */
static bool differs_take(LLVMModuleRef module, char *before)
{
    char *after = LLVMPrintModuleToString(module);
    bool differs = strcmp(before, after) != 0;
    LLVMDisposeMessage(before);
    LLVMDisposeMessage(after);
    return differs;
}

bool hd_run_llvm_passes(const HdMachine *machine, LLVMModuleRef module, const char *pipeline,
                        bool *changed)
{
    HdDiagnostics *diagnostics = machine->diagnostics;
    size_t errors = diagnostics->errors;
    HdArena arena = {0};
    const char *screened = screen(&arena, diagnostics, pipeline);
    if (screened) {
        /* A module with no triple may yet go to either machine. */
        LLVMTargetMachineRef costs = *LLVMGetTarget(module) ? machine->llvm : NULL;
        if (costs)
            hd_prepare_functions(machine->target, diagnostics, module);
        disguise_queries(module, true);
        if (may_combine(screened))
            hd_pin_masked_loads(module);
        char *before = changed ? LLVMPrintModuleToString(module) : NULL;
        LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
        hd_llvm_succeeded(diagnostics, LLVMRunPasses(module, screened, costs, options),
                          "bad LLVM pipeline");
        LLVMDisposePassBuilderOptions(options);
        if (changed)
            *changed = differs_take(module, before);
        disguise_queries(module, false);
    }
    hd_arena_release(&arena);
    return diagnostics->errors == errors;
}
