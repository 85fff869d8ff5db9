//go:build cgo && !nompi

// Collective operations. Package mpi has checked the arguments.
#include "private.h"

int tutti_allreduce(tutti_handle comm, char *dst, const char *src, int count, tutti_type type, tutti_op op) {
	return MPI_Allreduce(src == dst ? MPI_IN_PLACE : src, dst, count, tutti_types[type], tutti_ops[op][type], COMM(comm));
}

int tutti_bcast(tutti_handle comm, char *buf, int count, tutti_type type, int root) {
	return MPI_Bcast(buf, count, tutti_types[type], root, COMM(comm));
}

static int dispatch(MPI_Comm comm, tutti_kind kind, void *dst, const void *src, bool in_place, int n,
                    MPI_Datatype type, MPI_Op op, int root, MPI_Request *request) {
	// A rank with no sources, or no destinations, has a count but no buffer, which MPICH refuses.
	static char no_dst, no_src;
	if (kind >= TUTTI_NEIGHBOR_ALLGATHER) dst = dst ? dst : &no_dst, src = src ? src : &no_src;
	const void *in = in_place ? MPI_IN_PLACE : src;
	switch (kind) {
	case TUTTI_BARRIER: return EITHER(MPI_Barrier, MPI_Ibarrier, comm);
	case TUTTI_BCAST: return EITHER(MPI_Bcast, MPI_Ibcast, dst, n, type, root, comm);
	case TUTTI_REDUCE: return EITHER(tutti_reduce, MPI_Ireduce, in, dst, n, type, op, root, comm);
	case TUTTI_ALLREDUCE: return EITHER(MPI_Allreduce, MPI_Iallreduce, in, dst, n, type, op, comm);
	case TUTTI_ALLGATHER: return EITHER(MPI_Allgather, MPI_Iallgather, in, n, type, dst, n, type, comm);
	case TUTTI_ALLTOALL: return EITHER(MPI_Alltoall, MPI_Ialltoall, in, n, type, dst, n, type, comm);
	case TUTTI_SCAN: return EITHER(MPI_Scan, MPI_Iscan, in, dst, n, type, op, comm);
	case TUTTI_EXSCAN: return EITHER(MPI_Exscan, MPI_Iexscan, in, dst, n, type, op, comm);
	case TUTTI_GATHER: return EITHER(MPI_Gather, MPI_Igather, in, n, type, dst, n, type, root, comm);
	case TUTTI_SCATTER:
		return EITHER(MPI_Scatter, MPI_Iscatter, src, n, type, in_place ? MPI_IN_PLACE : dst, n, type, root, comm);
	case TUTTI_NEIGHBOR_ALLGATHER:
		return EITHER(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, src, n, type, dst, n, type, comm);
	case TUTTI_NEIGHBOR_ALLTOALL:
		return EITHER(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, src, n, type, dst, n, type, comm);
	default: return MPI_ERR_INTERN;
	}
}

int tutti_collective(tutti_handle comm, tutti_kind kind, char *dst, const char *src, bool in_place, int count,
                     tutti_type type, tutti_op op, int root, tutti_handle *request) {
	MPI_Request started = MPI_REQUEST_NULL;
	int code = dispatch(COMM(comm), kind, dst, src, in_place, count, tutti_types[type], tutti_ops[op][type], root,
	                    request ? &started : NULL);
	if (request) *request = (tutti_handle)started;
	return code;
}

// The counts and the offsets of a layout, as two arguments.
#define BLOCKS(layout) (layout ? layout + 1 : NULL), (layout ? layout + 1 + layout[0] : NULL)

static int dispatch_uneven(MPI_Comm comm, tutti_kind kind, char *dst, const int *dst_layout, const char *src,
                           const int *src_layout, bool in_place, int n, tutti_type element, MPI_Op op, int root,
                           MPI_Request *request) {
	MPI_Datatype type = tutti_types[element];
	const void *in = in_place ? MPI_IN_PLACE : src;
	switch (kind) {
	case TUTTI_GATHERV: return EITHER(MPI_Gatherv, MPI_Igatherv, in, n, type, dst, BLOCKS(dst_layout), type, root, comm);
	case TUTTI_SCATTERV:
		return EITHER(MPI_Scatterv, MPI_Iscatterv, src, BLOCKS(src_layout), type, in_place ? MPI_IN_PLACE : dst, n, type,
		              root, comm);
	case TUTTI_ALLGATHERV:
		if (dst_layout[0] == 1) // MPICH 4.0 ignores the offset of a lone rank
			return EITHER(MPI_Allgather, MPI_Iallgather, in, n, type,
			              dst + (ptrdiff_t)dst_layout[2] * tutti_type_sizes[element], n, type, comm);
		return EITHER(MPI_Allgatherv, MPI_Iallgatherv, in, n, type, dst, BLOCKS(dst_layout), type, comm);
	case TUTTI_ALLTOALLV:
		return EITHER(MPI_Alltoallv, MPI_Ialltoallv, src, BLOCKS(src_layout), type, dst, BLOCKS(dst_layout), type, comm);
	case TUTTI_REDUCE_SCATTER:
		return EITHER(MPI_Reduce_scatter, MPI_Ireduce_scatter, src, dst, src_layout + 1, type, op, comm);
	case TUTTI_NEIGHBOR_ALLGATHERV:
		return EITHER(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, src, n, type, dst, BLOCKS(dst_layout), type, comm);
	case TUTTI_NEIGHBOR_ALLTOALLV:
		return EITHER(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, src, BLOCKS(src_layout), type, dst,
		              BLOCKS(dst_layout), type, comm);
	default: return MPI_ERR_INTERN;
	}
}

int tutti_uneven(tutti_handle comm, tutti_kind kind, char *dst, const int *dst_layout, const char *src,
                 const int *src_layout, bool in_place, int count, tutti_type type, tutti_op op, int root,
                 tutti_handle *request) {
	MPI_Request started = MPI_REQUEST_NULL;
	int code = dispatch_uneven(COMM(comm), kind, dst, dst_layout, src, src_layout, in_place, count, type,
	                           tutti_ops[op][type], root, request ? &started : NULL);
	if (request) *request = (tutti_handle)started;
	return code;
}
