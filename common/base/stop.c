#include "common/base/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/clock.h"

/* timeout(1) signals its command and then its whole group, and that is one request. */
#define ECHO_SECONDS 0.04

static volatile sig_atomic_t requested, first_signal;
static int wake[2] = { -1, -1 };

static bool is_second(int number)
{
	static double first_time;
	/* A terminal that closes sends one hangup, and its shell another. */
	if (number == SIGUSR1 || number == SIGIO || (first_signal && number == SIGHUP))
		return false;
	if (first_signal)
		return number != first_signal || monotonic_seconds() - first_time >= ECHO_SECONDS;
	first_signal = number;
	first_time = monotonic_seconds();
	return false;
}

static void on_signal(int number)
{
	int saved = errno;
	if (is_second(number) || (!requested && write(wake[1], "", 1) < 0)) {
		signal(number, SIG_DFL);
		raise(number);
	}
	requested = true;
	errno = saved;
}

int stop_watch(void)
{
	if (wake[0] < 0 && pipe(wake) == 0) {
		struct sigaction action = { .sa_handler = on_signal }, hangup;
		sigfillset(&action.sa_mask);
		sigaction(SIGINT, &action, NULL);
		sigaction(SIGTERM, &action, NULL);
		sigaction(SIGUSR1, &action, NULL);
		sigaction(SIGIO, &action, NULL);
		/* nohup(1) asks that a hangup be ignored. */
		if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
			sigaction(SIGHUP, &action, NULL);
		fcntl(wake[0], F_SETFD, FD_CLOEXEC);
		fcntl(wake[1], F_SETFD, FD_CLOEXEC);
		/* kdt starts a program with these blocked, so that an early request waits. */
		sigset_t requests;
		sigemptyset(&requests);
		sigaddset(&requests, SIGUSR1);
		sigaddset(&requests, SIGIO);
		sigprocmask(SIG_UNBLOCK, &requests, NULL);
	}
	return wake[0];
}

bool stop_requested(void)
{
	return requested;
}
