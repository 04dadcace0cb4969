/* kdt-decode: turn a capture, a recording of Instruments or a binary file into typed records. */
#include <errno.h>
#include <getopt.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"
#include "kdt-decode/format/format.h"

#define BLANKS " \t\r"

enum {
	SUBCLASS_COUNT = 0x10000,
	MAX_CODES_BYTES = 64 << 20,

	KEY_CLASS = CLI_LONG,
	KEY_NO_STACKS,
	KEY_NAMES,
	KEY_CODES,
	KEY_BARE,
	KEY_SOURCE,
	KEY_NO_CONTINUITY,
};

static const struct cli cli = {
	"kdt-decode",
	"[OPTION]... [FILE]...",
	"Turn captures, kdebug files and recordings of Instruments into typed records.",
	(const struct cli_option[]){
		{ KEY_CLASS, "class", "LIST",
	          "keep only these classes or subclasses, such as 0x1f,0x2b87" },
		{ KEY_NO_STACKS, "no-stacks", NULL, "leave out the kdebug records of call stacks" },
		{ KEY_NAMES, "names", NULL, "add the name of each kdebug record" },
		{ KEY_CODES, "codes", "FILE", "take names from a trace.codes file too" },
		{ KEY_BARE, "bare", NULL, "the input is 64-byte records with no header" },
		{ KEY_SOURCE, "source", "SOURCE",
	          "the source that a DTX stream or keyed archive came from" },
		{ KEY_NO_CONTINUITY, "no-continuity", NULL,
	          "do not look for loss in the chain of switches" },
		FILTER_TIMEBASE_OPTION,
		FILTER_PROGRESS_OPTION,
		{ 0 },
	},
};

/* Takes a list such as 0x1f,0x2b87,49. */
static void keep_classes(struct writer *writer, const char *list)
{
	if (writer->classes == NULL)
		writer->classes = xcalloc(SUBCLASS_COUNT, sizeof(bool));
	do {
		char word[8];
		uint64_t number;
		size_t size = strcspn(list, ",");
		bool is_hex = strncasecmp(list, "0x", 2) == 0;
		size_t subclasses = is_hex && size > strlen("0xff") ? 1 : 256;
		snprintf(word, sizeof word, "%.*s", (int)size, list);
		if (size >= sizeof word ||
		    !parse_u64(is_hex ? word + 2 : word, is_hex ? 16 : 10, &number) ||
		    number >= SUBCLASS_COUNT / subclasses)
			cli_wrong("--class %s: give classes such as 0x1f or 31, or subclasses such "
			          "as 0x2b87",
			          optarg);
		memset(writer->classes + number * subclasses, true, subclasses);
		list += size;
	} while (*list++ == ',');
}

static void drop_stacks(struct writer *writer)
{
	if (writer->classes == NULL)
		writer->classes = memset(xmalloc(SUBCLASS_COUNT), true, SUBCLASS_COUNT);
	writer->classes[SUBCLASS_SAMPLE] = false;
	writer->classes[SUBCLASS_SAMPLE_STACK] = false;
	writer->classes[SUBCLASS_SAMPLE_TIMER] = false;
}

/* A line of a trace.codes file is `0xID NAME`, and may have more words. */
static void take_code(struct writer *writer, char *line)
{
	char *rest;
	const char *number = strtok_r(line, BLANKS, &rest);
	uint64_t id;
	if (number == NULL || *number == '#')
		return;
	const char *name = strtok_r(NULL, BLANKS, &rest);
	if (name && strncasecmp(number, "0x", 2) == 0 && parse_u64(number + 2, 16, &id) &&
	    id <= UINT32_MAX)
		writer_name(writer, (uint32_t)id, name);
	else
		complain(STATUS_INPUT, "expected a 0x debugid and a name; skipped");
}

static void read_codes(struct writer *writer, const char *path)
{
	AUTO_FREE struct buf text = { 0 };
	status_place = (struct place){ path, 0 };
	if (!file_read(&text, path, MAX_CODES_BYTES) && errno != ENODATA) {
		complain(STATUS_INPUT, "cannot read it: %s", strerror(errno));
		exit(STATUS_INPUT);
	}
	buf_add_text(&text, "\n");
	for (char *line = text.data, *at = line; at < text.data + text.size; at++) {
		if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
			*at = '\0';
			status_place.line++;
			take_code(writer, line);
			line = at + 1;
		}
	}
	status_place.file = NULL;
}

static void read_options(struct input_file *input, struct filter *filter, int argc, char *argv[])
{
	struct writer *writer = &input->decoder.writer;
	bool no_stacks = false;
	for (int key; (key = filter_option(filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_CLASS)
			keep_classes(writer, optarg);
		else if (key == KEY_CODES)
			read_codes(writer, optarg);
		else if (key == KEY_SOURCE)
			input->source = optarg;
		input->is_bare |= key == KEY_BARE;
		no_stacks |= key == KEY_NO_STACKS;
		writer->has_names |= key == KEY_NAMES || key == KEY_CODES;
		writer->no_continuity |= key == KEY_NO_CONTINUITY;
	}
	if (no_stacks)
		drop_stacks(writer);
	writer->fixed = filter->capture.timebase;
}

static void on_event(void *writer, const struct event_line *line, struct owner *owner)
{
	(void)owner;
	writer_line(writer, line);
}

/* What a broken capture leaves unfinished is part of that fault, and no other. */
static void before_end(void *context, const struct record *end)
{
	(void)context;
	reject_quietly = record_breaks_capture(end);
}

/* Whether there may be both a bundle and an export among them. */
static bool has_folder_and_file(const struct path_list *paths)
{
	struct stat info;
	size_t folders = 0;
	list_foreach(char *, path, paths)
		folders += stat(*path, &info) == 0 && S_ISDIR(info.st_mode);
	return folders > 0 && folders < paths->count;
}

int main(int argc, char *argv[])
{
	struct input_file input = { 0 };
	struct path_list paths = { 0 };
	struct filter filter = {
		.context = &input,
		.on_any = joiner_take,
		.event = on_event,
		.before_end = before_end,
		.finish = joiner_finish,
		.binary = format_input,
		.passing = PASS_NOTHING,
	};
	read_options(&input, &filter, argc, argv);
	input.decoder.writer.capture = &filter.capture;
	decoder_start(&input.decoder);
	for (int i = optind; i < argc; i++)
		path_list_expand(&paths, argv[i]);
	input.decoder.writer.may_meet_export = has_folder_and_file(&paths);
	filter_run(&filter, (int)paths.count, paths.items);
	path_list_free(&paths);
	zstd_free(&input.archive);
	free(input.decoder.sources.items);
	free(input.decoder.writer.classes);
	map_clear(&input.decoder.writer.names, free);
	map_clear(&input.decoder.writer.rows, NULL);
	threads_clear(&input.decoder.writer.threads);
	return out_finish();
}
