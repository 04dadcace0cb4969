#include "common/schema/event.h"

#include <string.h>

#include "common/base/hex.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan_string.h"

void event_name(const struct event *event, char name[EVENT_NAME_CAPACITY])
{
	for (size_t i = 0; i < 4; i++)
		put_le(name + 8 * i, 8, event->args[i]);
	name[text_whole(name, strnlen(name, EVENT_NAME_CAPACITY - 1))] = '\0';
}

static bool hex_or_number(const json_t *value, uint64_t *result)
{
	const char *text = json_string_value(value);
	if (text == NULL)
		return value_u64(value, result);
	return text[0] == '0' && (text[1] | 0x20) == 'x' && parse_u64(text + 2, 16, result);
}

const char *event_from_json(const json_t *json, struct event *event)
{
	const json_t *args = json_object_get(json, "args");
	uint64_t cpu, id;
	if (!field_u64(json, "ticks", &event->ticks))
		return "ticks";
	if (!field_u64(json, "tid", &event->tid))
		return "tid";
	if (!field_u64(json, "cpu", &cpu) || cpu > UINT32_MAX)
		return "cpu";
	if (!hex_or_number(json_object_get(json, "id"), &id) || id > UINT32_MAX)
		return "id";
	event->cpu = (uint32_t)cpu;
	event->id = (uint32_t)id;
	for (size_t i = 0; i < 4; i++)
		if (!hex_or_number(json_array_get(args, i), &event->args[i]))
			return "args";
	return NULL;
}

/* The fast path out. Stores have fixed sizes and may overshoot; the next one covers the excess. */

#define PUT(to, literal) ((char *)memcpy(to, literal, sizeof(literal) - 1) + sizeof(literal) - 1)
#define ZEROS UINT64_C(0x3030303030303030)

/* Eight decimal digits of a number under 10^8, one a byte, the first in the lowest. */
HOT uint64_t eight_digits(uint32_t number)
{
	uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007fu;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fu;
	return tens | (twos - tens * 10) << 8;
}

HOT void store(char *to, uint64_t digits)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	digits = __builtin_bswap64(digits);
#endif
	digits |= ZEROS;
	memcpy(to, &digits, 8);
}

/* A number under 10^8, with no leading zeros. */
HOT char *put_short(char *to, uint32_t number)
{
	uint64_t digits = eight_digits(number);
	int zero_bits = __builtin_ctzll(digits | UINT64_C(1) << 56) & ~7;
	store(to, digits >> zero_bits);
	return to + 8 - zero_bits / 8;
}

HOT char *put_eight(char *to, uint64_t number)
{
	store(to, eight_digits((uint32_t)(number % 100000000)));
	return to + 8;
}

static char *put_quoted(char *to, uint64_t number)
{
	uint64_t high = number / 100000000;
	*to++ = '"';
	if (high < 100000000)
		to = put_short(to, (uint32_t)high);
	else
		to = put_eight(put_short(to, (uint32_t)(high / 100000000)), high);
	return PUT(put_eight(to, number), "\"");
}

HOT char *put_number(char *to, uint64_t number)
{
	if (number < 100000000)
		return put_short(to, (uint32_t)number);
	if (number < EXACT_LIMIT)
		return put_eight(put_short(to, (uint32_t)(number / 100000000)), number);
	return put_quoted(to, number);
}

HOT char *put_hex(char *to, uint64_t number)
{
	int zero_bits = __builtin_clzll(number | 1) & ~3;
	hex_put(to, number << zero_bits);
	return to + 16 - zero_bits / 4;
}

char *event_format(char *to, const struct event *event)
{
	to = put_number(PUT(to, "{\"type\":\"kdebug\",\"ticks\":"), event->ticks);
	to = put_number(PUT(to, ",\"tid\":"), event->tid);
	to = PUT(to, ",\"cpu\":");
	if (event->cpu < 10)
		*to++ = (char)('0' + event->cpu);
	else
		to = put_number(to, event->cpu);
	to = PUT(to, ",\"id\":\"0x");
	hex_put(to, (uint64_t)event->id << 32);
	to = put_short(PUT(to + 8, "\",\"code\":"), (event->id >> 2) & 0x3fff);
	to = PUT(to, ",\"func\":");
	*to++ = (char)('0' + (event->id & 3));
	to = put_hex(PUT(to, ",\"args\":[\"0x"), event->args[0]);
	to = put_hex(PUT(to, "\",\"0x"), event->args[1]);
	to = put_hex(PUT(to, "\",\"0x"), event->args[2]);
	to = put_hex(PUT(to, "\",\"0x"), event->args[3]);
	return PUT(to, "\"]");
}

/*
 * The fast path in. It takes only lines that jansson would read the same way, and checks every
 * byte of them. Each step moves *at past what it took.
 */

#define TAKE(at, literal) take(at, literal, sizeof(literal) - 1)
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

HOT bool take(const char **at, const char *literal, size_t size)
{
	/* A word at a time: gcc would call memcmp for the later literals of a line. */
	const char *text = *at;
	uint64_t differ = 0;
	if (size < 4) {
		for (size_t i = 0; i < size; i++)
			differ |= text[i] != literal[i];
	} else if (size < 8) {
		differ = (le32(text) ^ le32(literal)) |
		         (le32(text + size - 4) ^ le32(literal + size - 4));
	} else {
		for (size_t i = 0; i + 8 < size; i += 8)
			differ |= le64(text + i) ^ le64(literal + i);
		differ |= le64(text + size - 8) ^ le64(literal + size - 8);
	}
	if (__builtin_expect(differ != 0, 0))
		return false;
	*at += size;
	return true;
}

/* Up to 8 digits at once. Returns how many. */
HOT unsigned read_digits(const char *text, uint64_t *value)
{
	uint64_t digits = le64(text) ^ EACH_BYTE('0');
	uint64_t others = ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
	unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
	digits = count ? digits << (64 - 8 * count) : 0;
	digits = (digits * 2561 >> 8) & 0x00ff00ff00ff00ffu;
	digits = (digits * 6553601 >> 16) & 0x0000ffff0000ffffu;
	*value = digits * 42949672960001u >> 32;
	return count;
}

/* A JSON integer of up to 16 digits. What follows is for the caller to check. */
HOT bool number(const char **at, uint64_t *value)
{
	static const uint32_t powers[] = { 1,      10,      100,      1000,     10000,
		                           100000, 1000000, 10000000, 100000000 };
	const char *text = *at;
	unsigned count = read_digits(text, value);
	if (count == 8) {
		uint64_t low;
		unsigned more = read_digits(text + 8, &low);
		*value = *value * powers[more] + low;
		count += more;
	}
	*at += count;
	return (text[0] >= '1' && text[0] <= '9') || count == 1;
}

HOT bool small_number(const char **at, uint64_t *value)
{
	const char *text = *at;
	if (text[1] != ',')
		return number(at, value) && *value <= INT32_MAX;
	*value = (unsigned char)text[0] - (uint64_t)'0';
	*at += 1;
	return *value < 10;
}

HOT bool hex(const char **at, uint64_t *value)
{
	size_t count = hex_get(*at, value);
	*at += count;
	return count > 0;
}

HOT bool args(const char **at, uint64_t values[4])
{
#if defined(__SSE2__)
	const char *first = *at;
	uint64_t commas = comma_bits(first); /* three arguments take at most 63 bytes */
#endif
	for (size_t i = 0; i < 3; i++) {
		if (!hex(at, &values[i]) || !TAKE(at, "\",\"0x"))
			return false;
#if defined(__SSE2__)
		/* The same place, found without the digits, so the CPU reads all four at once. */
		*at = first + __builtin_ctzll(commas) + sizeof ",\"0x" - 1;
		commas &= commas - 1;
#endif
	}
	return hex(at, &values[3]) && TAKE(at, "\"]");
}

/* The rest of a string that has no escapes, closing quote included. */
HOT bool plain_string(const char **at)
{
	const char *text;
	for (text = plain_end(*at); *text != '"'; text = plain_end(text)) {
		uint32_t code;
		size_t size = text_char(text, 4, &code);
		if (size < 2)
			return false;
		text += size;
	}
	*at = text + 1;
	return true;
}

HOT bool fields(const char **at, struct event *event)
{
	uint64_t cpu, id, derived;
	if (!(TAKE(at, "{\"type\":\"kdebug\",\"ticks\":") && number(at, &event->ticks) &&
	      TAKE(at, ",\"tid\":") && number(at, &event->tid) && TAKE(at, ",\"cpu\":") &&
	      small_number(at, &cpu) && TAKE(at, ",\"id\":\"0x") && hex_get(*at, &id) == 8))
		return false;
	*at += 8;
	event->cpu = (uint32_t)cpu;
	event->id = (uint32_t)id;
	return TAKE(at, "\",\"code\":") && number(at, &derived) && TAKE(at, ",\"func\":") &&
	       small_number(at, &derived) && TAKE(at, ",\"args\":[\"0x") && args(at, event->args);
}

HOT bool name(const char **at)
{
	return TAKE(at, "\"") ? plain_string(at) : TAKE(at, "null");
}

HOT bool owner(const char **at, struct event_line *line)
{
	uint64_t pid;
	if (TAKE(at, "null"))
		return TAKE(at, ",\"process\":null");
	if (!number(at, &pid) || pid > INT32_MAX || !TAKE(at, ",\"process\":"))
		return false;
	line->pid = (int32_t)pid;
	if (!TAKE(at, "\""))
		return TAKE(at, "null");
	line->process = *at;
	if (!plain_string(at))
		return false;
	line->process_size = (size_t)(*at - line->process) - 1;
	return true;
}

const char *event_scan(const char *text, struct event_line *line)
{
	const char *at = text;
	if (!fields(&at, &line->event) || (TAKE(&at, ",\"name\":") && !name(&at)))
		return NULL;
	line->text = text;
	line->body_size = (size_t)(at - text);
	line->pid = NO_PID;
	line->process = NULL;
	line->process_size = 0;
	if (TAKE(&at, ",\"pid\":") && !owner(&at, line))
		return NULL;
	line->size = (size_t)(at - text) + 1;
	return TAKE(&at, "}\n") || TAKE(&at, "}\r\n") ? at : NULL;
}
