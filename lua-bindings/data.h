/* Data that scripts share with kernels: its layouts, its values, and the buffers that hold it. */
#ifndef HD_LUA_DATA_H
#define HD_LUA_DATA_H

#include <lauxlib.h>
#include <lua.h>

#include "heddle/heddle.h"

/* Room for a message; longer ones are cut. */
enum { HD_LUA_MESSAGE_SIZE = 512 };
/* No instruction needs more, so every new buffer has at least this. */
enum { HD_LUA_ALIGNMENT = 64 };

static inline void *hd_lua_align(void *address, size_t alignment)
{
    return (char *)address + (-(uintptr_t)address & (alignment - 1));
}

/* reflection.c */

/* The word for a kind in reflection, which for a bool or a number names its buffers too. */
extern const char *const hd_lua_kind_names[]; /* by HdDataKind, and then NULL */
/* Pushes a type as a table. The caller keeps its program from being freed. */
void hd_lua_push_type(lua_State *L, const HdDataType *type);
/* The same for all that a program says of itself. */
void hd_lua_push_reflection(lua_State *L, const HdProgram *program);
/* Pushes a struct's name as a script gives it: "Point", or "varying Point". */
const char *hd_lua_push_struct_name(lua_State *L, const char *type_name);

/* layout.c */

typedef struct HdLuaField {
    const char *name; /* of a Lua string */
    size_t name_size, offset;
    const struct HdLuaLayout *layout;
} HdLuaField;

/* Where a type's parts lie. It lasts as long as the Lua state, so it outlives any program. Every
 * address counts as a pointer, and the lanes of a varying value as an array. */
typedef struct HdLuaLayout {
    HdDataKind kind;
    const char *name;
    size_t size, alignment;
    size_t count; /* of elements or fields */
    const struct HdLuaLayout *element;
    const HdLuaField *fields;
    uint64_t fingerprint; /* of all this but the alignment and the names of types */
    unsigned depth;       /* of the types nested in it */
} HdLuaLayout;

/* Of a bool, a number or a pointer. */
static inline bool hd_lua_is_scalar(HdDataKind kind)
{
    return kind >= HD_DATA_BOOL && kind <= HD_DATA_POINTER;
}

bool hd_lua_same_layout(const HdLuaLayout *a, const HdLuaLayout *b);
/* Of a type's table; NULL if that has no size, or makes no sense. */
const HdLuaLayout *hd_lua_to_layout(lua_State *L, int index, char reason[HD_LUA_MESSAGE_SIZE]);
/* Of an argument that is a type's name or table. */
const HdLuaLayout *hd_lua_check_layout(lua_State *L, int index);
/* The field that the Lua value names, or NULL. */
const HdLuaField *hd_lua_find_field(lua_State *L, int index, const HdLuaLayout *layout);

/* value.c. What fails writes a reason, such as "expected ..., got ...", and runs no finalizer. */

/* Writes a reason, and returns false. */
__attribute__((format(printf, 2, 3))) bool hd_lua_refuse(char reason[HD_LUA_MESSAGE_SIZE],
                                                         const char *format, ...);
bool hd_lua_to_scalar(lua_State *L, int index, HdDataKind kind, HdValue *value,
                      char reason[HD_LUA_MESSAGE_SIZE]);
void hd_lua_push_scalar(lua_State *L, HdDataKind kind, HdValue value);
/* Writes a Lua value to memory. What a table leaves out is not touched. It may fail half way. */
bool hd_lua_store(lua_State *L, int index, const HdLuaLayout *layout, void *address,
                  char reason[HD_LUA_MESSAGE_SIZE]);
/* Pushes a copy of memory: a scalar, or tables. */
void hd_lua_push_copy(lua_State *L, const HdLuaLayout *layout, const void *address);

/* buffer.c */

#define HD_LUA_BUFFER_CLASS "heddle.buffer"
#define HD_LUA_STRUCT_CLASS "heddle.struct"

/* Also a struct that lies in a buffer, which has a length of 1. */
typedef struct HdLuaBuffer {
    void *data; /* in the same userdata, in one that it keeps alive, or the host's */
    size_t length, size;
    const HdLuaLayout *element;
} HdLuaBuffer;

/* NULL if the value is neither a buffer nor a struct. */
HdLuaBuffer *hd_lua_test_buffer(lua_State *L, int index);
/* Other libraries give their handles and addresses as integers or as light userdata. */
void *hd_lua_check_foreign(lua_State *L, int index);
/* A buffer with no data, from the arguments that give its type and its length. */
HdLuaBuffer hd_lua_check_shape(lua_State *L, int type, int length);
/* The same with data, from three arguments in a row: a type, an address and a length. */
HdLuaBuffer hd_lua_check_view(lua_State *L, int first);
/* Pushes a zeroed buffer of that type and length. */
HdLuaBuffer *hd_lua_push_buffer(lua_State *L, HdLuaBuffer shape);
/* Pushes a buffer, from the arguments that give its type and a table of values. */
HdLuaBuffer *hd_lua_push_filled_buffer(lua_State *L, int type, int values);
/* Each `open` adds its functions to the table on top of the stack. */
void hd_lua_open_buffers(lua_State *L);

#endif
