; Some of everything, for the specs of passes written in Lua.
%pair = type { i32, [4 x float] }
%opaque = type opaque

@key = private constant [5 x i8] c"FAST\00"
@table = global [2 x ptr] [ptr @leaf, ptr getelementptr (i8, ptr @key, i64 1)]
@hidden = external global %opaque
@label = global ptr blockaddress(@jumps, %there)
@second = alias i32 (i32), ptr @leaf

declare i32 @query(ptr)
declare i32 @printf(ptr, ...)
declare i32 @personality(...)
declare i32 @llvm.read_register.i32(metadata)
declare <4 x float> @llvm.sqrt.v4f32(<4 x float>)

define i32 @leaf(i32 %x) !dbg !3 {
entry:
  %twice = mul nsw i32 %x, 2, !dbg !5
    #dbg_value(i32 %twice, !7, !DIExpression(), !5)
  %more = add i32 %twice, -7, !dbg !6
  ret i32 %more, !dbg !6
}

define i32 @loop(ptr %p, i32 %n) {
entry:
  %asked = call i32 @query(ptr getelementptr (i8, ptr @key, i64 1))
  switch i32 %n, label %body [ i32 0, label %done  i32 5, label %done ]
body:
  %i = phi i32 [ 0, %entry ], [ %next, %body ], [ 1, %dead ]
  %field = getelementptr inbounds %pair, ptr %p, i32 %i, i32 1
  %v = load volatile <4 x float>, ptr %field, align 4
  %root = call fast <4 x float> @llvm.sqrt.v4f32(<4 x float> %v)
  %half = fmul <4 x float> %root, splat (float 0.5)
  %turned = shufflevector <4 x float> %half, <4 x float> poison, <4 x i32> <i32 3, i32 2, i32 poison, i32 0>
  store <4 x float> %turned, ptr %field, align 4
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %body, label %done
dead:
  br label %body
done:
  %result = phi i32 [ %asked, %entry ], [ %asked, %entry ], [ %next, %body ]
  ret i32 %result
}

define void @jumps(ptr %to, <vscale x 2 x i32> %scalable, { i32, double } %both) personality ptr @personality {
entry:
  %local = alloca %pair
  %first = extractvalue { i32, double } %both, 0
  %register = call i32 @llvm.read_register.i32(metadata !9)
  call void asm sideeffect "nop", ""()
  %old = atomicrmw add ptr %local, i32 1 seq_cst
  %got = invoke i32 @query(ptr @key) to label %fine unwind label %caught
fine:
  indirectbr ptr %to, [label %there]
caught:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
there:
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "sample.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "leaf", file: !1, line: 10, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 11, column: 3, scope: !3)
!6 = !DILocation(line: 12, column: 5, scope: !3)
!7 = !DILocalVariable(name: "twice", scope: !3, file: !1, type: !8)
!8 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!9 = !{!"rsp"}
