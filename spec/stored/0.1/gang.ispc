// The source of gang.ll: --target=sse2 --passes=sroa,inline,simplifycfg --emit-llvm-text
__attribute__((external_only)) export void mix(uniform float x[], uniform int n, uniform int count[]) {
    assert(n >= 0);
    foreach (i = 0 ... n) {
        float next = shuffle(x[i], programIndex ^ 1);
        x[i] = next * __nvvm_reflect("SCALE") + rcp_fast(next) + rsqrt_fast(next) + exp(-next);
        atomic_add_global(count, (varying int)1);
    }
    print("mixed %\n", n);
}
