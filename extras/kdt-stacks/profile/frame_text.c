#include "extras/kdt-stacks/profile/frame_text.h"

#include "common/base/alloc.h"
#include "common/base/hex.h"
#include "common/base/text.h"
#include "common/ndjson/number.h"

enum {
	MAX_CACHED_BYTES = 512 /* long names would multiply the table's size */
};

void buf_add_quoted(struct buf *to, const char *text)
{
	if (text && *text)
		text_quote(to, text, strlen(text));
	else
		buf_add_literal(to, "null");
}

void buf_add_count(struct buf *to, uint64_t value)
{
	char digits[NUMBER_CAPACITY];
	buf_add(to, digits, (size_t)(number_count(digits, value) - digits));
}

static void add_hex(struct buf *to, uint64_t value)
{
	char digits[16];
	size_t zeros = (size_t)__builtin_clzll(value | 1) / 4;
	hex_put(digits, value);
	buf_add(to, digits + zeros, sizeof digits - zeros);
}

static void add_place(struct buf *to, const struct frame *frame)
{
	const struct loaded *image = frame->image;
	buf_add_literal(to, "{\"address\":\"0x");
	add_hex(to, frame->address);
	if (image == NULL) {
		buf_add_literal(to, "\",\"image\":null,\"uuid\":null,\"offset\":null");
		return;
	}
	buf_add_literal(to, "\",\"image\":");
	buf_add_quoted(to, image->name);
	buf_add_literal(to, ",\"uuid\":\"");
	buf_add(to, image->uuid_text, UUID_TEXT_CAPACITY - 1);
	buf_add_literal(to, "\",\"offset\":\"0x");
	add_hex(to, frame->address - image->address);
	buf_add_literal(to, "\"");
}

static void add_unnamed(struct buf *to, const struct frame *frame)
{
	buf_add_quoted(to, frame->image->name);
	to->size--; /* the closing quote */
	buf_add_literal(to, "+0x");
	add_hex(to, frame->location->start);
	buf_add_literal(to, "\"");
}

/* Two symbols may be one name once demangled, as a C++ constructor's are. */
static void add_aliases(struct buf *to, const struct location *location, const struct name *name)
{
	size_t count = 0;
	for (size_t i = 0; i < location->alias_count; i++) {
		const char *alias = location->aliases[i]->quoted;
		bool repeats = strcmp(alias, name->quoted) == 0;
		for (size_t before = 0; before < i; before++)
			repeats |= strcmp(alias, location->aliases[before]->quoted) == 0;
		if (repeats)
			continue;
		buf_add_text(to, count++ ? "," : ",\"aliases\":[");
		buf_add_text(to, alias);
	}
	buf_add(to, "]", count > 0);
}

static void add_site(struct buf *to, const struct frame *frame, struct site site, bool inlined)
{
	bool unnamed = frame->location && !inlined && site.function == NULL;
	add_place(to, frame);
	buf_add_literal(to, ",\"function\":");
	if (unnamed)
		add_unnamed(to, frame);
	else
		buf_add_text(to, site.function ? site.function->quoted : "null");
	buf_add_literal(to, ",\"file\":");
	buf_add_text(to, site.file ? site.file->quoted : "null");
	buf_add_literal(to, ",\"line\":");
	if (site.line)
		buf_add_count(to, site.line);
	else
		buf_add_literal(to, "null");
	buf_add_text(to, inlined ? ",\"inlined\":true" : ",\"inlined\":false");
	buf_add_text(to, unnamed ? ",\"unnamed\":true" : ",\"unnamed\":false");
	buf_add_text(to, frame->image == NULL                 ? ",\"system\":null"
	                 : frame->image->owner == CODE_SYSTEM ? ",\"system\":true"
	                                                      : ",\"system\":false");
	if (site.function && !inlined)
		add_aliases(to, frame->location, site.function);
	buf_add_literal(to, "}");
}

void frame_format(struct buf *to, struct frame *frame)
{
	if (frame->text) {
		buf_add(to, frame->text, frame->text_size);
		return;
	}
	const struct location *location = frame->location;
	size_t start = to->size, count = location ? location->count : 1;
	for (size_t i = 0; i < count; i++) {
		buf_add(to, ",", i > 0);
		add_site(to, frame, location ? location->sites[i] : (struct site){ 0 },
		         i < count - 1);
	}
	frame->text_size = to->size - start;
	if (frame->text_size <= MAX_CACHED_BYTES)
		frame->text = memcpy(xmalloc(frame->text_size), to->data + start, frame->text_size);
}
