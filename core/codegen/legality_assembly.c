/* Checks inline assembly. LLVM's assembler reports its own errors, but a bad `$` ends the process
 * before it starts, and its `.print` writes to the standard output. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "codegen/legality_parts.h"

static bool skip(const char **at, const char *prefix)
{
    bool is_there = hd_starts_with(*at, prefix);
    *at += is_there ? strlen(prefix) : 0;
    return is_there;
}

static unsigned long count_operands(const char *constraints)
{
    unsigned long count = 0;
    for (const char *at = constraints; *at; skip(&at, ",")) {
        count += *at != '~';
        at += strcspn(at, ",");
    }
    return count;
}

/* Passes over "1", "{1}" or "{1:q}". */
static bool skip_operand(const char **at, unsigned long count)
{
    bool has_braces = skip(at, "{");
    size_t digits = strspn(*at, "0123456789");
    if (!digits || strtoul(*at, NULL, 10) >= count)
        return false;
    *at += digits;
    if (has_braces && skip(at, ":") && **at)
        ++*at;
    return !has_braces || skip(at, "}");
}

static const char *dollar_objection(const char *text, unsigned long operands)
{
    bool is_in_choice = false;
    for (const char *at = strchr(text, '$'); at; at = strchr(at, '$')) {
        if (skip(&at, "$(")) {
            if (is_in_choice)
                return "has one '$(' inside another";
            is_in_choice = true;
        } else if (skip(&at, "$)")) {
            is_in_choice = false;
        } else if (!skip(&at, "$$") && !skip(&at, "$|") && !skip(&at, "${:uid}") &&
                   !skip(&at, "${:comment}") && !skip(&at, "${:private}") &&
                   !(skip(&at, "$") && skip_operand(&at, operands))) {
            return "has a '$' that names none of its operands; write '$$' for the character";
        }
    }
    return NULL;
}

static bool prints(const char *text)
{
    for (const char *at = strstr(text, ".print"); at; at = strstr(at, ".print"))
        if (skip(&at, ".print") && at[strspn(at, " \t")] == '"')
            return true;
    return false;
}

void hd_check_inline_assembly(HdLegality *check, LLVMValueRef call)
{
    LLVMValueRef assembly = LLVMIsAInlineAsm(LLVMGetCalledValue(call));
    if (!assembly)
        return;
    size_t size;
    const char *text = LLVMGetInlineAsmAsmString(assembly, &size);
    const char *constraints = LLVMGetInlineAsmConstraintString(assembly, &size);
    const char *reason =
        prints(text) ? "may not use '.print'" : dollar_objection(text, count_operands(constraints));
    if (reason)
        hd_refuse(check, call, "asm ", "inline assembly %s", reason);
}

void hd_check_module_assembly(HdLegality *check)
{
    size_t size;
    const char *text = LLVMGetModuleInlineAsm(check->module, &size);
    if (size && prints(text))
        hd_error(check->machine->diagnostics, (HdLoc){0},
                 "the module's assembly may not use '.print'");
}
