/* The intrinsics that LLVM's NVPTX back end can select and ptxas assembles, by GPU and PTX version.
 * Textures, surfaces, tensor cores and bulk copies are left out. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "codegen/legality_parts.h"

enum { NEVER = 1000 };

/* Patterns, separated by spaces, for the name after "llvm." or "llvm.nvvm.". The first row that
 * matches counts, and a name that matches none is refused. */
typedef struct Row {
    unsigned sm, ptx;
    const char *patterns;
} Row;

static const Row nvvm_rows[] = {
    {NEVER, 0,
     "*ftz*bf16* *.sat.bf16* *.rs *.rs.* redux.sync.f* lg2.approx.d ex2.*f64 ex2.*.v[!2]* "
     "ex2.approx.ftz.*f16 ex2.*bf16 ex2.*v2f32 fabs.ftz.*f64 fabs.*v2f[36]* fabs.*.v[!2]* "
     "fabs.v[!2]* f2tf32.r[nz].*satfinite"},
    {90, 81, "read.ptx.sreg.aggr_smem_size"},
    {90, 80,
     "barrier.cluster.arrive.relaxed* elect.sync fence.mbarrier_init.* fence.proxy.async "
     "fence.proxy.async.* prefetch*.L[12]*"},
    {90, 78,
     "barrier.cluster.* fence.sc.cluster getctarank* griddepcontrol.* is_explicit_cluster "
     "isspacep.shared.cluster mapa* read.ptx.sreg.*cluster* f2tf32.r[nz] f2tf32.r[nz].relu"},
    {89, 81, "f16x2.to.e[45]m[23]x2.* ff.to.e[45]m[23]x2.*"},
    {86, 72, "fm??.*xorsign*"},
    {80, 81, "f2*16.*satfinite ff2*.satfinite f2tf32.rna.satfinite"},
    {80, 70,
     "cp.async.c* cp.async.mbarrier.* cp.async.wait.* redux.sync.* f2bf16.* f2f16.*.relu "
     "f2tf32.rna ff2* fma.*bf16* fma.*relu* fm[ai][xn].*f16* fm[ai][xn].*nan* neg.* fabs.*bf16"},
    {75, 76, "bmsk.* sext.* zext.* fence.proxy.alias"},
    {75, 70, "ex2.*f16"},
    {75, 65, "fabs.*f16"},
    {75, 63,
     "activemask bar.warp.sync barrier.cta.* membar.* exit nanosleep isspacep.* read.ptx.sreg.* "
     "shfl.sync.* vote.*.sync match.* ldu.global.* internal.addrspace.wrap.* "
     "add.* mul.* div.* fma.* rcp.* sqrt.* rsqrt.* sin.* cos.* ex2.* lg2.* fabs.* fmax.* fmin.* "
     "ceil.* floor.* round.* trunc.* saturate.* mul24.* mulhi.* sad.* idp[24]a.* prmt* fns flo.* "
     "fsh[lr].clamp.i32 lohi.i2d [dfi]2[dfhi].* [df]2ui.* [df]2*ll.* *ll2[df].* ui2[df].* "
     "f2f16.r[nz]"},
};

static const Row plain_rows[] = {
    {NEVER, 0, "sin.*f64 cos.*f64 tanh.*f64 exp2.*f64 canonicalize.*bf16"},
    {75, 73, "stacksave.* stackrestore.*"},
    {75, 70, "tanh.*"},
    {75, 63,
     "sin.* cos.* exp2.* sqrt.* fma.* fmuladd.* fabs.* copysign.* canonicalize.* ceil.* floor.* "
     "trunc.* rint.* nearbyint.* round.* roundeven.* m??num.* m??imum* ldexp.* frexp.* "
     "is.fpclass.* "
     "fpto[su]i.sat.* convert.*.fp16.* arithmetic.fence.* "
     "abs.* [su]m[ai][xn].* [su]cmp.* bitreverse.* bswap.* ctlz.* cttz.* ctpop.* fsh[lr].* "
     "[su]add.* [su]sub.* [su]mul.with.overflow.* [su]shl.sat.* ptrmask.* load.relative.* "
     "memcpy.p* memcpy.inline.* memmove.p* memset.p* memset.inline.* masked.* prefetch.* "
     "vector.reduce.* vector.reverse.* vector.extract.* vector.insert.* vector.*interleave2.* "
     "stepvector.* experimental.vector.compress.* "
     "assume expect.* lifetime.* invariant.* *.invariant.group.* is.constant.* objectsize.* "
     "experimental.noalias.scope.decl donothing sideeffect *annotation.* dbg.* fake.use "
     "trap debugtrap ubsantrap readcyclecounter readsteadycounter va_*"},
};

static const Row *find_row(HdArena *arena, const Row *rows, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *at = rows[i].patterns; *at; at += strspn(at, " ")) {
            size_t length = strcspn(at, " ");
            if (!fnmatch(hd_arena_copy(arena, at, length), name, 0))
                return &rows[i];
            at += length;
        }
    }
    return NULL;
}

const char *hd_nvptx_objection(HdLegality *check, LLVMValueRef intrinsic)
{
    const char *name = hd_ir_name(intrinsic) + strlen("llvm.");
    bool is_nvvm = hd_starts_with(name, "nvvm.");
    const Row *row =
        is_nvvm ? find_row(&check->arena, nvvm_rows, HD_COUNT(nvvm_rows), name + strlen("nvvm."))
                : find_row(&check->arena, plain_rows, HD_COUNT(plain_rows), name);
    if (!row || row->sm == NEVER) {
        LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(intrinsic));
        LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(result));
        return !is_nvvm && (kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind)
                   ? "has no PTX instruction: call libdevice instead"
                   : "is not supported on NVPTX";
    }
    return hd_nvptx_need(check, row->sm, row->ptx);
}
