/* Waits that end at a time or at a signal, and threads for calls that cannot be interrupted. */
#ifndef KDT_TAP_DEADLINE_H
#define KDT_TAP_DEADLINE_H

#include <pthread.h>
#include <stddef.h>

#include "common/base/clock.h"
#include "kdt-tap/base/log.h"

/* What a peer gets for any one step or answer. */
#define ANSWER_SECONDS 10

struct deadline {
	double time; /* on the clock of monotonic_seconds */
	bool firm;   /* a request to stop does not end it: for stopping the sources */
};

static inline struct deadline deadline_in(double seconds)
{
	return (struct deadline){ .time = monotonic_seconds() + seconds };
}

static inline struct deadline deadline_firm(double seconds)
{
	return (struct deadline){ .time = monotonic_seconds() + seconds, .firm = true };
}

/* The same deadline, but no later than `time`. */
static inline struct deadline deadline_by(struct deadline deadline, double time)
{
	if (time < deadline.time)
		deadline.time = time;
	return deadline;
}

/* When this thread's waits first met the request to stop; INFINITY if there is none. */
double deadline_stop_time(void);

bool deadline_over(struct deadline deadline);

/* Why it is over: FAULT_STOPPED, or else FAULT_TIMEOUT. Returns false. */
bool deadline_fault(struct deadline deadline, struct fault *fault);

/* Waits for poll(2) `events` on fd; with fd -1 it only waits. False if the deadline is over. */
bool deadline_wait(struct deadline deadline, int fd, short events);

/* Only waits. False, with FAULT_STOPPED, if the user asks to stop. */
bool deadline_pause(double seconds, struct fault *fault);

/* Cannot fail: a system with no thread to spare is a message and exit 4. */
pthread_t thread_start(void *(*run)(void *), void *context);

/*
 * Runs `work` on a copy of the `size` bytes at `state`, and copies them back. If the deadline
 * comes first the result is false, and `discard` gets the copy whenever the work ends. So the
 * state must point to nothing that the caller will free.
 */
bool blocking_call(void (*work)(void *), void (*discard)(void *), void *state, size_t size,
                   struct deadline deadline, struct fault *fault);

#endif
