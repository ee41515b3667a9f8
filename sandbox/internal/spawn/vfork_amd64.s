#include "textflag.h"

// func vfork() (result int)
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-8
	MOVQ	$58, AX // vfork
	POPQ	R12     // the child overwrites the return address on the stack
	SYSCALL
	PUSHQ	R12
	MOVQ	AX, result+0(FP)
	RET
