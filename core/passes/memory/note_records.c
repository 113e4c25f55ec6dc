/* Notes on each gather how much of its record is read together with it. instcombine moves the load
 * of a field to the branch that uses it, and the note lets it join the others again.
 *
 * Run it before instcombine. */
#include "passes/memory/note_records.h"

#include "ir/metadata.h"
#include "passes/memory/strided.h"

enum { REACH = 256 };

static const char note_kind[] = "heddle.record";

bool hd_record_is_readable(const HdAccess *gather, int64_t distance, int64_t size)
{
    LLVMValueRef note = hd_ir_metadata(gather->call, note_kind);
    LLVMValueRef bounds[2];
    if (!note || LLVMGetMDNodeNumOperands(note) != HD_COUNT(bounds))
        return false;
    LLVMGetMDNodeOperands(note, bounds);
    int64_t start, end;
    return hd_ir_read_int(bounds[0], &start) && hd_ir_read_int(bounds[1], &end) &&
           start <= distance && distance + size <= end;
}

LLVMValueRef hd_record_copy_note(const HdAccess *from, LLVMValueRef to)
{
    hd_ir_set_metadata(to, note_kind, hd_ir_metadata(from->call, note_kind));
    return to;
}

static void note_group(HdPassRun *run, HdFields fields)
{
    int64_t start = INT64_MAX, end = INT64_MIN;
    HD_EACH (i, fields) {
        start = HD_MIN(start, fields.items[i].address.constant);
        end = HD_MAX(end, fields.items[i].address.constant + fields.items[i].access->size);
    }
    LLVMTypeRef int64 = LLVMInt64TypeInContext(run->context);
    HD_EACH (i, fields) {
        const HdField *field = &fields.items[i];
        LLVMMetadataRef bounds[] = {
            LLVMValueAsMetadata(hd_ir_int(int64, start - field->address.constant)),
            LLVMValueAsMetadata(hd_ir_int(int64, end - field->address.constant)),
        };
        LLVMMetadataRef note = LLVMMDNodeInContext2(run->context, bounds, HD_COUNT(bounds));
        hd_ir_set_metadata(field->access->call, note_kind, LLVMMetadataAsValue(run->context, note));
    }
}

static bool note_records(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    size_t gathers = 0;
    HD_EACH (i, accesses)
        gathers += accesses.items[i].form == HD_ACCESS_SCATTERED && !accesses.items[i].is_store &&
                   !hd_access_is_rare(accesses.items[i].call);
    if (gathers < 2)
        return false;
    HdFieldGroups groups =
        hd_record_groups(run, cfg, hd_shapes_of_addresses(run->arena, cfg, false), accesses, REACH);
    bool changed = false;
    HD_EACH (i, groups) {
        if (groups.items[i]->count < 2 || groups.items[i]->items[0].access->is_store)
            continue;
        note_group(run, *groups.items[i]);
        changed = true;
    }
    return changed;
}

const HdPass hd_pass_note_records = {
    .name = "note-records",
    .summary = "notes on each gather how much of its record is read with it",
    .run_function = note_records,
};
