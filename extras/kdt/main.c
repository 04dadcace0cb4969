/* kdt: one command for the usual pipelines. It only joins the filters; --dry-run shows how. */
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/cli.h"
#include "extras/kdt/ab.h"
#include "extras/kdt/plans.h"
#include "extras/kdt/zip.h"

static const struct command {
	const char *name, *usage, *summary;
	size_t least, most;   /* operands */
	const char *operands; /* those two in words */
	void (*plan)(struct job *job);
	int (*run)(struct job *job); /* NULL if it just runs that pipeline */
	bool reads_files;            /* else it uses the phone */
} commands[] = {
	{ "list", "", "list the phones", 0, 0, "no operand", .plan = plan_list },
	{ "apps", "", "list the apps on the phone", 0, 0, "no operand", .plan = plan_apps },
	{ "check", "[APP]", "try each step to the phone, and say how to mend what fails", 0, 1,
	  "one app at most", .plan = plan_check },
	{ "launch", "APP...", "time the launch: its phases, or a matrix for several apps", 1,
	  SIZE_MAX, "one app or more", .plan = plan_launch },
	{ "profile", "APP", "show where a launch's time goes, down to functions", 1, 1, "one app",
	  .plan = plan_profile },
	{ "watch", "APP", "show every gauge, live, until Ctrl-C", 1, 1, "one app",
	  .plan = plan_watch },
	{ "ab", "APP OLD NEW", "install two builds in turn, until the verdict is sure", 3, 3,
	  "an app and two builds, the old and the new", plan_ab, .run = run_ab },
	{ "show", "FILE...", "tell all from archives, kdebug files or Instruments recordings", 1,
	  SIZE_MAX, "one file or more", plan_show, .reads_files = true },
	{ "compare", "OLD NEW",
	  "judge two recordings, with blame; exits 1 for a regression, 6 if unsure", 1, 2,
	  "two files, the old and the new, or one that kdt ab made", plan_compare,
	  .reads_files = true },
	{ "trend", "FILE...", "show the history, and the days on which it changed", 1, SIZE_MAX,
	  "one file or more", plan_trend, run_trend, .reads_files = true },
};

static const struct command *find_command(struct job *job)
{
	if (job->command == NULL)
		cli_wrong("give a command, such as launch, show or compare");
	array_foreach(const struct command, command, commands, COUNT_OF(commands)) {
		job->uses_phone = !command->reads_files;
		if (strcmp(command->name, job->command) == 0)
			return command;
	}
	cli_wrong("unknown command %s", job->command);
}

static void print_help(struct job *job)
{
	if (job->command) {
		const struct command *command = find_command(job);
		out_printf("usage: kdt %s [OPTION]... %s\nThis will %s.\n", command->name,
		           command->usage, command->summary);
		while (job->operands.count < command->least)
			words_add(&job->operands, "operand");
		words_add(&job->inputs, "operand");
		command->plan(job);
	} else {
		out_printf("usage: kdt COMMAND [OPTION]... [OPERAND]...\nMeasure how an iOS app "
		           "launches and runs, and tell whether it got slower.\n\n");
		array_foreach(const struct command, command, commands, COUNT_OF(commands))
			out_printf("  %s %-*s %s\n", command->name, 16 - (int)strlen(command->name),
			           command->usage, command->summary);
		out_printf("\nAn APP is a bundle id or a display name. The commands that record "
		           "keep an archive.\n");
	}
	options_print(job);
	out_printf("\nSee kdt(1), kdt(7) for recipes, and kdt(5) for the records.\n");
}

/* Returns the path to read in place of this one. With a `script`, that is to unpack it. */
static const char *unpacked(struct job *job, struct buf *script, const char *path,
                            bool may_be_damaged)
{
	if (!zip_probe(path))
		return path;
	if (script == NULL) {
		const char *folder = zip_unpack(path, may_be_damaged);
		if (folder == NULL)
			exit(out_finish());
		return folder;
	}
	const char *zip = words_add(&job->texts, "%s%s", *path == '-' ? "./" : "", path);
	const char *folder = words_add(&job->texts, "%s.d", zip);
	plan(job, "| unzip -qo %s -d %s", zip, folder);
	pipeline_format(&job->pipeline, script);
	buf_add_text(script, "\n");
	return folder;
}

static int is_dsym_zip(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');
	return strstr(entry->d_name, "dSYM") && suffix && strcmp(suffix, ".zip") == 0;
}

/* A build folder keeps its dSYMs zipped, as fastlane does. Each becomes another --symbols. */
static void add_dsym_zips(struct job *job, const char *folder)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_dsym_zip, alphasort);
	for (int i = 0; i < count; i++) {
		const char *path = words_add(&job->texts, "%s/%s", folder, entries[i]->d_name);
		list_add(&job->options, (struct given_option){ "symbols", .value = path });
		free(entries[i]);
	}
	free(entries);
}

/* No verdict may rest on a part of a zip, but `show` gives all that can be read. */
static void unpack_zips(struct job *job, struct buf *script)
{
	bool shows = strcmp(job->command, "show") == 0;
	for (size_t i = 0; i < job->operands.count && !job->uses_phone; i++)
		words_add(&job->inputs, "%s", unpacked(job, script, job->operands.at[i], shows));
	for (size_t i = 0; i < job->options.count; i++) {
		const char *path = job->options.items[i].value;
		if (strcmp(job->options.items[i].name, "symbols") != 0)
			continue;
		add_dsym_zips(job, path);
		job->options.items[i].value = unpacked(job, script, path, false);
	}
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;
	if (stat(a, &first) == 0 && stat(b, &second) == 0)
		return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
	return strcmp(a + (strncmp(a, "./", 2) ? 0 : 2), b + (strncmp(b, "./", 2) ? 0 : 2)) == 0;
}

static void check_option(const struct job *job, const struct given_option *option)
{
	if (!option->kept && !option->routed)
		cli_wrong("--%s does not apply to %s", option->name, job->command);
	if (strcmp(option->name, "report") != 0)
		return;
	/* A report may have the suffix of a capture or of an export, and must not replace one. */
	bool clash = job->archive && is_same_file(option->value, job->archive);
	for (size_t i = 0; i < job->operands.count; i++)
		clash |= is_same_file(option->value, job->operands.at[i]);
	if (clash)
		cli_wrong("--report %s: that would replace a recording", option->value);
}

/* Has the stage check its options and read nothing. Its warnings wait for the real run. */
static int check_stage(const struct words *stage)
{
	struct pipeline trial = { 0 };
	struct words *words = pipeline_add(&trial);
	struct buf messages = { 0 };
	words_add(words, "%s", stage->at[0]);
	words_add(words, "--" CLI_CHECK_OPTIONS);
	for (size_t i = 1; i < stage->count; i++)
		words_add(words, "%s", stage->at[i]);
	int status = pipeline_run(&trial, (struct streams){ 0, 1, STREAM_GATHERED }, &messages);
	if (status != STATUS_DONE)
		fputs(messages.data, stderr);
	buf_free(&messages);
	return status;
}

/* A typing error must not cost a capture, or leave a broken one in the archive. */
static int check_stages(const struct job *job, bool runs_at_once)
{
	int status = STATUS_DONE;
	for (size_t i = 0; i < job->pipeline.count && status == STATUS_DONE; i++) {
		const struct words *stage = &job->pipeline.stages[i].words;
		const char *name = stage->at[0];
		/* A tap that runs at once checks its own: a FIFO may open only once. */
		if (strcmp(name, "kdt-tap") == 0
		            ? !runs_at_once
		            : options_reach(job, name) || !pipeline_has_program(name))
			status = check_stage(stage);
	}
	return status;
}

/* `before` is its size before the run, or -1 if it did not exist. */
static void tell_of_archive(struct job *job, off_t before, int status)
{
	struct stat after;
	if (stat(job->archive, &after) != 0 || after.st_size == 0 || after.st_size == before)
		return;
	if (before >= 0)
		complain(STATUS_DONE, "the capture is added to what %s held", job->archive);
	else if (status == STATUS_DEVICE && phone_was_never_reached(job))
		unlink(job->archive);
	else
		complain(STATUS_DONE, "the capture is kept in %s", job->archive);
}

static int run(struct job *job, const struct command *command)
{
	const char *archive = job->archive;
	struct stat info;
	bool existed = archive && (stat(archive, &info) == 0 || lstat(archive, &info) == 0);
	int status = check_stages(job, command->run == NULL);
	if (status != STATUS_DONE)
		return status;
	status = command->run ? command->run(job)
	                      : pipeline_run(&job->pipeline, (struct streams){ 0, 1, 2 }, NULL);
	if (archive)
		tell_of_archive(job, existed ? info.st_size : -1, status);
	return status;
}

static int obey(struct job *job)
{
	static struct buf script;
	const struct command *command = find_command(job);
	bool describes = option_take(job, "dry-run") != NULL, is_ab = command->plan == plan_ab;
	if (job->operands.count < command->least || job->operands.count > command->most)
		cli_wrong("%s takes %s", command->name, command->operands);
	unpack_zips(job, describes ? &script : NULL);
	command->plan(job);
	list_foreach(const struct given_option, option, &job->options)
		check_option(job, option);
	if (is_ab)
		ab_check(job);
	if (!describes)
		return run(job, command);
	if (is_ab)
		ab_describe(job, &script);
	pipeline_format(&job->pipeline, &script);
	out_printf("%s\n", script.data);
	return STATUS_DONE;
}

int main(int argc, char *argv[])
{
	static struct job job;
	int status = STATUS_DONE;
	cli_setup("kdt");
	pipeline_setup(argv[0]);
	if (argc > 1)
		options_read(&job, argv);
	if (given(&job, "version"))
		out_printf("kdt %s\n", KDT_VERSION);
	else if (given(&job, "help"))
		print_help(&job);
	else
		status = obey(&job);
	return worse_status(status, out_finish());
}
