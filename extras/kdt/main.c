/* kdt: one command for the usual pipelines. It only joins the filters; --dry-run shows how. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/out.h"
#include "common/base/stop.h"
#include "common/cli/cli.h"
#include "common/schema/record.h"
#include "extras/kdt/ab.h"
#include "extras/kdt/zip.h"

enum {
	UNREACHED_MAX_BYTES = 8192 /* of an archive that holds only a start and an error */
};

static const struct command *command_named(const char *name)
{
	if (name == NULL)
		cli_wrong("give a command, such as launch, show or compare");
	for (const struct command *command = commands; command->name; command++)
		if (strcmp(command->name, name) == 0)
			return command;
	cli_wrong("unknown command %s", name);
}

static bool is_command(const struct job *job, const char *name)
{
	return strcmp(job->invocation->command, name) == 0;
}

static void print_help(struct job *job)
{
	struct invocation *invocation = job->invocation;
	if (invocation->command) {
		const struct command *command = command_named(invocation->command);
		out_printf("usage: kdt %s [OPTION]... %s\nThis will %s.\n", command->name,
		           command->usage, command->summary);
		words_free(&invocation->operands);
		while (invocation->operands.count < command->least) {
			words_add(&invocation->operands, "operand");
			words_add(&job->inputs, "operand");
		}
		invocation->uses_phone = command->uses_phone;
		command->plan(job);
	} else {
		out_printf("usage: kdt COMMAND [OPTION]... [OPERAND]...\n"
		           "Measure how an iOS app launches and runs, and tell whether it got "
		           "slower.\n\n");
		for (const struct command *command = commands; command->name; command++)
			out_printf("  %s %-*s %s\n", command->name, 16 - (int)strlen(command->name),
			           command->usage, command->summary);
		out_printf(
			"\nAn APP is a bundle id or a display name. The commands that record keep "
			"an archive.\n");
	}
	invocation_print_options(invocation, &job->pipeline);
	out_printf("\nSee kdt(1), kdt(7) for recipes, and kdt(5) for the records.\n");
}

/* Has the stage check its options and read nothing. Its warnings wait for the real run. */
static int check_stage(const struct words *stage)
{
	struct pipeline trial = { 0 };
	struct words *words = pipeline_add(&trial, stage->at[0], "--" CLI_CHECK_OPTIONS, NULL);
	struct buf messages = { 0 };
	for (size_t i = 1; i < stage->count; i++)
		words_add(words, stage->at[i]);
	int status = pipeline_gather(&trial, (struct streams){ STDIN_FILENO, STDOUT_FILENO, -1 },
	                             &messages);
	if (status != STATUS_DONE)
		fputs(messages.data, stderr);
	buf_free(&messages);
	return status;
}

/* A typing error must not cost a capture, or leave a broken one in the archive. */
static int check_options(const struct job *job)
{
	int status = STATUS_DONE;
	for (size_t i = 0; i < job->pipeline.count && status == STATUS_DONE; i++) {
		const struct words *stage = &job->pipeline.stages[i];
		const char *name = stage->at[0];
		/* A tap that runs at once checks its own: it may name a FIFO that opens only once.
		 */
		if (strcmp(name, "kdt-tap") == 0 ? is_command(job, "ab")
		                                 : invocation_wants(job->invocation, name) ||
		                                           !pipeline_has_program(name))
			status = check_stage(stage);
	}
	return status;
}

static bool phone_was_never_reached(const char *archive, off_t size)
{
	struct pipeline decode = { .follows_stop = true };
	struct buf text = { 0 };
	size_t records = 0;
	if (size > UNREACHED_MAX_BYTES)
		return false;
	pipeline_add(&decode, "kdt-decode", "--", archive, NULL);
	pipeline_gather(&decode, (struct streams){ STDIN_FILENO, -1, -1 }, &text);
	for (size_t i = 0; i < text.size; i++)
		records += text.data[i] == '{' && (i == 0 || text.data[i - 1] == '\n');
	buf_free(&text);
	return records == 2;
}

/* `before` is its size before the run, or -1 if it did not exist. */
static void tell_of_archive(const char *archive, off_t before, int status)
{
	struct stat after;
	if (stat(archive, &after) != 0 || after.st_size == 0 || after.st_size == before)
		return;
	if (before >= 0)
		complain(STATUS_DONE, "the capture is added to what %s held", archive);
	else if (status == STATUS_DEVICE && phone_was_never_reached(archive, after.st_size))
		unlink(archive);
	else
		complain(STATUS_DONE, "the capture is kept in %s", archive);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;
	if (stat(a, &first) == 0 && stat(b, &second) == 0)
		return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
	return strcmp(a + (strncmp(a, "./", 2) ? 0 : 2), b + (strncmp(b, "./", 2) ? 0 : 2)) == 0;
}

/* A report may have the suffix of a capture or of an export, and must not replace one. */
static void check_report_files(const struct job *job)
{
	const struct invocation *invocation = job->invocation;
	for (size_t i = 0; i < invocation->option_count; i++) {
		const char *report = invocation->options[i].value;
		if (strcmp(invocation->options[i].name, "report") != 0)
			continue;
		bool clash = job->archive.data && is_same_file(report, job->archive.data);
		for (size_t k = 0; k < invocation->operands.count; k++)
			clash |= is_same_file(report, invocation->operands.at[k]);
		if (clash)
			cli_wrong("--report %s: that would replace a recording", report);
	}
}

/* A capture that ends with the fault of an install, so that a posted report tells it too. */
static FILE *failed_install(const char *message)
{
	FILE *file = message ? temporary_file() : NULL;
	json_t *error = json_pack("{ss so}", "kind", "install", "message", record_text(message));
	if (file) {
		fputs("{\"type\":\"capture\",\"format\":1}\n"
		      "{\"type\":\"end\",\"reason\":\"error\",\"error\":",
		      file);
		json_dumpf(error, file, JSON_COMPACT);
		fputs("}\n", file);
		rewind(file);
	} else if (message) {
		complain(STATUS_DONE, "%s", message);
	}
	json_decref(error);
	return file;
}

/* After a failed install or Ctrl-C too, the report shows what there is. */
static int run_ab(struct job *job)
{
	struct stat info;
	struct streams streams = STANDARD_STREAMS;
	int status = ab_record(job, NULL);
	FILE *fault = failed_install(job->install_fault.data);
	if (stat(job->archive.data, &info) == 0 &&
	    !phone_was_never_reached(job->archive.data, info.st_size))
		words_add(&job->inputs, job->archive.data);
	if (fault) {
		words_add(&job->inputs, "-");
		streams.in = fileno(fault);
	}
	if (job->inputs.count == 0 && invocation_find(job->invocation, "report"))
		words_add(&job->inputs, "/dev/null"); /* or CI would post stale files */
	if (job->inputs.count)
		plan_ab_report(job, job->inputs.at, job->inputs.count);
	job->pipeline.follows_stop = stop_requested();
	status = worse_status(status, pipeline_run(&job->pipeline, streams));
	if (fault)
		fclose(fault);
	buf_free(&job->install_fault);
	return status;
}

static bool can_read_twice(const struct words *paths)
{
	struct stat info;
	for (size_t i = 0; i < paths->count; i++)
		if (path_is_stdin(paths->at[i]) || stat(paths->at[i], &info) != 0 ||
		    !(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)))
			return false;
	return true;
}

static bool has_change(const struct buf *results)
{
	json_t *trends = records_of(results, "trend"), *trend;
	size_t i;
	bool found = false;
	json_array_foreach(trends, i, trend)
		found |= json_array_size(json_object_get(trend, "changes")) ||
		         json_is_object(json_object_get(trend, "worsening"));
	json_decref(trends);
	return found;
}

/* Stacks are most of the work and only a change needs them, so it first looks for one without. */
static int run_trend(struct job *job)
{
	struct pipeline whole = job->pipeline;
	struct buf results = { 0 };
	job->pipeline = (struct pipeline){ 0 };
	plan_trend_look(job);
	int status = pipeline_gather(&job->pipeline,
	                             (struct streams){ STDIN_FILENO, -1, STDERR_FILENO }, &results);
	FILE *file = has_change(&results) && !stop_requested() ? NULL : temporary_file();
	if (file && pwrite(fileno(file), results.data, results.size, 0) == (ssize_t)results.size) {
		plan_trend_report(job);
		job->pipeline.follows_stop = stop_requested();
		status = worse_status(
			status,
			pipeline_run(&job->pipeline, (struct streams){ fileno(file), STDOUT_FILENO,
		                                                       STDERR_FILENO }));
	} else {
		for (size_t i = 0; i + 1 < whole.count; i++)
			whole.repeats[i] = strcmp(whole.stages[i].at[0], "kdt-stacks") != 0;
		status = pipeline_run(&whole, STANDARD_STREAMS);
	}
	if (file)
		fclose(file);
	pipeline_free(&whole);
	buf_free(&results);
	return status;
}

static int run(struct job *job)
{
	const char *archive = job->archive.data;
	struct stat info;
	off_t before = -1;
	if (archive && (stat(archive, &info) == 0 || lstat(archive, &info) == 0))
		before = info.st_size;
	int status = check_options(job);
	if (status != STATUS_DONE)
		return status;
	if (is_command(job, "ab"))
		status = run_ab(job);
	else if (is_command(job, "trend") && can_read_twice(&job->inputs))
		status = run_trend(job);
	else
		status = pipeline_run(&job->pipeline, STANDARD_STREAMS);
	if (archive)
		tell_of_archive(archive, before, status);
	return status;
}

/* The zips among a command's files. */
struct unpacking {
	struct scratch_folder scratch;
	struct words folders;
	struct buf *script; /* for --dry-run, which unpacks nothing; else NULL */
	bool failed;
};

/* Returns the path to read in place of this one. */
static const char *unpacked(struct unpacking *self, const char *path, bool may_be_damaged)
{
	struct buf folder = { 0 };
	if (self->failed || !zip_probe(path))
		return path;
	if (self->script) {
		buf_printf(&folder, "%s%s", *path == '-' ? "./" : "", path);
		buf_add_text(self->script, "unzip -qo");
		shell_quote(self->script, folder.data);
		buf_add_text(&folder, ".d");
		buf_add_text(self->script, " -d");
		shell_quote(self->script, folder.data);
		buf_add_text(self->script, "\n");
	} else {
		enum zip_result result = zip_unpack(&self->scratch, path, &folder);
		self->failed = result == ZIP_REFUSED || (result == ZIP_DAMAGED && !may_be_damaged);
	}
	words_add(&self->folders, folder.data ? folder.data : path);
	buf_free(&folder);
	return self->folders.at[self->folders.count - 1];
}

static int is_dsym_zip(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');
	return strstr(entry->d_name, "dSYM") && suffix && strcmp(suffix, ".zip") == 0;
}

/* A build folder keeps its dSYMs zipped, as fastlane does. Each becomes another --symbols. */
static void add_dsym_zips(struct unpacking *self, struct invocation *invocation,
                          struct given_option folder)
{
	struct dirent **entries = NULL;
	int count = scandir(folder.value, &entries, is_dsym_zip, alphasort);
	for (int i = 0; i < count; i++) {
		struct buf path = { 0 };
		buf_printf(&path, "%s/%s", folder.value, entries[i]->d_name);
		words_add(&self->folders, path.data);
		invocation->options =
			xrealloc(invocation->options, invocation->option_count + 1, sizeof folder);
		invocation->options[invocation->option_count++] =
			(struct given_option){ .name = folder.name,
			                       .value = self->folders.at[self->folders.count - 1] };
		buf_free(&path);
		free(entries[i]);
	}
	free(entries);
}

/* No verdict may rest on a part of a zip, but `show` gives all that can be read. */
static void unpack_zips(struct unpacking *self, struct job *job)
{
	struct invocation *invocation = job->invocation;
	bool shows = is_command(job, "show");
	for (size_t i = 0; i < invocation->operands.count && !invocation->uses_phone; i++)
		words_add(&job->inputs, unpacked(self, invocation->operands.at[i], shows));
	for (size_t i = 0; i < invocation->option_count; i++) {
		if (strcmp(invocation->options[i].name, "symbols") != 0)
			continue;
		add_dsym_zips(self, invocation, invocation->options[i]);
		invocation->options[i].value = unpacked(self, invocation->options[i].value, false);
	}
}

static void print_script(struct job *job, struct buf *script)
{
	if (is_command(job, "ab")) {
		buf_add_text(script, "for once in 1; do\n");
		ab_record(job, script);
		buf_add_text(script, "done\n");
		plan_ab_report(job, &job->archive.data, 1);
	}
	pipeline_format(&job->pipeline, script);
	out_printf("%s\n", script->data);
}

static int obey(struct job *job)
{
	struct invocation *invocation = job->invocation;
	const struct command *command = command_named(invocation->command);
	struct buf script = { 0 };
	struct unpacking zips = { .script =
		                          invocation_take(invocation, "dry-run") ? &script : NULL };
	int status = STATUS_DONE;
	if (invocation->operands.count < command->least ||
	    invocation->operands.count > command->most)
		cli_wrong("%s takes %s", command->name, command->operands);
	invocation->uses_phone = command->uses_phone;
	unpack_zips(&zips, job);
	if (!zips.failed) {
		command->plan(job);
		invocation_check_used(invocation);
		check_report_files(job);
		if (is_command(job, "ab"))
			ab_check(job);
		if (zips.script)
			print_script(job, &script);
		else
			status = run(job);
	}
	scratch_folder_remove(&zips.scratch);
	words_free(&zips.folders);
	buf_free(&script);
	return status;
}

int main(int argc, char *argv[])
{
	struct invocation invocation;
	struct job job = { .invocation = &invocation };
	int status = STATUS_DONE;
	cli_setup("kdt");
	pipeline_setup(argv[0]);
	invocation_read(&invocation, argc, argv);
	if (invocation_find(&invocation, "version"))
		out_printf("kdt %s\n", KDT_VERSION);
	else if (invocation_find(&invocation, "help"))
		print_help(&job);
	else
		status = obey(&job);
	pipeline_free(&job.pipeline);
	words_free(&job.inputs);
	buf_free(&job.archive);
	invocation_free(&invocation);
	return worse_status(status, out_finish());
}
