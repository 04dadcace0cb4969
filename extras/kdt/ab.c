#include "extras/kdt/ab.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/stop.h"
#include "common/cli/cli.h"
#include "common/ndjson/field.h"
#include "common/schema/rounds.h"

enum {
	DEFAULT_RUNS = 40,
	ROUND_RUNS = 4, /* a side, or more where ROUNDS_MAX would not hold them */
	MAX_PAUSE_SECONDS = 8,
};

struct experiment {
	struct job *job;
	unsigned runs, warmups;
	const char *installed; /* the label of the build that is on the phone, or NULL */
	bool reached;          /* the phone has launched the app, so a fault may be a break */
	struct buf place;      /* of the app after the last install; see locate_app() */
	struct buf *script;    /* if set, commands are added to it, and not run */
};

/* The waits between the tries of one step. { 0 } has not waited. */
struct backoff {
	double deadline;
	int seconds;
};

static unsigned count_given(const struct job *job, const char *name, unsigned least,
                            unsigned by_default)
{
	const struct given_option *option = invocation_find(job->invocation, name);
	return option ? (unsigned)cli_integer_of(name, option->value, least, ROUNDS_MAX_RUNS)
	              : by_default;
}

static struct experiment experiment_of(const struct job *job)
{
	return (struct experiment){ .runs = count_given(job, "runs", 1, DEFAULT_RUNS),
		                    .warmups = count_given(job, "warmup", 0, 1) };
}

static const char *build_file(const struct job *job, const char *build)
{
	return job->invocation->operands.at[strcmp(build, ROUNDS_OLD) == 0 ? 1 : 2];
}

void ab_check(const struct job *job)
{
	struct stat info;
	experiment_of(job);
	if (stat(job->archive.data, &info) == 0 && (info.st_size || !S_ISREG(info.st_mode)))
		cli_wrong("-o %s: give a new file, since what it holds would be judged too",
		          job->archive.data);
	if (invocation_find(job->invocation, "install") ||
	    invocation_find(job->invocation, "dry-run"))
		return;
	if (!pipeline_has_program("ideviceinstaller"))
		cli_wrong(
			"ideviceinstaller is not installed; install it, or give --install COMMAND");
	for (char *const *build = job->invocation->operands.at + 1; *build; build++)
		if (access(*build, R_OK) != 0)
			cli_wrong("%s: %s", *build, strerror(errno));
}

/* Waits, and returns whether the break is still short enough for another try. */
static bool pause_for_retry(struct backoff *backoff)
{
	if (backoff->seconds == 0)
		*backoff = (struct backoff){ monotonic_seconds() + BREAK_SECONDS, 1 };
	else if (monotonic_seconds() > backoff->deadline)
		return false;
	poll(&(struct pollfd){ .fd = stop_watch(), .events = POLLIN }, 1, backoff->seconds * 1000);
	backoff->seconds *= backoff->seconds < MAX_PAUSE_SECONDS ? 2 : 1;
	return !stop_requested();
}

static void format_step(struct buf *script, struct pipeline *pipeline, const char *rest)
{
	buf_add_text(script, "\t");
	pipeline_format(pipeline, script);
	buf_printf(script, "%s\n", rest);
}

/* Runs what the job has planned, and gathers its records; its messages too if `quiet`. */
static int gather(struct job *job, bool quiet, struct buf *output)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int status = pipeline_gather(
		&job->pipeline, (struct streams){ null, -1, quiet ? null : STDERR_FILENO }, output);
	close(null);
	return status;
}

/* Gives the app's folder, which iOS renames at each install. False if the phone does not answer. */
static bool locate_app(struct job *job, struct buf *place)
{
	const char *wanted = job->invocation->operands.at[0];
	struct buf output = { 0 };
	plan_ab_probe(job);
	int status = gather(job, true, &output);
	json_t *apps = records_of(&output, "app"), *app;
	size_t i;
	buf_free(place);
	json_array_foreach(apps, i, app) {
		const char *name = field_text(app, "name"), *path = field_text(app, "path");
		if (path && (field_is(app, "app", wanted) || (name && !strcasecmp(name, wanted))))
			buf_add_text(place, path);
	}
	json_decref(apps);
	buf_free(&output);
	return status == STATUS_DONE;
}

/* What the installer prints is shown only if it fails, or with -v. */
static int try_install(struct job *job, const char *file)
{
	FILE *log = invocation_find(job->invocation, "verbose") ? NULL : temporary_file();
	int fd = log ? fileno(log) : STDERR_FILENO;
	plan_ab_install(job, file);
	int status = pipeline_run(&job->pipeline, (struct streams){ STDIN_FILENO, fd, fd });
	if (log) {
		char text[BUFSIZ];
		rewind(log);
		for (size_t size; status && (size = fread(text, 1, sizeof text, log)) > 0;)
			fwrite(text, 1, size, stderr);
		fclose(log);
	}
	return status;
}

/*
 * A failure is final, unless the phone is gone and then comes back. An installer's word is not
 * enough: with a build of another app, or on another phone, one build would meet itself and pass.
 */
static int install(struct experiment *self, const char *build)
{
	struct job *job = self->job;
	const char *file = build_file(job, build);
	struct backoff backoff = { 0 };
	struct buf before = self->place;
	int status = 0;
	bool gone = false;
	self->installed = build;
	if (self->script) {
		plan_ab_install(job, file);
		format_step(self->script, &job->pipeline, " >&2 || exit 4");
		return STATUS_DONE;
	}
	self->place = (struct buf){ 0 };
	while (!gone) {
		status = try_install(job, file);
		if (stop_requested() || locate_app(job, &self->place) || !self->reached)
			break;
		complain(STATUS_DONE, "the phone is gone; waiting for it");
		do
			gone = !pause_for_retry(&backoff);
		while (!gone && !locate_app(job, &self->place));
	}
	bool same = before.size && self->place.size && strcmp(before.data, self->place.data) == 0;
	buf_free(&before);
	if (stop_requested() || !(gone || status || same))
		return STATUS_DONE;
	buf_printf(&job->install_fault, "cannot install %s: ", path_last_part(file));
	if (gone)
		buf_add_text(&job->install_fault, "the phone is gone");
	else if (status)
		buf_printf(&job->install_fault, "the installer exited with %d", status);
	else
		buf_printf(&job->install_fault,
		           "%s stayed as it was; is this a build of that app, and does the "
		           "installer use this phone?",
		           job->invocation->operands.at[0]);
	return STATUS_DEVICE;
}

/* Takes the runs that a failed capture did make off the block. Returns whether to try again. */
static bool note_fault(struct experiment *self, struct block *block, const struct buf *output)
{
	json_t *launches = records_of(output, "launch"), *ends = records_of(output, "end"), *record;
	size_t i;
	json_array_foreach(launches, i, record) {
		self->reached = true;
		/* One stays, since the last capture of an archive must be a finished one. */
		if (block->runs > 1 && !field_true(record, "warmup") &&
		    json_is_number(json_object_get(json_object_get(record, "total"), "ms")))
			block->runs--;
	}
	json_array_foreach(ends, i, record)
		self->reached |= field_is(json_object_get(record, "error"), "kind", "busy");
	json_decref(launches);
	json_decref(ends);
	block->warmups = self->warmups;
	return self->reached;
}

static int record_block(struct experiment *self, struct block block)
{
	struct job *job = self->job;
	struct backoff backoff = { 0 };
	int status = STATUS_DONE;
	if (stop_requested())
		return STATUS_UNSURE;
	if (self->installed == NULL || strcmp(self->installed, block.build) != 0) {
		status = install(self, block.build);
		block.warmups = self->warmups;
	}
	for (bool again = status == STATUS_DONE; again && !stop_requested();) {
		struct buf output = { 0 };
		plan_ab_block(job, &block);
		if (self->script) {
			format_step(self->script, &job->pipeline, " >/dev/null || exit");
			break;
		}
		status = gather(job, false, &output);
		again = status == STATUS_DEVICE && note_fault(self, &block, &output) &&
		        pause_for_retry(&backoff);
		self->reached |= status == STATUS_DONE;
		buf_free(&output);
	}
	return stop_requested() ? STATUS_UNSURE : status;
}

/* Old, new, old: the mean time of the two sides is the same, so a steady drift cancels. */
static int record_round(struct experiment *self, struct round round, unsigned runs)
{
	const struct block blocks[] = {
		{ .build = ROUNDS_OLD, .runs = runs / 2 },
		{ .build = ROUNDS_NEW, .runs = runs },
		{ .build = ROUNDS_OLD, .runs = runs - runs / 2 },
	};
	int status = STATUS_DONE;
	for (size_t i = 0; i < COUNT_OF(blocks) && status == STATUS_DONE; i++) {
		struct block block = blocks[i];
		block.round = round;
		block.round.ends = i + 1 == COUNT_OF(blocks);
		if (block.runs)
			status = record_block(self, block);
	}
	return status;
}

/* Asks kdt-stats about the archive so far. Returns whether more runs could change its answer. */
static bool is_unsure(struct experiment *self, unsigned runs)
{
	struct job *job = self->job;
	struct buf output = { 0 };
	plan_ab_look(job);
	if (self->script) {
		format_step(self->script, &job->pipeline, " >/dev/null\n\t[ $? = 6 ] || break");
		return true;
	}
	bool unsure = gather(job, true, &output) == STATUS_UNSURE;
	json_t *comparisons = records_of(&output, "comparison"), *comparison;
	size_t i;
	json_array_foreach(comparisons, i, comparison) {
		const char *message = field_text(comparison, "message");
		/* Two rounds that lack what --on names would be followed by eight more. */
		unsure &= runs <= ROUND_RUNS || !field_is(comparison, "reason", "not-measured");
		if (message && isatty(STDERR_FILENO))
			complain(STATUS_DONE, "after %u of at most %u runs a side: %s", runs,
			         self->runs, message);
	}
	json_decref(comparisons);
	buf_free(&output);
	return unsure;
}

int ab_record(struct job *job, struct buf *script)
{
	struct experiment experiment = experiment_of(job), *self = &experiment;
	self->job = job;
	self->script = script;
	pipeline_free(&job->pipeline);
	unsigned count = (self->runs + ROUND_RUNS - 1) / ROUND_RUNS, done = 0;
	struct round round = { .count = count < ROUNDS_MAX ? count : ROUNDS_MAX };
	int status = STATUS_DONE;
	for (round.number = 1; round.number <= round.count; round.number++) {
		unsigned runs = self->runs * round.number / round.count - done;
		status = record_round(self, round, runs);
		done += runs;
		if (status != STATUS_DONE || (round.number < round.count && !is_unsure(self, done)))
			break;
	}
	buf_free(&self->place);
	return status;
}
