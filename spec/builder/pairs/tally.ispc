uniform int64 total = 7;
extern "C" uniform int note(uniform double);

export uniform bool tally(const uniform uint8 keys[], uniform int bins[], uniform int n) {
    foreach (i = 0 ... n) {
        int key = keys[i];
        if (!key || key >= 200) {
            continue;
        } else {
            switch (key & 3) {
            case 0:
                key <<= 2;
            case 1:
                key ^= ~__nvvm_reflect("salt");
                break;
            default:
                key %= sizeof(uniform double);
            }
        }
        foreach_unique (bin in key & 15)
            bins[bin] += reduce_add(key);
        foreach_active (lane)
            total -= lane;
    }
    unmasked {
        print("% of %\n", programIndex, total);
    }
    {
        uniform int *uniform first = &bins[1];
        uniform int noted = note(0.5d);
        *first |= noted;
    }
    return total == 0;
}
