// Runs one kernel's PTX and its twin on the same inputs, compares their outputs and times them.
//
//     harness                                          prints the GPU's name
//     harness NAME PTX ROUNDS ordered|unordered ARG...
//
// An ARG is in:TYPE:COUNT:LOW:HIGH, out:TYPE:COUNT or scalar:TYPE:VALUE. It prints the share of
// results that differ, then for each round the milliseconds of the twin and of the PTX.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include <heddle/gpu.h>

// Generated: calls twin_NAME with the arguments at these addresses.
extern "C" void call_twin(const char *name, const void *const *arguments);

namespace {

constexpr int UNWRITTEN = 0x55, CALLS_PER_TURN = 5;
constexpr float TOLERANCE = 1e-3f;

[[noreturn]] void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

void check(cudaError_t status)
{
    if (status != cudaSuccess)
        fail(cudaGetErrorString(status));
}

struct Argument {
    std::string role, type;
    size_t count = 0;
    union {
        void *array;
        int integer;
        float real;
    } value;

    size_t bytes() const { return type == "u8" ? count : 4 * count; }
};

template <typename T, typename Distribution> void fill(const Argument &array, Distribution draw)
{
    static std::mt19937 random(1);
    std::vector<T> values(array.count);
    for (T &value : values)
        value = static_cast<T>(draw(random));
    check(cudaMemcpy(array.value.array, values.data(), array.bytes(), cudaMemcpyHostToDevice));
}

Argument make_argument(const char *text)
{
    char role[8], type[4];
    double number, low = 0, high = 0;
    if (sscanf(text, "%7[a-z]:%3[a-z0-9]:%lf:%lf:%lf", role, type, &number, &low, &high) < 3)
        fail("cannot read an argument");
    Argument argument{role, type};
    if (argument.role == "scalar") {
        if (argument.type == "f32")
            argument.value.real = static_cast<float>(number);
        else
            argument.value.integer = static_cast<int>(number);
        return argument;
    }
    argument.count = static_cast<size_t>(number);
    check(cudaMalloc(&argument.value.array, argument.bytes()));
    if (argument.role == "out")
        return argument;
    if (argument.type == "f32")
        fill<float>(argument, std::uniform_real_distribution<float>(low, high));
    else if (argument.type == "i32")
        fill<int>(argument, std::uniform_int_distribution<int>(low, high));
    else
        fill<unsigned char>(argument, std::uniform_int_distribution<int>(low, high));
    return argument;
}

// Calls a kernel on fresh outputs, and returns all their values. Floats go in `reals`.
struct Results {
    std::vector<int> integers;
    std::vector<float> reals;
};

template <typename T, typename List> void append(List &list, const Argument &array)
{
    std::vector<T> values(array.count);
    check(cudaMemcpy(values.data(), array.value.array, array.bytes(), cudaMemcpyDeviceToHost));
    list.insert(list.end(), values.begin(), values.end());
}

template <typename Call> Results results_of(Call call, const std::vector<Argument> &arguments)
{
    for (const Argument &argument : arguments)
        if (argument.role == "out")
            check(cudaMemset(argument.value.array, UNWRITTEN, argument.bytes()));
    call();
    check(cudaDeviceSynchronize());
    Results results;
    for (const Argument &argument : arguments) {
        if (argument.role != "out")
            continue;
        if (argument.type == "f32")
            append<float>(results.reals, argument);
        else if (argument.type == "i32")
            append<int>(results.integers, argument);
        else
            append<unsigned char>(results.integers, argument);
    }
    return results;
}

double share_differing(Results want, Results got, bool is_unordered)
{
    size_t count = 0;
    for (size_t i = 0; i < want.reals.size(); i++) {
        float allowed = TOLERANCE * std::max(1.0f, std::fabs(want.reals[i]));
        count += !(std::fabs(got.reals[i] - want.reals[i]) <= allowed);
    }
    if (is_unordered) {
        std::sort(want.integers.begin(), want.integers.end());
        std::sort(got.integers.begin(), got.integers.end());
        std::vector<int> missing;
        std::set_difference(want.integers.begin(), want.integers.end(), got.integers.begin(),
                            got.integers.end(), std::back_inserter(missing));
        count += missing.size();
    } else {
        for (size_t i = 0; i < want.integers.size(); i++)
            count += got.integers[i] != want.integers[i];
    }
    return static_cast<double>(count) / (want.reals.size() + want.integers.size());
}

// The first call keeps the GPU busy while the timed ones are queued.
template <typename Call> float milliseconds_of(Call call)
{
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    call();
    check(cudaEventRecord(start));
    for (int i = 0; i < CALLS_PER_TURN; i++)
        call();
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    return milliseconds / CALLS_PER_TURN;
}

void measure(HdGpuContext *gpu, int word_count, char **words)
{
    const char *name = words[1];
    std::ifstream file(words[2]);
    std::string ptx(std::istreambuf_iterator<char>(file), {});
    HdGpuError error;
    HdGpuModule *module = hd_gpu_load(gpu, ptx.c_str(), &error);
    if (!module)
        fail(error.message);

    std::vector<Argument> arguments;
    std::vector<const void *> addresses;
    std::transform(words + 5, words + word_count, std::back_inserter(arguments), make_argument);
    for (const Argument &argument : arguments)
        addresses.push_back(&argument.value);

    auto twin = [&] {
        call_twin(name, addresses.data());
        check(cudaGetLastError());
    };
    auto ours = [&] {
        HdGpuLaunch launch = {};
        launch.module = module;
        launch.error = &error;
        if (!hd_gpu_launch(&launch, name, addresses.data(), addresses.size(), nullptr, 0))
            fail(error.message);
    };
    printf("%g\n", share_differing(results_of(twin, arguments), results_of(ours, arguments),
                                   strcmp(words[4], "unordered") == 0));
    for (int round = 0; round < atoi(words[3]); round++) {
        float first = round % 2 ? milliseconds_of(ours) : milliseconds_of(twin);
        float second = round % 2 ? milliseconds_of(twin) : milliseconds_of(ours);
        printf("%g %g\n", round % 2 ? second : first, round % 2 ? first : second);
    }
    hd_gpu_unload(module);
}

} // namespace

int main(int word_count, char **words)
{
    HdGpuError error;
    HdGpuContext *gpu = hd_gpu_open(0, &error);
    if (!gpu)
        fail(error.message);
    if (word_count < 5)
        puts(hd_gpu_device(gpu)->name);
    else
        measure(gpu, word_count, words);
    hd_gpu_release(gpu);
    return EXIT_SUCCESS;
}
