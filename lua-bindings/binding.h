/* What the C files of the Lua module share. heddle/native.lua describes their Lua side.
 *
 * Any Lua call that allocates can jump out, or run a finalizer that closes a handle. So a binding
 * checks its arguments, makes an empty userdata, calls the core and reports, in that order. */
#ifndef HD_LUA_BINDING_H
#define HD_LUA_BINDING_H

#include <lauxlib.h>
#include <lua.h>

#include "heddle/internal/scripts.h"
#include "heddle/lua_module.h"
#include "lua-bindings/data.h"

/* open.c */

typedef struct HdLuaScript {
    const char *module;
    const unsigned char *bytecode;
    size_t size;
} HdLuaScript;

/* Written by embed.lua. The last has no name. */
extern const HdLuaScript hd_lua_scripts[];

/* Lets `require` find every module, and runs none. Pushes package.preload. */
void hd_lua_offer_modules(lua_State *L);

/* Registers a metatable that holds its own methods, and is its own __index unless it gives one. */
void hd_lua_define_class(lua_State *L, const char *name, const luaL_Reg *methods);

/* bounds.c */

/* Says that the core is about to work, in time that is not a script's own. */
void hd_lua_note_core_call(lua_State *L);
void hd_lua_open_bounds(lua_State *L);

/* collector.c */

/* lua_pcall for a child process, with no arguments and one result. Garbage is still collected. */
int hd_lua_call_without_finalizers(lua_State *L);
/* A full collection, which inside that call runs no finalizer. */
void hd_lua_collect(lua_State *L);
/* lua_getallocf and lua_setallocf, beneath that call's allocator. Two that each refuse once would
 * make Lua give up, so that one must be asked first. */
lua_Alloc hd_lua_get_allocator(lua_State *L, void **data);
void hd_lua_set_allocator(lua_State *L, lua_Alloc function, void *data);

/* gpu.c */

typedef struct HdLuaDeviceBuffer {
    HdGpuContext *gpu; /* NULL once closed */
    HdLuaBuffer shape; /* whose data is the device's */
    bool is_owned;
} HdLuaDeviceBuffer;

/* NULL if the value is not a device buffer. */
const HdLuaDeviceBuffer *hd_lua_test_device_buffer(lua_State *L, int index);
HdGpuContext *hd_lua_check_gpu(lua_State *L, int index);
/* Pushes a handle that owns a share of it. */
void hd_lua_push_gpu(lua_State *L, HdGpuContext *gpu);
void hd_lua_open_gpus(lua_State *L);

/* gpu_call.c */

/* Lua's own limit on the arguments that a call can spell out. */
enum { HD_LUA_MAX_ARGUMENTS = 255 };

typedef struct HdLuaQueue {
    HdGpuContext *gpu; /* NULL once closed, which a finalizer may do at any allocation */
    HdGpuStream stream;
} HdLuaQueue;

typedef struct HdLuaGpuCall {
    const HdGpuModule *module;
    const HdExport *export;
    const HdLuaQueue *queue; /* NULL for a plain call, which waits */
    int first;               /* the stack index of the first argument */
    HdValue *arguments;      /* checked, with host buffers' own addresses, which are replaced */
} HdLuaGpuCall;

/* Runs no finalizer. */
bool hd_lua_call_on_gpu(lua_State *L, const HdLuaGpuCall *request, HdValue *result,
                        HdGpuError *error);
void hd_lua_open_gpu_calls(lua_State *L);

/* call.c */

bool hd_lua_is_address(const HdDataType *type);
/* NULL if the value is not an export. If its program is closed, `*program` is NULL, and the result
 * must not be read. */
const HdExport *hd_lua_test_export(lua_State *L, int index, HdProgram **program);
/* Calls the export at a pseudo-index with all that is on the stack, as the running function. */
int hd_lua_call_export(lua_State *L, int index);
/* Calls the export at index 2 on a stream, with the arguments that follow it. */
int hd_lua_launch_export(lua_State *L, const HdLuaQueue *queue);
/* Pushes the function for an export of the program whose handle is at that index. */
void hd_lua_push_export(lua_State *L, int handle, const HdExport *export);

/* program.c */

/* Pushes a handle, and returns the place for the program that it will own. */
HdProgram **hd_lua_push_empty_program(lua_State *L);
/* Returns the handle on top of the stack and a table of its functions, or nothing if it is empty.
 */
int hd_lua_return_program(lua_State *L);
void hd_lua_open_programs(lua_State *L);

/* symbols.c */

/* Gives the context at index 1 the `symbols` of a table of options. */
void hd_lua_define_symbols(lua_State *L, int options);

/* context.c */

typedef struct HdLuaContext {
    HdContext *context; /* NULL once closed */
    HdHost host;
    HdBuild *build; /* a C host's, for the source that `is_built` */
    void *build_user;
    lua_State *reader;    /* on which the option `read_file` is called */
    lua_State *canceller; /* and `cancel` */
    HdLimits limits;      /* a C host's */
    bool is_locked;       /* the core has called back into Lua */
    bool is_lent;         /* by a C host, which destroys it */
} HdLuaContext;

/* Indexed by HdSeverity. It ends in NULL. */
extern const char *const hd_lua_severity_names[];

void hd_lua_open_contexts(lua_State *L, const luaL_Reg *more_methods);
HdLuaContext *hd_lua_push_empty_context(lua_State *L);
/* The one at index 1, open or not. */
HdLuaContext *hd_lua_context_box(lua_State *L);
void hd_lua_check_unlocked(lua_State *L, const HdLuaContext *box);
/* Call this after the last allocation, which may have run a finalizer that closed the context. */
HdContext *hd_lua_check_open(lua_State *L, const HdLuaContext *box);
/* The same for the one at index 1. */
HdContext *hd_lua_check_context(lua_State *L);
/* Unlike luaL_checkstring, it converts nothing, and refuses what C would cut short. */
const char *hd_lua_check_c_string(lua_State *L, int index);
typedef const HdDiagnostic *HdLuaDiagnostics(lua_State *L, size_t *count);
/* Pushes a table of diagnostics. They are listed afresh for each field, as pushing one allocates.
 */
void hd_lua_push_diagnostics(lua_State *L, HdLuaDiagnostics *list);

/* compiler.c */

/* Indexed by HdOutput. It ends in NULL. */
extern const char *const hd_lua_output_names[];

void hd_lua_open_compiler(lua_State *L);
/* Returns the module at index 1. */
HdModule *hd_lua_check_module(lua_State *L);
/* The same. Until it is unlocked, nothing of its context can be used or closed but the targets. */
HdModule *hd_lua_lock_module(lua_State *L);
void hd_lua_unlock_module(lua_State *L);
HdContext *hd_lua_module_context(lua_State *L);

/* source.c */

/* Reads the table at index 2. What it leaves on the stack keeps the result alive. */
HdSource hd_lua_check_source(lua_State *L);

/* stock_pass.c */

int hd_lua_run_stock_pass(lua_State *L);
int hd_lua_describe_passes(lua_State *L);

/* builder.c */

/* As hd_module_create, with the function at that index as the builder's callback. What that raises
 * is raised again, once the core has returned. */
HdModule *hd_lua_build_module(lua_State *L, HdLuaContext *owner, const HdTarget *target,
                              HdSource source, int function);
void hd_lua_open_builder(lua_State *L);

/* cache.c */

/* Tells the list on top of the stack where the result came from. */
void hd_lua_mark_diagnostics(lua_State *L, bool is_from_cache);
void hd_lua_open_cache(lua_State *L);

/* lane_counts.c */

void hd_lua_open_lane_counts(lua_State *L);

/* live.c */

void hd_lua_open_live(lua_State *L);

/* ir.c, ir_pass.c: passes written in Lua */

/* Returns the set of opcodes, the methods of a run and those of a handle. */
int hd_lua_open_ir(lua_State *L);
/* A method of modules. */
int hd_lua_run_custom_pass(lua_State *L);
/* The passes of a C host, which must outlast the state. */
void hd_lua_add_host_pass(lua_State *L, const struct HdCustomPass *pass);
/* Runs one on the module at index 1. The function at `answer` gives the value of a reflect key, for
 * an override's number or 0. `overrides` are the request's. */
int hd_lua_run_host_pass(lua_State *L, HdPassRequest request, HdPassOverride *overrides,
                         int answer);

/* comparison.c */

void hd_lua_open_comparison(lua_State *L);

/* processes.c */

int hd_lua_open_processes(lua_State *L);

/* By HdRemarkKind and HdRemarkCost. Each ends in NULL. */
extern const char *const hd_lua_remark_kinds[], *const hd_lua_remark_costs[];

#endif
