#include "kdt-tap/check/check.h"

#include <inttypes.h>
#include <math.h>
#include <openssl/crypto.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "kdt-tap/launcher.h"

enum {
	DATA_SECONDS = 10, /* some phones send rows of sysmon 6 s apart */
	QUIET_SECONDS = 5,
};

/* The log's callback has no context to hold it. */
static const struct route *checked_route;

static void make_public(char *to, size_t capacity, const char *text)
{
	const struct route *route = checked_route;
	const char *socket = getenv("USBMUXD_SOCKET_ADDRESS");
	bool remote = socket && strncmp(socket, "UNIX:", strlen("UNIX:")) != 0;
	const struct private_name names[] = {
		{ remote ? socket : NULL, "<address>" },
		{ route->address.host, "<address>" },
		{ route->rsd.host, "<address>" },
		{ route->tunneld.host, "<address>" },
		{ route->sign_url, "<URL>" },
		{ getenv("HOME"), "~" },
	};
	redact(to, capacity, text, names, COUNT_OF(names));
}

/* `extra` is stolen, and may be NULL. A terminal gets the text alone. */
static void show(const char *step, bool ok, const char *detail, json_t *extra)
{
	json_t *record = json_pack("{ss ss sb so}", "type", record_name(RECORD_CHECK), "step", step,
	                           "ok", ok, "detail", record_text(detail));
	json_object_update_new(record, extra);
	if (isatty(STDOUT_FILENO)) {
		char visible[8192];
		text_visible(visible, sizeof visible, detail, strlen(detail));
		out_printf("%-6s %-15s %s\n", ok ? "ok" : "FAILED", step, visible);
		json_decref(record);
	} else {
		record_emit(record);
	}
	out_flush();
}

static void show_passed(const char *detail)
{
	char redacted[sizeof((struct fault *)0)->message];
	make_public(redacted, sizeof redacted, detail);
	show(log_current_step(), true, redacted, NULL);
}

static void show_fault(const struct fault *fault)
{
	if (fault->kind == FAULT_NONE || fault->kind == FAULT_STOPPED)
		return;
	struct fault redacted = { .kind = fault->kind };
	make_public(redacted.message, sizeof redacted.message, fault->message);
	status_raise(STATUS_DEVICE);
	show(log_current_step(), false, redacted.message,
	     json_pack("{so}", "error", fault_json(&redacted)));
	if (!isatty(STDOUT_FILENO))
		fault_report(&redacted);
}

static void check_host(void)
{
	struct utsname host = { 0 };
	uname(&host);
	log_step("host");
	log_passed("kdt-tap %s with %s, on %s %s %s", KDT_VERSION, OpenSSL_version(OPENSSL_VERSION),
	           host.sysname, host.release, host.machine);
}

static void check_app(struct session *session)
{
	log_step("app");
	if (apps_resolve(session) && apps_follow(session, 0))
		log_passed("%s is %s, and %s", session->app->id,
		           session->app->entry ? "installed" : "not in the phone's list of apps",
		           session->app->pid ? "running" : "not running");
}

/* Why a source that has started may send nothing; NULL if it must. */
static const char *excuse(const struct session *session, const struct source *source)
{
	if (source->kind->target && !(session->app && session->app->pid))
		return "the service is there; it has data only of a running app (kdt-tap -a APP)";
	return source->heartbeats && source->kind->idle ? source->kind->idle : source->kind->quiet;
}

/* The first data of kdebug is a stackshot, which shows nothing about the trace. */
static bool delivers(const struct session *session, const struct source *source)
{
	return source->id == SOURCE_KDEBUG ? session->watch.records > 0 : source->data_count > 0;
}

static bool has_waited(const struct session *session, const struct source *source, double seconds)
{
	if (!source_live(source) || delivers(session, source))
		return true;
	if (excuse(session, source) == NULL)
		return seconds > DATA_SECONDS;
	return source->kind->target || source->id == SOURCE_LOG || seconds > QUIET_SECONDS;
}

static void fail_source(const struct source *source, const struct fault *fault)
{
	const struct options *options = source->options;
	enum source_id id = source->id;
	if (options->all_sources && source->kind->optional && !(id == SOURCE_LOG && options->until))
		log_passed("not available, which only -s %s needs: %s", source_name(id),
		           fault->message);
	else
		show_fault(fault);
}

static void check_source(struct session *session, enum source_id id)
{
	static const struct fault silent = {
		FAULT_TIMEOUT, "it started, but no data came in 10 s; restart the phone"
	};
	struct source *source = &session->sources[id];
	log_step(source_name(id));
	source_connect(source);
	source_start(source);
	session_settle(session);
	double began = monotonic_seconds();
	while (!has_waited(session, source, monotonic_seconds() - began) &&
	       session_step(session, INFINITY))
		continue;
	if (session->fault.kind || stop_requested())
		return;
	if (source->state == SOURCE_UNAVAILABLE)
		fail_source(source, &source->fault);
	else if (delivers(session, source))
		log_passed("data arrives");
	else if (excuse(session, source))
		log_passed("%s", excuse(session, source));
	else
		fail_source(source, &silent);
}

static void show_outcome(struct session *session, int pid, const char *reason)
{
	uint64_t records = session->watch.records;
	struct fault fault = { 0 };
	if (strcmp(reason, "exited") == 0)
		fault_set(&fault, FAULT_LAUNCH_REFUSED,
		          "pid %d ended by itself; see that the app opens by hand", pid);
	else if (!watch_first_frame(&session->watch, pid))
		fault_set(&fault, FAULT_TIMEOUT,
		          "no first frame of pid %d in %" PRIu64
		          " records (%s); try --preset heavy, or a larger --buffer",
		          pid, records, reason);
	else if (!watch_until_reached(&session->watch, pid))
		fault_set(&fault, FAULT_TIMEOUT,
		          "pid %d drew its first frame, but sent no mark %s (%s); log it as public "
		          "text in the subsystem kdt",
		          pid, session->options->until, reason);
	else
		log_passed("pid %d drew its first frame; %" PRIu64 " records", pid, records);
	show_fault(&fault);
}

static void show_boundaries(struct session *session, int32_t pid)
{
	for (enum boundary boundary = 0; boundary < BOUNDARY_COUNT; boundary++) {
		const char *name = boundary_info[boundary].name;
		json_int_t count = watch_boundary_count(&session->watch, pid, boundary);
		AUTO_FREE char *detail =
			xprintf(count ? "%s: %lld seen" : "%s: not seen", name, count);
		show("boundary", true, detail,
		     json_pack("{ss sI}", "boundary", name, "count", count));
	}
}

static void check_launch(struct session *session, const struct survey *survey)
{
	struct coordinator coordinator = { .plan = session->options->plan };
	coordinator.plan.runs = 1;
	coordinator.plan.warmups = 0;
	log_step("launch");
	int32_t pid = launcher_run(session, &coordinator);
	if (session->fault.kind)
		return;
	show_outcome(session, pid, coordinator.reason);
	show_boundaries(session, pid);
	double ns_per_tick = (double)session->clock.numer / (double)session->clock.denom;
	json_auto_t *findings = survey_findings(survey, &session->watch, pid, ns_per_tick);
	json_t *finding;
	size_t i;
	json_array_foreach(findings, i, finding)
		show(field_text(finding, "step"), true, field_text(finding, "detail"),
		     json_incref(finding));
}

static void check_sources(struct session *session)
{
	const struct options *options = session->options;
	for (enum source_id id = 0; id < SOURCE_COUNT && session->fault.kind == FAULT_NONE; id++) {
		if (!options_want(options, id))
			continue;
		check_source(session, id);
		bool for_launch = id == SOURCE_KDEBUG || (id == SOURCE_LOG && options->until);
		if (!(options->launch && for_launch))
			session_stop_sources(session, 1u << id);
	}
}

void check_run(const struct options *options)
{
	struct capture_writer discard = { 0 };
	struct session session;
	struct survey survey = { 0 };
	checked_route = &options->route;
	log_start(options->verbose, show_passed);
	check_host();
	if (session_connect(&session, options, &discard)) {
		session.watch.observer = survey_observer(&survey);
		if (json_array_size(options->apps))
			check_app(&session);
		check_sources(&session);
	}
	if (options->launch && session.fault.kind == FAULT_NONE &&
	    !launcher_missing_source(&session))
		check_launch(&session, &survey);
	session_stop_sources(&session, options->sources);
	show_fault(&session.fault);
	session_free(&session);
	free(survey.events.items);
}
