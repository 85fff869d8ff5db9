//go:build cgo && !nompi

// Point-to-point messages of any length, and requests.
#include <stdlib.h>

#include "message.h"

static int report(const MPI_Status *from, tutti_status *to) {
	MPI_Count bytes;
	int count;
	TRY(MPI_Get_count(from, MPI_BYTE, &count));
	bytes = count;
	if (count == MPI_UNDEFINED) TRY(MPI_Get_elements_x(from, MPI_BYTE, &bytes));
	to->bytes = bytes;
	to->source = from->MPI_SOURCE == MPI_PROC_NULL ? TUTTI_PROC_NULL : from->MPI_SOURCE;
	to->tag = from->MPI_TAG == MPI_ANY_TAG ? TUTTI_ANY_TAG : from->MPI_TAG;
	to->done = true;
	return MPI_SUCCESS;
}

int tutti_send(tutti_handle comm, const char *buf, int64_t count, tutti_type type, int to, int tag, bool synchronous) {
	span s;
	TRY(open_span(count, type, &s));
	return close_span(&s, (synchronous ? MPI_Ssend : MPI_Send)(buf, s.count, s.type, peer(to), tag, COMM(comm)));
}

int tutti_match(tutti_handle comm, int from, int tag, tutti_handle *message, tutti_status *status) {
	MPI_Message matched;
	MPI_Status found;
	TRY(MPI_Mprobe(peer(from), wanted(tag), COMM(comm), &matched, &found));
	*message = (tutti_handle)matched;
	int code = report(&found, status);
	if (code != MPI_SUCCESS) tutti_abandon_match();
	return code;
}

static int take(tutti_handle message, char *buf, int64_t count, tutti_type type) {
	MPI_Message matched = (MPI_Message)message;
	span s;
	int code = open_span(count, type, &s);
	if (code == MPI_SUCCESS) return close_span(&s, MPI_Mrecv(buf, s.count, s.type, &matched, MPI_STATUS_IGNORE));
	tutti_abandon_match();
	return code;
}

// Open MPI writes the whole of a long message past a short buffer, so even a
// message that is thrown away needs room.
int tutti_recv_matched(tutti_handle message, int64_t bytes, char *buf, int64_t room, int64_t width, tutti_type type) {
	if (bytes == room || (bytes < room && bytes % width == 0)) // sizes are powers of two, and division is slow
		return take(message, buf, bytes >> __builtin_ctz(tutti_type_sizes[type]), type);
	char *bin = malloc(bytes);
	if (bin == NULL) {
		tutti_abandon_match();
		return MPI_ERR_NO_MEM;
	}
	int code = take(message, bin, bytes, TUTTI_BYTE);
	free(bin);
	return code;
}

int tutti_recv(tutti_handle comm, char *buf, int64_t room, int64_t width, tutti_type type, int from, int tag,
               tutti_status *status) {
	tutti_handle message;
	TRY(tutti_match(comm, from, tag, &message, status));
	return tutti_recv_matched(message, status->bytes, buf, room, width, type);
}

// MPI_Sendrecv cannot look at the size first, so this is its two halves.
int tutti_sendrecv(tutti_handle comm, char *dst, int64_t room, int64_t width, int from, int recv_tag,
                   const char *src, int64_t count, int to, int send_tag, tutti_type type, tutti_status *status) {
	tutti_handle started;
	TRY(tutti_isend(comm, src, count, type, to, send_tag, &started));
	int received = tutti_recv(comm, dst, room, width, type, from, recv_tag, status);
	MPI_Request send = (MPI_Request)started;
	if (started) TRY(MPI_Wait(&send, MPI_STATUS_IGNORE));
	return received;
}

int tutti_probe(tutti_handle comm, int from, int tag, bool block, tutti_status *status) {
	MPI_Status found;
	int ready = true;
	if (block)
		TRY(MPI_Probe(peer(from), wanted(tag), COMM(comm), &found));
	else
		TRY(MPI_Iprobe(peer(from), wanted(tag), COMM(comm), &ready, &found));
	return ready ? report(&found, status) : MPI_SUCCESS;
}

int tutti_isend(tutti_handle comm, const char *buf, int64_t count, tutti_type type, int to, int tag,
                tutti_handle *request) {
	MPI_Request started = MPI_REQUEST_NULL;
	span s;
	TRY(open_span(count, type, &s));
	TRY(close_span(&s, MPI_Isend(buf, s.count, s.type, peer(to), tag, COMM(comm), &started)));
	// A short message has left already, and saying so spares Go another call.
	int done;
	TRY(MPI_Test(&started, &done, MPI_STATUS_IGNORE));
	*request = done ? 0 : (tutti_handle)started;
	return MPI_SUCCESS;
}

int tutti_irecv(tutti_handle comm, char *buf, int64_t count, tutti_type type, int from, int tag,
                tutti_handle *request) {
	MPI_Request started = MPI_REQUEST_NULL;
	span s;
	TRY(open_span(count, type, &s));
	int code = MPI_Irecv(buf, s.count, s.type, peer(from), wanted(tag), COMM(comm), &started);
	*request = (tutti_handle)started;
	return close_span(&s, code);
}

int tutti_test(tutti_handle request, int tries, bool receive, tutti_status *status) {
	MPI_Request pending = (MPI_Request)request;
	MPI_Status result;
	int done = false, cancelled;
	while (!done && tries-- > 0) TRY(MPI_Test(&pending, &done, &result));
	status->done = done;
	if (!done || !receive) return MPI_SUCCESS;
	TRY(MPI_Test_cancelled(&result, &cancelled));
	status->cancelled = cancelled;
	return cancelled ? MPI_SUCCESS : report(&result, status);
}

int tutti_cancel(tutti_handle request) {
	MPI_Request pending = (MPI_Request)request;
	return MPI_Cancel(&pending);
}
