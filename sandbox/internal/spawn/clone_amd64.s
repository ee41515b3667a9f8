#include "textflag.h"

// func cloneAndWait(flags uintptr, sharing *uint32) (result int)
TEXT ·cloneAndWait(SB),NOSPLIT|NOFRAME,$0-24
	MOVQ	flags+0(FP), DI
	XORQ	SI, SI
	XORQ	DX, DX
	MOVQ	sharing+8(FP), R10
	XORQ	R8, R8
	MOVQ	$56, AX  // clone
	POPQ	R12      // the child overwrites the return address on the stack
	SYSCALL
	MOVQ	AX, R13
	CMPQ	AX, $0
	JLE	done
	MOVQ	R10, DI
wait:
	MOVL	(DI), DX
	TESTL	DX, DX
	JEQ	done
	XORQ	SI, SI   // FUTEX_WAIT
	XORQ	R10, R10
	MOVQ	$202, AX // futex
	SYSCALL
	JMP	wait
done:
	PUSHQ	R12
	MOVQ	R13, result+16(FP)
	RET
