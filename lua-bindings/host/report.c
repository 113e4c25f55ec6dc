/* What a compile said and read, kept after its context has gone. */
#define _GNU_SOURCE /* asprintf */
#include "lua-bindings/host/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heddle/internal/cache.h"
#include "lua-bindings/host/block.h"

struct HdReport {
    const HdDiagnostic *diagnostics;
    size_t diagnostic_count;
    const HdFile *files;
    size_t file_count;
    const char *text;
    HdBytes output;
    bool is_from_cache;
};

#define NO_MEMORY "not enough memory for a compile"
static const HdDiagnostic no_memory_error = {.message = NO_MEMORY, .text = "error: " NO_MEMORY};
static const HdReport no_memory = {
    .diagnostics = &no_memory_error, .diagnostic_count = 1, .text = "error: " NO_MEMORY "\n"};

static void deepen(HdBlock *block, void *copy)
{
    HdReport *report = copy;
    HD_BLOCK_ARRAY(block, HdDiagnostic, report->diagnostics, report->diagnostic_count,
                   item.file = hd_block_string(block, item.file),
                   item.message = hd_block_string(block, item.message),
                   item.text = hd_block_string(block, item.text));
    HD_BLOCK_ARRAY(block, HdFile, report->files, report->file_count,
                   item.path = hd_block_string(block, item.path));
    report->text = hd_block_string(block, report->text);
    report->output.data = hd_block_copy(block, report->output.data, report->output.size);
}

/* Takes a report that borrows its parts, and has no text. */
static HdReport *complete(HdReport draft)
{
    size_t size = 1;
    for (size_t i = 0; i < draft.diagnostic_count; i++)
        size += strlen(draft.diagnostics[i].text) + 1;
    char *text = calloc(size, 1);
    if (!text)
        return (HdReport *)&no_memory;
    for (size_t i = 0, used = 0; i < draft.diagnostic_count; i++)
        used += snprintf(text + used, size - used, "%s\n", draft.diagnostics[i].text);
    draft.text = text;
    if (!hd_report_succeeded(&draft))
        draft.output = (HdBytes){0};
    HdReport *report = hd_block_create(&draft, sizeof draft, deepen);
    free(text);
    return report ? report : (HdReport *)&no_memory;
}

HdReport *hd_report_create(const HdContext *context, HdBytes output)
{
    if (!context)
        return (HdReport *)&no_memory;
    HdReport draft = {.output = output, .is_from_cache = hd_context_is_from_cache(context)};
    draft.diagnostics = hd_context_diagnostics(context, &draft.diagnostic_count);
    draft.files = hd_context_files(context, &draft.file_count);
    return complete(draft);
}

/* For the caller to free. NULL if there is no memory. */
static char *spell(const HdDiagnostic *error)
{
    char *text;
    int size = !error->file  ? asprintf(&text, "error: %s", error->message)
               : error->line ? asprintf(&text, "%s:%" PRIu32 ":%" PRIu32 ": error: %s", error->file,
                                        error->line, error->column, error->message)
                             : asprintf(&text, "%s: error: %s", error->file, error->message);
    return size < 0 ? NULL : text;
}

HdReport *hd_report_with_error_take(HdReport *report, HdDiagnostic error)
{
    HdReport draft = *report, *result = (HdReport *)&no_memory;
    size_t count = draft.diagnostic_count++;
    HdDiagnostic *all = malloc((count + 1) * sizeof *all);
    char *text = spell(&error);
    if (all && text) {
        for (size_t i = 0; i < count; i++)
            all[i] = report->diagnostics[i];
        all[count] = error;
        all[count].text = text;
        draft.diagnostics = all;
        result = complete(draft);
    }
    free(text);
    free(all);
    hd_report_destroy(report);
    return result;
}

bool hd_report_succeeded(const HdReport *report)
{
    for (size_t i = 0; i < report->diagnostic_count; i++)
        if (report->diagnostics[i].severity == HD_SEVERITY_ERROR)
            return false;
    return true;
}

bool hd_report_is_from_cache(const HdReport *report)
{
    return report->is_from_cache;
}

const HdDiagnostic *hd_report_diagnostics(const HdReport *report, size_t *count)
{
    *count = report->diagnostic_count;
    return report->diagnostics;
}

const char *hd_report_text(const HdReport *report)
{
    return report->text;
}

const HdFile *hd_report_files(const HdReport *report, size_t *count)
{
    *count = report->file_count;
    return report->files;
}

HdBytes hd_report_output(const HdReport *report)
{
    return report->output;
}

void hd_report_destroy(HdReport *report)
{
    if (report != &no_memory)
        free(report);
}
