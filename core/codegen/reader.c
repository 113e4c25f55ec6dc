/* Parses and verifies IR, and turns LLVM's complaints into diagnostics. */
#include "codegen/reader.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Support.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ir/build.h"
#include "ir/text_place.h"

/* Left alone, the parsers verify a module that has debug info, and end the process if it is bad.
 * The option is process-wide, but this copy of LLVM is Heddle's own. */
static void leave_verifying_to_us(void)
{
    LLVMParseCommandLineOptions(2, (const char *[]){"heddle", "-disable-auto-upgrade-debug-info"},
                                NULL);
}

static bool starts_with(HdBytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && !memcmp(bytes.data, prefix, strlen(prefix));
}

/* LLVM takes no form feed for a space, counts no lone CR as a line, and stops at a comment's NUL.
 */
static void make_space_plain(char *text, size_t size)
{
    bool is_quoted = false, is_comment = false;
    for (char *at = text; at < text + size; at++) {
        is_quoted ^= *at == '"' && !is_comment;
        if (is_quoted)
            continue;
        if (*at == '\r' && at[1] != '\n')
            *at = '\n';
        else if (*at == '\f' || *at == '\v' || (!*at && is_comment))
            *at = ' ';
        is_comment = *at == ';' || (is_comment && *at != '\n');
    }
}

/* The parser recurses on brackets, with no limit of its own. */
static bool check_nesting(HdDiagnostics *diagnostics, const char *name, const char *text)
{
    enum { DEEPEST = 1000 };
    int depth = 0;
    for (const char *at = text; (at = strpbrk(at, "([{<)]}>\";")); at++) {
        if (*at == '"' || *at == ';') {
            at = strpbrk(at + 1, *at == '"' ? "\"" : "\r\n");
            if (!at)
                break;
        } else if (!strchr("([{<", *at)) {
            depth -= depth > 0;
        } else if (++depth > DEEPEST) {
            HdLoc loc = {name, 1, 1};
            for (; text < at; text++)
                loc = *text == '\n' ? (HdLoc){name, loc.line + 1, 1}
                                    : (HdLoc){name, loc.line, loc.column + 1};
            hd_error(diagnostics, loc, "brackets are nested more than %d deep", DEEPEST);
            return false;
        }
    }
    return true;
}

/* LLVM writes "name:line:column: error: cause", and then the line and a caret. */
static void report_parse_error(HdDiagnostics *diagnostics, const char *name, char *message)
{
    static const char label[] = "error: ";
    HdLoc loc = {name, 0, 0};
    char *at = message;
    if (hd_starts_with(at, name) && at[strlen(name)] == ':') {
        loc.line = (uint32_t)strtoul(at + strlen(name) + 1, &at, 10);
        loc.column = *at == ':' ? (uint32_t)strtoul(at + 1, &at, 10) : 0;
    }
    const char *cause = strstr(at, label);
    cause = cause ? cause + strlen(label) : at;
    hd_error(diagnostics, loc, "%s%.*s",
             loc.line ? "" : "invalid bitcode: ", (int)HD_MIN(strcspn(cause, "\n"), 1000), cause);
}

static LLVMModuleRef parse(HdDiagnostics *diagnostics, LLVMContextRef context, const char *name,
                           HdBytes bytes, bool is_lazy)
{
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(bytes.data, bytes.size, name, false);
    LLVMModuleRef module = NULL;
    char *message = NULL;
    bool failed = is_lazy ? LLVMGetBitcodeModuleInContext(context, buffer, &module, &message)
                          : LLVMParseIRInContext2(context, buffer, &module, &message);
    if (failed)
        report_parse_error(diagnostics, name, message);
    LLVMDisposeMessage(message);
    if (failed || !is_lazy) /* a lazy module takes its buffer */
        LLVMDisposeMemoryBuffer(buffer);
    return failed ? NULL : module;
}

/* The verifier gives a cause, and then the values at fault, a line each. */
static void report_invalid(HdDiagnostics *diagnostics, LLVMModuleRef module, const char *name,
                           const char *message)
{
    HdArena *arena = &diagnostics->arena;
    size_t length = strcspn(message, "\n");
    const char *value = message + length + strspn(message + length, "\n ");
    value = hd_arena_copy(arena, value, HD_MIN(strcspn(value, "\n"), 200));
    const char *cause = hd_arena_copy(arena, message, HD_MIN(length, 1000));
    HdLoc loc = {name, 0, 0};
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function) || !LLVMVerifyFunction(function, LLVMReturnStatusAction))
            continue;
        const char *function_name = LLVMGetValueName2(function, &length);
        loc = hd_ir_text_place(diagnostics, name, function_name, value);
        cause = hd_format(arena, "in function '%s': %s", function_name, cause);
        break;
    }
    hd_error(diagnostics, loc, "invalid IR: %s%s%s%s", cause, *value ? " (" : "", value,
             *value ? ")" : "");
}

/* As in LLVM's tools, bad debug info alone is no reason to refuse a module. */
static bool verify(HdDiagnostics *diagnostics, LLVMModuleRef module, const char *name)
{
    char *first = NULL, *second = NULL;
    bool is_valid = !LLVMVerifyModule(module, LLVMReturnStatusAction, &first);
    if (!is_valid && LLVMStripModuleDebugInfo(module))
        is_valid = !LLVMVerifyModule(module, LLVMReturnStatusAction, &second);
    if (!is_valid)
        report_invalid(diagnostics, module, name, second ? second : first);
    else if (second)
        hd_warning(diagnostics, (HdLoc){name, 0, 0}, "invalid debug info is dropped: %.*s",
                   (int)strcspn(first, "\n"), first);
    LLVMDisposeMessage(first);
    LLVMDisposeMessage(second);
    return is_valid;
}

LLVMModuleRef hd_read_ir(HdDiagnostics *diagnostics, LLVMContextRef context, const char *name,
                         HdBytes bytes, bool is_lazy)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, leave_verifying_to_us);
    if (!starts_with(bytes, "BC\xc0\xde") && !starts_with(bytes, "\xde\xc0\x17\x0b")) {
        const char *encoding = hd_find_text(&bytes);
        if (encoding) {
            hd_error(diagnostics, (HdLoc){name, 1, 1}, "this file is in %s; save it as UTF-8",
                     encoding);
            return NULL;
        }
        char *text = hd_arena_copy(&diagnostics->arena, bytes.data, bytes.size);
        make_space_plain(text, bytes.size);
        hd_diagnostics_add_source(diagnostics, name, text, bytes.size);
        bytes.data = text; /* it ends in the NUL that the lexer needs */
        is_lazy = false;
        if (strlen(bytes.data) != bytes.size) {
            hd_error(diagnostics, (HdLoc){name, 0, 0}, "the file is neither text nor LLVM bitcode");
            return NULL;
        }
        if (!check_nesting(diagnostics, name, bytes.data))
            return NULL;
    }
    size_t errors = diagnostics->errors;
    LLVMModuleRef module = parse(diagnostics, context, name, bytes, is_lazy);
    if (!module)
        return NULL;
    if (LLVMGetModuleDebugMetadataVersion(module) != LLVMDebugMetadataVersion() &&
        LLVMStripModuleDebugInfo(module))
        hd_warning(diagnostics, (HdLoc){name, 0, 0},
                   "debug info is dropped, as its \"Debug Info Version\" is not %u",
                   LLVMDebugMetadataVersion());
    if ((is_lazy || verify(diagnostics, module, name)) && diagnostics->errors == errors)
        return module;
    LLVMDisposeModule(module);
    return NULL;
}
