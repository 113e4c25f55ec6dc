// A sparse matrix times a vector, with a row for each lane.
// arg f32[65536] -1 1
// arg i32[65536] 0 4095
// arg i32[4096] 1 16
// arg f32[4096] -1 1
// arg out f32[4096]
// arg i32 n=4096
export void spmv(const uniform float val[], const uniform int col[], const uniform int len[], const uniform float x[], uniform float y[], uniform int n) {
    foreach (r = 0 ... n) {
        float s = 0;
        for (int j = r * 16; j < r * 16 + len[r]; j++) s += val[j] * x[col[j]];
        y[r] = s;
    }
}
