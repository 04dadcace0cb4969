/* Lines of text to records: the part of the input loop that does no I/O. */
#ifndef KDT_PARSE_H
#define KDT_PARSE_H

#include "common/schema/integrity.h"

/* With only `integrity` set up, it has seen nothing. */
struct parser {
	struct integrity integrity;
	struct buf held;     /* the earlier lines of an open object */
	uint64_t first_line; /* where that began */
	size_t depth, values;
	bool skipping; /* in the remains of an object that was reported */
	struct buf scratch;
};

/* Takes the whole kdebug lines at the start of NUL-terminated text, and returns what is left. */
const char *parser_events(struct parser *parser, const char *text);

/*
 * Takes any one line, which is line status_place.line. Its line end or a NUL follows it, and then
 * SCAN_SLACK bytes that can be read.
 */
void parser_line(struct parser *parser, const char *text, size_t size);

/* Reports an object that is still open. */
void parser_abandon(struct parser *parser);

void parser_free(struct parser *parser);

#endif
