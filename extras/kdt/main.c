/* kdt: one command for the usual pipelines. It only joins the filters; --dry-run shows how. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/out.h"
#include "common/cli/cli.h"
#include "extras/kdt/commands.h"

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

static void print_help(struct plan *plan)
{
	struct request *request = plan->request;
	if (request->command) {
		const struct command *command = command_named(request->command);
		out_printf("usage: kdt %s [OPTION]... %s\nThis will %s.\n", command->name,
		           command->usage, command->summary);
		while (request->operands.count < command->least)
			words_add(&request->operands, "operand");
		request->records = command->records;
		command->plan(plan);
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
	request_print_options(request, &plan->pipeline);
	out_printf("\nSee kdt(1), kdt(7) for recipes, and kdt(5) for the records.\n");
}

/* Has the stage check its options and read nothing. Its warnings wait for the real run. */
static int check_stage(const struct words *stage)
{
	struct pipeline trial = { 0 };
	struct words *words = pipeline_add(&trial);
	struct buf messages = { 0 };
	words_add(words, stage->at[0]);
	words_add(words, "--" CLI_CHECK_OPTIONS);
	for (size_t i = 1; i < stage->count; i++)
		words_add(words, stage->at[i]);
	int status = pipeline_gather(&trial, (struct streams){ STDIN_FILENO, STDOUT_FILENO, -1 },
	                             &messages);
	if (status != STATUS_DONE)
		fputs(messages.data, stderr);
	buf_free(&messages);
	pipeline_free(&trial);
	return status;
}

/* A typing error must not cost a capture, or leave a broken one in the archive. */
static int check_options(const struct plan *plan)
{
	int status = STATUS_DONE;
	for (size_t i = 0; i < plan->pipeline.count && status == STATUS_DONE; i++) {
		const struct words *stage = &plan->pipeline.stages[i];
		/* The tap checks its own, before the other stages start. */
		if (strcmp(stage->at[0], "kdt-tap") == 0)
			continue;
		if (request_wants(plan->request, stage->at[0]) ||
		    !pipeline_has_program(stage->at[0]))
			status = check_stage(stage);
	}
	return status;
}

static bool phone_was_never_reached(const char *archive, off_t size)
{
	struct pipeline decode = { 0 };
	struct words *words = pipeline_add(&decode);
	struct buf text = { 0 };
	size_t records = 0;
	words_add(words, "kdt-decode");
	words_add(words, "--");
	words_add(words, archive);
	if (size <= UNREACHED_MAX_BYTES)
		pipeline_gather(&decode, (struct streams){ STDIN_FILENO, -1, -1 }, &text);
	for (size_t i = 0; i < text.size; i++)
		records += text.data[i] == '{' && (i == 0 || text.data[i - 1] == '\n');
	buf_free(&text);
	pipeline_free(&decode);
	return records == 2;
}

/* `before` is its size before the run, or -1 if it did not exist. */
static void tell_of_archive(const char *archive, off_t before, int status)
{
	struct stat after;
	if (stat(archive, &after) != 0 || after.st_size == 0 || after.st_size == before)
		return;
	if (before >= 0) {
		complain(STATUS_DONE, "the capture is added to what %s held", archive);
	} else if (status == STATUS_DEVICE && phone_was_never_reached(archive, after.st_size)) {
		unlink(archive);
		return;
	} else {
		complain(STATUS_DONE, "the capture is kept in %s", archive);
	}
	if (status == STATUS_DEVICE)
		complain(STATUS_DONE, "it failed, so no verdict on that file can pass; for one, "
		                      "record into a new file");
}

static int run(const struct plan *plan)
{
	const char *archive = plan->archive.data;
	struct stat info;
	off_t before = -1;
	if (archive && (stat(archive, &info) == 0 || lstat(archive, &info) == 0))
		before = info.st_size;
	int status = check_options(plan);
	if (status != STATUS_DONE)
		return status;
	status = pipeline_run(&plan->pipeline, STANDARD_STREAMS);
	if (archive)
		tell_of_archive(archive, before, status);
	return status;
}

static int obey(struct plan *plan)
{
	struct request *request = plan->request;
	const struct command *command = command_named(request->command);
	if (request->operands.count < command->least || request->operands.count > command->most)
		cli_wrong("%s takes %s", command->name, command->operands);
	request->records = command->records;
	bool dry_run = request_take(request, "dry-run") != NULL;
	command->plan(plan);
	request_check_used(request);
	if (!dry_run)
		return run(plan);
	struct buf text = { 0 };
	pipeline_format(&plan->pipeline, &text);
	out_printf("%s\n", text.data);
	buf_free(&text);
	return STATUS_DONE;
}

int main(int argc, char *argv[])
{
	struct request request;
	struct plan plan = { .request = &request };
	int status = STATUS_DONE;
	cli_setup("kdt");
	pipeline_setup(argv[0]);
	request_read(&request, argc, argv);
	if (request_find(&request, "version"))
		out_printf("kdt %s\n", KDT_VERSION);
	else if (request_find(&request, "help"))
		print_help(&plan);
	else
		status = obey(&plan);
	plan_free(&plan);
	request_free(&request);
	return worse_status(status, out_finish());
}
