/* Finds the masked stores that between them write every lane of one address, as those in the arms
 * of an if/else do. Once they are in one block, merge-masked makes one plain store of them. */
#ifndef HD_PASSES_MEMORY_COVERING_STORES_H
#define HD_PASSES_MEMORY_COVERING_STORES_H

#include "ir/cfg.h"

/* Maps each such store to itself. It is a forecast, for costs only. */
HdMap hd_find_covering_stores(HdArena *arena, const HdCfg *cfg);

#endif
