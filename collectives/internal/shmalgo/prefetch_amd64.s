#include "textflag.h"

TEXT ·prefetchForWrite(SB), NOSPLIT, $0-24
	MOVQ b_base+0(FP), DI
	MOVQ b_len+8(FP), CX
next:
	BYTE $0x0F; BYTE $0x0D; BYTE $0x0F // PREFETCHW (DI), which the assembler lacks
	ADDQ $64, DI
	SUBQ $64, CX
	JG   next
	RET
