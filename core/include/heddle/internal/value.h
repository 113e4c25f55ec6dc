/* Converts between an HdValue and a scalar as memory holds it. It is in line because Lua does this
 * for each access to a buffer. */
#ifndef HEDDLE_INTERNAL_VALUE_H
#define HEDDLE_INTERNAL_VALUE_H

#include "heddle/heddle.h"

/* A narrow integer is the first bytes of a wide one. */
typedef union HdNarrowValue {
    HdValue wide;
    bool truth;
    int8_t int8;
    int16_t int16;
    int32_t int32;
    _Float16 half;
    float single;
} HdNarrowValue;

static inline HdNarrowValue hd_value_narrow(HdValue value, HdDataKind kind)
{
    switch (kind) {
    case HD_DATA_BOOL:
        return (HdNarrowValue){.truth = value.integer};
    case HD_DATA_FLOAT16:
        return (HdNarrowValue){.half = (_Float16)value.real};
    case HD_DATA_FLOAT:
        return (HdNarrowValue){.single = (float)value.real};
    default:
        return (HdNarrowValue){value};
    }
}

/* The bytes past the kind's size must be zero. */
static inline HdValue hd_value_widen(HdNarrowValue slot, HdDataKind kind)
{
    switch (kind) {
    case HD_DATA_INT8:
        return (HdValue){.integer = (int64_t)slot.int8};
    case HD_DATA_INT16:
        return (HdValue){.integer = slot.int16};
    case HD_DATA_INT32:
        return (HdValue){.integer = slot.int32};
    case HD_DATA_FLOAT16:
        return (HdValue){.real = slot.half};
    case HD_DATA_FLOAT:
        return (HdValue){.real = slot.single};
    default:
        return slot.wide;
    }
}

#endif
