//go:build cgo && !nompi

// Derived datatypes, and the messages that use them. A type lives for one call:
// MPI keeps it for as long as a request or a file needs it.
#include "message.h"

int tutti_open_section(const int64_t *section, tutti_type type, span *s) {
	TRY(open_span(section[0], type, s));
	if (section[1] == 0) return MPI_SUCCESS;
	for (const int64_t *axis = section + 2, *end = axis + 2 * section[1]; axis < end; axis += 2) {
		MPI_Datatype outer;
		TRY(close_span(s, MPI_Type_create_hvector(axis[0], s->count, axis[1], s->type, &outer)));
		*s = (span){1, outer, true};
	}
	return MPI_Type_commit(&s->type);
}

static int post(MPI_Comm comm, tutti_mode mode, char *buf, span s, int rank, int tag, MPI_Request *request) {
	switch (mode) {
	case TUTTI_ISEND: return MPI_Isend(buf, s.count, s.type, rank, tag, comm, request);
	case TUTTI_ISSEND: return MPI_Issend(buf, s.count, s.type, rank, tag, comm, request);
	case TUTTI_IRECV: return MPI_Irecv(buf, s.count, s.type, rank, tag, comm, request);
	case TUTTI_SEND_INIT: return MPI_Send_init(buf, s.count, s.type, rank, tag, comm, request);
	case TUTTI_RECV_INIT: return MPI_Recv_init(buf, s.count, s.type, rank, tag, comm, request);
	default: return MPI_ERR_INTERN;
	}
}

int tutti_post(tutti_handle comm, tutti_mode mode, char *buf, const int64_t *section, tutti_type type, int rank, int tag,
               tutti_handle *request) {
	MPI_Request made = MPI_REQUEST_NULL;
	span s;
	TRY(tutti_open_section(section, type, &s));
	int code = post(COMM(comm), mode, buf, s, peer(rank), wanted(tag), &made);
	*request = (tutti_handle)made;
	return close_span(&s, code);
}

static int recv_if_it_fits(tutti_handle comm, char *buf, span s, int64_t room, int64_t width, int from, int tag,
                           tutti_status *status) {
	tutti_handle message;
	TRY(tutti_match(comm, from, tag, &message, status));
	if (status->bytes > room || status->bytes % width != 0)
		return tutti_recv_matched(message, status->bytes, NULL, 0, width, TUTTI_BYTE);
	MPI_Message matched = (MPI_Message)message;
	return MPI_Mrecv(buf, s.count, s.type, &matched, MPI_STATUS_IGNORE);
}

int tutti_recv_section(tutti_handle comm, char *buf, const int64_t *section, int64_t room, int64_t width,
                       tutti_type type, int from, int tag, tutti_status *status) {
	if (section[1] == 0) return tutti_recv(comm, buf, room, width, type, from, tag, status);
	span s;
	TRY(tutti_open_section(section, type, &s));
	return close_span(&s, recv_if_it_fits(comm, buf, s, room, width, from, tag, status));
}
