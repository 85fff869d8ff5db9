//go:build cgo && !nompi

// Making, describing and freeing communicators.
#include "private.h"

static tutti_handle handle_of(MPI_Comm comm) { return comm == MPI_COMM_NULL ? 0 : (tutti_handle)comm; }

// MAKE runs a call that creates the communicator named made, and returns it in *out.
#define MAKE(call) \
	MPI_Comm made = MPI_COMM_NULL; \
	int code = (call); \
	*out = handle_of(made)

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

int tutti_comm_to_fortran(tutti_handle comm) { return MPI_Comm_c2f(COMM(comm)); }

tutti_handle tutti_comm_from_fortran(int comm) { return handle_of(MPI_Comm_f2c(comm)); }

int tutti_dims_create(int size, int n, int *dims) { return MPI_Dims_create(size, n, dims); }

int tutti_cart_create(tutti_handle comm, int n, const int *dims, const int *periodic, tutti_handle *out) {
	MAKE(MPI_Cart_create(COMM(comm), n, dims, periodic, false, &made));
	return code;
}

int tutti_cart_sub(tutti_handle comm, const int *keep, tutti_handle *out) {
	MAKE(MPI_Cart_sub(COMM(comm), keep, &made));
	return code;
}
