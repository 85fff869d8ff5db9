#include "textflag.h"

// See capture_amd64.s.
TEXT ·Capture(SB), NOSPLIT|NOFRAME, $0-24
	MOVD stack_base+0(FP), R0
	MOVD stack_len+8(FP), R1
	MOVD R29, R2

next:
	CBZ    R1, done
	MOVD   8(R2), R3
	MOVD.P R3, 8(R0)
	SUB    $1, R1
	MOVD   (R2), R3
	SUB    R2, R3, R4
	MOVD   R3, R2
	SUB    $1, R4
	CMP    $0x100000, R4
	BLO    next

pad:
	CBZ    R1, done
	MOVD.P ZR, 8(R0)
	SUB    $1, R1
	B      pad

done:
	RET
