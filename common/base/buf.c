#include "common/base/buf.h"

#include <stdio.h>
#include <string.h>

#include "common/base/bytes.h"

char *buf_reserve(struct buf *buf, size_t more)
{
	buf->data = xgrow(buf->data, &buf->capacity, buf->size + more + 1, 1);
	buf->data[buf->size + more] = '\0';
	return buf->data + buf->size;
}

void buf_add(struct buf *buf, const void *bytes, size_t size)
{
	char *to = buf_reserve(buf, size);
	if (size)
		memcpy(to, bytes, size);
	buf->size += size;
}

void buf_add_text(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	va_list again;
	va_copy(again, args);
	char *to = buf_reserve(buf, 0);
	size_t room = buf->capacity - buf->size;
	int size = vsnprintf(to, room, format, args);
	size_t more = size < 0 ? 0 : (size_t)size;
	to = buf_reserve(buf, more);
	if (more >= room)
		vsnprintf(to, more + 1, format, again);
	buf->size += more;
	va_end(again);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

char *xprintf(const char *format, ...)
{
	struct buf text = { 0 };
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return text.data;
}

void buf_add_le(struct buf *buf, size_t size, uint64_t value)
{
	put_le(buf_reserve(buf, size), size, value);
	buf->size += size;
}

void buf_consume(struct buf *buf, size_t size)
{
	if (size == 0)
		return;
	buf->size -= size;
	memmove(buf->data, buf->data + size, buf->size);
	buf->data[buf->size] = '\0';
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
