; ModuleID = 'gang.ispc'
source_filename = "gang.ispc"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@.text = private unnamed_addr constant [7 x i8] c"n >= 0\00"
@.text.1 = private unnamed_addr constant [10 x i8] c"gang.ispc\00"
@.text.2 = private unnamed_addr constant [6 x i8] c"SCALE\00"
@.text.3 = private unnamed_addr constant [15 x i8] c"__HEDDLE_LDEXP\00"
@.text.4 = private unnamed_addr constant [19 x i8] c"__HEDDLE_HAS_nvptx\00"
@.text.5 = private unnamed_addr constant [12 x i8] c"mixed %lld\0A\00"

; Function Attrs: nounwind uwtable
define void @mix(ptr noalias %0, i32 %1, ptr noalias %2) #0 !dbg !3 {
entry:
  %3 = icmp sge i32 %1, 0, !dbg !6
  %4 = insertelement <4 x i1> poison, i1 %3, i64 0, !dbg !7
  %5 = shufflevector <4 x i1> %4, <4 x i1> poison, <4 x i32> zeroinitializer, !dbg !7
  %6 = xor <4 x i1> %5, splat (i1 true), !dbg !7
  %7 = bitcast <4 x i1> %6 to i4, !dbg !7
  %8 = icmp ne i4 %7, 0, !dbg !7
  call void @heddle.assert.void(i1 %8, ptr @.text, ptr @.text.1, i32 3), !dbg !7
  br label %foreach, !dbg !8

foreach:                                          ; preds = %exp___vf_sse2_x4.exit, %entry
  %9 = phi i32 [ 0, %entry ], [ %90, %exp___vf_sse2_x4.exit ], !dbg !8
  %10 = icmp slt i32 %9, %1, !dbg !8
  br i1 %10, label %then, label %join, !dbg !8

then:                                             ; preds = %foreach
  %11 = insertelement <4 x i32> poison, i32 %9, i64 0, !dbg !8
  %12 = shufflevector <4 x i32> %11, <4 x i32> poison, <4 x i32> zeroinitializer, !dbg !8
  %13 = call <4 x i1> @heddle.foreach.mask.v4i1(i32 %9, i32 %1), !dbg !8
  %14 = add nsw <4 x i32> %12, <i32 0, i32 1, i32 2, i32 3>, !dbg !8
  %15 = sext <4 x i32> %14 to <4 x i64>, !dbg !9
  %16 = getelementptr [4 x i8], ptr %0, <4 x i64> %15, !dbg !9
  %17 = call <4 x float> @llvm.masked.gather.v4f32.v4p0(<4 x ptr> align 4 %16, <4 x i1> %13, <4 x float> undef), !dbg !10
  %18 = call <4 x float> @heddle.shuffle.v4f32(<4 x float> %17, <4 x i32> <i32 1, i32 0, i32 3, i32 2>), !dbg !11
  %19 = freeze <4 x float> %18, !dbg !11
  %20 = sext <4 x i32> %14 to <4 x i64>, !dbg !12
  %21 = getelementptr [4 x i8], ptr %0, <4 x i64> %20, !dbg !12
  %22 = call i32 @__nvvm_reflect(ptr @.text.2), !dbg !13
  %23 = sitofp i32 %22 to float, !dbg !13
  %24 = insertelement <4 x float> poison, float %23, i64 0, !dbg !13
  %25 = shufflevector <4 x float> %24, <4 x float> poison, <4 x i32> zeroinitializer, !dbg !13
  %26 = fmul contract <4 x float> %19, %25, !dbg !14
  %27 = call <4 x float> @heddle.rcp.v4f32(<4 x float> %19), !dbg !15
  %28 = fadd contract <4 x float> %26, %27, !dbg !16
  %29 = call <4 x float> @heddle.rsqrt.v4f32(<4 x float> %19), !dbg !17
  %30 = fadd contract <4 x float> %28, %29, !dbg !18
  %31 = fneg <4 x float> %19, !dbg !19
  %32 = fcmp ogt <4 x float> splat (float -1.050000e+02), %31, !dbg !20
  %33 = select <4 x i1> %32, <4 x float> splat (float -1.050000e+02), <4 x float> %31, !dbg !20
  %34 = fcmp olt <4 x float> splat (float 1.050000e+02), %33, !dbg !20
  %35 = select <4 x i1> %34, <4 x float> splat (float 1.050000e+02), <4 x float> %33, !dbg !20
  %36 = fmul contract <4 x float> %35, splat (float 0x3FF7154760000000), !dbg !20
  %37 = fadd contract <4 x float> %36, splat (float 0x4168001FC0000000), !dbg !20
  %38 = fsub contract <4 x float> %37, splat (float 0x4168001FC0000000), !dbg !20
  %39 = fmul contract <4 x float> %38, splat (float 0x3FE62E4000000000), !dbg !20
  %40 = fsub contract <4 x float> %35, %39, !dbg !20
  %41 = fmul contract <4 x float> %38, splat (float 0x3EB7F7D1C0000000), !dbg !20
  %42 = fsub contract <4 x float> %40, %41, !dbg !20
  %43 = fadd contract <4 x float> splat (float 1.000000e+00), %42, !dbg !20
  %44 = fmul contract <4 x float> %42, %42, !dbg !20
  %45 = fmul contract <4 x float> %42, splat (float 0x3FC5554920000000), !dbg !20
  %46 = fadd contract <4 x float> splat (float 0x3FDFFFFFC0000000), %45, !dbg !20
  %47 = fmul contract <4 x float> %42, %42, !dbg !20
  %48 = fmul contract <4 x float> %42, splat (float 0x3F56A24620000000), !dbg !20
  %49 = fadd contract <4 x float> splat (float 0x3F8123A0C0000000), %48, !dbg !20
  %50 = fmul contract <4 x float> %42, %49, !dbg !20
  %51 = fadd contract <4 x float> splat (float 0x3FA5558F20000000), %50, !dbg !20
  %52 = fmul contract <4 x float> %47, %51, !dbg !20
  %53 = fadd contract <4 x float> %46, %52, !dbg !20
  %54 = fmul contract <4 x float> %44, %53, !dbg !20
  %55 = fadd contract <4 x float> %43, %54, !dbg !20
  %56 = call i32 @__nvvm_reflect(ptr @.text.3) #9, !dbg !20
  %57 = icmp ne i32 %56, 0, !dbg !20
  %58 = call i32 @__nvvm_reflect(ptr @.text.4) #9, !dbg !20
  %59 = icmp ne i32 %58, 0, !dbg !20
  %60 = xor i1 %59, true, !dbg !20
  %61 = and i1 %57, %60, !dbg !20
  br i1 %61, label %then.i.i.i, label %join.i.i.i, !dbg !20

then.i.i.i:                                       ; preds = %then
  %62 = fsub contract <4 x float> %37, splat (float 0x4168001FC0000000), !dbg !20
  %63 = call <4 x float> @heddle.scale.v4f32(<4 x float> %55, <4 x float> %62), !dbg !20
  br label %exp___vf_sse2_x4.exit, !dbg !20

join.i.i.i:                                       ; preds = %then
  %64 = bitcast <4 x float> %37 to <4 x i32>, !dbg !20
  %65 = call i32 @__nvvm_reflect(ptr @.text.3) #9, !dbg !20
  %66 = icmp ne i32 %65, 0, !dbg !20
  br i1 %66, label %then.i.i.i.i, label %join.i.i.i.i, !dbg !20

then.i.i.i.i:                                     ; preds = %join.i.i.i
  %67 = sub <4 x i32> %64, splat (i32 1262485758), !dbg !20
  %68 = call <4 x float> @llvm.ldexp.v4f32.v4i32(<4 x float> %55, <4 x i32> %67), !dbg !20
  br label %exp___vf_sse2_x4.exit, !dbg !20

join.i.i.i.i:                                     ; preds = %join.i.i.i
  %69 = lshr <4 x i32> %64, splat (i32 1), !dbg !20
  %70 = shl <4 x i32> %69, splat (i32 23), !dbg !20
  %71 = bitcast <4 x i32> %70 to <4 x float>, !dbg !20
  %72 = fmul contract <4 x float> %55, %71, !dbg !20
  %73 = sub <4 x i32> %64, %69, !dbg !20
  %74 = shl <4 x i32> %73, splat (i32 23), !dbg !20
  %75 = bitcast <4 x i32> %74 to <4 x float>, !dbg !20
  %76 = fmul contract <4 x float> %72, %75, !dbg !20
  br label %exp___vf_sse2_x4.exit, !dbg !20

exp___vf_sse2_x4.exit:                            ; preds = %then.i.i.i.i, %join.i.i.i.i, %then.i.i.i
  %.0.i.i.i = phi <4 x float> [ %63, %then.i.i.i ], [ %68, %then.i.i.i.i ], [ %76, %join.i.i.i.i ], !dbg !20
  %77 = fadd contract <4 x float> %30, %.0.i.i.i, !dbg !21
  call void @llvm.masked.scatter.v4f32.v4p0(<4 x float> %77, <4 x ptr> align 4 %21, <4 x i1> %13), !dbg !22
  %78 = select <4 x i1> %13, <4 x i32> splat (i32 1), <4 x i32> zeroinitializer, !dbg !23
  %79 = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %78), !dbg !23
  %80 = atomicrmw add ptr %2, i32 %79 seq_cst, align 4, !dbg !23, !heddle.relaxable !5
  %81 = insertelement <4 x i32> poison, i32 %80, i64 0, !dbg !23
  %82 = shufflevector <4 x i32> %81, <4 x i32> poison, <4 x i32> zeroinitializer, !dbg !23
  %83 = select <4 x i1> %13, <4 x i32> splat (i32 1), <4 x i32> zeroinitializer, !dbg !23
  %84 = shufflevector <4 x i32> zeroinitializer, <4 x i32> %83, <4 x i32> <i32 3, i32 4, i32 5, i32 6>, !dbg !23
  %85 = shufflevector <4 x i32> zeroinitializer, <4 x i32> %84, <4 x i32> <i32 3, i32 4, i32 5, i32 6>, !dbg !23
  %86 = add <4 x i32> %84, %85, !dbg !23
  %87 = shufflevector <4 x i32> zeroinitializer, <4 x i32> %86, <4 x i32> <i32 2, i32 3, i32 4, i32 5>, !dbg !23
  %88 = add <4 x i32> %86, %87, !dbg !23
  %89 = add <4 x i32> %82, %88, !dbg !23
  %90 = call i32 @heddle.foreach.next.i32(i32 %9, i32 %1, i32 4), !dbg !8
  br label %foreach, !dbg !8

join:                                             ; preds = %foreach
  %91 = sext i32 %1 to i64, !dbg !24
  call void (ptr, ...) @heddle.print.void(ptr @.text.5, i64 %91), !dbg !24
  ret void, !dbg !24
}

; Function Attrs: nounwind memory(argmem: read, inaccessiblemem: readwrite)
declare void @heddle.assert.void(i1, ptr, ptr, i32) #1

; Function Attrs: nofree nosync nounwind willreturn memory(none)
declare <4 x i1> @heddle.foreach.mask.v4i1(i32, i32) #2

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(read)
declare <4 x float> @llvm.masked.gather.v4f32.v4p0(<4 x ptr>, <4 x i1>, <4 x float>) #3

; Function Attrs: nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @heddle.shuffle.v4f32(<4 x float>, <4 x i32>) #4

declare i32 @__nvvm_reflect(ptr)

; Function Attrs: nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @heddle.rcp.v4f32(<4 x float>) #4

; Function Attrs: nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @heddle.rsqrt.v4f32(<4 x float>) #4

; Function Attrs: nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @heddle.scale.v4f32(<4 x float>, <4 x float>) #4

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @llvm.ldexp.v4f32.v4i32(<4 x float>, <4 x i32>) #5

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(write)
declare void @llvm.masked.scatter.v4f32.v4p0(<4 x float>, <4 x ptr>, <4 x i1>) #6

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>) #7

; Function Attrs: nofree nosync nounwind willreturn memory(none)
declare i32 @heddle.foreach.next.i32(i32, i32, i32) #2

; Function Attrs: nomerge nounwind
declare void @heddle.print.void(ptr, ...) #8

attributes #0 = { nounwind uwtable "heddle-export" "prefer-vector-width"="512" "probe-stack"="inline-asm" "target-cpu"="x86-64" "target-features"="+sse,+sse2,+fast-gather" "tune-cpu"="x86-64" }
attributes #1 = { nounwind memory(argmem: read, inaccessiblemem: readwrite) }
attributes #2 = { nofree nosync nounwind willreturn memory(none) }
attributes #3 = { nocallback nofree nosync nounwind willreturn memory(read) }
attributes #4 = { nofree nosync nounwind speculatable willreturn memory(none) }
attributes #5 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #6 = { nocallback nofree nosync nounwind willreturn memory(write) }
attributes #7 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #8 = { nomerge nounwind }
attributes #9 = { nounwind }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, producer: "heddle", isOptimized: true, runtimeVersion: 0, emissionKind: NoDebug, splitDebugInlining: false)
!1 = !DIFile(filename: "gang.ispc", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "mix", scope: !1, file: !1, line: 2, type: !4, scopeLine: 2, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!4 = !DISubroutineType(types: !5)
!5 = !{}
!6 = !DILocation(line: 3, column: 14, scope: !3)
!7 = !DILocation(line: 3, column: 5, scope: !3)
!8 = !DILocation(line: 4, column: 5, scope: !3)
!9 = !DILocation(line: 5, column: 15, scope: !3)
!10 = !DILocation(line: 5, column: 30, scope: !3)
!11 = !DILocation(line: 5, column: 22, scope: !3)
!12 = !DILocation(line: 6, column: 14, scope: !3)
!13 = !DILocation(line: 6, column: 23, scope: !3)
!14 = !DILocation(line: 6, column: 21, scope: !3)
!15 = !DILocation(line: 6, column: 49, scope: !3)
!16 = !DILocation(line: 6, column: 47, scope: !3)
!17 = !DILocation(line: 6, column: 66, scope: !3)
!18 = !DILocation(line: 6, column: 64, scope: !3)
!19 = !DILocation(line: 6, column: 89, scope: !3)
!20 = !DILocation(line: 6, column: 85, scope: !3)
!21 = !DILocation(line: 6, column: 83, scope: !3)
!22 = !DILocation(line: 6, column: 9, scope: !3)
!23 = !DILocation(line: 7, column: 9, scope: !3)
!24 = !DILocation(line: 9, column: 5, scope: !3)
