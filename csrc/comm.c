//go:build cgo && !nompi

// Making, describing and freeing communicators.
#include <pthread.h>

#include "private.h"

int tutti_comm_adopt(tutti_handle comm, int *rank, int *size, bool *inter) {
	int is_inter;
	TRY(MPI_Comm_test_inter(COMM(comm), &is_inter));
	*inter = is_inter;
	if (is_inter) return MPI_SUCCESS;
	TRY(MPI_Comm_set_errhandler(COMM(comm), MPI_ERRORS_RETURN));
	TRY(MPI_Comm_rank(COMM(comm), rank));
	return MPI_Comm_size(COMM(comm), size);
}

int tutti_comm_dup(tutti_handle comm, tutti_handle *out) {
	MAKE(MPI_Comm_dup(COMM(comm), &made));
	return code;
}

int tutti_dup_self(MPI_Comm *out) {
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&turn);
	int code = MPI_Comm_dup(MPI_COMM_SELF, out);
	pthread_mutex_unlock(&turn);
	return code;
}

int tutti_comm_split(tutti_handle comm, int color, int key, tutti_handle *out) {
	MAKE(MPI_Comm_split(COMM(comm), color == TUTTI_NO_COLOR ? MPI_UNDEFINED : color, key, &made));
	return code;
}

int tutti_comm_split_host(tutti_handle comm, tutti_handle *out) {
	MAKE(MPI_Comm_split_type(COMM(comm), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made));
	return code;
}

int tutti_comm_create_group(tutti_handle comm, int n, const int *ranks, int tag, tutti_handle *out) {
	MPI_Group all, members;
	TRY(MPI_Comm_group(COMM(comm), &all));
	int included = MPI_Group_incl(all, n, ranks, &members);
	MPI_Group_free(&all);
	TRY(included);
	MAKE(MPI_Comm_create_group(COMM(comm), members, tag, &made));
	MPI_Group_free(&members);
	return code;
}

int tutti_comm_free(tutti_handle comm) {
	MPI_Comm doomed = COMM(comm);
	return MPI_Comm_free(&doomed);
}

// The standard ABI of MPI 5 has no c2f or f2c: its Fortran handles are these integers.
#ifdef MPI_ABI_VERSION
#define COMM_TO_FORTRAN MPI_Comm_toint
#define COMM_FROM_FORTRAN MPI_Comm_fromint
#else
#define COMM_TO_FORTRAN MPI_Comm_c2f
#define COMM_FROM_FORTRAN MPI_Comm_f2c
#endif

int tutti_comm_to_fortran(tutti_handle comm) { return COMM_TO_FORTRAN(COMM(comm)); }

tutti_handle tutti_comm_from_fortran(int comm) { return handle_of(COMM_FROM_FORTRAN(comm)); }
