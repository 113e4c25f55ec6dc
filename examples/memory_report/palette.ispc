// Looks up each pixel's colour, and marks the colours that are in use.
export void colorize(uniform int pixels[], uniform float palette[], uniform float colors[],
                     uniform int used[], uniform int count) {
    foreach (i = 0 ... count) {
        int index = pixels[i];
        float color = palette[index];
        colors[i] = color;
        used[index] = 1;
    }
}
