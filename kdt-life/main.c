/* kdt-life: turn the differences between process lists into lifecycle events. */
#include <string.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "common/schema/metric.h"
#include "common/schema/quality.h"
#include "common/schema/sample.h"
#include "kdt-life/exits.h"
#include "kdt-life/follow.h"

/* { 0 } with a capture has seen nothing. */
struct life {
	struct capture *capture;
	struct follow follow;
	json_t *running;     /* each app's entry in the last good poll */
	json_t *generations; /* of each app, the least recently changed first */
	bool has_mono;
	double mono;         /* of the last good poll */
	bool lists_kernel;   /* it had pid 0, as every whole list has */
	double poll_seconds; /* as the source gave it, or 0 */
	bool told_ids;
	struct sequence polls, log;
	struct exits exits;
	bool counts_crashes; /* only among other records, so that its own output is all events */
	json_t *counted; /* for each running target, the hostMono that app.crashes has reached */
	bool has_log;    /* that source is running */
	json_t *waiting; /* events, and windows of app.crashes, held a poll for the log to explain
	                    an exit */
};

#define TERMINATED "observed-terminated"
#define REBOUND "observed-rebound"
#define TAP_POLL_SECONDS 0.5
/* A little under a second, so that two polls that come early still make one window. */
#define CRASH_WINDOW_SECONDS 0.9

enum {
	MAX_APPS = 16384 /* whose generation is remembered; each install has a new path */
};

static json_int_t generation_of(const struct life *life, const char *name)
{
	return json_integer_value(json_object_get(life->generations, name));
}

static void set_generation(struct life *life, const char *name, json_int_t generation)
{
	if (life->generations == NULL)
		life->generations = json_object();
	json_object_del(life->generations, name);
	json_object_set_new(life->generations, name, json_integer(generation));
}

static void forget_ended_apps(struct life *life)
{
	const char *name;
	json_t *generation;
	void *next;
	json_object_foreach_safe(life->generations, next, name, generation) {
		if (json_object_size(life->generations) <= MAX_APPS)
			break;
		if (!json_object_get(life->running, name))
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

static void add_timing(const struct life *life, const json_t *sample, json_t *event)
{
	const char *mode = field_text(life->capture->record, "mode");
	double mono;
	bool has_window = life->has_mono && field_real(sample, "hostMono", &mono);
	json_object_update_new(
		event, json_pack("{so? so? ss ss ss ss}", "windowSeconds",
	                         has_window ? json_real(sample_window(life->mono, mono)) : NULL,
	                         "pollSeconds", poll_seconds(life), "observationMode",
	                         mode ? mode : "passive-observation", "scope", "process", "unit",
	                         "state-event", "quality", quality_name(QUALITY_CANDIDATE)));
}

static void hold(struct life *life, const json_t *sample, json_t *stolen)
{
	if (life->waiting == NULL)
		life->waiting = json_array();
	json_array_append_new(life->waiting,
	                      capture_stamp(life->capture, sample_stamp(sample, stolen)));
}

/* Says whether a target's exit was a death, and notes that in the window that the exit closed. */
static void judge_exit(struct life *life, json_t *event)
{
	const char *app = field_text(event, "app");
	int32_t pid = 0;
	json_t *window;
	size_t i;
	if (app == NULL || !json_object_get(life->follow.targets, app))
		return;
	field_pid(event, "previousPid", &pid);
	json_t *died = exits_died(event);
	if (json_is_null(died) &&
	    presence_killed(&life->capture->presence, life->capture->record, pid))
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
		if (ended && !exits_explain(&life->exits, event) && !all)
			return;
		if (ended)
			judge_exit(life, event);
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
	json_t *event = json_pack(
		"{ss ss ss? so so so so sI so? so}", "type", record_name(RECORD_LIFE), "event",
		kind, "app", *name == '/' ? field_text(entry, "bundleIdentifier") : name, "process",
		field_ref(entry, "name"), "path", field_ref(entry, "realAppName"), "pid",
		field_ref(now, "pid"), "previousPid", field_ref(before, "pid"), "generation",
		generation_of(life, name), "foreground",
		now ? json_boolean(field_true(now, "foregroundRunning")) : NULL,
		"startDateCocoaSeconds",
		field_ref(json_object_get(entry, "startDate"), "cocoaSeconds"));
	add_timing(life, sample, event);
	hold(life, sample, event);
}

static void compare(struct life *life, const json_t *sample, const char *name, const json_t *now)
{
	const json_t *before = json_object_get(life->running, name);
	bool foreground = field_true(now, "foregroundRunning");
	if (!follow_same_run(before, now)) {
		set_generation(life, name, generation_of(life, name) + 1);
		emit(life, sample, before ? REBOUND : "observed-running", name, before, now);
	} else if (foreground != field_true(before, "foregroundRunning")) {
		emit(life, sample, foreground ? "observed-foreground" : "observed-background", name,
		     before, now);
	}
}

/* What one list holds. */
struct poll {
	json_t *apps; /* the followed ones */
	bool has_kernel, has_ids, has_apps;
};

/* Returns why the list cannot be trusted to hold every process, or NULL. */
static const char *read_list(const struct life *life, const char *text, struct poll *poll)
{
	struct process process = { 0 };
	const char *wrong = NULL;
	if (*text != '[')
		return *text == 'n' ? "the poll got an empty reply"
		                    : "the reply is not a list of processes";
	if (text[1] == ']' && life->lists_kernel)
		return "the list is empty: even the kernel is absent";
	while (wrong == NULL && scan_next(&text)) {
		process_read(&process, &text);
		if (!process.has_pid)
			wrong = "an entry of the list has no pid";
		poll->has_kernel |= process.pid == 0;
		poll->has_ids |= process.id != NULL;
		poll->has_apps |= process.mark == MARK_APP;
		follow_process(&life->follow, poll->apps, life->running, &process);
	}
	process_free(&process);
	return wrong;
}

static void warn_if_unmatchable(struct life *life, const struct poll *poll)
{
	const char *app = follow_pathless(&life->follow);
	if (app == NULL || life->told_ids || poll->has_ids || !poll->has_apps)
		return;
	complain(STATUS_DONE,
	         "this process list has no bundle ids, so %s cannot be found in it; give --app the "
	         "bundle's path, or capture with kdt-tap -a",
	         app);
	life->told_ids = true;
}

/* Queues a window of app.crashes for each target that ran in it. An exit closes the window. */
static void count_crashes(struct life *life, const json_t *sample, const json_t *now)
{
	const char *app;
	json_t *path;
	double mono, from;
	if (!life->counts_crashes || !field_real(sample, "hostMono", &mono))
		return;
	if (life->counted == NULL)
		life->counted = json_object();
	json_object_foreach(life->follow.targets, app, path) {
		const json_t *before = json_object_get(life->running, app),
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
	json_object_foreach(life->running, name, entry)
		if (!json_object_get(now, name) && follow_has(&life->follow, name))
			emit(life, sample, TERMINATED, name, entry, NULL);
	json_object_foreach(now, name, entry)
		compare(life, sample, name, entry);
	count_crashes(life, sample, now);
	json_decref(life->running);
	life->running = json_incref(now);
	life->has_mono = field_real(sample, "hostMono", &life->mono);
	forget_ended_apps(life);
}

static void take_poll(struct life *life, const struct record *sample)
{
	struct poll poll = { .apps = json_object() };
	struct buf scratch = { 0 };
	const char *wrong = read_list(life, record_value_text(sample, &scratch), &poll);
	release(life, true);
	if (wrong) {
		json_t *list = sample_value(sample);
		sample_reject(life->capture, sample->json, wrong, list);
		json_decref(list);
	} else {
		life->lists_kernel = poll.has_kernel;
		warn_if_unmatchable(life, &poll);
		compare_all(life, sample->json, poll.apps);
	}
	json_decref(poll.apps);
	buf_free(&scratch);
}

/* The callbacks of struct filter. */
static void life_record(void *life, const struct record *record)
{
	struct life *self = life;
	enum sequence_step poll = sequence_note(&self->polls, SOURCE_PROCLIST, record);
	enum sequence_step log = sequence_note(&self->log, SOURCE_LOG, record);
	if (sequence_has_sample(poll))
		take_poll(self, record);
	else if (poll == SEQUENCE_REPEAT)
		sample_reject_repeat(self->capture, record->json);
	else if (poll == SEQUENCE_START || poll == SEQUENCE_RETURN)
		field_real(json_object_get(record->json, "config"), "pollSeconds",
		           &self->poll_seconds);
	if (sequence_has_sample(log))
		exits_note(&self->exits, record->json);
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
	exits_clear(&self->exits);
	if (self->counts_crashes)
		metric_finish(self->capture);
	json_decref(self->counted);
	json_decref(self->waiting);
	json_decref(self->running);
	json_decref(self->generations);
	json_decref(self->follow.targets);
	*self = (struct life){ .capture = self->capture,
		               .follow.chosen = self->follow.chosen,
		               .counts_crashes = self->counts_crashes,
		               .told_ids = self->told_ids };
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
	struct life life = { 0 };
	struct filter filter = {
		.context = &life,
		.on[RECORD_SAMPLE] = life_record,
		.on[RECORD_SOURCE] = life_record,
		.on[RECORD_TARGET] = life_target,
		.finish = life_finish,
	};
	life.capture = &filter.capture;
	while (filter_option(&filter, &cli, argc, argv) == 'a') {
		if (*optarg)
			follow_choose(&life.follow, optarg);
		else
			cli_wrong("--app needs a bundle id or a bundle's path");
	}
	life.counts_crashes = filter.passing == PASS_ALL;
	filter_run(&filter, argc - optind, argv + optind);
	json_decref(life.follow.chosen);
	return out_finish();
}
