// Audio: filters a complex spectrum, and gives each bin's level in decibels.
// arg f32[32768] -1 1
// arg f32[32768] -1 1
// arg out f32[32768]
// arg out f32[16384]
// arg i32 bins=16384
struct Complex { float re, im; };

export void spectrum(const uniform Complex signal[], const uniform Complex response[],
                     uniform Complex filtered[], uniform float levels[], uniform int bins) {
    foreach (i = 0 ... bins) {
        Complex a = signal[i], b = response[i];
        Complex c = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
        filtered[i] = c;
        levels[i] = 4.3429f * log(c.re * c.re + c.im * c.im + 1e-3f);
    }
}
