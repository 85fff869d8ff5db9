#include "textflag.h"

// A frame pointer that does not lead a little way up the stack ends the walk: it is
// zero, or belongs to C code that called Go.
TEXT ·Capture(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ stack_base+0(FP), DI
	MOVQ stack_len+8(FP), CX
	MOVQ BP, SI

next:
	TESTQ CX, CX
	JZ    done
	MOVQ  8(SI), AX
	MOVQ  AX, (DI)
	ADDQ  $8, DI
	DECQ  CX
	MOVQ  (SI), AX
	MOVQ  AX, DX
	SUBQ  SI, DX
	MOVQ  AX, SI
	DECQ  DX
	CMPQ  DX, $0x100000
	JCS   next

pad:
	TESTQ CX, CX
	JZ    done
	MOVQ  $0, (DI)
	ADDQ  $8, DI
	DECQ  CX
	JMP   pad

done:
	RET
