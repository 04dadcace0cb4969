/* kdt-decode: turn a capture, or a binary file, into typed records. */
#include <getopt.h>
#include <stdlib.h>

#include "common/cli.h"
#include "common/input.h"
#include "common/out.h"
#include "kdt-decode/file.h"
#include "kdt-decode/names.h"
#include "kdt-decode/raw.h"

enum {
	KEY_CLASS = CLI_LONG,
	KEY_NAMES,
	KEY_CODES,
	KEY_BARE,
	KEY_SOURCE,
	KEY_TIMEBASE
};

static const struct cli cli = {
	"kdt-decode",
	"[OPTION]... [FILE]...",
	"Turn the output of kdt-tap, or binary kdebug files, into typed records.",
	(const struct cli_option[]){
		{ KEY_CLASS, "class", "LIST",
	          "keep only these classes or subclasses, such as 0x1f,0x2b87" },
		{ KEY_NAMES, "names", NULL, "add the name of each kdebug record" },
		{ KEY_CODES, "codes", "FILE", "take names from a trace.codes file too" },
		{ KEY_BARE, "bare", NULL, "the input is 64-byte records with no header" },
		{ KEY_SOURCE, "source", "SOURCE",
	          "the source that a DTX or archive file came from" },
		CAPTURE_TIMEBASE_OPTION(KEY_TIMEBASE),
		{ 0 },
	},
};

struct program {
	struct joiner joiner; /* first, so that a program serves as its context */
	struct decoder decoder;
	struct classes classes;
	struct map names;
	const char *source;
	bool bare;
};

static void on_binary(void *context, struct reader *reader, enum magic magic)
{
	struct program *self = context;
	joiner_finish(&self->joiner);
	file_decode(&self->decoder, reader, self->bare ? MAGIC_NONE : magic, self->source);
}

static void read_options(struct program *self, int argc, char *argv[])
{
	struct writer *writer = &self->decoder.writer;
	struct capture fixed = { 0 };
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		if (key == KEY_CLASS && !classes_add(&self->classes, optarg))
			cli_wrong("--class %s: give classes such as 0x1f or 31, or subclasses such "
			          "as 0x2b87",
			          optarg);
		if (key == KEY_CLASS)
			writer->classes = &self->classes;
		if (key == KEY_CODES && !names_load(&self->names, optarg))
			exit(STATUS_INPUT);
		if (key == KEY_NAMES || key == KEY_CODES)
			writer->names = &self->names;
		if (key == KEY_SOURCE)
			self->source = optarg;
		if (key == KEY_TIMEBASE)
			capture_fix_timebase(&fixed, optarg);
		self->bare |= key == KEY_BARE;
	}
	if (writer->names)
		names_add_built_in(&self->names);
	writer->fixed = fixed.timebase;
}

int main(int argc, char *argv[])
{
	struct program self = { .joiner.decoder = &self.decoder };
	read_options(&self, argc, argv);
	decoder_start(&self.decoder);
	struct input input = {
		.sink = { &self, joiner_event, joiner_record },
		.binary = on_binary,
		.all_binary = self.bare,
	};
	input_run(&input, argc - optind, argv + optind);
	joiner_finish(&self.joiner);
	map_clear(&self.names, free);
	return out_finish();
}
