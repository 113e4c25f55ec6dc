/* The x86-64 CPUs and features that Heddle knows. LLVM cannot be asked: it ends the process on an
 * unknown CPU, and prints on an unknown feature. */
#ifndef HD_TARGET_X86_H
#define HD_TARGET_X86_H

#include "base/arena.h"

/* A bit for each feature. */
typedef uint64_t HdX86Features;

/* LLVM's name for the feature of that bit; NULL past the last. */
const char *hd_x86_feature_name(unsigned bit);
/* 0 for an unknown name. */
HdX86Features hd_x86_find_feature(const char *name, size_t length);
/* 0 for an unknown name. */
HdX86Features hd_x86_cpu_features(const char *cpu);

/* Whether LLVM knows a feature, and 64-bit code may turn it on or off. Most have no bit. */
bool hd_x86_is_safe_feature(const char *name, size_t length);

/* Adds features, and those that they need. */
HdX86Features hd_x86_add(HdX86Features set, HdX86Features added);
/* Removes features, and those that need them. */
HdX86Features hd_x86_remove(HdX86Features set, HdX86Features removed);

#endif
