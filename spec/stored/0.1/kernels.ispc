// The source of kernels.s (--target=sse2), kernels.ptx (--target=nvptx) and their headers.
#define EXPORT __attribute__((external_only)) export

#ifdef ISPC_TARGET_SSE2
static task void number(uniform int x[]) { x[taskIndex] = taskIndex + taskCount; }

EXPORT void fill(uniform int x[], uniform int n) { launch[n] number(x); }

float scaled(float x, uniform int k) { return x * k; }
#else
EXPORT uniform int64 total(const uniform int x[], uniform int n) {
    int64 sum = 0;
    foreach (i = 0 ... n)
        sum += x[i];
    return reduce_add(sum);
}
#endif
