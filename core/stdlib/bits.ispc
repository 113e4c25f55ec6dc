// Logic, selection and the bits of values.
#include "generic.isph"

generic(RATES) {
    PRIMITIVE("and") V bool and(V bool a, V bool b);
    PRIMITIVE("or") V bool or(V bool a, V bool b);

    V int sign_extend(V bool value) { return -(V int)value; }

    generic(WIDE_INTEGERS) {
        PRIMITIVE("llvm.ctpop") V int popcnt(V T value);
        PRIMITIVE("llvm.ctlz") V T count_leading_zeros(V T value);
        PRIMITIVE("llvm.cttz") V T count_trailing_zeros(V T value);
    }

    generic(FLOATS) {
        PRIMITIVE("bitcast") V Bits intbits(V T value);
        PRIMITIVE("bitcast") V T __from_bits(V Bits bits);

        V Bits signbits(V T value) { return intbits(value) & ((uniform Bits)1 << (SIZE - 1)); }
    }
    PRIMITIVE("bitcast") V uint16 intbits(V float16 value);
    V uint16 signbits(V float16 value) { return intbits(value) & (uniform uint16)0x8000; }

    generic(T = int16 | uint16) PRIMITIVE("bitcast") V float16 float16bits(V T bits);
    generic(T = int32 | uint32) PRIMITIVE("bitcast") V float floatbits(V T bits);
    PRIMITIVE("bitcast") V double doublebits(V uint64 bits);
}

generic(NUMBERS; Condition, V = uniform, uniform | uniform, varying | varying, varying)
PRIMITIVE("select") V T select(Condition bool condition, V T if_true, V T if_false);
