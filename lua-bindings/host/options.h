/* A host's options: copied, or turned into Lua. */
#ifndef HD_HOST_OPTIONS_H
#define HD_HOST_OPTIONS_H

#include "heddle/heddle.h"

struct lua_State;

/* A copy that refers to nothing of the caller's but the `user` pointers. It retains the GPU. NULL
 * if there is no memory. */
HdOptions *hd_options_copy(const HdOptions *options);
/* Frees such a copy. Accepts NULL. */
void hd_options_destroy(HdOptions *options);

/* Pushes the heddle.HostOptions of heddle/host.lua. Raises if they cannot be read. */
void hd_options_push(struct lua_State *L, const HdOptions *options);

#endif
