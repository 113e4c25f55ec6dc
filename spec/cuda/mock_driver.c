/* The mock's side of the driver's API. Where the toolkit is installed, the compiler holds these
 * definitions against NVIDIA's header. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion,cert-err34-c)
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu_notes.h"
#include "spec/cuda/mock.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#else
typedef unsigned CUresult, CUdevice_attribute, CUjit_option, CUmemPool_attribute, CUlimit;
#endif

enum { MOST_DEVICES = 4, DEEPEST_STACK = 8, MULTIPROCESSORS = 7, THREADS_EACH = 1024 };
enum { DEFAULT_STACK_LIMIT = 1024 };

static const struct {
    unsigned code;
    const char *name, *text;
} errors[] = {
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {100, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {218, "CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed"},
    {500, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"},
    {720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};
enum { NO_MEMORY, NO_DEVICE, BAD_PTX, NOT_FOUND, FAULT, TOO_MANY_BLOCKS, INJECTED };
#define ERROR(index) ((CUresult)errors[index].code)

struct Context {
    int device;
    int owners;
    size_t stack_limit; /* 0 for the default */
    int objects;        /* streams, modules and pools */
};

/* A stream, a module or a pool. */
typedef struct Object {
    Context *context;
    Entry *entries;
} Object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_started;
static size_t calls, live_contexts;
static Context primaries[MOST_DEVICES];
static _Thread_local Context *stack[DEEPEST_STACK];
static _Thread_local size_t depth;

void mock_abort(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("mock driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    _Exit(70);
}

size_t mock_setting(const char *name, size_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

#define TRACE(...) (getenv("MOCK_TRACE") ? printf(__VA_ARGS__) : 0)

__attribute__((destructor)) static void find_leaks(void)
{
    fflush(stdout);
    REQUIRE(!live_contexts && !depth && !mock_allocations(),
            "%zu contexts, %zu of them current, and %zu allocations were left", live_contexts,
            depth, mock_allocations());
}

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

static bool is_chosen_to_fail(const char *function)
{
    const char *choice = getenv("MOCK_FAIL");
    return choice && (!strcmp(choice, function) || mock_setting("MOCK_FAIL", 0) == ++calls);
}

/* Opens a function that only gives something up, and so never fails. */
#define ENTER_INFALLIBLE()                                                                         \
    __attribute__((cleanup(unlock))) const int locked = pthread_mutex_lock(&lock);                 \
    REQUIRE(is_started, "%s came before cuInit", __func__)
#define ENTER()                                                                                    \
    ENTER_INFALLIBLE();                                                                            \
    if (mock_has_faulted())                                                                        \
        return ERROR(FAULT);                                                                       \
    if (is_chosen_to_fail(__func__))                                                               \
    return ERROR(INJECTED)

static Context *current(void)
{
    REQUIRE(depth && stack[depth - 1]->owners, "no live context is current");
    return stack[depth - 1];
}

static void *new_object(void)
{
    Object *object = calloc(1, sizeof *object);
    REQUIRE(object, "out of host memory");
    object->context = current();
    object->context->objects++;
    return object;
}

static Object *check_object(void *handle)
{
    Object *object = handle;
    REQUIRE(!object || object->context == current(), "a handle is of another context");
    return object;
}

static void free_object(void *handle)
{
    REQUIRE(handle, "a null handle was freed");
    check_object(handle)->context->objects--;
    free(handle);
}

static Work work_on(WorkKind kind, HdGpuStream stream, HdCudaAddress to, size_t size)
{
    check_object(stream);
    return (Work){.kind = kind, .context = current(), .stream = stream, .to = to, .size = size};
}

/* ---- Errors and devices ---- */

static CUresult describe_error(CUresult code, bool wants_name, const char **text)
{
    *text = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            *text = wants_name ? errors[i].name : errors[i].text;
    return !*text;
}

CUresult cuGetErrorName(CUresult code, const char **text)
{
    return describe_error(code, true, text);
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    return describe_error(code, false, text);
}

static int device_count(void)
{
    return (int)mock_setting("MOCK_DEVICES", 1);
}

static void check_device(int device)
{
    REQUIRE(device >= 0 && device < device_count(), "there is no device %d", device);
}

/* Each device is a generation older than the one before. */
static int sm_of(int device)
{
    return (int)mock_setting("MOCK_SM", 90) - 10 * device;
}

CUresult cuInit(unsigned flags)
{
    REQUIRE(!flags, "cuInit was given flags");
    if (!device_count())
        return ERROR(NO_DEVICE);
    pthread_mutex_lock(&lock);
    is_started = true;
    pthread_mutex_unlock(&lock);
    ENTER();
    return 0;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    *count = device_count();
    return 0;
}

CUresult cuDeviceGet(int *device, int ordinal)
{
    ENTER();
    check_device(*device = ordinal);
    return 0;
}

CUresult cuDeviceGetName(char *name, int size, int device)
{
    ENTER();
    check_device(device);
    snprintf(name, (size_t)size, "Mock GPU %d", device);
    return 0;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    ENTER();
    check_device(device);
    *bytes = mock_setting("MOCK_TOTAL", (size_t)80 << 30);
    return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, int device)
{
    ENTER();
    check_device(device);
    switch ((unsigned)attribute) {
    case HD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = sm_of(device) / 10;
        return 0;
    case HD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = sm_of(device) % 10;
        return 0;
    case HD_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = MULTIPROCESSORS;
        return 0;
    case HD_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        *value = (int)mock_setting("MOCK_POOLS", 1);
        return 0;
    default:
        mock_abort("unknown attribute %u", attribute);
    }
}

/* ---- Contexts and streams ---- */

static void release(Context *context)
{
    REQUIRE(context->owners, "a context was released too often");
    if (--context->owners)
        return;
    REQUIRE(!context->objects, "a context ended with %d streams, modules or pools",
            context->objects);
    mock_wait(context, NULL, true);
    live_contexts--;
}

CUresult cuDevicePrimaryCtxRetain(HdCudaContext *handle, int device)
{
    ENTER();
    check_device(device);
    Context *context = &primaries[device];
    context->device = device;
    if (!context->owners++) {
        live_contexts++;
        TRACE("start GPU %d\n", device);
    }
    *handle = (HdCudaContext)context;
    return 0;
}

CUresult cuDevicePrimaryCtxRelease_v2(int device)
{
    ENTER_INFALLIBLE();
    check_device(device);
    release(&primaries[device]);
    return 0;
}

CUresult cuCtxPushCurrent_v2(HdCudaContext handle)
{
    ENTER_INFALLIBLE();
    REQUIRE(handle && depth < DEEPEST_STACK, "a null context, or too many, were pushed");
    stack[depth++] = (Context *)handle;
    current();
    return 0;
}

CUresult cuCtxPopCurrent_v2(HdCudaContext *handle)
{
    ENTER_INFALLIBLE();
    *handle = (HdCudaContext)current();
    depth--;
    return 0;
}

/* This and the next are for hosts with a context of their own. */
CUresult cuCtxCreate_v2(HdCudaContext *handle, unsigned flags, int device)
{
    ENTER();
    REQUIRE(!flags && depth < DEEPEST_STACK, "a context has flags, or is one too many");
    check_device(device);
    Context *context = malloc(sizeof *context);
    REQUIRE(context, "out of host memory");
    *context = (Context){.device = device, .owners = 1};
    live_contexts++;
    *handle = (HdCudaContext)(stack[depth++] = context);
    return 0;
}

CUresult cuCtxDestroy_v2(HdCudaContext handle)
{
    ENTER_INFALLIBLE();
    depth -= depth && stack[depth - 1] == (Context *)handle;
    release((Context *)handle);
    free(handle);
    return 0;
}

CUresult cuCtxGetCurrent(HdCudaContext *handle)
{
    ENTER_INFALLIBLE();
    *handle = depth ? (HdCudaContext)current() : NULL;
    return 0;
}

CUresult cuCtxGetDevice(int *device)
{
    ENTER();
    *device = current()->device;
    return 0;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER();
    REQUIRE((unsigned)limit == HD_CU_LIMIT_STACK_SIZE, "an unknown limit");
    *value = current()->stack_limit ? current()->stack_limit : DEFAULT_STACK_LIMIT;
    return 0;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER();
    REQUIRE((unsigned)limit == HD_CU_LIMIT_STACK_SIZE, "an unknown limit");
    TRACE("stack %zu\n", value);
    current()->stack_limit = value;
    return 0;
}

static CUresult wait_for(HdGpuStream stream, bool is_for_all)
{
    mock_wait(current(), stream, is_for_all);
    return mock_has_faulted() ? ERROR(FAULT) : 0;
}

CUresult cuCtxSynchronize(void)
{
    ENTER_INFALLIBLE();
    return wait_for(NULL, true);
}

CUresult cuStreamCreate(HdGpuStream *stream, unsigned flags)
{
    ENTER();
    REQUIRE(flags == HD_CU_STREAM_DEFAULT, "a stream has flags");
    *stream = new_object();
    return 0;
}

CUresult cuStreamDestroy_v2(HdGpuStream stream)
{
    ENTER_INFALLIBLE();
    wait_for(stream, false);
    free_object(stream);
    return 0;
}

/* The work is done even if the call is made to fail: a real failure means that it has ended. */
CUresult cuStreamSynchronize(HdGpuStream stream)
{
    ENTER_INFALLIBLE();
    check_object(stream);
    TRACE("wait\n");
    CUresult result = wait_for(stream, false);
    return is_chosen_to_fail(__func__) ? ERROR(INJECTED) : result;
}

/* ---- Memory ---- */

CUresult cuMemAlloc_v2(HdCudaAddress *address, size_t size)
{
    ENTER();
    *address = mock_allocate(current(), size, false);
    return *address ? 0 : ERROR(NO_MEMORY);
}

CUresult cuMemFree_v2(HdCudaAddress address)
{
    ENTER_INFALLIBLE();
    mock_free(current(), address, false);
    return 0;
}

CUresult cuMemcpyAsync(HdCudaAddress to, HdCudaAddress from, size_t size, HdGpuStream stream)
{
    ENTER();
    TRACE("copy %zu to %s\n", size, mock_is_on_device(to) ? "device" : "host");
    Work work = work_on(WORK_COPY, stream, to, size);
    work.from = from;
    mock_queue(work);
    return 0;
}

CUresult cuMemsetD8Async(HdCudaAddress address, unsigned char byte, size_t size, HdGpuStream stream)
{
    ENTER();
    REQUIRE(mock_is_on_device(address), "a fill of the host's memory");
    Work work = work_on(WORK_FILL, stream, address, size);
    work.byte = byte;
    mock_queue(work);
    return 0;
}

CUresult cuMemPoolCreate(HdCudaPool *pool, const struct CUmemPoolProps_st *properties)
{
    ENTER();
    HdCudaPoolProperties expected = {HD_CU_MEM_ALLOCATION_TYPE_PINNED,
                                     0,
                                     HD_CU_MEM_LOCATION_TYPE_DEVICE,
                                     current()->device,
                                     {0}};
    REQUIRE(mock_setting("MOCK_POOLS", 1) && !memcmp(properties, &expected, sizeof expected),
            "a pool that the device cannot have");
    *pool = new_object();
    return 0;
}

CUresult cuMemPoolDestroy(HdCudaPool pool)
{
    ENTER_INFALLIBLE();
    free_object(pool);
    return 0;
}

CUresult cuMemPoolSetAttribute(HdCudaPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE(check_object(pool) && (unsigned)attribute == HD_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD &&
                *(uint64_t *)value,
            "an unknown attribute of a pool");
    return 0;
}

CUresult cuMemAllocFromPoolAsync(HdCudaAddress *address, size_t size, HdCudaPool pool,
                                 HdGpuStream stream)
{
    ENTER();
    REQUIRE(check_object(pool), "an allocation from no pool");
    TRACE("workspace\n");
    *address = mock_allocate(current(), size, true);
    if (!*address)
        return ERROR(NO_MEMORY);
    mock_queue(work_on(WORK_ALLOCATE, stream, *address, size));
    return 0;
}

CUresult cuMemFreeAsync(HdCudaAddress address, HdGpuStream stream)
{
    ENTER_INFALLIBLE();
    mock_queue(work_on(WORK_FREE, stream, address, 0));
    return 0;
}

/* ---- Modules and launches ---- */

/* Reads a parameter such as ".param .u64 .ptr .align 1 p" or ".param .align 4 .b8 p[12]". */
static size_t parameter_size(const char *text)
{
    char line[256];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(text, ",)"), text);
    unsigned bits = 0, count = 1;
    for (const char *word = line; word && !bits; word = strchr(word + 1, '.'))
        sscanf(word, ".%*1[usbf]%u", &bits);
    const char *bracket = strchr(line, '[');
    if (bracket)
        sscanf(bracket, "[%u", &count);
    REQUIRE(bits && bits / 8 * count <= LARGEST_PARAMETER, "cannot read '%s'", line);
    return bits / 8 * count;
}

static Entry *read_entry(const char *ptx, const char *text)
{
    Entry *entry = calloc(1, sizeof *entry);
    REQUIRE(entry && sscanf(text, ".entry %63[^( ]", entry->name) == 1, "an entry has no name");
    entry->context = current();
    const char *body = strchr(text, '{'), *limit = strstr(text, ".maxntid");
    for (const char *at = strstr(text, ".param"); at && at < body; at = strstr(at + 1, ".param")) {
        REQUIRE(entry->count < MOST_PARAMETERS, "'%s' has too many parameters", entry->name);
        entry->sizes[entry->count++] = parameter_size(at);
    }
    entry->most_threads = THREADS_EACH;
    if (limit && limit < body)
        sscanf(limit, ".maxntid %u", &entry->most_threads);

    char start[128];
    snprintf(start, sizeof start, HD_GPU_NOTE_PREFIX "%s ", entry->name);
    const char *note = strstr(ptx, start);
    size_t parameters, thread_stack;
    unsigned block;
    if (note)
        sscanf(note + strlen(start) - 1, HD_GPU_NOTE_FIELDS, &parameters, &entry->grid, &block,
               &entry->workspace, &entry->workspace_per_warp, &thread_stack);
    return entry;
}

CUresult cuModuleLoadDataEx(HdCudaModule *handle, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    ENTER();
    REQUIRE(count == 2 && (unsigned)options[0] == HD_CU_JIT_ERROR_LOG_BUFFER &&
                (unsigned)options[1] == HD_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            "unknown options for the JIT");
    const char *ptx = image, *target = strstr(ptx, "\n.target sm_");
    int sm = 0;
    if (!target || sscanf(target, "\n.target sm_%d", &sm) != 1 || sm > sm_of(current()->device)) {
        memset(values[0], 0, (size_t)values[1]);
        snprintf(values[0], (size_t)values[1], "ptxas application ptx input, line 1; fatal");
        return ERROR(BAD_PTX);
    }
    TRACE("load sm_%d\n", sm);
    Object *module = new_object();
    for (const char *at = strstr(ptx, ".entry "); at; at = strstr(at + 1, ".entry ")) {
        Entry *entry = read_entry(ptx, at);
        entry->next = module->entries;
        module->entries = entry;
    }
    *handle = (HdCudaModule)module;
    return 0;
}

CUresult cuModuleUnload(HdCudaModule handle)
{
    ENTER_INFALLIBLE();
    REQUIRE(handle && !mock_has_work(current()), "a module was unloaded while work was queued");
    for (Entry *entry = check_object(handle)->entries, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    free_object(handle);
    return 0;
}

CUresult cuModuleGetFunction(HdCudaFunction *function, HdCudaModule handle, const char *name)
{
    ENTER();
    REQUIRE(handle, "a function of no module");
    for (Entry *entry = check_object(handle)->entries; entry; entry = entry->next) {
        if (!strcmp(entry->name, name)) {
            *function = (HdCudaFunction)entry;
            return 0;
        }
    }
    return ERROR(NOT_FOUND);
}

static const Entry *check_entry(HdCudaFunction function, unsigned threads)
{
    const Entry *entry = (const Entry *)function;
    REQUIRE(entry->context == current(), "'%s' is of another context", entry->name);
    REQUIRE(threads && threads % 32 == 0 && threads <= entry->most_threads,
            "'%s' cannot have blocks of %u", entry->name, threads);
    return entry;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, HdCudaFunction function,
                                                     int threads, size_t shared)
{
    ENTER();
    check_entry(function, (unsigned)threads);
    REQUIRE(!shared, "shared memory is static");
    *blocks = THREADS_EACH / threads;
    return 0;
}

static CUresult launch(HdCudaFunction function, unsigned blocks, unsigned threads,
                       bool is_cooperative, HdGpuStream stream, void **arguments)
{
    const Entry *entry = check_entry(function, threads);
    REQUIRE(blocks && is_cooperative == (entry->grid == HD_KERNEL_GRID_COOPERATIVE),
            "'%s' was launched the wrong way", entry->name);
    if (is_cooperative && blocks > MULTIPROCESSORS * (THREADS_EACH / threads))
        return ERROR(TOO_MANY_BLOCKS);
    Work work = work_on(WORK_LAUNCH, stream, 0, 0);
    work.launch = (Launch){.entry = entry, .warps = (size_t)blocks * threads / 32};
    for (size_t i = 0; i < entry->count; i++)
        memcpy(work.launch.arguments[i], arguments[i], entry->sizes[i]);
    TRACE("launch %s on %zu warps\n", entry->name, work.launch.warps);
    mock_queue(work);
    return 0;
}

CUresult cuLaunchKernel(HdCudaFunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared,
                        HdGpuStream stream, void **arguments, void **extra)
{
    ENTER();
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && !shared && !extra, "not a plain launch");
    return launch(function, blocks, threads, false, stream, arguments);
}

CUresult cuLaunchCooperativeKernel(HdCudaFunction function, unsigned blocks, unsigned grid_y,
                                   unsigned grid_z, unsigned threads, unsigned block_y,
                                   unsigned block_z, unsigned shared, HdGpuStream stream,
                                   void **arguments)
{
    ENTER();
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && !shared, "not a plain launch");
    return launch(function, blocks, threads, true, stream, arguments);
}
// NOLINTEND(bugprone-unchecked-string-to-number-conversion,cert-err34-c)
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
