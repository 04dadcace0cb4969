/* A whole filter, with the input as its stdin: whatever comes in, what goes out is well formed. */
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

int program_main(int argc, char *argv[]);
int LLVMFuzzerInitialize(int *argc, char ***argv);

/* The size of an input picks one of its program's commands. */
static const char *const commands[] = {
	"kdt-decode",
	"kdt-decode --source kdebug",
	"kdt-decode --class 0x1f,0x2b87 --timebase 125/3",
	"kdt-attrib",
	"kdt-attrib --process Shop --hold 0.01",
	"kdt-phases --why --audit",
	"kdt-phases --why --hold 0 --timebase 125/3",
	"kdt-phases -a com.example.shop",
	"kdt-rate",
	"kdt-rate --pid 812 --exclude-interface en0",
	"kdt-gpu",
	"kdt-life",
	"kdt-life -a com.example.shop",
	"kdt-frames --each",
	"kdt-frames --game --hold 0 --timebase 125/3",
	"kdt-spans",
	"kdt-spans --kind bsd --hold 0 --timebase 125/3",
	"kdt-stacks",
	"kdt-stacks --each --hold 0",
	"kdt-stacks -p --process Shop --timebase 125/3",
	"kdt-stats --trend",
	"kdt-stats --at-most memory.footprint:slope=1 --at-least total:p5=1 --scene a",
	"kdt-stats --compare build=old,new --on total --on cpu.usage:p90 --min-runs 1",
	"kdt-stats --max-ms 200",
	"kdt-stats --compare build=old,new --min-runs 2",
	"kdt-stats --best --strict --by version",
	"kdt-report -f text",
	"kdt-report -f markdown -a",
	"kdt-report -f html",
	"kdt-report -f csv",
	"kdt-report -f perfetto",
	"kdt-report -f folded",
};
static const char *const *own_commands;
static size_t own_count;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = strrchr(**argv, '/') + 1;
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strncmp(commands[i], name, strlen(name)) == 0 && own_count++ == 0)
			own_commands = &commands[i];
	assert(*argc && own_count);
	assert(dup2(fileno(temporary_file()), STDIN_FILENO) == STDIN_FILENO);
	assert(dup2(fileno(temporary_file()), STDOUT_FILENO) == STDOUT_FILENO);
	return 0;
}

static void fill(int fd, const void *bytes, size_t size)
{
	assert(pwrite(fd, bytes, size, 0) == (ssize_t)size);
	assert(ftruncate(fd, (off_t)size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
}

static void run(const char *command)
{
	char *words = xstrdup(command), *argv[16] = { strtok(words, " ") };
	int argc = 1;
	while ((argv[argc] = strtok(NULL, " ")) != NULL)
		argc++;
	optind = 0;
	int status = program_main(argc, argv);
	assert(status != STATUS_USAGE && status != STATUS_OUTPUT);
	free(words);
}

static void check_object(const char *text, size_t size)
{
	json_error_t error;
	json_t *json = parse_object(text, size, &error);
	assert(json_is_object(json));
	json_decref(json);
}

static void check_records(const char *text, const char *end)
{
	struct event_line line;
	for (const char *next; text < end; text = next) {
		if ((next = event_scan(text, &line)) != NULL)
			continue;
		next = memchr(text, '\n', (size_t)(end - text));
		assert(next);
		check_object(text, (size_t)(next++ - text));
	}
}

/* UTF-8, with nothing that a terminal would obey. */
static void check_page(const char *text, const char *end)
{
	for (size_t size; text < end; text += size) {
		uint32_t code = (unsigned char)*text;
		size = code < 0x80 ? 1 : text_char(text, (size_t)(end - text), &code);
		assert(size > 0 && (code >= ' ' || code == '\n' || code == '\r' || code == '\t'));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const char *command = own_commands[size % own_count];
	fill(STDIN_FILENO, bytes, size);
	assert(lseek(STDOUT_FILENO, 0, SEEK_SET) == 0);
	run(command);

	size_t written = (size_t)lseek(STDOUT_FILENO, 0, SEEK_CUR);
	char *output = xcalloc(written + 1 + EVENT_SCAN_SLACK, 1);
	assert(pread(STDOUT_FILENO, output, written, 0) == (ssize_t)written);
	if (strstr(command, "perfetto"))
		check_object(output, written);
	else if (strstr(command, "kdt-report"))
		check_page(output, output + written);
	else
		check_records(output, output + written);
	free(output);
	return 0;
}
