#include "kdt-decode/unpack/xml.h"

#include <expat.h>
#include <string.h>

#include "common/base/alloc.h"

enum {
	MAX_DEPTH = 16,
	MAX_TOKEN_BYTES = 4 << 20, /* of one tag, comment or text */
	FEED_BYTES = 1 << 16,
};

struct xml_stream {
	XML_Parser parser;
	const struct xml_handlers *handlers;
	struct buf text;
	unsigned depth;
	const char *why;
	uint64_t fed, parsed; /* bytes; the second is where the latest event ended */
	bool is_whole;
};

static void stop(struct xml_stream *parse, const char *why)
{
	parse->why = why;
	XML_StopParser(parse->parser, XML_FALSE);
}

static void note_event(struct xml_stream *parse)
{
	parse->parsed = (uint64_t)XML_GetCurrentByteIndex(parse->parser) +
	                (uint64_t)XML_GetCurrentByteCount(parse->parser);
	if (parse->handlers->stop && *parse->handlers->stop)
		stop(parse, *parse->handlers->stop);
}

static void on_open(void *context, const char *element, const char **attributes)
{
	struct xml_stream *parse = context;
	parse->text.size = 0;
	if (++parse->depth > MAX_DEPTH)
		stop(parse, "the XML is nested over 16 deep");
	else if (parse->handlers->open)
		parse->handlers->open(parse->handlers->context, element, attributes);
	note_event(parse);
}

static void on_close(void *context, const char *element)
{
	struct xml_stream *parse = context;
	if (parse->why)
		return;
	if (parse->handlers->close)
		parse->handlers->close(parse->handlers->context, element, parse->depth,
		                       parse->text.size ? parse->text.data : "");
	parse->text.size = 0;
	note_event(parse);
	parse->is_whole = --parse->depth == 0;
	if (parse->is_whole)
		XML_StopParser(parse->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int size)
{
	buf_add(&((struct xml_stream *)context)->text, text, (size_t)size);
}

/* Entities are declared in an internal subset, and a few lines of them can fill the memory. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_internal_subset)
{
	(void)name, (void)system, (void)public;
	if (has_internal_subset)
		stop(context, "the XML has declarations of its own");
}

static void on_skipped(void *context, const char *name, int is_parameter)
{
	(void)name, (void)is_parameter;
	stop(context, "the XML uses an entity from another file");
}

struct xml_stream *xml_open(const struct xml_handlers *handlers)
{
	struct xml_stream *parse = xmalloc(sizeof *parse);
	*parse = (struct xml_stream){ .parser = XML_ParserCreate(NULL), .handlers = handlers };
	if (parse->parser == NULL) {
		parse->why = "out of memory";
		return parse;
	}
	XML_SetUserData(parse->parser, parse);
	XML_SetElementHandler(parse->parser, on_open, on_close);
	XML_SetCharacterDataHandler(parse->parser, on_text);
	XML_SetStartDoctypeDeclHandler(parse->parser, on_doctype);
	XML_SetSkippedEntityHandler(parse->parser, on_skipped);
	return parse;
}

size_t xml_feed(struct xml_stream *stream, const char *bytes, size_t size)
{
	uint64_t start = stream->fed;
	size = size < FEED_BYTES ? size : FEED_BYTES;
	stream->fed += size;
	if (XML_Parse(stream->parser, bytes, (int)size, size == 0) != XML_STATUS_OK &&
	    !xml_is_over(stream))
		stream->why = size ? "the XML is damaged" : "the XML is cut short";
	if (stream->is_whole)
		return stream->parsed > start ? (size_t)(stream->parsed - start) : 0;
	if (stream->why == NULL && stream->fed - stream->parsed > MAX_TOKEN_BYTES)
		stream->why = "the XML has a tag or a text of over 4 MiB";
	return size;
}

bool xml_is_over(const struct xml_stream *stream)
{
	return stream->is_whole || stream->why;
}

uint64_t xml_line(const struct xml_stream *stream)
{
	return stream->parser ? (uint64_t)XML_GetCurrentLineNumber(stream->parser) : 0;
}

const char *xml_close(struct xml_stream *stream)
{
	const char *why = stream->why;
	XML_ParserFree(stream->parser);
	buf_free(&stream->text);
	free(stream);
	return why;
}

const char *xml_read(const struct buf *xml, const struct xml_handlers *handlers)
{
	struct xml_stream *stream = xml_open(handlers);
	for (size_t at = 0; !xml_is_over(stream);)
		at += xml_feed(stream, xml->size ? xml->data + at : "", xml->size - at);
	return xml_close(stream);
}

const char *xml_attribute(const char **attributes, const char *name)
{
	for (; attributes[0]; attributes += 2)
		if (strcmp(attributes[0], name) == 0)
			return attributes[1];
	return NULL;
}
