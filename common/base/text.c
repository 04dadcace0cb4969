#include "common/base/text.h"

#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* A thread map keeps 19 bytes of a name, of which 3 may go with a cut character. */
enum {
	SHORTEST_CUT_NAME = 16
};

size_t text_bom_size(const char *s, size_t size)
{
	return size >= 3 && memcmp(s, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

void text_quote(struct buf *to, const char *s, size_t size)
{
	size_t plain = 0;
	buf_add(to, "\"", 1);
	for (size_t i = 0; i < size;) {
		uint32_t code = (unsigned char)s[i];
		if (code >= ' ' && code < 0x7f && code != '"' && code != '\\') {
			i++;
			continue;
		}
		size_t n = code < 0x80 ? 1 : text_char(s + i, size - i, &code);
		if (n && !text_is_control(code) && code != '"' && code != '\\') {
			i += n;
			continue;
		}
		buf_add(to, s + plain, i - plain);
		if (n == 0)
			buf_add_text(to, REPLACEMENT);
		else if (code == '\n' || code == '\t')
			buf_add_text(to, code == '\n' ? "\\n" : "\\t");
		else if (text_is_control(code))
			buf_printf(to, "\\u%04x", (unsigned)code);
		else
			buf_printf(to, "\\%c", s[i]);
		i += n ? n : 1;
		plain = i;
	}
	buf_add(to, s + plain, size - plain);
	buf_add(to, "\"", 1);
}

json_t *text_json(const char *s, size_t size)
{
	json_t *string = json_stringn(size ? s : "", size);
	if (string)
		return string;
	AUTO_FREE struct buf mended = { 0 };
	for (size_t i = 0; i < size;) {
		uint32_t code;
		size_t n = text_char(s + i, size - i, &code);
		buf_add(&mended, n ? s + i : REPLACEMENT, n ? n : strlen(REPLACEMENT));
		i += n ? n : 1;
	}
	return json_stringn(mended.data, mended.size);
}

bool text_is_process(const char *name, size_t size, const char *wanted)
{
	size_t whole = strlen(wanted);
	return (size == whole || (size < whole && size >= SHORTEST_CUT_NAME)) &&
	       memcmp(name, wanted, size) == 0;
}

bool text_same_process(const char *a, const char *b)
{
	return text_is_process(a, strlen(a), b) || text_is_process(b, strlen(b), a);
}
