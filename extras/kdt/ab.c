#include "extras/kdt/ab.h"

#include <errno.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/stop.h"
#include "common/base/text.h"
#include "common/cli/cli.h"
#include "common/ndjson/field.h"
#include "common/schema/rounds.h"
#include "extras/kdt/plans.h"

enum {
	DEFAULT_RUNS = 40,
	ROUND_RUNS = 4, /* a side, or more where ROUNDS_MAX would not hold them */
	MAX_PAUSE_SECONDS = 8,
	INSTALL_SECONDS = 600,
};

struct experiment {
	struct job *job;
	unsigned runs, warmups, install_seconds;
	struct round round;
	const char *installed; /* the label of the build that is on the phone, or "" */
	const char *place;     /* of the app after the last install, or ""; see locate_app() */
	const char *fault;     /* why it gave up on a build, or NULL */
	bool reached;          /* the phone has launched the app, so a fault may be a break */
	struct buf *script;    /* if set, commands are added to it, and not run */
};

/* The waits between the tries of one step. { 0 } has not waited. */
struct backoff {
	double deadline;
	int seconds;
};

static unsigned count_given(const struct job *job, const char *name, int least, int most,
                            unsigned by_default)
{
	const char *text = given(job, name);
	return text ? (unsigned)cli_integer_of(name, text, least, most) : by_default;
}

static struct experiment experiment_of(struct job *job)
{
	return (struct experiment){
		.job = job,
		.runs = count_given(job, "runs", 1, ROUNDS_MAX_RUNS, DEFAULT_RUNS),
		.warmups = count_given(job, "warmup", 0, ROUNDS_MAX_RUNS, 1),
		.install_seconds = count_given(job, "install-timeout", 1, 86400, INSTALL_SECONDS),
		.installed = "",
		.place = "",
	};
}

/* The launches of one build that are recorded in one capture. */
static void plan_block(struct job *job, struct round round, const char *build, unsigned warmups,
                       unsigned runs)
{
	plan(job, "| kdt-tap --launch %s", job->operands.at[0]);
	if (given(job, "symbols"))
		plan(job, "--preset profile");
	plan(job, "--reconnect-for %u * --warmup %u --runs %u", BREAK_SECONDS, warmups, runs);
	plan(job, "--label " ROUNDS_BUILD_KEY "=%s --label " ROUNDS_KEY "=%u/%u%s", build,
	     round.number, round.count, round.ends ? ROUNDS_END : "");
	plan_recording(job);
	plan(job, "| kdt-phases * --optional");
}

static void plan_install(struct job *job, const char *file)
{
	if (given(job, "install")) {
		plan(job, "| sh -c %s%s sh %s", given(job, "install"), " \"$1\"", file);
		return;
	}
	plan(job, given(job, "network") ? "| ideviceinstaller -n" : "| ideviceinstaller");
	if (given(job, "udid"))
		plan(job, "-u %s", given(job, "udid"));
	plan(job, file[0] == '-' ? "install -- %s" : "install %s", file);
}

void plan_ab(struct job *job)
{
	if (!given(job, "symbols") && !given(job, "preset"))
		refuse_stack_formats(job, "add --symbols");
	option_take(job, "install");
	option_take(job, "install-timeout");
	option_take(job, "runs");
	option_take(job, "warmup");
	plan_block(job, (struct round){ 1, 1, false }, ROUNDS_OLD, 0, 1);
	plan_ab_report(job, job->archive, NULL);
}

void ab_check(struct job *job)
{
	struct stat info;
	experiment_of(job);
	if (stat(job->archive, &info) == 0 && (info.st_size || !S_ISREG(info.st_mode)))
		cli_wrong("-o %s: give a new file, since what it holds would be judged too",
		          job->archive);
	if (given(job, "install") || given(job, "dry-run"))
		return;
	if (!pipeline_has_program("ideviceinstaller"))
		cli_wrong(
			"ideviceinstaller is not installed; install it, or give --install COMMAND");
	for (char *const *build = job->operands.at + 1; *build; build++)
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

/* Whether what is planned has only been added to the script, with `rest` after it. */
static bool describes(struct experiment *self, const char *rest)
{
	if (self->script == NULL)
		return false;
	buf_add_text(self->script, "\t");
	pipeline_format(&self->job->pipeline, self->script);
	buf_printf(self->script, " %s\n", rest);
	return true;
}

/* Runs what is planned, with its messages on `err`. Returns a new array of those records. */
static json_t *gather(struct job *job, int err, const char *type, int *status)
{
	struct buf output = { 0 };
	*status = pipeline_run(&job->pipeline,
	                       (struct streams){ STREAM_NULL, STREAM_GATHERED, err }, &output);
	return records_of(&output, type);
}

/* Notes the app's folder, which iOS renames at each install. False if the phone does not answer. */
static bool locate_app(struct experiment *self)
{
	struct job *job = self->job;
	const char *wanted = job->operands.at[0];
	int status;
	plan(job, "| kdt-tap --apps");
	options_route(job, &job->pipeline.stages[0].words,
	              "udid network address pair-record rsd tunneld image sign-url");
	json_auto_t *apps = gather(job, STREAM_NULL, "app", &status);
	json_t *app;
	size_t i;
	self->place = "";
	json_array_foreach(apps, i, app) {
		const char *name = field_text(app, "name"), *path = field_text(app, "path");
		if (path && (field_is(app, "app", wanted) || (name && !strcasecmp(name, wanted))))
			self->place = words_add(&job->texts, "%s%s", self->place, path);
	}
	return status == STATUS_DONE;
}

/* What the installer prints is shown only if it fails, or with -v. */
static int run_installer(struct experiment *self)
{
	struct pipeline *pipeline = &self->job->pipeline;
	FILE *log = given(self->job, "verbose") ? NULL : temporary_file();
	int fd = log ? fileno(log) : STDERR_FILENO;
	pipeline->deadline = monotonic_seconds() + self->install_seconds;
	int status = pipeline_run(pipeline, (struct streams){ STDIN_FILENO, fd, fd }, NULL);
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
 * Returns why it failed, or NULL. A failure is final, unless the phone is gone and then comes back.
 * An installer's word is not enough: with a build of another app, or on another phone, one build
 * would meet itself and pass.
 */
static const char *install(struct experiment *self, const char *file)
{
	struct job *job = self->job;
	struct backoff backoff = { 0 };
	const char *before = self->place;
	int status;
	for (;;) {
		plan_install(job, file);
		if (describes(self, ">&2 || exit 4"))
			return NULL;
		status = run_installer(self);
		if (stop_requested() || locate_app(self) || !self->reached)
			break;
		complain(STATUS_DONE, "the phone is gone; waiting for it");
		do
			if (!pause_for_retry(&backoff))
				return "the phone is gone";
		while (!locate_app(self));
	}
	if (status == STATUS_TIMED_OUT)
		return words_add(&job->texts, "the installer took over %u s; see --install-timeout",
		                 self->install_seconds);
	if (status)
		return words_add(&job->texts, "the installer exited with %d", status);
	if (*before == '\0' || strcmp(before, self->place) != 0)
		return NULL;
	return words_add(&job->texts,
	                 "%s stayed as it was; is this a build of that app, and does the installer "
	                 "use this phone?",
	                 job->operands.at[0]);
}

/* After a fault of the phone it goes on with the runs that are missing. */
static int record_runs(struct experiment *self, const char *build, unsigned warmups, unsigned runs)
{
	struct backoff backoff = { 0 };
	for (int status;; warmups = self->warmups) {
		plan_block(self->job, self->round, build, warmups, runs);
		if (describes(self, ">/dev/null || exit"))
			return STATUS_DONE;
		json_auto_t *launches = gather(self->job, STDERR_FILENO, "launch", &status);
		json_t *launch;
		size_t i;
		/* One stays, since the last capture of an archive must be a finished one. */
		json_array_foreach(launches, i, launch)
			runs -= runs > 1 && !field_true(launch, "warmup") &&
			        json_is_number(
					json_object_get(json_object_get(launch, "total"), "ms"));
		self->reached |= status == STATUS_DONE || json_array_size(launches);
		if (status != STATUS_DEVICE || !self->reached || !pause_for_retry(&backoff))
			return status;
	}
}

static int record_block(struct experiment *self, const char *build, unsigned runs)
{
	const char *file = self->job->operands.at[strcmp(build, ROUNDS_OLD) == 0 ? 1 : 2];
	bool installs = strcmp(self->installed, build) != 0;
	const char *why = installs && !stop_requested() ? install(self, file) : NULL;
	self->installed = build;
	if (stop_requested())
		return STATUS_UNSURE;
	if (why) {
		self->fault = words_add(&self->job->texts, "cannot install %s: %s",
		                        path_last_part(file), why);
		return STATUS_DEVICE;
	}
	int status = record_runs(self, build, installs ? self->warmups : 0, runs);
	return stop_requested() ? STATUS_UNSURE : status;
}

/* Old, new, old: the mean time of the two sides is the same, so a steady drift cancels. */
static int record_round(struct experiment *self, unsigned runs)
{
	self->round.ends = false;
	int status = runs > 1 ? record_block(self, ROUNDS_OLD, runs / 2) : STATUS_DONE;
	if (status == STATUS_DONE)
		status = record_block(self, ROUNDS_NEW, runs);
	self->round.ends = true;
	return status == STATUS_DONE ? record_block(self, ROUNDS_OLD, runs - runs / 2) : status;
}

/* Asks kdt-stats about the archive so far. Returns whether more runs could change its answer. */
static bool is_unsure(struct experiment *self, unsigned runs)
{
	int status;
	plan_ab_look(self->job);
	if (describes(self, ">/dev/null\n\t[ $? = 6 ] || break"))
		return true;
	json_auto_t *comparisons = gather(self->job, STREAM_NULL, "comparison", &status);
	bool unsure = status == STATUS_UNSURE;
	json_t *comparison;
	size_t i;
	json_array_foreach(comparisons, i, comparison) {
		const char *message = field_text(comparison, "message");
		/* Two rounds that lack what --on names would be followed by eight more. */
		unsure &= runs <= ROUND_RUNS || !field_is(comparison, "reason", "not-measured");
		if (message && isatty(STDERR_FILENO))
			complain(STATUS_DONE, "after %u of at most %u runs a side: %s", runs,
			         self->runs, message);
	}
	return unsure;
}

/* Returns 0 if the recording went as planned, whatever the verdict. */
static int record_rounds(struct experiment *self)
{
	struct round *round = &self->round;
	unsigned count = (self->runs + ROUND_RUNS - 1) / ROUND_RUNS, done = 0;
	round->count = count < ROUNDS_MAX ? count : ROUNDS_MAX;
	pipeline_clear(&self->job->pipeline);
	for (round->number = 1;; round->number++) {
		unsigned runs = self->runs * round->number / round->count - done;
		int status = record_round(self, runs);
		done += runs;
		if (status != STATUS_DONE || round->number == round->count ||
		    !is_unsure(self, done))
			return status;
	}
}

void ab_describe(struct job *job, struct buf *script)
{
	struct experiment self = experiment_of(job);
	self.script = script;
	buf_add_text(script, "for once in 1; do\n");
	record_rounds(&self);
	buf_add_text(script, "done\n");
	plan_ab_report(job, job->archive, NULL);
}

/* A capture that ends with the fault of an install, so that a posted report tells it too; or -1. */
static int capture_of_fault(const char *message)
{
	struct buf text = { 0 };
	buf_add_text(&text, "{\"type\":\"capture\",\"format\":1}\n"
	                    "{\"type\":\"end\",\"reason\":\"error\","
	                    "\"error\":{\"kind\":\"install\",\"message\":");
	text_quote(&text, message, strlen(message));
	buf_add_text(&text, "}}\n");
	int fd = input_of(&text);
	buf_free(&text);
	if (fd < 0)
		complain(STATUS_DONE, "%s", message);
	return fd;
}

/* After a failed install or Ctrl-C too, the report shows what there is. */
int run_ab(struct job *job)
{
	struct experiment self = experiment_of(job);
	int status = record_rounds(&self);
	int fault = self.fault ? capture_of_fault(self.fault) : -1;
	const char *archive = phone_was_never_reached(job) ? NULL : job->archive;
	if (archive || fault >= 0)
		plan_ab_report(job, archive, fault >= 0 ? "-" : NULL);
	else if (given(job, "report"))
		plan_ab_report(job, "/dev/null", NULL); /* or CI would post stale files */
	job->pipeline.stopping = stop_requested();
	struct streams streams = { fault >= 0 ? fault : STDIN_FILENO, STDOUT_FILENO,
		                   STDERR_FILENO };
	return worse_status(status, pipeline_run(&job->pipeline, streams, NULL));
}
