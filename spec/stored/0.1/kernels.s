	.file	"kernels.ispc"
	.text
	.globl	fill
	.p2align	4
	.type	fill,@function
fill:
	.cfi_startproc
	pushq	%r15
	.cfi_def_cfa_offset 16
	pushq	%r14
	.cfi_def_cfa_offset 24
	pushq	%rbx
	.cfi_def_cfa_offset 32
	subq	$16, %rsp
	.cfi_def_cfa_offset 48
	.cfi_offset %rbx, -32
	.cfi_offset %r14, -24
	.cfi_offset %r15, -16
	movl	%esi, %ebx
	movq	%rdi, %r14
	movq	$0, 8(%rsp)
	leaq	8(%rsp), %r15
	movl	$12, %esi
	movq	%r15, %rdi
	movl	$8, %edx
	callq	ISPCAlloc@PLT
	movq	%r14, (%rax)
	movl	$16843009, 8(%rax)
	leaq	number___Pi_sse2_x4(%rip), %rsi
	movq	%r15, %rdi
	movq	%rax, %rdx
	movl	%ebx, %ecx
	movl	$1, %r8d
	movl	$1, %r9d
	callq	ISPCLaunch@PLT
	movq	8(%rsp), %rdi
	testq	%rdi, %rdi
	je	.LBB0_2
	callq	ISPCSync@PLT
.LBB0_2:
	addq	$16, %rsp
	.cfi_def_cfa_offset 32
	popq	%rbx
	.cfi_def_cfa_offset 24
	popq	%r14
	.cfi_def_cfa_offset 16
	popq	%r15
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end0:
	.size	fill, .Lfunc_end0-fill
	.cfi_endproc

	.p2align	4
	.type	number___Pi_sse2_x4,@function
number___Pi_sse2_x4:
	.cfi_startproc
	movq	(%rdi), %rax
	movl	%ecx, %edx
	addl	%ecx, %r8d
	movl	%r8d, (%rax,%rdx,4)
	retq
.Lfunc_end1:
	.size	number___Pi_sse2_x4, .Lfunc_end1-number___Pi_sse2_x4
	.cfi_endproc

	.globl	scaled___vfi_sse2_x4
	.p2align	4
	.type	scaled___vfi_sse2_x4,@function
scaled___vfi_sse2_x4:
	.cfi_startproc
	cvtsi2ss	%edi, %xmm1
	shufps	$0, %xmm1, %xmm1
	mulps	%xmm1, %xmm0
	retq
.Lfunc_end2:
	.size	scaled___vfi_sse2_x4, .Lfunc_end2-scaled___vfi_sse2_x4
	.cfi_endproc

	.section	".note.GNU-stack","",@progbits
