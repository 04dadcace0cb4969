/* XML text, element by element. No I/O. */
#ifndef KDT_DECODE_UNPACK_XML_H
#define KDT_DECODE_UNPACK_XML_H

#include <stdbool.h>

#include "common/base/buf.h"

/* Either may be NULL. The root's depth is 1. */
struct xml_handlers {
	void *context;
	void (*open)(void *context, const char *element, const char **attributes);
	/* `text` is what stands after its last child, or else all that it holds. */
	void (*close)(void *context, const char *element, unsigned depth, const char *text);
	/* May be NULL. A handler sets this to a static text to end the parse with that fault. */
	const char *const *stop;
};

/* Returns NULL, or a static text of the fault. Entities and deep nesting are refused. */
const char *xml_read(const struct buf *xml, const struct xml_handlers *handlers);

/* The same, for a document that comes in pieces. It ends with its root element. */
struct xml_stream *xml_open(const struct xml_handlers *handlers);

/* Returns how many of the bytes are the document's. A size of 0 is the end of input. */
size_t xml_feed(struct xml_stream *stream, const char *bytes, size_t size);

/* Whether the root element has ended, or a fault has come. */
bool xml_is_over(const struct xml_stream *stream);
uint64_t xml_line(const struct xml_stream *stream);

/* Frees it. Returns as xml_read() does. */
const char *xml_close(struct xml_stream *stream);

/* NULL if it is absent. */
const char *xml_attribute(const char **attributes, const char *name);

#endif
