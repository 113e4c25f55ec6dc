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

/* Where a CPU shows what it has: registers after CPUID, and the state that the system saves. */
typedef enum HdCpuWord {
    HD_CPU_LEAF1_ECX,
    HD_CPU_LEAF1_EDX,
    HD_CPU_LEAF7_EBX,
    HD_CPU_LEAF7_ECX,
    HD_CPU_LEAF7_EDX,
    HD_CPU_LEAF7_1_EAX,
    HD_CPU_LEAF7_1_EDX,
    HD_CPU_EXTENDED_ECX,
    HD_CPU_XCR0,
    HD_CPU_WORDS
} HdCpuWord;

/* The bits that are set in each word on a machine that can use all of the features. */
void hd_x86_evidence(HdX86Features set, uint32_t words[HD_CPU_WORDS]);

#endif
