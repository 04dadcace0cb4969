#include "kdt-tap/base/deadline.h"

#include <errno.h>
#include <math.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/base/stop.h"

/* Systems differ: musl's 128 KiB are too few for TLS, glibc's 8 MiB many under ulimit -v. */
#define STACK_BYTES (1024 * 1024)
/* Against a peer that never answers, --reconnect must not pile up threads. */
#define MAX_ABANDONED 8

double deadline_stop_time(void)
{
	static _Thread_local double seen = INFINITY;
	if (seen == INFINITY && stop_requested())
		seen = monotonic_seconds();
	return seen;
}

static bool stopped(struct deadline deadline)
{
	return !deadline.firm && deadline_stop_time() < INFINITY;
}

bool deadline_over(struct deadline deadline)
{
	return stopped(deadline) || monotonic_seconds() >= deadline.time;
}

bool deadline_fault(struct deadline deadline, struct fault *fault)
{
	if (stopped(deadline))
		return fault_set(fault, FAULT_STOPPED, "stopped by a signal");
	return fault_timeout(fault);
}

bool deadline_wait(struct deadline deadline, int fd, short events)
{
	struct pollfd watched[] = {
		{ .fd = fd, .events = events },
		{ .fd = deadline.firm ? -1 : stop_watch(), .events = POLLIN },
	};
	while (!deadline_over(deadline)) {
		double seconds = fmin(fmax(deadline.time - monotonic_seconds(), 0), 60);
		if (poll(watched, COUNT_OF(watched), (int)ceil(seconds * 1000)) > 0 &&
		    watched[0].revents)
			return true;
	}
	return false;
}

bool deadline_pause(double seconds, struct fault *fault)
{
	struct deadline deadline = deadline_in(seconds);
	deadline_wait(deadline, -1, 0);
	return !stopped(deadline) || deadline_fault(deadline, fault);
}

pthread_t thread_start(void *(*run)(void *), void *context)
{
	sigset_t stops, before;
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);

	pthread_t thread;
	pthread_sigmask(SIG_BLOCK, &stops, &before);
	int error = pthread_create(&thread, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (error) {
		complain(STATUS_DEVICE, "cannot start a thread: %s", strerror(error));
		exit(STATUS_DEVICE);
	}
	return thread;
}

struct thread_call {
	void (*work)(void *), (*discard)(void *);
	int done_fd;          /* closed when the work is done */
	atomic_bool one_left; /* whichever side finds this set frees the call */
	max_align_t state[];
};

static atomic_int abandoned;

static void *run_call(void *context)
{
	struct thread_call *call = context;
	int done_fd = call->done_fd;
	call->work(call->state);
	if (atomic_exchange(&call->one_left, true)) {
		call->discard(call->state);
		free(call);
		abandoned--;
	}
	close(done_fd);
	return NULL;
}

bool blocking_call(void (*work)(void *), void (*discard)(void *), void *state, size_t size,
                   struct deadline deadline, struct fault *fault)
{
	int done[2];
	if (abandoned >= MAX_ABANDONED || deadline_over(deadline))
		return deadline_fault(deadline, fault);
	if (pipe(done) < 0)
		return fault_set(fault, FAULT_DISCONNECTED, "no pipe: %s", strerror(errno));
	/* An abandoned call may still be inside OpenSSL when the program exits. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
	struct thread_call *call = xmalloc(sizeof *call + size);
	*call = (struct thread_call){ work, discard, done[1], false };
	memcpy(call->state, state, size);
	pthread_t thread = thread_start(run_call, call);
	deadline_wait(deadline, done[0], POLLIN);
	close(done[0]);
	if (!atomic_exchange(&call->one_left, true)) {
		abandoned++;
		pthread_detach(thread);
		return deadline_fault(deadline, fault);
	}
	pthread_join(thread, NULL);
	/* A library's own waits may add up to ours. Whichever ends first, the peer was silent. */
	bool late = deadline_over(deadline);
	if (late)
		discard(call->state);
	else
		memcpy(state, call->state, size);
	free(call);
	return !late || deadline_fault(deadline, fault);
}
