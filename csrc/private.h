// What the shim's files share among themselves.
#ifndef TUTTI_PRIVATE_H
#define TUTTI_PRIVATE_H

#if defined(__has_include)
#if !__has_include(<mpi.h>)
#error "mpi.h not found. Install Open MPI (Debian: apt install libopenmpi-dev openmpi-bin pkg-config), or build with CC=mpicc and -tags mpicc, or without MPI by -tags nompi."
#endif
#endif

#include <mpi.h>
#include <stddef.h>

#include "shim.h"

#if defined(MPI_VERSION) && MPI_VERSION < 3
#error "tutti needs an MPI-3 library or later."
#endif

#define TRY(call) \
	do { \
		int code_ = (call); \
		if (code_ != MPI_SUCCESS) return code_; \
	} while (0)

#define COMM(handle) ((MPI_Comm)(handle))

static inline tutti_handle handle_of(MPI_Comm comm) { return comm == MPI_COMM_NULL ? 0 : (tutti_handle)comm; }

// MAKE runs a call that creates the communicator named made, and returns it in *out.
#define MAKE(call) \
	MPI_Comm made = MPI_COMM_NULL; \
	int code = (call); \
	*out = handle_of(made)

// EITHER makes the blocking call, or starts its nonblocking twin if there is a request.
#define EITHER(blocking, nonblocking, ...) (request ? nonblocking(__VA_ARGS__, request) : blocking(__VA_ARGS__))

// Filled once by tutti_attach, since handles need not be compile-time constants.
extern MPI_Datatype tutti_types[TUTTI_TYPES];
extern int tutti_type_sizes[TUTTI_TYPES];
extern MPI_Op tutti_ops[TUTTI_OPS][TUTTI_TYPES];
extern MPI_Op tutti_library_ops[TUTTI_OPS]; // with none replaced, as one-sided calls require

int tutti_fill_tables(void);

// mprobe.c. A message that was matched must be received or abandoned at once.
void tutti_abandon_match(void);
int tutti_start_recv(MPI_Request *request); // MPI_Start, but never between a match and its receive
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
#define TUTTI_OWN_MPROBE
__typeof__(MPI_Mprobe) tutti_mprobe;
__typeof__(MPI_Mrecv) tutti_mrecv;
__typeof__(MPI_Irecv) tutti_post_irecv;
#ifndef TUTTI_PLAIN_MPROBE
#define MPI_Mprobe tutti_mprobe
#define MPI_Mrecv tutti_mrecv
#define MPI_Irecv tutti_post_irecv
#endif
#endif

// vendor.c
int tutti_init_keeping_signals(void);
int tutti_replace_faulty_ops(void);
int tutti_reduce(const void *src, void *dst, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm);

// comm.c. Collectives on MPI_COMM_SELF must not overlap, so callers get a copy.
int tutti_dup_self(MPI_Comm *out);

// info.c
int tutti_open_info(const char *pairs, MPI_Info *info);
int tutti_close_info(MPI_Info *info, int code); // passes code on

// progress.c
int tutti_need_progress(void);
void tutti_release_progress(void);

#endif
