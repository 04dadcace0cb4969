/*
 * tap_bulk BYTES: through the simulated phone's tunnel, sends all of stdin, and only then copies
 * that many bytes to stdout. Tells on stderr how many seconds the copying took.
 */
#include <signal.h>
#include <stdio.h>

#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "kdt-tap/connect/link.h"

enum {
	PIECE = 64 << 10,
	PATIENCE = 60,
};

static bool upload(struct stream *stream, struct fault *fault)
{
	static char piece[PIECE];
	while (!feof(stdin) && !ferror(stdin)) {
		size_t size = fread(piece, 1, sizeof piece, stdin);
		if (!stream->write(stream, piece, size, deadline_in(PATIENCE), fault))
			return false;
	}
	return true;
}

static bool download(struct phone_link *link, struct stream *stream, uint64_t left,
                     struct fault *fault)
{
	double began = monotonic_seconds();
	while (left > 0) {
		size_t size = left < PIECE ? (size_t)left : PIECE;
		char *to = out_reserve(size);
		tunnel_tend(&link->tunnel);
		if (!stream_read_all(stream, to, size, deadline_in(PATIENCE), fault))
			return false;
		out_commit(to + size);
		left -= size;
	}
	fprintf(stderr, "%.6f\n", monotonic_seconds() - began);
	return true;
}

int main(int argc, char *argv[])
{
	uint64_t size;
	if (argc != 2 || !parse_u64(argv[1], 10, &size))
		return STATUS_USAGE;
	signal(SIGPIPE, SIG_IGN);
	struct fault fault = { 0 };
	struct phone_link link;
	struct stream *stream = link_open(&link, &(struct route){ 0 }, &fault);
	if (!stream || !upload(stream, &fault) || !download(&link, stream, size, &fault))
		complain(STATUS_DEVICE, "%s", fault.message);
	stream_close(stream);
	link_close(&link);
	return out_finish();
}
