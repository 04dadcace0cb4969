#include "common/base/status.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/stop.h"
#include "common/base/utf8.h"

enum {
	STUCK_MS = 200
};

struct place status_place;
const char *status_program = "kdt";
static enum status worst = STATUS_DONE;

enum status status_worse(enum status a, enum status b)
{
	static const int rank[] = {
		[STATUS_DONE] = 0,   [STATUS_UNSURE] = 1, [STATUS_NO] = 2,    [STATUS_INPUT] = 3,
		[STATUS_DEVICE] = 4, [STATUS_OUTPUT] = 5, [STATUS_USAGE] = 6,
	};
	return rank[b] > rank[a] ? b : a;
}

void status_raise(enum status status)
{
	worst = status_worse(worst, status);
}

enum status status_worst(void)
{
	return worst;
}

void complain(enum status status, const char *format, ...)
{
	char what[3072], line[4096], shown[8192];
	va_list args;
	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);

	const struct place *at = &status_place;
	if (at->file && at->line)
		snprintf(line, sizeof line, "%.900s:%" PRIu64 ": %s", at->file, at->line, what);
	else if (at->file)
		snprintf(line, sizeof line, "%.900s: %s", at->file, what);
	text_visible(shown, sizeof shown, at->file ? line : what, strlen(at->file ? line : what));
	/* After a signal, a reader of messages that is stuck must not keep the program alive. */
	struct pollfd messages = { .fd = STDERR_FILENO, .events = POLLOUT };
	if (!stop_requested() || poll(&messages, 1, STUCK_MS) != 0)
		fprintf(stderr, "%s: %s\n", status_program, shown);
	status_raise(status);
}
