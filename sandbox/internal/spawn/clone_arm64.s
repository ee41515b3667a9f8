#include "textflag.h"

// func cloneAndWait(flags uintptr, sharing *uint32) (result int)
TEXT ·cloneAndWait(SB),NOSPLIT|NOFRAME,$0-24
	MOVD	flags+0(FP), R0
	MOVD	ZR, R1
	MOVD	ZR, R2
	MOVD	ZR, R3
	MOVD	sharing+8(FP), R4
	MOVD	$220, R8 // clone
	SVC
	MOVD	R0, R9
	CMP	$0, R0
	BLE	done
wait:
	LDARW	(R4), R2
	CBZ	R2, done
	MOVD	R4, R0
	MOVD	ZR, R1   // FUTEX_WAIT
	MOVD	ZR, R3
	MOVD	$98, R8  // futex
	SVC
	B	wait
done:
	MOVD	R9, result+16(FP)
	RET
