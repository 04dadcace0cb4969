#include "extras/kdt-stacks/profile/frame_text.h"

#include "common/base/hex.h"
#include "common/base/text.h"
#include "common/ndjson/number.h"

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
	struct loaded *image = frame->image;
	buf_add_literal(to, "{\"address\":\"0x");
	add_hex(to, frame->address);
	if (image == NULL) {
		buf_add_literal(to,
		                "\",\"image\":null,\"uuid\":null,\"offset\":null,\"function\":");
		return;
	}
	if (image->members.size == 0) {
		buf_add_literal(&image->members, "\",\"image\":");
		buf_add_quoted(&image->members, image->name);
		buf_printf(&image->members, ",\"uuid\":\"%s\",\"offset\":\"0x", image->uuid_text);
	}
	buf_add(to, image->members.data, image->members.size);
	add_hex(to, frame->address - image->address);
	buf_add_literal(to, "\",\"function\":");
}

static void add_name(struct buf *to, const struct name *name)
{
	if (name)
		buf_add(to, name->quoted, name->size);
	else
		buf_add_literal(to, "null");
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
	if (unnamed)
		add_unnamed(to, frame);
	else
		add_name(to, site.function);
	buf_add_literal(to, ",\"file\":");
	add_name(to, site.file);
	if (site.line) {
		buf_add_literal(to, ",\"line\":");
		buf_add_count(to, site.line);
	} else {
		buf_add_literal(to, ",\"line\":null");
	}
	buf_add_text(to, inlined   ? ",\"inlined\":true,\"unnamed\":false,\"system\":"
	                 : unnamed ? ",\"inlined\":false,\"unnamed\":true,\"system\":"
	                           : ",\"inlined\":false,\"unnamed\":false,\"system\":");
	buf_add_text(to, frame->image == NULL                 ? "null"
	                 : frame->image->owner == CODE_SYSTEM ? "true"
	                                                      : "false");
	if (site.function && !inlined)
		add_aliases(to, frame->location, site.function);
	buf_add_literal(to, "}");
}

void frame_format(struct buf *to, const struct frame *frame)
{
	const struct location *location = frame->location;
	if (location == NULL)
		add_site(to, frame, (struct site){ 0 }, false);
	for (size_t i = 0; location && i < location->count; i++) {
		if (i > 0)
			buf_add_literal(to, ",");
		add_site(to, frame, location->sites[i], i + 1 < location->count);
	}
}
