// What package mpi calls. Nothing here depends on mpi.h, so the Go side is the
// same for every MPI library.
//
// Functions return an MPI error code, 0 on success, unless they say otherwise.
// Buffers are char * because cgo would scan the whole object behind a void *.
#ifndef TUTTI_SHIM_H
#define TUTTI_SHIM_H

#include <stdbool.h>
#include <stdint.h>

// An MPI handle: a pointer in Open MPI, an int in MPICH. 0 is the null handle.
typedef intptr_t tutti_handle;

// Each signed width is followed by its unsigned twin.
typedef enum {
	TUTTI_INT8, TUTTI_UINT8, TUTTI_INT16, TUTTI_UINT16,
	TUTTI_INT32, TUTTI_UINT32, TUTTI_INT64, TUTTI_UINT64,
	TUTTI_FLOAT32, TUTTI_FLOAT64, TUTTI_COMPLEX64, TUTTI_COMPLEX128, TUTTI_BOOL,
	TUTTI_LOC_INT32, TUTTI_LOC_LONG, TUTTI_LOC_FLOAT32, TUTTI_LOC_FLOAT64,
	TUTTI_BYTE,
	TUTTI_TYPES
} tutti_type;

// In the order of the constants of mpi.Op.
typedef enum {
	TUTTI_SUM = 1, TUTTI_PROD, TUTTI_MIN, TUTTI_MAX,
	TUTTI_BOR, TUTTI_BAND, TUTTI_BXOR, TUTTI_LOR, TUTTI_LAND, TUTTI_LXOR,
	TUTTI_MINLOC, TUTTI_MAXLOC, TUTTI_REPLACE, TUTTI_NO_OP,
	TUTTI_OPS
} tutti_op;

typedef enum {
	TUTTI_BARRIER, TUTTI_BCAST, TUTTI_REDUCE, TUTTI_ALLREDUCE, TUTTI_SCAN, TUTTI_EXSCAN,
	TUTTI_GATHER, TUTTI_SCATTER, TUTTI_ALLGATHER, TUTTI_ALLTOALL,
	TUTTI_GATHERV, TUTTI_SCATTERV, TUTTI_ALLGATHERV, TUTTI_ALLTOALLV, TUTTI_REDUCE_SCATTER,
	TUTTI_NEIGHBOR_ALLGATHER, TUTTI_NEIGHBOR_ALLTOALL, TUTTI_NEIGHBOR_ALLGATHERV, TUTTI_NEIGHBOR_ALLTOALLV,
	TUTTI_KINDS
} tutti_kind;

enum { TUTTI_ANY_TAG = -1, TUTTI_ANY_SOURCE = -1, TUTTI_PROC_NULL = -2, TUTTI_NO_COLOR = -1 };
enum { TUTTI_TEXT = 8192 }; // room for any string that MPI returns

typedef struct {
	int64_t bytes;
	int source, tag;
	bool done, cancelled;
} tutti_status;

// env.c
int tutti_init(void);
int tutti_attach(tutti_handle *world, int *tag_ub, bool *thread_multiple);
int tutti_finalize(void);
bool tutti_initialized(void);
bool tutti_finalized(void);
void tutti_abort(int code);
void tutti_library_version(char *text);
int tutti_processor_name(char *text);
const char *tutti_describe_error(int code, char *text); // returns the name of its class
extern int32_t tutti_ended; // 1 once anybody has begun MPI_Finalize

// godebug.c
extern const char *tutti_displaced; // NAME=value, if Go's environment lacks it

// vendor.c
bool tutti_is_open_mpi(void);

// comm.c
int tutti_comm_adopt(tutti_handle comm, int *rank, int *size, bool *inter);
int tutti_comm_dup(tutti_handle comm, tutti_handle *out);
int tutti_comm_split(tutti_handle comm, int color, int key, tutti_handle *out);
int tutti_comm_split_host(tutti_handle comm, tutti_handle *out);
int tutti_comm_create_group(tutti_handle comm, int n, const int *ranks, int tag, tutti_handle *out);
int tutti_comm_free(tutti_handle comm);
int tutti_comm_to_fortran(tutti_handle comm);
tutti_handle tutti_comm_from_fortran(int comm);

// topology.c
typedef enum { TUTTI_NO_TOPOLOGY, TUTTI_GRID, TUTTI_GRAPH } tutti_topology;
int tutti_dims_create(int size, int n, int *dims);
int tutti_cart_create(tutti_handle comm, int n, const int *dims, const int *periodic, tutti_handle *out);
int tutti_cart_sub(tutti_handle comm, const int *keep, tutti_handle *out);
int tutti_graph_create(tutti_handle comm, int in, const int *sources, int out_degree, const int *destinations,
                       tutti_handle *out);
int tutti_degrees(tutti_handle comm, tutti_topology *topology, int *in, int *out);
int tutti_neighbors(tutti_handle comm, tutti_topology topology, int in, int *sources, int out, int *destinations);
// Sends the numbers from 0 along edges that all lead from this rank to itself, and gives them as they arrive.
enum { TUTTI_LOOPS = 4 };
int tutti_try_repeated_edges(tutti_topology topology, tutti_kind kind, bool blocking, int32_t *arrived);

// p2p.c. Counts may exceed INT_MAX. A receive takes a message only if it is a
// whole number of elements of the given width, and at most room bytes;
// it discards any other, and its status still gives the true size.
int tutti_send(tutti_handle comm, const char *buf, int64_t count, tutti_type type, int to, int tag, bool synchronous);
int tutti_recv(tutti_handle comm, char *buf, int64_t room, int64_t width, tutti_type type, int from, int tag,
               tutti_status *status);
int tutti_sendrecv(tutti_handle comm, char *dst, int64_t room, int64_t width, int from, int recv_tag,
                   const char *src, int64_t count, int to, int send_tag, tutti_type type, tutti_status *status);
int tutti_probe(tutti_handle comm, int from, int tag, bool block, tutti_status *status);
int tutti_match(tutti_handle comm, int from, int tag, tutti_handle *message, tutti_status *status);
int tutti_recv_matched(tutti_handle message, int64_t bytes, char *buf, int64_t room, int64_t width, tutti_type type);
// The request is null if the send is complete.
int tutti_isend(tutti_handle comm, const char *buf, int64_t count, tutti_type type, int to, int tag,
                tutti_handle *request);
int tutti_irecv(tutti_handle comm, char *buf, int64_t count, tutti_type type, int from, int tag,
                tutti_handle *request);
int tutti_test(tutti_handle request, int tries, bool receive, tutti_status *status);
int tutti_cancel(tutti_handle request);

// collective.c. The first two are short cuts, for buffers that are not empty.
int tutti_allreduce(tutti_handle comm, char *dst, const char *src, int count, tutti_type type, tutti_op op);
int tutti_bcast(tutti_handle comm, char *buf, int count, tutti_type type, int root);
// The call blocks if request is NULL.
int tutti_collective(tutti_handle comm, tutti_kind kind, char *dst, const char *src, bool in_place, int count,
                     tutti_type type, tutti_op op, int root, tutti_handle *request);
// A layout is the number of blocks, then the count of each, then the offset of each.
int tutti_uneven(tutti_handle comm, tutti_kind kind, char *dst, const int *dst_layout, const char *src,
                 const int *src_layout, bool in_place, int count, tutti_type type, tutti_op op, int root,
                 tutti_handle *request);

// section.c. A section is the MPI elements in a run, the number of axes, and then
// the count and the stride in bytes of each axis, innermost first.
typedef enum { TUTTI_ISEND, TUTTI_ISSEND, TUTTI_IRECV, TUTTI_SEND_INIT, TUTTI_RECV_INIT } tutti_mode;
int tutti_post(tutti_handle comm, tutti_mode mode, char *buf, const int64_t *section, tutti_type type, int peer, int tag,
               tutti_handle *request);
// It discards a message as tutti_recv does.
int tutti_recv_section(tutti_handle comm, char *buf, const int64_t *section, int64_t room, int64_t width,
                       tutti_type type, int from, int tag, tutti_status *status);

// request.c
typedef struct {
	tutti_handle request;
	bool receive;
	int code;
	tutti_status status;
} tutti_tested;
int tutti_start_each(int n, tutti_handle *requests, const bool *receives, int *started);
void tutti_test_each(int n, tutti_tested *requests, int tries); // it gives up at one that stays incomplete
int tutti_request_free(tutti_handle request);

// info.c. Hints are keys and values in turn, each ended by NUL, and then an empty key.
void tutti_info_limits(int *key, int *value);

// window.c. Offsets and sizes are in bytes.
typedef enum { TUTTI_WIN_CREATE, TUTTI_WIN_ALLOCATE, TUTTI_WIN_SHARED } tutti_flavor;
typedef enum {
	TUTTI_FENCE, TUTTI_LOCK_SHARED, TUTTI_LOCK_EXCLUSIVE, TUTTI_LOCK_UNCHECKED, TUTTI_UNLOCK, TUTTI_FLUSH, TUTTI_SYNC
} tutti_sync;
enum { TUTTI_ALL_RANKS = -3 };
// The memory, which is pinned, is for TUTTI_WIN_CREATE alone.
int tutti_win_open(tutti_handle comm, tutti_flavor flavor, uintptr_t memory, int64_t bytes, const char *hints,
                   bool one_host, bool takes_locks, tutti_handle *win);
// These two return the start of a part.
char *tutti_win_base(tutti_handle win);
char *tutti_win_shared(tutti_handle win, int rank, int *code);
bool tutti_win_may_use_ucx(tutti_handle win);
int tutti_win_sync(tutti_handle win, tutti_sync call, int rank);
int tutti_win_free(tutti_handle win);
// With no op, it puts src or gets dst, whichever is not NULL.
int tutti_win_transfer(tutti_handle win, char *dst, const char *src, int64_t count, tutti_type type, tutti_op op, int rank,
                       int64_t offset);
// It completes before it returns. With no op, it compares with old and swaps.
int tutti_win_atomic(tutti_handle win, char *result, const char *value, const char *old, tutti_type type, tutti_op op,
                     int rank, int64_t offset);
bool tutti_orders_unsigned(void);

// file.c
enum { TUTTI_READ = 1, TUTTI_WRITE = 2, TUTTI_CREATE = 4, TUTTI_EXCLUSIVE = 8 };
int tutti_file_open(tutti_handle comm, const char *name, int mode, const char *hints, tutti_handle *file);
// The section repeats every extent bytes. With an extent of 0, the view has every element.
int tutti_file_set_view(tutti_handle file, int64_t displacement, tutti_type type, const int64_t *section, int64_t extent);
int tutti_file_transfer(tutti_handle file, bool write, bool collective, int64_t offset, char *buf, int64_t count,
                        tutti_type type, int64_t *bytes);
int tutti_file_size(tutti_handle file, int64_t *size);
int tutti_file_set_size(tutti_handle file, int64_t size);
int tutti_file_sync(tutti_handle file);
int tutti_file_close(tutti_handle file);

#endif
