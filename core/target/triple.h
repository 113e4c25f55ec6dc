/* Reads the triples of modules that other compilers made. */
#ifndef HD_TARGET_TRIPLE_H
#define HD_TARGET_TRIPLE_H

#include "target/target.h"

/* Whether code of one triple may be used as code of the other. An empty one suits all. */
bool hd_triples_agree(const char *a, const char *b);

/* The target of a module that is given none. `sm` is the newest GPU that it names, or 0. */
HdTarget *hd_target_implied(HdArena *arena, const char *triple, unsigned sm);

#endif
