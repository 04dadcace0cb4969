#include "common/cli/input.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/apple/magic.h"
#include "common/base/out.h"
#include "common/base/text.h"
#include "common/schema/parse.h"

/* The first LF or CR. In blocks, so that the kind that a file lacks costs no long search. */
static char *line_end(char *text, const char *end)
{
	while (text < end) {
		size_t size = end - text < 4096 ? (size_t)(end - text) : 4096;
		char *lf = memchr(text, '\n', size);
		char *cr = memchr(text, '\r', lf ? (size_t)(lf - text) : size);
		if (cr || lf)
			return cr ? cr : lf;
		text += size;
	}
	return NULL;
}

/* Reads until a whole line is there. NULL at the end of input, or if the line is too long. */
static char *await_line(struct reader *reader)
{
	size_t searched = 0;
	do {
		char *end = line_end(reader->at + searched, reader->end);
		if (end)
			return end;
		searched = reader_size(reader);
	} while (searched <= RECORD_MAX_BYTES && reader_more(reader));
	return NULL;
}

static char *skip_line(struct reader *reader)
{
	char *end;
	while ((end = line_end(reader->at, reader->end)) == NULL) {
		reader->at = reader->end;
		if (!reader_more(reader))
			break;
	}
	return end;
}

/* Takes the next line by the slow path. Returns its last byte, or 0 at the end of input. */
static char take_line(struct parser *parser, struct reader *reader, char *end)
{
	size_t size = (size_t)((end ? end : reader->end) - reader->at);
	if (size || end)
		status_place.line++;
	/* A damaged line that has its line end was not cut. */
	parser->integrity.ends_damaged = false;
	if (size > RECORD_MAX_BYTES) {
		parser_abandon(parser);
		integrity_damage(&parser->integrity, "the line is longer than 16 MiB", "", 0);
		end = skip_line(reader);
	} else if (end || !reader->stopped) {
		parser_line(parser, reader->at, size);
	}
	if (end == NULL)
		return '\0';
	reader->at = end + 1;
	return *end;
}

static void read_lines(struct parser *parser, struct reader *reader)
{
	for (char last = '\n'; last;) {
		char *end = await_line(reader);
		const char *rest = parser_events(parser, reader->at);
		if (last == '\r' && *reader->at == '\n')
			rest++;
		if (rest == reader->at) {
			last = take_line(parser, reader, end);
		} else {
			reader->at += rest - reader->at;
			last = '\n';
		}
	}
	if (!reader->stopped)
		parser_abandon(parser);
}

static bool looks_binary(const struct reader *reader)
{
	/* A lone NUL stands for an archive that was cut in its first frame. */
	if (reader->packed && reader_size(reader) == 1)
		return false;
	for (size_t i = 0; i < reader_size(reader) && i < MAGIC_SIZE; i++) {
		unsigned char c = (unsigned char)reader->at[i];
		if (c == '{' || c == '\n')
			return false;
		if (c < ' ' && c != '\t' && c != '\r')
			return true;
	}
	return false;
}

static void await_magic(struct reader *reader)
{
	while (reader_size(reader) < MAGIC_SIZE && *reader->at != '{' && reader_more(reader))
		continue;
}

static void read_plain(const struct input *input, struct parser *parser, struct reader *reader)
{
	struct integrity *integrity = &parser->integrity;
	const char *advice = "this is neither JSON nor a kdebug file of version 1, 2 or 3";
	await_magic(reader);
	reader->at += text_bom_size(reader->at, reader_size(reader));
	await_magic(reader);
	enum magic magic = magic_of(reader->at, reader_size(reader), &advice);
	if (input->binary.file && input->binary.probe(input->context, reader)) {
		integrity_close_capture(integrity, false);
		input->binary.file(input->context, reader);
		return;
	}
	/* Apple's containers end their magic number alike. Other bytes may be damage in text. */
	bool container = magic || le32(reader->at) >> 16 == 0x55aa;
	if (magic) {
		complain(STATUS_INPUT, "%s", advice);
	} else if (container || looks_binary(reader)) {
		complain(STATUS_INPUT, "offset 0: unknown magic number 0x%08x; %s",
		         (unsigned)le32(reader->at), advice);
		integrity->quiet = !container;
	}
	if (container) {
		integrity->ends_damaged = integrity->unreadable = true;
		return;
	}
	integrity->piped = reader->piped;
	read_lines(parser, reader);
	/* An empty file is a capture that never began. */
	integrity->ends_damaged |= integrity->decoder && reader->total == 0;
}

static void read_file(const struct input *input, struct parser *parser, struct reader *reader)
{
	struct reader plain;
	reader->idle = input->idle;
	reader->context = input->context;
	await_magic(reader);
	if (input->binary.is_packed && input->binary.is_packed(input->context, reader)) {
		reader_open_packed(&plain, reader, input->binary.unpack);
		read_plain(input, parser, &plain);
		reader_close(&plain);
	} else {
		read_plain(input, parser, reader);
	}
}

/* Returns whether a signal ended it. */
static bool read_path(const struct input *input, struct parser *parser, const char *path)
{
	struct reader reader;
	struct stat info;
	bool is_stdin = strcmp(path, "-") == 0;
	status_place = (struct place){ is_stdin ? "stdin" : path, 0 };
	if (input->binary.folder && !is_stdin && stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
		integrity_close_capture(&parser->integrity, false);
		input->binary.folder(input->context, path);
		return false;
	}
	if (!reader_open(&reader, path)) {
		parser->integrity.ends_damaged = parser->integrity.unreadable = true;
		return false;
	}
	reader.shows_progress = input->shows_progress && isatty(STDERR_FILENO);
	read_file(input, parser, &reader);
	parser->integrity.ends_damaged |= reader.failed;
	parser->integrity.unreadable |= reader.failed;
	reader_close(&reader);
	return reader.stopped;
}

void input_run(const struct input *input, int count, char *const paths[])
{
	struct parser parser = { .integrity = { input->sink,
		                                .decoder = input->binary.file != NULL } };
	bool stopped = false;
	out_widen_pipe(STDOUT_FILENO);
	for (int i = 0; i < (count ? count : 1) && !stopped; i++) {
		stopped = read_path(input, &parser, count ? paths[i] : "-");
		if (parser.integrity.ends_damaged && !stopped)
			integrity_close_capture(&parser.integrity, false);
	}
	integrity_close_capture(&parser.integrity, stopped);
	integrity_finish(&parser.integrity);
	parser_free(&parser);
	status_place.file = NULL;
}
