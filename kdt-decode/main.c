/* kdt-decode: turn a capture, or a binary file, into typed records. */
#include <getopt.h>
#include <stdlib.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "kdt-decode/folder.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/output/names.h"
#include "kdt-decode/output/reject.h"
#include "kdt-decode/records.h"

enum {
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

struct program {
	struct joiner joiner; /* first, so that a program serves as its context */
	struct decoder decoder;
	struct classes classes;
	struct map names;
	struct archive archive;
	const struct format *format; /* of the file in hand */
	const char *source;
	bool bare;
};

static bool probe(void *context, struct reader *reader)
{
	struct program *self = context;
	self->format = self->bare ? &bare_format : format_of(reader);
	return self->format != NULL;
}

static void on_binary(void *context, struct reader *reader)
{
	struct program *self = context;
	joiner_finish(&self->joiner);
	self->archive.binary = true;
	self->format->read(&(struct file){ &self->decoder, reader, &self->archive, self->source });
}

static bool is_packed(void *context, struct reader *packed)
{
	struct program *self = context;
	bool is_archive = archive_open(&self->archive, packed, status_place.file);
	self->archive.binary = self->bare;
	return is_archive;
}

static size_t unpack(void *context, struct reader *packed, char *to, size_t capacity)
{
	return archive_read(&((struct program *)context)->archive, packed, to, capacity);
}

static void on_folder(void *context, const char *path)
{
	struct program *self = context;
	struct writer writer = self->decoder.writer;
	joiner_finish(&self->joiner);
	writer.fixed = (struct timebase){ 0 }; /* a bundle's times are nanoseconds already */
	folder_decode_bundle(&writer, path);
}

/* What a broken capture leaves unfinished is part of that fault, and no other. */
static void before_end(void *context, const struct record *end)
{
	(void)context;
	reject_quietly = record_breaks_capture(end);
}

static void on_end(void *context, const struct record *end)
{
	(void)context;
	(void)end;
	reject_quietly = false;
}

static void read_options(struct program *self, struct filter *filter, int argc, char *argv[])
{
	struct writer *writer = &self->decoder.writer;
	bool no_stacks = false;
	for (int key; (key = filter_option(filter, &cli, argc, argv)) != -1;) {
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
		self->bare |= key == KEY_BARE;
		no_stacks |= key == KEY_NO_STACKS;
		writer->no_continuity |= key == KEY_NO_CONTINUITY;
	}
	if (no_stacks) {
		classes_drop_stacks(&self->classes, writer->classes == NULL);
		writer->classes = &self->classes;
	}
	if (writer->names)
		names_add_built_in(&self->names);
	writer->fixed = filter->capture.timebase;
}

int main(int argc, char *argv[])
{
	struct program self = { .joiner.decoder = &self.decoder };
	struct filter filter = {
		.context = &self,
		.on[RECORD_CAPTURE] = records_capture,
		.on[RECORD_CLOCK] = records_clock,
		.on[RECORD_RAW] = records_raw,
		.on[RECORD_DROP] = records_drop,
		.on[RECORD_WINDOW] = records_window,
		.on[RECORD_REJECTED] = records_rejected,
		.on[RECORD_GAP] = records_gap,
		.on[RECORD_END] = on_end,
		.before_end = before_end,
		.on_any = records_pass,
		.event = records_event,
		.finish = records_finish,
		.binary = { .probe = probe,
		            .file = on_binary,
		            .folder = on_folder,
		            .is_packed = is_packed,
		            .unpack = unpack },
		.passing = PASS_NOTHING,
	};
	read_options(&self, &filter, argc, argv);
	decoder_start(&self.decoder);
	struct path_list files = { 0 };
	for (int i = optind; i < argc; i++)
		path_list_expand(&files, argv[i]);
	filter_run(&filter, (int)files.count, files.paths);
	path_list_free(&files);
	map_clear(&self.names, free);
	archive_free(&self.archive);
	return out_finish();
}
