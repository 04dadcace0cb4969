#include "common/base/utf8.h"

#include <stdio.h>
#include <string.h>

static size_t announced_length(unsigned char lead)
{
	return lead < 0x80 ? 1 : lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

size_t text_char(const char *s, size_t size, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *p = (const unsigned char *)s;
	size_t n = size && p[0] < 0xf5 ? announced_length(p[0]) : 0;
	if (n == 0 || n > size)
		return 0;
	uint32_t c = n == 1 ? p[0] : p[0] & (0x7fu >> n);
	for (size_t i = 1; i < n; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (p[i] & 0x3fu);
	}
	if (c < least[n] || c > 0x10ffff || (c >= 0xd800 && c < 0xe000))
		return 0;
	*code = c;
	return n;
}

size_t text_whole(const char *s, size_t size)
{
	for (size_t back = 1; back <= 3 && back <= size; back++) {
		unsigned char c = (unsigned char)s[size - back];
		if ((c & 0xc0) != 0x80)
			return announced_length(c) > back ? size - back : size;
	}
	return size;
}

/* These reorder or break the rest of a line. */
static bool moves_text(uint32_t code)
{
	return code == 0x061c || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void text_visible(char *to, size_t capacity, const char *s, size_t size)
{
	size_t used = 0;
	for (size_t i = 0; i < size;) {
		char piece[16];
		uint32_t code = 0;
		size_t n = text_char(s + i, size - i, &code);
		if (n <= 1 && text_is_control(code))
			snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)s[i]);
		else if (text_is_control(code) || moves_text(code))
			snprintf(piece, sizeof piece, "\\u%04x", (unsigned)code);
		else
			snprintf(piece, sizeof piece, "%.*s", (int)n, s + i);
		size_t length = strlen(piece);
		if (used + length >= capacity)
			break;
		memcpy(to + used, piece, length);
		used += length;
		i += n ? n : 1;
	}
	to[used] = '\0';
}
