/* XML through expat, with limits. */
#include <expat.h>

#include "kdt-decode/instruments/recording.h"

enum {
	MAX_TOKEN_BYTES = 4 << 20, /* of one tag, comment or text */
	FEED_BYTES = 1 << 16,
};

static void end_event(struct xml *xml)
{
	xml->text.size = 0;
	xml->parsed = (uint64_t)XML_GetCurrentByteIndex(xml->parser) +
	              (uint64_t)XML_GetCurrentByteCount(xml->parser);
	if (xml->why || xml->is_whole)
		XML_StopParser(xml->parser, XML_FALSE);
}

static void stop(struct xml *xml, const char *why)
{
	xml->why = why;
	end_event(xml);
}

static void on_open(void *context, const char *element, const char **attributes)
{
	struct xml *xml = context;
	if (++xml->depth > XML_MAX_DEPTH)
		xml->why = "the XML is nested over 16 deep";
	else if (xml->open)
		xml->open(xml, element, attributes);
	end_event(xml);
}

static void on_close(void *context, const char *element)
{
	struct xml *xml = context;
	if (xml->why)
		return;
	if (xml->close)
		xml->close(xml, element, xml->text.size ? xml->text.data : "");
	xml->is_whole = --xml->depth == 0;
	end_event(xml);
}

static void on_text(void *xml, const char *text, int size)
{
	buf_add(&((struct xml *)xml)->text, text, (size_t)size);
}

/* Entities are declared in an internal subset, and a few lines of them can fill the memory. */
static void on_doctype(void *xml, const char *name, const char *system, const char *public,
                       int has_internal_subset)
{
	(void)name, (void)system, (void)public;
	if (has_internal_subset)
		stop(xml, "the XML has declarations of its own");
}

static void on_skipped(void *xml, const char *name, int is_parameter)
{
	(void)name, (void)is_parameter;
	stop(xml, "the XML uses an entity from another file");
}

const char *xml_read(struct xml *xml, struct reader *reader)
{
	xml->parser = XML_ParserCreate(NULL);
	if (xml->parser == NULL)
		return "out of memory";
	XML_SetUserData(xml->parser, xml);
	XML_SetElementHandler(xml->parser, on_open, on_close);
	XML_SetCharacterDataHandler(xml->parser, on_text);
	XML_SetStartDoctypeDeclHandler(xml->parser, on_doctype);
	XML_SetSkippedEntityHandler(xml->parser, on_skipped);
	for (uint64_t fed = 0; !xml->is_whole && xml->why == NULL;) {
		reader_need(reader, 1);
		size_t size = reader_size(reader) < FEED_BYTES ? reader_size(reader) : FEED_BYTES;
		bool is_sound =
			XML_Parse(xml->parser, reader->at, (int)size, size == 0) == XML_STATUS_OK;
		if (xml->is_whole)
			size = xml->parsed > fed ? (size_t)(xml->parsed - fed) : 0;
		else if (xml->why == NULL && !is_sound)
			xml->why = size ? "the XML is damaged" : "the XML is cut short";
		else if (xml->why == NULL && fed + size - xml->parsed > MAX_TOKEN_BYTES)
			xml->why = "the XML has a tag or a text of over 4 MiB";
		reader->at += size;
		fed += size;
	}
	xml->last_line = xml_line(xml);
	XML_ParserFree(xml->parser);
	xml->parser = NULL;
	buf_free(&xml->text);
	return xml->why;
}

const char *xml_read_bytes(struct xml *xml, const char *bytes, size_t size)
{
	return xml_read(xml,
	                &(struct reader){ (char *)bytes, (char *)bytes + size, .ended = true });
}

uint64_t xml_line(const struct xml *xml)
{
	return xml->parser ? (uint64_t)XML_GetCurrentLineNumber(xml->parser) : xml->last_line;
}

const char *xml_attribute(const char **attributes, const char *name)
{
	for (; attributes[0]; attributes += 2)
		if (strcmp(attributes[0], name) == 0)
			return attributes[1];
	return NULL;
}
