//go:build cgo && !nompi

// Several requests in one call from Go.
#include "private.h"

int tutti_start_each(int n, tutti_handle *requests, const bool *receives, int *started) {
	// In order, which MPI_Startall does not promise.
	for (*started = 0; *started < n; ++*started) {
		MPI_Request request = (MPI_Request)requests[*started];
		TRY(receives[*started] ? tutti_start_recv(&request) : MPI_Start(&request));
		requests[*started] = (tutti_handle)request; // Open MPI may swap it for a new one
	}
	return MPI_SUCCESS;
}

static bool settled(tutti_tested *r, int tries) {
	if (r->code == MPI_SUCCESS && !r->status.done) r->code = tutti_test(r->request, tries, r->receive, &r->status);
	return r->code != MPI_SUCCESS || r->status.done;
}

void tutti_test_each(int n, tutti_tested *requests, int tries) {
	// Short sends are complete already, so see to them while the messages travel.
	for (int i = 0; i < n; i++)
		if (!requests[i].receive) settled(&requests[i], 1);
	for (int i = 0; i < n && settled(&requests[i], tries);) i++;
}

int tutti_request_free(tutti_handle request) {
	MPI_Request doomed = (MPI_Request)request;
	return MPI_Request_free(&doomed);
}
