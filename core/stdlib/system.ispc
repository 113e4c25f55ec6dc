// What the machine can tell of itself.
#include "generic.isph"

PRIMITIVE("plain.llvm.readcyclecounter") uniform int64 __cycles();
PRIMITIVE("plain.llvm.x86.sse2.lfence") void __finish_instructions();
PRIMITIVE("plain.llvm.nvvm.read.ptx.sreg.nsmid") uniform int __multiprocessors();
PRIMITIVE("processors") uniform int __processors();

uniform int64 clock() {
    if (ON_GPU)
        return __cycles();
    __finish_instructions();
    uniform int64 now = __cycles();
    __finish_instructions();
    return now;
}

uniform int num_cores() {
    if (ON_GPU)
        return __multiprocessors();
    return __processors();
}
