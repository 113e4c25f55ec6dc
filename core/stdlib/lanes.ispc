// Operations across the lanes of a gang.
#include "generic.isph"

PRIMITIVE("any") uniform bool any(varying bool condition);
PRIMITIVE("all") uniform bool all(varying bool condition);
uniform bool none(varying bool condition) { return !any(condition); }

// any(condition), as the guard of a slow path that leaves the other lanes' results as they were.
generic(RATES) PRIMITIVE("rarely") uniform bool __rarely(V bool condition);

PRIMITIVE("ballot") uniform uint64 lanemask();
PRIMITIVE("ballot") uniform int packmask(varying bool condition);
PRIMITIVE("count") uniform int popcnt(varying bool condition);

generic(NUMBERS | bool) {
    PRIMITIVE("extract") uniform T extract(varying T value, uniform int lane);
    PRIMITIVE("insert") varying T insert(varying T value, uniform int lane, uniform T element);
}

generic(NUMBERS) {
    PRIMITIVE("shuffle") varying T shuffle(varying T value, varying int from);

    varying T shuffle(varying T low, varying T high, varying int from) {
        return select((from & programCount) == 0, shuffle(low, from), shuffle(high, from));
    }

    varying T broadcast(varying T value, uniform int lane) { return extract(value, lane); }

    varying T rotate(varying T value, uniform int offset) {
        return shuffle(value, programIndex + (offset & (programCount - 1)));
    }

    varying T shift(varying T value, uniform int offset) {
        varying uint32 from = (varying uint32)programIndex + (uniform uint32)offset;
        return select(from < (uniform uint32)programCount, rotate(value, offset), (varying T)0);
    }

    PRIMITIVE("reduce.add") uniform T reduce_add(varying T value);
    PRIMITIVE("reduce.min") uniform T reduce_min(varying T value);
    PRIMITIVE("reduce.max") uniform T reduce_max(varying T value);

    uniform bool reduce_equal(varying T value, uniform T *uniform same) {
        uniform T first = extract(value, (uniform int)count_trailing_zeros(lanemask()));
        if (lanemask() == 0 || !all(value == first))
            return false;
        *same = first;
        return true;
    }

    uniform bool reduce_equal(varying T value) {
        uniform T same;
        return reduce_equal(value, &same);
    }

    PRIMITIVE("scan.add") varying T exclusive_scan_add(varying T value);

    PRIMITIVE("expand") varying T __expand(const uniform T *uniform from);

    uniform int packed_load_active(const uniform T *uniform from, varying T *uniform value) {
        *value = __expand(from);
        return popcnt((varying bool)true);
    }

    generic(name = packed_store_active | packed_store_active2)
    PRIMITIVE("compress") uniform int name(uniform T *uniform to, varying T value);

    uniform int packed_store_active(varying bool is_kept, uniform T *uniform to, varying T value) {
        if (is_kept)
            packed_store_active(to, value);
        return popcnt(is_kept);
    }
}

generic(INTEGERS) {
    PRIMITIVE("scan.and") varying T exclusive_scan_and(varying T value);
    PRIMITIVE("scan.or") varying T exclusive_scan_or(varying T value);
}
