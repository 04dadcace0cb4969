#include "common/stop.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t requested;
static int wake[2] = { -1, -1 };

static void on_signal(int number)
{
	int saved = errno;
	if (requested || write(wake[1], "", 1) < 0) {
		signal(number, SIG_DFL);
		raise(number);
	}
	requested = 1;
	errno = saved;
}

int stop_watch(void)
{
	if (wake[0] < 0 && pipe(wake) == 0) {
		struct sigaction action = { .sa_handler = on_signal };
		sigfillset(&action.sa_mask);
		sigaction(SIGINT, &action, NULL);
		sigaction(SIGTERM, &action, NULL);
	}
	return wake[0];
}

bool stop_requested(void)
{
	return requested;
}

double monotonic_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
