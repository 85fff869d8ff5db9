//go:build cgo && !nompi

// A thread that enters MPI each millisecond while a window needs it. Most
// libraries serve a lock or an atomic only when the target is inside a call. It
// is not a goroutine, which would wait 10 ms or more for a rank's one processor.
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "private.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // guards all but running, which the thread reads
static int windows, finalize_key = MPI_KEYVAL_INVALID;
static bool running;
static pthread_t thread;
static MPI_Comm comm;
static MPI_Request unanswered; // testing it makes any library do all its pending work

static void *poll_mpi(void *unused) {
	for (int done; __atomic_load_n(&running, __ATOMIC_ACQUIRE);) {
		MPI_Test(&unanswered, &done, MPI_STATUS_IGNORE);
		nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
	}
	return NULL;
}

static void withdraw(void) {
	MPI_Cancel(&unanswered);
	MPI_Wait(&unanswered, MPI_STATUS_IGNORE);
	MPI_Comm_free(&comm);
}

static void stop(void) {
	if (!__atomic_exchange_n(&running, false, __ATOMIC_ACQ_REL)) return;
	pthread_join(thread, NULL);
	withdraw();
}

// MPI_Finalize calls this first, whoever calls that.
static int stop_at_finalize(MPI_Comm self, int key, void *value, void *extra) {
	pthread_mutex_lock(&mutex);
	stop();
	pthread_mutex_unlock(&mutex);
	return MPI_SUCCESS;
}

static int start(void) {
	if (finalize_key == MPI_KEYVAL_INVALID) {
		TRY(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop_at_finalize, &finalize_key, NULL));
		TRY(MPI_Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL));
	}
	TRY(tutti_dup_self(&comm));
	TRY(MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, comm, &unanswered));
	sigset_t all, before; // signals are for Go's threads
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	running = true;
	int failed = pthread_create(&thread, NULL, poll_mpi, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!failed) return MPI_SUCCESS;
	running = false;
	withdraw();
	return MPI_ERR_NO_MEM;
}

int tutti_need_progress(void) {
	pthread_mutex_lock(&mutex);
	int code = windows == 0 ? start() : MPI_SUCCESS;
	if (code == MPI_SUCCESS) windows++;
	pthread_mutex_unlock(&mutex);
	return code;
}

void tutti_release_progress(void) {
	pthread_mutex_lock(&mutex);
	if (--windows == 0) stop();
	pthread_mutex_unlock(&mutex);
}
