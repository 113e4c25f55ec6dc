/* The front end's chain: source text, tokens, a checked unit, gang IR. */
#include <llvm-c/Core.h>

#include "base/scarcity.h"
#include "builder/run.h"
#include "codegen/attributes.h"
#include "driver/child.h"
#include "driver/context.h"
#include "driver/macros.h"
#include "emit/emit.h"
#include "emit/intrinsics.h"
#include "parse/parser.h"
#include "passes/remarks/remarks.h"
#include "stdlib/library.h"

typedef struct Job {
    HdContext *context;
    const HdTarget *target;
    const HdSource *source;
    HdBytes text;     /* the result of preprocessing alone */
    HdModule *module; /* the result of the whole chain */
} Job;

static HdLexContext lex_context(HdContext *context)
{
    return (HdLexContext){&context->arena, &context->names, &context->diagnostics};
}

static const char *read_include(void *context, HdArena *arena, const char *path, size_t *size)
{
    (void)arena;
    HdBytes text;
    /* If the file is there, the search must not go on to another of the same name. */
    if (!hd_context_find_file(context, path, &text))
        text = (HdBytes){"", 0};
    else if (text.data)
        hd_context_add_included(context, path);
    *size = text.size;
    return text.data;
}

static bool preprocess(const Job *job, const char *name, HdTokens *tokens)
{
    HdContext *context = job->context;
    HdArena *arena = &context->arena;
    const HdSource *source = job->source;
    if (job->target->is_implied) {
        hd_error(&context->diagnostics, (HdLoc){name, 0, 0},
                 "kernel source needs a target, and none was given with the IR");
        return false;
    }
    if (job->target->architecture == HD_ARCH_NVPTX && job->target->width != HD_WARP_WIDTH) {
        hd_error(&context->diagnostics, (HdLoc){name, 0, 0},
                 "a gang on a GPU is a warp, so its width must be 32, not %u", job->target->width);
        return false;
    }
    if (hd_context_should_stop(context))
        return false;
    hd_child_note_step(context, "reading '%s'", name);
    HdBytes text = source->text;
    if (!text.data && !hd_context_read_file(context, name, &text))
        return false;

    HdPreprocessorOptions options = {
        .defines = hd_predefined_macros(arena, job->target),
        .read_file = read_include,
        .user = context,
        .has_own_files = context->host.read_file,
    };
    if (source->allows_intrinsics)
        hd_push(arena, &options.defines, "ISPC_LLVM_INTRINSICS_ENABLED=1");
    for (size_t i = 0; i < source->define_count; i++)
        hd_push(arena, &options.defines, source->defines[i]);
    if (source->is_preprocessed)
        options.defines.count = 0;
    for (size_t i = 0; i < source->include_path_count; i++)
        hd_push(arena, &options.include_paths, source->include_paths[i]);

    HdLexContext lex = lex_context(context);
    HdPreprocessed result = {0};
    size_t errors = context->diagnostics.errors;
    hd_preprocess(&lex, &options, name, text.data, text.size, &result);
    *tokens = result.tokens;
    context->has_read_clock |= result.has_read_clock;
    return context->diagnostics.errors == errors;
}

static void preprocess_to_text(void *data)
{
    Job *job = data;
    HdTokens tokens;
    if (!preprocess(job, job->source->name, &tokens))
        return;
    HdText text = {.arena = &job->context->arena};
    hd_tokens_write(&text, tokens.items, tokens.count);
    job->text = (HdBytes){text.bytes, text.size};
}

bool hd_source_preprocess(HdContext *context, const HdTarget *target, const HdSource *source,
                          HdBytes *output)
{
    Job job = {.context = context, .target = target, .source = source};
    bool succeeded = hd_context_run(context, preprocess_to_text, &job);
    *output = job.text;
    return succeeded;
}

static bool check_observation(const Job *job)
{
    unsigned dwarf = job->source->dwarf_version;
    const char *problem = NULL;
    if (dwarf && (dwarf < 2 || dwarf > 5))
        problem = "the version of DWARF must be from 2 to 5";
    else if (job->target->architecture == HD_ARCH_NVPTX && (dwarf || job->source->is_instrumented))
        problem = "debug info and instrumentation are not supported on a GPU";
    if (problem)
        hd_error(&job->context->diagnostics, (HdLoc){0}, "%s", problem);
    return !problem;
}

static bool check_math(const Job *job)
{
    const HdMathOptions *math = &job->source->math;
    bool calls_libm = math->library == HD_MATH_SYSTEM;
    const char *problem = NULL;
    if (math->library > HD_MATH_SYSTEM || math->fast_math > HD_FAST_MATH_AGGRESSIVE)
        problem = "the maths library or the mode of fast-math is unknown";
    else if (calls_libm && job->target->architecture == HD_ARCH_NVPTX)
        problem = "a GPU cannot call the system's maths library";
    else if (calls_libm && math->is_deterministic)
        problem = "deterministic code cannot call the system's maths library, whose results vary";
    else if (math->fast_math != HD_FAST_MATH_OFF && math->is_deterministic)
        problem = "deterministic code cannot use fast-math, whose results vary with the target";
    if (problem)
        hd_error(&job->context->diagnostics, (HdLoc){0}, "%s", problem);
    return !problem;
}

typedef struct Parsing {
    const Job *job;
    const char *name;
    HdTokens tokens;
    const HdUnit *unit;
} Parsing;

static void parse_tokens(void *data)
{
    Parsing *parsing = data;
    const Job *job = parsing->job;
    HdLexContext lex = lex_context(job->context);
    HdBuildRequest request = {job->source->build, job->source->build_user, parsing->name};
    HdParseSequel sequel = {request.build ? hd_builder_run : NULL, &request};
    parsing->unit = hd_parse(&lex, parsing->tokens, &hd_standard_library, job->target->width,
                             job->source->allows_intrinsics ? hd_find_intrinsic : NULL, sequel);
}

static const HdUnit *parse(const Job *job, const char *name, HdTokens tokens)
{
    Parsing parsing = {.job = job, .name = name, .tokens = tokens};
    if (job->source->build) /* the host's frames cannot be abandoned */
        parse_tokens(&parsing);
    else if (!hd_attempt(parse_tokens, &parsing))
        hd_error(&job->context->diagnostics, (HdLoc){name, 0, 0}, HD_NO_MEMORY);
    return parsing.unit;
}

static void build_module(void *data)
{
    Job *job = data;
    HdContext *context = job->context;
    HdArena *arena = &context->arena;
    const char *name = hd_format(arena, "%s", job->source->name); /* locations point at it */
    HdTokens tokens;
    if (!check_observation(job) || !check_math(job) || !preprocess(job, name, &tokens))
        return;
    const HdUnit *unit = parse(job, name, tokens);
    if (!unit)
        return;

    HdModule *module = job->module = hd_module_new(context, job->target);
    hd_push(arena, &module->units, unit);
    module->llvm = LLVMModuleCreateWithNameInContext(name, hd_context_llvm(context));
    hd_machine_claim(&module->machine, module->llvm);
    hd_text_printf(&module->unverified_makers, "the front end");
    if (job->source->has_remarks)
        module->remarks = hd_remarks_create(arena, &context->names);
    HdEmitOptions options = {
        .file = name,
        .target_tag = hd_format(arena, "%s_x%u", job->target->name, job->target->width),
        .wraps_signed_integers =
            job->source->wraps_signed_integers || job->source->math.is_deterministic,
        .is_whole_program = job->source->is_whole_program,
        .disables_assertions = job->source->disables_assertions,
        .dwarf_version = job->source->dwarf_version,
        .is_instrumented = job->source->is_instrumented,
        .instruments_statements = job->source->instruments_statements,
        .has_line_tables = job->source->has_line_tables,
        .math = job->source->math,
        .specializations = job->source->specializations,
        .specialization_count = job->source->specialization_count,
        .remarks = module->remarks,
    };
    if (!hd_emit_unit(arena, &context->diagnostics, unit, &options, module->llvm))
        return;
    hd_prepare_functions(job->target, &context->diagnostics, module->llvm);
    if (module->remarks)
        hd_remarks_add_accesses(module->remarks, module->llvm);
}

HdModule *hd_module_create(HdContext *context, const HdTarget *target, const HdSource *source)
{
    Job job = {.context = context, .target = target, .source = source};
    return hd_context_run(context, build_module, &job) ? job.module : NULL;
}
