/* Places the barriers in an export's serial code. One goes before a step only if the step may
 * conflict with what has happened since the last. */
#include "passes/gpu/spread_serial.h"

static const HdClasses ESCAPED = 1;

static void classify(HdSerial *serial, HdTouches touches, HdClasses *reads, HdClasses *writes)
{
    HD_EACH (i, touches) {
        const HdTouch *touch = &touches.items[i];
        if (!hd_serial_is_shared(serial, touch->root) ||
            (!touch->root && hd_is_launch(touch->instruction)))
            continue;
        LLVMValueRef class = hd_memory_class(serial->spread->memory, touch->root);
        if (class && !hd_map_get(&serial->bits, class)) {
            HdClasses bit = hd_serial_new_bit(serial);
            hd_map_put(serial->arena, &serial->bits, class,
                       hd_arena_copy(serial->arena, &bit, sizeof bit));
        }
        HdClasses bit = class ? *(const HdClasses *)hd_map_get(&serial->bits, class) : ESCAPED;
        *reads |= touch->reads ? bit : 0;
        *writes |= touch->writes ? bit : 0;
    }
}

static bool include(HdClasses *into, HdClasses more)
{
    bool grows = (more & ~*into) != 0;
    *into |= more;
    return grows;
}

static void classify_steps(HdSerial *serial)
{
    HdBlocks blocks = serial->cfg->blocks;
    HD_EACH (i, blocks) {
        HdSerialPlace *place = hd_serial_place(serial, blocks.items[i]->ref);
        if (!place->is_head)
            classify(serial, hd_memory_touches(serial->spread->memory, blocks.items[i]->ref),
                     &place->reads, &place->writes);
    }
    for (bool grows = true; grows;) {
        grows = false;
        for (size_t i = blocks.count; i-- > 0;) {
            const HdSerialPlace *place = hd_serial_place(serial, blocks.items[i]->ref);
            HD_EACH (p, blocks.items[i]->predecessors) {
                HdSerialPlace *from =
                    hd_serial_place(serial, blocks.items[i]->predecessors.items[p]->ref);
                grows |= include(&from->reads, place->reads);
                grows |= include(&from->writes, place->writes);
            }
        }
    }
    HD_EACH (i, serial->steps) {
        HdSerialStep *step = serial->steps.items[i];
        classify(serial, step->touches, &step->reads, &step->writes);
        if (step->kind == HD_SERIAL_TAIL) {
            step->reads = hd_serial_place(serial, LLVMGetInstructionParent(step->at))->reads;
            step->writes = hd_serial_place(serial, LLVMGetInstructionParent(step->at))->writes;
        }
        if (step->nest && hd_nest_reduces(step->nest))
            step->slots = hd_serial_new_bit(serial);
    }
}

static void take_step(HdSerialStep *step, HdPending *pending)
{
    /* A loop or the tail may hold a sync. */
    if (step->kind == HD_SERIAL_SYNC || step->kind == HD_SERIAL_TAIL ||
        (step->loop && !step->nest)) {
        pending->any_writes |= pending->launched;
        pending->launched = 0;
    }
    bool is_first = step->kind == HD_SERIAL_FIRST_WARP || step->kind == HD_SERIAL_TAIL;
    HdClasses by_tasks = step->kind == HD_SERIAL_LAUNCH ? ESCAPED : 0;
    HdClasses writes = step->writes | step->slots | by_tasks;
    HdClasses written = pending->any_writes | (is_first ? 0 : pending->first_writes);
    HdClasses read = pending->any_reads | (is_first ? 0 : pending->first_reads);
    step->needs_barrier |= ((step->reads | writes) & written) || (writes & read);
    if (step->needs_barrier || step->slots)
        *pending = (HdPending){0};
    if (step->slots) {
        pending->any_reads = step->nest && step->nest->is_last ? 0 : step->slots;
        return;
    }
    *(is_first ? &pending->first_reads : &pending->any_reads) |= step->reads;
    *(is_first ? &pending->first_writes : &pending->any_writes) |= step->writes;
    pending->launched |= by_tasks;
}

static bool include_pending(HdPending *into, const HdPending *more)
{
    bool grows = include(&into->any_reads, more->any_reads);
    grows |= include(&into->any_writes, more->any_writes);
    grows |= include(&into->first_reads, more->first_reads);
    grows |= include(&into->first_writes, more->first_writes);
    grows |= include(&into->launched, more->launched);
    return grows;
}

void hd_serial_place_barriers(HdSerial *serial)
{
    classify_steps(serial);
    for (bool grows = true; grows;) {
        grows = false;
        HD_EACH (i, serial->cfg->blocks) {
            LLVMBasicBlockRef block = serial->cfg->blocks.items[i]->ref;
            const HdSerialPlace *place = hd_serial_place(serial, block);
            HdPending pending = place->pending;
            HD_EACH (s, place->steps)
                take_step(place->steps.items[s], &pending);
            LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
            for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++)
                grows |= include_pending(
                    &hd_serial_place(serial, LLVMGetSuccessor(branch, s))->pending, &pending);
        }
    }
    HD_EACH (i, serial->steps) {
        if (!serial->steps.items[i]->needs_barrier)
            continue;
        hd_pass_position(serial->spread->run, serial->steps.items[i]->at);
        hd_grid_barrier(serial->spread);
    }
}
