//go:build cgo && !nompi

// Grids and graphs of ranks.
#include <stdlib.h>

#include "private.h"

int tutti_dims_create(int size, int n, int *dims) { return MPI_Dims_create(size, n, dims); }

int tutti_cart_create(tutti_handle comm, int n, const int *dims, const int *periodic, tutti_handle *out) {
	MAKE(MPI_Cart_create(COMM(comm), n, dims, periodic, false, &made));
	return code;
}

static int lone_grid(int n, const int *ones, MPI_Comm *out) {
	MPI_Comm self;
	TRY(tutti_dup_self(&self));
	int code = MPI_Cart_create(self, n, ones, ones, false, out);
	MPI_Comm_free(&self);
	return code;
}

int tutti_cart_sub(tutti_handle comm, const int *keep, tutti_handle *out) {
	MPI_Comm made;
	TRY(MPI_Cart_sub(COMM(comm), keep, &made));
	// When no dimension is kept, MPICH gives a grid to rank 0 alone.
	if (made == MPI_COMM_NULL) TRY(lone_grid(0, keep, &made));
	*out = handle_of(made);
	return MPI_SUCCESS;
}

// Volatile, because GCC takes the constant for an array with no elements, and warns.
static int *volatile unweighted;

static int create_graph(MPI_Comm comm, int in, const int *sources, int out, const int *destinations, MPI_Comm *made) {
	unweighted = MPI_UNWEIGHTED;
	return MPI_Dist_graph_create_adjacent(comm, in, sources, unweighted, out, destinations, unweighted, MPI_INFO_NULL,
	                                      false, made);
}

int tutti_graph_create(tutti_handle comm, int in, const int *sources, int out_degree, const int *destinations,
                       tutti_handle *out) {
	MAKE(create_graph(COMM(comm), in, sources, out_degree, destinations, &made));
	return code;
}

int tutti_degrees(tutti_handle comm, tutti_topology *topology, int *in, int *out) {
	int kind, n;
	TRY(MPI_Topo_test(COMM(comm), &kind));
	*topology = kind == MPI_CART ? TUTTI_GRID : kind == MPI_DIST_GRAPH ? TUTTI_GRAPH : TUTTI_NO_TOPOLOGY;
	if (kind == MPI_DIST_GRAPH) return MPI_Dist_graph_neighbors_count(COMM(comm), in, out, &n);
	if (kind != MPI_CART) return MPI_SUCCESS;
	TRY(MPI_Cartdim_get(COMM(comm), &n));
	*in = *out = 2 * n;
	return MPI_SUCCESS;
}

int tutti_neighbors(tutti_handle comm, tutti_topology topology, int in, int *sources, int out, int *destinations) {
	if (topology == TUTTI_GRAPH) {
		int *weights = malloc((in + out + 1) * sizeof *weights); // an adopted graph may have some
		if (weights == NULL) return MPI_ERR_NO_MEM;
		int code = MPI_Dist_graph_neighbors(COMM(comm), in, sources, weights, out, destinations, weights + in);
		free(weights);
		return code;
	}
	for (int i = 0; i < in; i += 2) TRY(MPI_Cart_shift(COMM(comm), i / 2, 1, &sources[i], &sources[i + 1]));
	for (int i = 0; i < in; i++) destinations[i] = sources[i] = sources[i] == MPI_PROC_NULL ? TUTTI_PROC_NULL : sources[i];
	return MPI_SUCCESS;
}

static int lone_graph(MPI_Comm *out) {
	const int loops[TUTTI_LOOPS] = {0};
	MPI_Comm self;
	TRY(tutti_dup_self(&self));
	int code = create_graph(self, TUTTI_LOOPS, loops, TUTTI_LOOPS, loops, out);
	MPI_Comm_free(&self);
	return code;
}

int tutti_try_repeated_edges(tutti_topology topology, tutti_kind kind, bool blocking, int32_t *arrived) {
	const int layout[] = {TUTTI_LOOPS, 1, 1, 1, 1, 0, 1, 2, 3}, *ones = layout + 1;
	const int32_t numbers[TUTTI_LOOPS] = {0, 1, 2, 3};
	MPI_Comm comm;
	TRY(topology == TUTTI_GRID ? lone_grid(TUTTI_LOOPS / 2, ones, &comm) : lone_graph(&comm));
	tutti_handle handle = handle_of(comm), started, *request = blocking ? NULL : &started;
	char *dst = (char *)arrived;
	const char *src = (const char *)numbers;
	int code = kind == TUTTI_NEIGHBOR_ALLTOALL
	               ? tutti_collective(handle, kind, dst, src, false, 1, TUTTI_INT32, 0, 0, request)
	               : tutti_uneven(handle, kind, dst, layout, src, layout, false, 0, TUTTI_INT32, 0, 0, request);
	if (code == MPI_SUCCESS && request) {
		MPI_Request pending = (MPI_Request)started;
		code = MPI_Wait(&pending, MPI_STATUS_IGNORE);
	}
	MPI_Comm_free(&comm);
	return code;
}
