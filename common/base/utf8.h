/* Characters of UTF-8. Nothing here allocates, so an error message can use it. */
#ifndef KDT_UTF8_H
#define KDT_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool text_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

/* The length of the valid UTF-8 character at s, which goes to *code; 0 if there is none. */
size_t text_char(const char *s, size_t size, uint32_t *code);

/* The size of s without a last character that a fixed-size field has cut in two. */
size_t text_whole(const char *s, size_t size);

/* Copies s for a terminal: control characters and stray bytes become \xNN or \uNNNN. */
void text_visible(char *to, size_t capacity, const char *s, size_t size);

#endif
