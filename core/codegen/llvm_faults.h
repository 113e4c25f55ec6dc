/* Keeps modules clear of the faults in LLVM 22.1 that crash, or give wrong or slow code. */
#ifndef HD_CODEGEN_LLVM_FAULTS_H
#define HD_CODEGEN_LLVM_FAULTS_H

#include <llvm-c/Core.h>

#include "target/target.h"

/* Before LLVM's passes. instcombine turns a select of a masked load into a new load at the select,
 * though a store may lie between the two. A freeze after each load hides that pattern. */
void hd_pin_masked_loads(LLVMModuleRef module);

/* Before generating x86 code. With AVX-512, x86-compress-evex turns vpmov*2m and kmov into one
 * movmsk, though a later instruction, such as a gather, may both read and write that mask register
 * (fixed by llvm/llvm-project#198220). It spares a register that another block uses, so each
 * function gets a block that uses them all. That block holds no code and is never entered.
 * It also widens masked accesses of eight bytes, whose mask a spill can leave too long. */
void hd_pin_mask_registers(const HdTarget *target, LLVMModuleRef module);

/* Before generating x86 code. LLVM makes a scalar store of a masked one whose mask is a constant
 * with one lane on, but writes the wide element if it has folded a trunc into the store. This makes
 * the scalar store first. */
void hd_store_only_lanes(LLVMModuleRef module);

/* Before generating x86 code. Instruction selection crashes on a nontemporal load of one or two
 * bytes. Only whole registers can stream, so any other load loses the hint. */
void hd_drop_narrow_streams(LLVMModuleRef module);

/* Before generating x86 code. Instruction selection makes a masked store of a load, a blend and a
 * store, though AVX's masked stores are microcoded on AMD's CPUs. It spares a volatile store. */
void hd_keep_blends(const HdTarget *target, LLVMModuleRef module);

#endif
