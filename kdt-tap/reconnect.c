#include "kdt-tap/reconnect.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/stop.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/connect/link.h"

#define MIN_PAUSE 0.05
#define MAX_PAUSE 2.0
#define LOOK_SECONDS 0.5

enum {
	SIGNER_PAUSE = 60, /* so that a signer that fails is not asked every two seconds */
	SETTLE_SECONDS = 60,
	RETURN_SECONDS = 300,
	/* For a phone that is back, but not ready: another tool may be about to mount its image. */
	READY_SECONDS = 20,
	UPTIME_SLACK = 300,
};

static bool connect_again(struct connector *connector)
{
	return session_connect(&connector->session, connector->options, &connector->route,
	                       connector->writer);
}

bool connect_first(struct connector *connector)
{
	connector->route = connector->options->lab.route;
	if (!connect_again(connector))
		return false;
	snprintf(connector->udid, sizeof connector->udid, "%s",
	         connector->session.link.device.udid);
	if (connector->udid[0])
		connector->route.udid = connector->udid;
	return true;
}

/* Nothing is written between captures, so only poll(2) can tell that the reader has gone. */
static bool is_stopped(const struct connector *connector)
{
	struct pollfd out = { .fd = STDOUT_FILENO };
	return stop_requested() || writer_blocked(connector->writer) ||
	       (connector->options->lab.to_stdout && poll(&out, 1, 0) > 0 &&
	        out.revents & (POLLERR | POLLHUP));
}

static bool stop(struct connector *connector)
{
	return fault_set(&connector->session.fault, FAULT_STOPPED, "stopped");
}

/* Ends the session, of which only a fault remains, and waits. False if the run is stopped. */
static bool rest(struct connector *connector, double seconds, double end_time)
{
	struct session *session = &connector->session;
	session_free(session);
	*session = (struct session){ .fault = session->fault };
	struct deadline deadline = deadline_by(deadline_in(seconds), end_time);
	while (!deadline_over(deadline) && !is_stopped(connector))
		deadline_wait(deadline_by(deadline_in(LOOK_SECONDS), deadline.time), -1, 0);
	return !is_stopped(connector) || stop(connector);
}

/* Whether the phone is there, and someone has to act. */
static bool needs_help(enum fault_kind kind)
{
	return kind == FAULT_LOCKED || kind == FAULT_NO_IMAGE || kind == FAULT_DEVELOPER_MODE ||
	       kind == FAULT_NOT_PAIRED || kind == FAULT_SIGNING || kind == FAULT_WRONG_PHONE;
}

/* The phone may be restarting, locked or without its image for a while, so faults are retried. */
static bool connect_by(struct connector *connector, double limit, bool patient)
{
	const struct fault *fault = &connector->session.fault;
	for (enum fault_kind told = FAULT_NONE;;) {
		connector->pause = fmin(fmax(2 * connector->pause, MIN_PAUSE), MAX_PAUSE);
		if (!rest(connector, fault->kind == FAULT_SIGNING ? SIGNER_PAUSE : connector->pause,
		          limit))
			return false;
		if (connect_again(connector))
			return true;
		log_detail("not back yet: %s", fault->message);
		if (is_stopped(connector))
			return stop(connector);
		if (needs_help(fault->kind) && !patient)
			limit = fmin(limit, monotonic_seconds() + READY_SECONDS);
		if (monotonic_seconds() >= limit || fault->kind == FAULT_WRONG_IMAGE ||
		    (fault->kind == FAULT_SIGNING && !patient))
			return false;
		if (needs_help(fault->kind) && patient && fault->kind != told) {
			complain(STATUS_DONE, "%s; still waiting", fault->message);
			told = fault->kind;
		}
	}
}

bool connect_after_break(struct connector *connector, double end_time)
{
	double patience = connector->options->lab.patience;
	if (connector->break_time == 0)
		connector->break_time = monotonic_seconds();
	double limit = connector->break_time + patience;
	if (monotonic_seconds() < limit && connect_by(connector, fmin(end_time, limit), true))
		return true;
	struct fault *fault = &connector->session.fault;
	return monotonic_seconds() >= limit &&
	       fault_set(fault, fault->kind, "the break has lasted over %g s: %s", patience,
	                 fault->message);
}

static bool connect_when_back(struct connector *connector, double end_time)
{
	bool patient = isinf(connector->options->lab.patience);
	return connect_by(connector,
	                  patient ? end_time : fmin(end_time, monotonic_seconds() + RETURN_SECONDS),
	                  patient);
}

/* A break in the Wi-Fi looks like a restart. But a restart loses the image, and resets the clock.
 */
static bool has_restarted(struct session *session, double asked_time)
{
	const struct mach_time *clock = &session->clock;
	double uptime = (double)clock->ticks * (double)clock->numer / (double)clock->denom / 1e9;
	return session->link.mounted || uptime < monotonic_seconds() - asked_time + UPTIME_SLACK ||
	       fault_set(&session->fault, FAULT_PROTOCOL,
	                 "the phone left and came back, but has been up for %.0f s, so it did not "
	                 "restart and no launch would be cold; try again by USB",
	                 uptime);
}

static bool await_boot(struct connector *connector, double asked_time, double end_time)
{
	connector->pause = 0;
	if (connect_when_back(connector, end_time))
		return has_restarted(&connector->session, asked_time);
	return fault_within(&connector->session.fault, "after the restart");
}

/* The image is mounted first, since that is work to settle from too. The clock is read afresh. */
static bool settle(struct connector *connector, double end_time)
{
	const struct options *options = connector->options;
	double seconds = isnan(options->lab.settle) ? SETTLE_SECONDS : options->lab.settle;
	if (seconds == 0)
		return true;
	if (options->shows_progress)
		complain(STATUS_DONE, "the phone is back; letting it settle for %g s", seconds);
	for (;;) {
		if (!rest(connector, seconds, end_time))
			return false;
		if (monotonic_seconds() >= end_time)
			return stop(connector);
		if (!connect_when_back(connector, end_time))
			return false;
		/* If the image had gone again, the phone has restarted by itself meanwhile. */
		if (!connector->session.link.mounted)
			return true;
	}
}

bool connect_cold(struct connector *connector, double end_time)
{
	struct session *session = &connector->session;
	double asked_time = monotonic_seconds();
	if (is_stopped(connector) || asked_time >= end_time)
		return stop(connector);
	if (connector->options->shows_progress)
		complain(STATUS_DONE, "restarting the phone");
	session->cold = restart_phone(&session->link, &session->fault) &&
	                await_boot(connector, asked_time, end_time) && settle(connector, end_time);
	return session->cold;
}
