/* kdt-decode: turn a capture, a recording of Instruments or a binary file into typed records. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/kdebug/threads.h"
#include "common/ndjson/field.h"
#include "kdt-decode/folder.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/joiner.h"
#include "kdt-decode/output/debugids.h"
#include "kdt-decode/output/writer.h"

/* The handlers of a capture's records have a struct raw_joiner as their context. */
static struct decoder *decoder_of(void *joiner)
{
	return ((struct raw_joiner *)joiner)->decoder;
}

static void on_capture(void *joiner, const struct record *record)
{
	(void)record;
	((struct raw_joiner *)joiner)->device_net_seq = 0;
	decoder_start(decoder_of(joiner));
}

static void on_clock(void *joiner, const struct record *record)
{
	struct writer *writer = &decoder_of(joiner)->writer;
	json_t *clock = json_copy(record->json);
	uint64_t numer;
	writer->has_clock |= writer->fixed.numer || (field_u64(clock, "numer", &numer) && numer);
	if (writer->fixed.numer) {
		json_object_set_new(clock, "numer", record_u64(writer->fixed.numer));
		json_object_set_new(clock, "denom", record_u64(writer->fixed.denom));
	}
	continuous_clock_note(&decoder_of(joiner)->continuous, clock);
	record_emit(clock);
}

static void on_raw(void *joiner, const struct record *record)
{
	joiner_raw(joiner, record);
}

static void on_drop(void *joiner, const struct record *record)
{
	joiner_drop(joiner, field_text(record->json, "source"));
}

static void on_window(void *joiner, const struct record *record)
{
	struct decoder *decoder = decoder_of(joiner);
	continuous_clock_note(&decoder->continuous, record->json);
	/* Damage has no `drop` to tell of it, and the launch that ends here must know. */
	if (decoder->writer.open_gap && strcmp(decoder->writer.open_gap, "input") == 0)
		writer_end(&decoder->writer);
}

static void on_rejected(void *joiner, const struct record *record)
{
	if (record_is_damage(record))
		joiner_damage(joiner);
}

/* Input that is decoded already brings the gap for its drop. */
static void on_gap(void *joiner, const struct record *record)
{
	if (field_is(record->json, "cause", "host"))
		decoder_of(joiner)->writer.open_gap = NULL;
}

static void on_event(void *joiner, const struct event_line *line, struct owner *owner)
{
	(void)owner;
	writer_line(&decoder_of(joiner)->writer, line);
}

static void finish_capture(void *joiner)
{
	joiner_finish(joiner);
}

/* So that a filter can tell, when a slot's timer ends, whether it has had all of the slot. */
static void pass_with_last_seq(const struct record *record, uint64_t seq)
{
	json_t *json = json_copy(record->json);
	json_object_set_new(json, "lastSeq",
	                    json_pack("{so}", source_name(SOURCE_DEVICE_NET), record_u64(seq)));
	record_emit(json);
}

/* Writes on every record that its handler has not replaced. */
static void pass_on(void *joiner, const struct record *record)
{
	uint64_t seq = ((struct raw_joiner *)joiner)->device_net_seq;
	if (seq && (record->type == RECORD_TICK || record->type == RECORD_END) &&
	    json_object_get(record->json, "lastSeq") == NULL)
		pass_with_last_seq(record, seq);
	else if (record->type != RECORD_RAW && record->type != RECORD_CLOCK)
		record_pass(record);
	/* What follows is another capture, even if its first line is lost. */
	if (record->type == RECORD_END)
		on_capture(joiner, record);
}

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

struct decode_program {
	struct raw_joiner joiner; /* first, so that a program serves as its context */
	struct decoder decoder;
	struct classes classes;
	struct map names;
	struct zstd_file archive;
	const struct format *format; /* of the file in hand */
	const char *source;
	bool bare;
};

static bool probe(void *context, struct reader *reader)
{
	struct decode_program *self = context;
	self->format = self->bare ? &bare_format : format_of(reader);
	return self->format != NULL;
}

static void on_binary(void *context, struct reader *reader)
{
	struct decode_program *self = context;
	joiner_finish(&self->joiner);
	self->archive.binary = true;
	self->format->read(
		&(struct input_file){ &self->decoder, reader, &self->archive, self->source });
}

static bool is_packed(void *context, struct reader *packed)
{
	struct decode_program *self = context;
	bool is_archive = archive_open(&self->archive, packed, status_place.file);
	self->archive.binary = self->bare;
	return is_archive;
}

static size_t unpack(void *context, struct reader *packed, char *to, size_t capacity)
{
	return archive_read(&((struct decode_program *)context)->archive, packed, to, capacity);
}

static void on_folder(void *context, const char *path)
{
	struct decode_program *self = context;
	joiner_finish(&self->joiner);
	folder_decode_bundle(&self->decoder.writer, path);
	decoder_start(&self->decoder);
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

static void read_options(struct decode_program *self, struct filter *filter, int argc, char *argv[])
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
	writer->fixed = filter->capture.timebase;
}

int main(int argc, char *argv[])
{
	struct decode_program self = { .joiner.decoder = &self.decoder };
	struct filter filter = {
		.context = &self,
		.on[RECORD_CAPTURE] = on_capture,
		.on[RECORD_CLOCK] = on_clock,
		.on[RECORD_RAW] = on_raw,
		.on[RECORD_DROP] = on_drop,
		.on[RECORD_WINDOW] = on_window,
		.on[RECORD_REJECTED] = on_rejected,
		.on[RECORD_GAP] = on_gap,
		.on[RECORD_END] = on_end,
		.before_end = before_end,
		.on_any = pass_on,
		.event = on_event,
		.finish = finish_capture,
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
