//go:build !race

#include "textflag.h"

// Each STEP combines 32 bytes at offset AT of a (SI) and b (DX) into dst (DI)
// and also (BX).

#define STORE(AT) \
	VMOVDQU Y0, AT(DI); \
	VMOVDQU Y0, AT(BX)

#define PLAIN(OP, AT) \
	VMOVDQU AT(SI), Y0;     \
	OP      AT(DX), Y0, Y0; \
	STORE(AT)

// The hardware minimum returns its second operand on a NaN or on two zeros.
// Both orders, merged by OR, give Go's answers: NaN wins and -0 < +0.
#define LEAST(MIN, AT) \
	VMOVDQU AT(SI), Y0; \
	VMOVDQU AT(DX), Y1; \
	MIN     Y0, Y1, Y2; \
	MIN     Y1, Y0, Y3; \
	VPOR    Y2, Y3, Y0; \
	STORE(AT)

// max(a, b) is -min(-a, -b). Y4 holds the sign bits.
#define GREATEST(MIN, AT) \
	VPXOR   AT(SI), Y4, Y0; \
	VPXOR   AT(DX), Y4, Y1; \
	MIN     Y0, Y1, Y2;     \
	MIN     Y1, Y0, Y3;     \
	VPOR    Y2, Y3, Y0;     \
	VPXOR   Y0, Y4, Y0;     \
	STORE(AT)

#define LOOP(STEP, OP) \
	MOVQ dst+0(FP), DI; \
	MOVQ also+8(FP), BX; \
	MOVQ a+16(FP), SI;  \
	MOVQ b+24(FP), DX;  \
	MOVQ n+32(FP), CX;  \
next:                   \
	STEP(OP, 0);        \
	STEP(OP, 32);       \
	STEP(OP, 64);       \
	STEP(OP, 96);       \
	ADDQ $128, SI;      \
	ADDQ $128, DX;      \
	ADDQ $128, DI;      \
	ADDQ $128, BX;      \
	SUBQ $128, CX;      \
	JNZ  next;          \
	VZEROUPPER;         \
	RET

TEXT ·addFloat32(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VADDPS)

TEXT ·addFloat64(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VADDPD)

TEXT ·minFloat32(SB), NOSPLIT, $0-40
	LOOP(LEAST, VMINPS)

TEXT ·minFloat64(SB), NOSPLIT, $0-40
	LOOP(LEAST, VMINPD)

TEXT ·maxFloat32(SB), NOSPLIT, $0-40
	VPCMPEQB Y4, Y4, Y4
	VPSLLD   $31, Y4, Y4
	LOOP(GREATEST, VMINPS)

TEXT ·maxFloat64(SB), NOSPLIT, $0-40
	VPCMPEQB Y4, Y4, Y4
	VPSLLQ   $63, Y4, Y4
	LOOP(GREATEST, VMINPD)

TEXT ·addInt8(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPADDB)

TEXT ·addInt16(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPADDW)

TEXT ·addInt32(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPADDD)

TEXT ·addInt64(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPADDQ)

TEXT ·orBits(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPOR)

TEXT ·andBits(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPAND)

TEXT ·xorBits(SB), NOSPLIT, $0-40
	LOOP(PLAIN, VPXOR)
