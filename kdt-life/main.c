/* kdt-life: turn the differences between process lists into lifecycle events. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "common/apple/os_log.h"
#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "common/schema/metric.h"
#include "common/schema/sample.h"
#include "kdt-life/follow.h"

#define TERMINATED "observed-terminated"
#define REBOUND "observed-rebound"
#define TAP_POLL_SECONDS 0.5
/* A little under a second, so that two polls that come early still make one window. */
#define CRASH_WINDOW_SECONDS 0.9
/* An older line of the log is about an earlier owner of the pid. */
#define MAX_AGE_SECONDS 30

enum {
	MAX_APPS = 16384, /* whose generation is remembered; each install has a new path */
	MAX_EXIT_LINES = 256,
};

struct life {
	struct capture *capture;
	struct follow follow;
	bool counts_crashes; /* only among other records, so that its own output is all events */
	json_t *generations; /* of each app, the least recently changed first */
	json_t *counted;    /* for each running target, the hostMono that app.crashes has reached */
	json_t *exit_lines; /* samples of the log that no event has taken, oldest first */
	json_t *waiting;    /* events and windows of app.crashes, held a poll for such a line */
	double mono;        /* of the last good poll, or NaN */
	double poll_seconds; /* as the source gave it, or 0 */
	struct sequence polls, log;
	bool has_log; /* that source is running */
};

/* The first that the line contains decides. Other domains tell of a watchdog's kill too. */
static const struct cause {
	const char *sign, *name;
	enum {
		DOUBTFUL,
		BENIGN,
		FATAL
	} verdict;
} causes[] = {
	{ "watchdog", "watchdog", FATAL },
	{ "0x8badf00d", "watchdog", FATAL },
	{ "0x8BADF00D", "watchdog", FATAL },
	{ "code:per-process-limit(", "memory-limit", FATAL },
	{ "domain:jetsam(", "jetsam", FATAL },
	/* The system, a debugger and a script all end an app so. */
	{ "code:SIGKILL(", "signal", DOUBTFUL },
	{ "code:SIGTERM(", "signal", DOUBTFUL },
	{ "domain:signal(", "signal", FATAL },
	{ "0xdeadfa11", "force-quit", BENIGN },
	{ "0xDEADFA11", "force-quit", BENIGN },
	{ "| voluntary", "voluntary", BENIGN },
	{ ": voluntary", "voluntary", BENIGN },
	{ "", "other", DOUBTFUL },
};

static const char *message_of(const json_t *sample)
{
	return field_text(json_object_get(sample, "value"), "message");
}

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || c == '.' || c == '-';
}

/* Whether the word stands whole in the text, before `end`. */
static bool names(const char *text, const char *end, const char *word)
{
	size_t size = strlen(word);
	for (const char *at = text; size && (at = strstr(at, word)) != NULL && at < end; at++)
		if ((at == text || !in_word(at[-1])) && !in_word(at[size]))
			return true;
	return false;
}

static bool is_about(const json_t *sample, const json_t *event)
{
	const char *message = message_of(sample), *end = strstr(message, OS_LOG_EXITED);
	const char *app = field_text(event, "app");
	char digits[24];
	int64_t pid;
	double seen = field_number(event, "hostMono"), window = 0;
	field_real(event, "windowSeconds", &window);
	if (!field_i64(event, "previousPid", &pid) ||
	    seen - window - field_number(sample, "hostMono") > MAX_AGE_SECONDS)
		return false;
	snprintf(digits, sizeof digits, "%" PRId64, pid);
	return names(message, end, digits) && (app == NULL || names(message, end, app));
}

static void note_exit_line(struct life *life, json_t *sample)
{
	const char *message = message_of(sample);
	/* An app's own mark may say anything. */
	if (message == NULL || strstr(message, OS_LOG_EXITED) == NULL ||
	    field_is(json_object_get(sample, "value"), "subsystem", OS_LOG_MARK_SUBSYSTEM))
		return;
	if (json_array_size(life->exit_lines) == MAX_EXIT_LINES)
		json_array_remove(life->exit_lines, 0);
	json_array_append(life->exit_lines, sample);
}

/* Gives an event its `exit`, from SpringBoard's line about its `previousPid`. NULL with no line. */
static const struct cause *explain_exit(struct life *life, json_t *event)
{
	for (size_t i = json_array_size(life->exit_lines); i-- > 0;) {
		const json_t *sample = json_array_get(life->exit_lines, i);
		const struct cause *cause = causes;
		if (!is_about(sample, event))
			continue;
		while (!strstr(strstr(message_of(sample), OS_LOG_EXITED), cause->sign))
			cause++;
		record_add(event, "{s{ss ss sb}}", "exit", "cause", cause->name, "text",
		           message_of(sample), "experimental", true);
		json_array_remove(life->exit_lines, i);
		return cause;
	}
	return NULL;
}

static void forget_ended_apps(struct life *life)
{
	const char *name;
	json_t *generation;
	void *next;
	json_object_foreach_safe(life->generations, next, name, generation) {
		if (json_object_size(life->generations) <= MAX_APPS)
			break;
		if (!json_object_get(life->follow.running, name))
			json_object_del(life->generations, name);
	}
}

/* Only a capture from the tap was polled, and one that names no period has the tap's usual one. */
static json_t *poll_seconds(const struct life *life)
{
	const json_t *capture = life->capture->record, *file = json_object_get(capture, "file");
	if (life->poll_seconds > 0)
		return json_real(life->poll_seconds);
	return capture && (file == NULL || json_is_null(file)) ? json_real(TAP_POLL_SECONDS) : NULL;
}

static void hold(struct life *life, const json_t *sample, json_t *stolen)
{
	json_array_append_new(life->waiting,
	                      capture_stamp(life->capture, sample_stamp(sample, stolen)));
}

/* Says whether a target's exit was a death, and notes that in the window that the exit closed. */
static void judge_exit(struct life *life, json_t *event, const struct cause *cause)
{
	const char *app = field_text(event, "app");
	int32_t pid = 0;
	json_t *window;
	size_t i;
	if (app == NULL || !json_object_get(life->follow.targets, app))
		return;
	field_pid(event, "previousPid", &pid);
	json_t *died = json_null();
	if (cause && cause->verdict != DOUBTFUL)
		died = json_boolean(cause->verdict == FATAL);
	else if (presence_killed(&life->capture->presence, life->capture->record, pid))
		died = json_false();
	json_object_set_new(event, "died", died);
	json_array_foreach(life->waiting, i, window)
		if (!field_text(window, "event") && field_is(window, "app", app)) {
			json_object_set(window, "died", died);
			break;
		}
}

static void emit_crashes(struct life *life, json_t *window)
{
	static const struct metric crashes = { "app.crashes", NULL, true };
	const json_t *died = json_object_get(window, "died");
	json_t *metric = metric_new(&crashes, SOURCE_PROCLIST, "process", "exit-count",
	                            json_is_null(died) ? reading_none(METRIC_UNKNOWN_EXIT)
	                                               : reading_of(json_is_true(died)));
	json_object_del(window, "died");
	json_object_update(metric, window);
	metric_emit(life->capture, metric);
}

/* Writes what waits, in order: all of it, or up to an exit that the log has yet to explain. */
static void release(struct life *life, bool all)
{
	for (json_t *event; (event = json_array_get(life->waiting, 0)) != NULL;) {
		bool ended =
			field_is(event, "event", TERMINATED) || field_is(event, "event", REBOUND);
		const struct cause *cause = ended ? explain_exit(life, event) : NULL;
		if (ended && cause == NULL && !all)
			return;
		if (ended)
			judge_exit(life, event, cause);
		if (field_text(event, "event"))
			record_emit(json_incref(event));
		else
			emit_crashes(life, event);
		json_array_remove(life->waiting, 0);
	}
}

/* `before` is NULL for an app that has appeared, and `now` for one that has gone. */
static void emit(struct life *life, const json_t *sample, const char *kind, const char *name,
                 const json_t *before, const json_t *now)
{
	const json_t *entry = now ? now : before;
	const char *mode = field_text(life->capture->record, "mode");
	json_t *event = json_pack(
		"{ss ss ss? so so so so sI so? so}", "type", record_name(RECORD_LIFE), "event",
		kind, "app", *name == '/' ? field_text(entry, "bundleIdentifier") : name, "process",
		field_ref(entry, "name"), "path", field_ref(entry, "realAppName"), "pid",
		field_ref(now, "pid"), "previousPid", field_ref(before, "pid"), "generation",
		json_integer_value(json_object_get(life->generations, name)), "foreground",
		now ? json_boolean(field_true(now, "foregroundRunning")) : NULL,
		"startDateCocoaSeconds",
		field_ref(json_object_get(entry, "startDate"), "cocoaSeconds"));
	record_add(event, "{so so? ss ss ss ss}", "windowSeconds",
	           record_real(sample_window(life->mono, field_number(sample, "hostMono"))),
	           "pollSeconds", poll_seconds(life), "observationMode",
	           mode ? mode : "passive-observation", "scope", "process", "unit", "state-event",
	           "quality", quality_name(QUALITY_CANDIDATE));
	hold(life, sample, event);
}

static void compare(struct life *life, const json_t *sample, const char *name, const json_t *now)
{
	const json_t *before = json_object_get(life->follow.running, name);
	bool foreground = field_true(now, "foregroundRunning");
	if (!follow_same_run(before, now)) {
		json_int_t generation =
			json_integer_value(json_object_get(life->generations, name));
		json_object_del(life->generations, name);
		json_object_set_new(life->generations, name, json_integer(generation + 1));
		emit(life, sample, before ? REBOUND : "observed-running", name, before, now);
	} else if (foreground != field_true(before, "foregroundRunning")) {
		emit(life, sample, foreground ? "observed-foreground" : "observed-background", name,
		     before, now);
	}
}

/* Queues a window of app.crashes for each target that ran in it. An exit closes the window. */
static void count_crashes(struct life *life, const json_t *sample, const json_t *now)
{
	const char *app;
	json_t *path;
	double mono, from;
	if (!life->counts_crashes || !field_real(sample, "hostMono", &mono))
		return;
	json_object_foreach(life->follow.targets, app, path) {
		const json_t *before = json_object_get(life->follow.running, app),
			     *entry = json_object_get(now, app);
		bool open = field_real(life->counted, app, &from);
		bool closes =
			open && before &&
			(!follow_same_run(before, entry) || mono - from >= CRASH_WINDOW_SECONDS);
		if (closes)
			hold(life, sample,
			     json_pack("{ss so sf}", "app", app, "pid", field_ref(before, "pid"),
			               "windowSeconds", sample_window(from, mono)));
		if (entry == NULL)
			json_object_del(life->counted, app);
		else if (closes || !open)
			json_object_set_new(life->counted, app, json_real(mono));
		if (follow_has(&life->follow, app))
			metric_expect(life->capture);
	}
}

static void compare_all(struct life *life, const json_t *sample, json_t *now)
{
	const char *name;
	json_t *entry;
	json_object_foreach(life->follow.running, name, entry)
		if (!json_object_get(now, name) && follow_has(&life->follow, name))
			emit(life, sample, TERMINATED, name, entry, NULL);
	json_object_foreach(now, name, entry)
		compare(life, sample, name, entry);
	count_crashes(life, sample, now);
	json_object_clear(life->follow.running);
	json_object_update(life->follow.running, now);
	life->mono = field_number(sample, "hostMono");
	forget_ended_apps(life);
}

static void take_poll(struct life *life, const struct record *sample)
{
	AUTO_FREE struct buf scratch = { 0 };
	json_auto_t *apps = json_object();
	const char *wrong = follow_list(&life->follow, record_value_text(sample, &scratch), apps);
	json_auto_t *list = wrong ? sample_value(sample) : NULL;
	release(life, true);
	if (wrong)
		sample_reject(life->capture, sample->json, wrong, list);
	else
		compare_all(life, sample->json, apps);
}

static void life_record(void *life, const struct record *record)
{
	struct life *self = life;
	enum sequence_step poll =
		sequence_note(&self->polls, SOURCE_PROCLIST, self->capture, record);
	enum sequence_step log = sequence_note(&self->log, SOURCE_LOG, NULL, record);
	if (sequence_has_sample(poll))
		take_poll(self, record);
	else if (poll == SEQUENCE_START || poll == SEQUENCE_RETURN)
		field_real(json_object_get(record->json, "config"), "pollSeconds",
		           &self->poll_seconds);
	if (sequence_has_sample(log))
		note_exit_line(self, record->json);
	if (log != SEQUENCE_OTHER)
		self->has_log = log != SEQUENCE_STOP;
	release(self, !self->has_log);
}

static void life_target(void *life, const struct record *record)
{
	follow_target(&((struct life *)life)->follow, record->json);
}

static void life_finish(void *life)
{
	struct life *self = life;
	release(self, true);
	if (self->counts_crashes)
		metric_finish(self->capture);
	json_array_clear(self->exit_lines);
	json_object_clear(self->counted);
	json_object_clear(self->generations);
	json_object_clear(self->follow.running);
	json_object_clear(self->follow.targets);
	self->polls = self->log = (struct sequence){ 0 };
	self->follow.lists_kernel = self->has_log = false;
	self->mono = NAN;
	self->poll_seconds = 0;
}

static const struct cli_option options[] = {
	{ 'a', "app", "BUNDLE", "follow this bundle id, or bundle path; repeatable" },
	FILTER_PASS_OPTION,
	FILTER_OPTIONAL_OPTION,
	{ 0 },
};
static const struct cli cli = {
	"kdt-life",
	"[-p] [-a BUNDLE]... [FILE...]",
	"Turn the process lists from kdt-decode into lifecycle events of apps.",
	options,
};

int main(int argc, char *argv[])
{
	json_auto_t *chosen = json_object(), *targets = json_object(), *running = json_object(),
		    *generations = json_object(), *counted = json_object(),
		    *exit_lines = json_array(), *waiting = json_array();
	struct life life = { .follow = { chosen, targets, running, .told_ids = false },
		             .generations = generations,
		             .counted = counted,
		             .exit_lines = exit_lines,
		             .waiting = waiting,
		             .mono = NAN };
	struct filter filter = {
		.context = &life,
		.on[RECORD_SAMPLE] = life_record,
		.on[RECORD_SOURCE] = life_record,
		.on[RECORD_TARGET] = life_target,
		.finish = life_finish,
	};
	life.capture = &filter.capture;
	while (filter_option(&filter, &cli, argc, argv) == 'a') {
		if (*optarg == '\0')
			cli_wrong("--app needs a bundle id or a bundle's path");
		json_object_set_new(chosen, optarg, json_null());
	}
	life.counts_crashes = filter.passing == PASS_ALL;
	filter_run(&filter, argc - optind, argv + optind);
	return out_finish();
}
