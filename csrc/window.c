//go:build cgo && !nompi

// One-sided communication. Package mpi has checked the bounds and the epoch, and
// makes one call at a time for each target.
#include <stdlib.h>
#include <string.h>

#include "private.h"

typedef struct {
	MPI_Win win;
	char *base;
	int swaps_itself; // this rank, if it must not ask MPI to compare and swap its own 8 bytes; else -1
	bool lone;        // there is no win: the one rank's memory is used directly
	bool polled;      // it counts in tutti_need_progress
} window;

// Each rank's part is a whole number of cache lines.
static int64_t padded(int64_t bytes) { return (bytes + 63) & ~(int64_t)63; }

static int make(MPI_Comm comm, tutti_flavor flavor, int64_t bytes, MPI_Info info, window *w) {
	switch (flavor) {
	case TUTTI_WIN_CREATE: return MPI_Win_create(w->base, bytes, 1, info, comm, &w->win);
	case TUTTI_WIN_ALLOCATE: return MPI_Win_allocate(padded(bytes), 1, info, comm, &w->base, &w->win);
	default: return MPI_Win_allocate_shared(padded(bytes), 1, info, comm, &w->base, &w->win);
	}
}

// Open MPI starts a window's name with that of its component.
static bool is_component(const window *w, const char *component) {
	char name[MPI_MAX_OBJECT_NAME];
	int length;
	return MPI_Win_get_name(w->win, name, &length) == MPI_SUCCESS && strncmp(name, component, strlen(component)) == 0;
}

// On one host, the rdma component of Open MPI 4 crashes in an 8-byte
// compare-and-swap on the caller's own part, and on any part that it allocated.
// A shared window serves for the second. For the first, the processor's own
// instruction is the one that other ranks' swaps end up in.
static int avoid_own_swap(MPI_Comm comm, window *w) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
	if (is_component(w, "rdma")) return MPI_Comm_rank(comm, &w->swaps_itself);
#endif
	return MPI_SUCCESS;
}

static int open_window(MPI_Comm comm, tutti_flavor flavor, int64_t bytes, const char *hints, bool one_host,
                       bool takes_locks, window *w) {
	int size;
	TRY(MPI_Comm_size(comm, &size));
	if (flavor == TUTTI_WIN_ALLOCATE && one_host && tutti_is_open_mpi()) flavor = TUTTI_WIN_SHARED;
	// Open MPI has no component that can give a lone rank a window on its own memory.
	if ((w->lone = size == 1 && flavor == TUTTI_WIN_CREATE && tutti_is_open_mpi())) return MPI_SUCCESS;

	MPI_Info info;
	TRY(tutti_open_info(hints, &info));
	TRY(tutti_close_info(&info, make(comm, flavor, bytes, info, w)));
	TRY(MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN)); // it does not inherit the communicator's
	if (one_host) TRY(avoid_own_swap(comm, w));
	// Open MPI's shared windows need nothing of the target.
	w->polled = takes_locks && size > 1 && !(flavor == TUTTI_WIN_SHARED && tutti_is_open_mpi());
	return w->polled ? tutti_need_progress() : MPI_SUCCESS;
}

int tutti_win_open(tutti_handle comm, tutti_flavor flavor, uintptr_t memory, int64_t bytes, const char *hints,
                   bool one_host, bool takes_locks, tutti_handle *win) {
	window *w = malloc(sizeof *w);
	if (w == NULL) return MPI_ERR_NO_MEM;
	*w = (window){.base = (char *)memory, .swaps_itself = -1};
	int code = open_window(COMM(comm), flavor, bytes, hints, one_host, takes_locks, w);
	if (code == MPI_SUCCESS)
		*win = (tutti_handle)w;
	else
		free(w);
	return code;
}

char *tutti_win_base(tutti_handle win) { return ((window *)win)->base; }

char *tutti_win_shared(tutti_handle win, int rank, int *code) {
	MPI_Aint bytes;
	int unit;
	char *base = NULL;
	*code = MPI_Win_shared_query(((window *)win)->win, rank, &bytes, &unit, &base);
	return base;
}

bool tutti_win_may_use_ucx(tutti_handle win) {
	const window *w = (window *)win;
	return !w->lone && (!tutti_is_open_mpi() || is_component(w, "ucx"));
}

int tutti_win_sync(tutti_handle win, tutti_sync call, int rank) {
	const window *w = (window *)win;
	if (w->lone) return MPI_SUCCESS;
	bool all = rank == TUTTI_ALL_RANKS;
	switch (call) {
	case TUTTI_FENCE: return MPI_Win_fence(0, w->win);
	case TUTTI_LOCK_SHARED: return all ? MPI_Win_lock_all(0, w->win) : MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, w->win);
	case TUTTI_LOCK_EXCLUSIVE: return MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, w->win);
	case TUTTI_LOCK_UNCHECKED: return MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win);
	case TUTTI_UNLOCK: return all ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(rank, w->win);
	case TUTTI_FLUSH: return all ? MPI_Win_flush_all(w->win) : MPI_Win_flush(rank, w->win);
	case TUTTI_SYNC: return MPI_Win_sync(w->win);
	default: return MPI_ERR_INTERN;
	}
}

int tutti_win_free(tutti_handle win) {
	window *w = (window *)win;
	if (!w->lone) TRY(MPI_Win_free(&w->win));
	if (w->polled) tutti_release_progress();
	free(w);
	return MPI_SUCCESS;
}

static int update_directly(char *target, const char *src, int n, tutti_type type, tutti_op op) {
	if (op == TUTTI_NO_OP) return MPI_SUCCESS;
	if (op != 0 && op != TUTTI_REPLACE) return MPI_Reduce_local(src, target, n, tutti_types[type], tutti_ops[op][type]);
	memmove(target, src, (size_t)n * tutti_type_sizes[type]);
	return MPI_SUCCESS;
}

static int transfer(const window *w, char *dst, const char *src, int n, tutti_type element, tutti_op op, int rank,
                    int64_t offset) {
	MPI_Datatype type = tutti_types[element];
	if (w->lone && dst) return update_directly(dst, w->base + offset, n, element, TUTTI_REPLACE);
	if (w->lone) return update_directly(w->base + offset, src, n, element, op);
	if (dst) return MPI_Get(dst, n, type, rank, offset, n, type, w->win);
	if (op == 0) return MPI_Put(src, n, type, rank, offset, n, type, w->win);
	return MPI_Accumulate(src, n, type, rank, offset, n, type, tutti_library_ops[op], w->win);
}

int tutti_win_transfer(tutti_handle win, char *dst, const char *src, int64_t count, tutti_type type, tutti_op op, int rank,
                       int64_t offset) {
	// Our own ops are not allowed here. Open MPI's narrow sums saturate only in
	// vector registers, so they go in pieces too short to fill one.
	bool saturates = op == TUTTI_SUM && tutti_ops[op][type] != MPI_SUM;
	int width = tutti_type_sizes[type];
	int64_t step = (saturates ? 15 : 1 << 30) >> __builtin_ctz(width);
	for (int64_t done = 0; done < count; done += step) {
		int64_t skip = done * width, n = count - done < step ? count - done : step;
		TRY(transfer((window *)win, dst ? dst + skip : NULL, src ? src + skip : NULL, n, type, op, rank, offset + skip));
	}
	return MPI_SUCCESS;
}

int tutti_win_atomic(tutti_handle win, char *result, const char *value, const char *old, tutti_type type, tutti_op op,
                     int rank, int64_t offset) {
	const window *w = (window *)win;
	if (w->lone) {
		memcpy(result, w->base + offset, tutti_type_sizes[type]);
		if (op == 0 && memcmp(result, old, tutti_type_sizes[type]) != 0) return MPI_SUCCESS;
		return update_directly(w->base + offset, value, 1, type, op);
	}
	if (op == 0 && rank == w->swaps_itself && tutti_type_sizes[type] == 8) {
		TRY(MPI_Win_flush(rank, w->win));
		*(int64_t *)result = __sync_val_compare_and_swap((int64_t *)(w->base + offset), *(int64_t *)old, *(int64_t *)value);
		return MPI_SUCCESS;
	}
	MPI_Datatype t = tutti_types[type];
	if (op == 0)
		TRY(MPI_Compare_and_swap(value, old, result, t, rank, offset, w->win));
	else if (type >= TUTTI_INT32 && type <= TUTTI_UINT64)
		TRY(MPI_Fetch_and_op(value, result, t, rank, offset, tutti_library_ops[op], w->win));
	else // the ucx component of Open MPI 4 takes any element in that call for such an integer
		TRY(MPI_Get_accumulate(value, 1, t, result, 1, t, rank, offset, 1, t, tutti_library_ops[op], w->win));
	return MPI_Win_flush(rank, w->win);
}

bool tutti_orders_unsigned(void) {
	uint64_t high = UINT64_MAX, greatest = 1;
	return MPI_Reduce_local(&high, &greatest, 1, MPI_UINT64_T, MPI_MAX) == MPI_SUCCESS && greatest == high;
}
