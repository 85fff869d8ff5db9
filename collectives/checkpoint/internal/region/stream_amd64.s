#include "textflag.h"

// STEP moves on by n bytes.
#define STEP(n) ADDQ $n, SI; ADDQ $n, DI; SUBQ $n, CX

TEXT ·streamWords(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX

choose:
	TESTQ $15, DI
	JNZ   word
	CMPQ  CX, $64
	JLT   vector

line:
	MOVOU  (SI), X0
	MOVOU  16(SI), X1
	MOVOU  32(SI), X2
	MOVOU  48(SI), X3
	MOVNTO X0, (DI)
	MOVNTO X1, 16(DI)
	MOVNTO X2, 32(DI)
	MOVNTO X3, 48(DI)
	STEP(64)
	CMPQ   CX, $64
	JGE    line

vector:
	CMPQ   CX, $16
	JLT    word
	MOVOU  (SI), X0
	MOVNTO X0, (DI)
	STEP(16)
	JMP    vector

word:
	TESTQ   CX, CX
	JZ      done
	MOVL    (SI), AX
	MOVNTIL AX, (DI)
	STEP(4)
	JMP     choose

done:
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	SFENCE
	RET
