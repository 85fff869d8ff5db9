//go:build cgo && !nompi

// Workarounds for faults of particular MPI libraries. Those that need only the
// environment are in mpi/vendor.go; docs/mpi.md lists each with its test.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "private.h"

bool tutti_is_open_mpi(void) {
#ifdef OPEN_MPI
	return true;
#else
	return false;
#endif
}

// UCX, when Open MPI 4 loads it, takes SEGV, BUS, FPE, ILL and HUP, and MPICH
// takes USR1. The Go runtime needs them back.
int tutti_init_keeping_signals(void) {
	struct sigaction before[NSIG], after;
	bool known[NSIG];
	for (int s = 1; s < NSIG; s++) known[s] = sigaction(s, NULL, &before[s]) == 0;

	int level, code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);

	for (int s = 1; s < NSIG; s++)
		if (known[s] && sigaction(s, NULL, &after) == 0 && after.sa_handler != before[s].sa_handler)
			sigaction(s, &before[s], NULL);
	return code;
}

#define KERNEL(name, T, result) \
	static void name(void *in, void *inout, int *count, MPI_Datatype *type) { \
		const T *restrict a = in; \
		T *restrict b = inout; \
		for (int i = 0, n = *count; i < n; i++) b[i] = (result); \
	}

static int replace(tutti_op op, tutti_type type, MPI_User_function *kernel) {
	return MPI_Op_create(kernel, true, &tutti_ops[op][type]);
}

#ifdef OPEN_MPI

// Open MPI's AVX code saturates 8- and 16-bit sums, where Go wraps.
KERNEL(sum8, uint8_t, a[i] + b[i])
KERNEL(sum16, uint16_t, a[i] + b[i])

int tutti_replace_faulty_ops(void) {
	TRY(replace(TUTTI_SUM, TUTTI_INT8, sum8));
	TRY(replace(TUTTI_SUM, TUTTI_UINT8, sum8));
	TRY(replace(TUTTI_SUM, TUTTI_INT16, sum16));
	return replace(TUTTI_SUM, TUTTI_UINT16, sum16);
}

int tutti_reduce(const void *src, void *dst, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
	return MPI_Reduce(src, dst, count, type, op, root, comm);
}

#else

// MPICH 4.0 reads from the address MPI_IN_PLACE when the root is not rank 0.
int tutti_reduce(const void *src, void *dst, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
	if (src != MPI_IN_PLACE || root == 0) return MPI_Reduce(src, dst, count, type, op, root, comm);
	MPI_Aint lower, extent;
	TRY(MPI_Type_get_extent(type, &lower, &extent));
	void *copy = malloc(count * extent);
	if (copy == NULL) return MPI_ERR_NO_MEM;
	int code = MPI_Reduce(memcpy(copy, dst, count * extent), dst, count, type, op, root, comm);
	free(copy);
	return code;
}

// MPICH 4.0 orders unsigned integers as if they were signed.
#define ORDER(bits) \
	KERNEL(min##bits, uint##bits##_t, a[i] < b[i] ? a[i] : b[i]) \
	KERNEL(max##bits, uint##bits##_t, a[i] > b[i] ? a[i] : b[i])
ORDER(8)
ORDER(16)
ORDER(32)
ORDER(64)

static int replace_order(tutti_type type, MPI_User_function *min, MPI_User_function *max) {
	TRY(replace(TUTTI_MIN, type, min));
	return replace(TUTTI_MAX, type, max);
}

int tutti_replace_faulty_ops(void) {
	TRY(replace_order(TUTTI_UINT8, min8, max8));
	TRY(replace_order(TUTTI_UINT16, min16, max16));
	TRY(replace_order(TUTTI_UINT32, min32, max32));
	return replace_order(TUTTI_UINT64, min64, max64);
}

#endif
