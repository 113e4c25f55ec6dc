-- An island, as an editor would save it. An input is a constant, or the name of another node.
return {
  output = "picture",
  nodes = {
    -- The lie of the land
    swirl_x = { kind = "noise", scale = 3.1, seed = 11 },
    swirl_y = { kind = "noise", scale = 3.1, seed = 12 },
    bumps = { kind = "noise", scale = 3.3, seed = 7 },
    hills = { kind = "fbm", source = "bumps", octaves = 7, gain = 0.52 },
    offshore = { kind = "distance", x_scale = 1.4, y_scale = 2.25 },
    dome = { kind = "multiply_add", value = "offshore", times = -0.95, plus = 0.64 },
    lowland = { kind = "multiply_add", value = "hills", times = 0.5, plus = "dome" },
    folds = { kind = "noise", scale = 5.5, seed = 3 },
    crests = { kind = "ridge", value = "folds" },
    ranges = { kind = "fbm", source = "crests", octaves = 6, gain = 0.47 },
    peaks = { kind = "multiply_add", value = "ranges", times = 0.5, plus = 0.2 },
    inland = { kind = "mask", value = "lowland", from = 0.03, to = 0.5 },
    relief = { kind = "multiply_add", value = "peaks", times = "inland", plus = "lowland" },
    altitude = { kind = "warp", source = "relief", x = "swirl_x", y = "swirl_y", amount = 0.09 },
    above_sea = { kind = "max", a = "altitude", b = 0 },
    surface = { kind = "multiply_add", value = "above_sea", times = 0.11, plus = 0 },
    normal = { kind = "normal", height = "surface", step = 0.001 },

    -- Its colours
    specks = { kind = "noise", scale = 22, seed = 5 },
    patches = { kind = "fbm", source = "specks", octaves = 5, gain = 0.75 },
    climate = { kind = "multiply_add", value = "patches", times = 0.11, plus = "altitude" },
    plants = {
      kind = "ramp",
      value = "climate",
      stops = {
        { 0, 0.3, 0.36, 0.09 },
        { 0.12, 0.13, 0.25, 0.05 },
        { 0.26, 0.035, 0.11, 0.035 },
        { 0.42, 0.13, 0.16, 0.06 },
        { 0.58, 0.27, 0.22, 0.15 },
      },
    },
    slope = { kind = "slope", normal = "normal" },
    steep = { kind = "mask", value = "slope", from = 0.2, to = 0.42 },
    cliffs = { kind = "blend", under = "plants", over = { 0.25, 0.21, 0.18 }, mask = "steep" },
    cold = { kind = "multiply_add", value = "slope", times = -0.35, plus = "climate" },
    snowy = { kind = "mask", value = "cold", from = 0.62, to = 0.69 },
    land = { kind = "blend", under = "cliffs", over = { 0.85, 0.87, 0.92 }, mask = "snowy" },
    sea = {
      kind = "ramp",
      value = "altitude",
      stops = {
        { -0.55, 0.004, 0.025, 0.085 },
        { -0.2, 0.008, 0.08, 0.19 },
        { -0.08, 0.02, 0.25, 0.35 },
        { -0.008, 0.2, 0.56, 0.52 },
        { -0.002, 0.8, 0.88, 0.85 },
        { 0.004, 0.68, 0.57, 0.35 },
      },
    },
    dry = { kind = "mask", value = "altitude", from = 0.012, to = 0.035 },
    colour = { kind = "blend", under = "sea", over = "land", mask = "dry" },

    -- Its light
    sun = { kind = "direction", towards = { -0.7, -0.55, 0.48 } },
    shadow = { kind = "shadow", height = "surface", sun = "sun", reach = 0.16, steps = 10 },
    picture = {
      kind = "light",
      colour = "colour",
      normal = "normal",
      shadow = "shadow",
      sun = "sun",
      sunlight = { 1.7, 1.45, 1.1 },
      skylight = { 0.22, 0.3, 0.45 },
    },
  },
}
