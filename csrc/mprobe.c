//go:build cgo && !nompi

// Over libfabric, Open MPI 4's MPI_Mrecv never acknowledges a synchronous send, whose
// sender then hangs. Where it uses such a matching transport layer, a matched receive
// is here a plain probe and a plain receive, with no other receive posted in between.
#define TUTTI_PLAIN_MPROBE
#include <sched.h>

#include "private.h"

#ifdef TUTTI_OWN_MPROBE

// Open MPI's own pointer to the layer in use.
extern void *ompi_mtl __attribute__((weak));

static bool faulty(void) { return &ompi_mtl != NULL && ompi_mtl != NULL; }

// The message that was probed and is yet to be received. The lock is no mutex,
// because a goroutine may change threads between the two calls.
static struct {
	bool locked;
	MPI_Comm comm;
	int source, tag;
} probed;

static void lock(void) {
	while (__atomic_test_and_set(&probed.locked, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(void) { __atomic_clear(&probed.locked, __ATOMIC_RELEASE); }

int tutti_mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
	if (!faulty()) return MPI_Mprobe(source, tag, comm, message, status);
	for (;;) {
		int found = false;
		lock();
		int code = MPI_Iprobe(source, tag, comm, &found, status);
		if (code == MPI_SUCCESS && found) break;
		unlock();
		TRY(code);
		TRY(MPI_Probe(source, tag, comm, status));
	}
	probed.comm = comm;
	probed.source = status->MPI_SOURCE;
	probed.tag = status->MPI_TAG;
	*message = MPI_MESSAGE_NO_PROC; // only so that it has a value
	return MPI_SUCCESS;
}

int tutti_mrecv(void *buf, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status) {
	if (!faulty()) return MPI_Mrecv(buf, count, type, message, status);
	MPI_Request request;
	int code = MPI_Irecv(buf, count, type, probed.source, probed.tag, probed.comm, &request);
	unlock();
	TRY(code);
	return MPI_Wait(&request, status);
}

int tutti_post_irecv(void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request) {
	if (!faulty()) return MPI_Irecv(buf, count, type, source, tag, comm, request);
	lock();
	int code = MPI_Irecv(buf, count, type, source, tag, comm, request);
	unlock();
	return code;
}

int tutti_start_recv(MPI_Request *request) {
	if (!faulty()) return MPI_Start(request);
	lock();
	int code = MPI_Start(request);
	unlock();
	return code;
}

void tutti_abandon_match(void) {
	if (faulty()) unlock();
}

#else

int tutti_start_recv(MPI_Request *request) { return MPI_Start(request); }

void tutti_abandon_match(void) {}

#endif
