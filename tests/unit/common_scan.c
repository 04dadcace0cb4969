/* The scanner against jansson, and numbers against printf, on seeded input in many spellings. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/ndjson/format.h"
#include "common/ndjson/scan.h"
#include "common/ndjson/scan_string.h"

#define EXPECT(condition, text) \
	((condition) ? (void)0 : (printf("%s fails for %s\n", #condition, text), exit(1)))
#define PICK(words) (words)[next() % COUNT_OF(words)]

enum {
	DEPTH = 128,
	TEXTS = 60000,
	NUMBERS = 200000,
};

static uint64_t next(void)
{
	static uint64_t state = 1;
	uint64_t z = state += 0x9e3779b97f4a7c15u;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
	z = (z ^ z >> 27) * 0x94d049bb133111ebu;
	return z ^ z >> 31;
}

static void add_string(struct buf *to)
{
	static const char *const good[] = { "a",
		                            "b",
		                            "pid",
		                            "a longer run of plain text, [with] {brackets}",
		                            "\\\"",
		                            "\\\\",
		                            "\\/",
		                            "\\n",
		                            "\\u00e9",
		                            "\\uD83D\\ude00",
		                            "\xc3\xa9",
		                            "\xe5\x95\x86",
		                            "\xf0\x9f\x98\x80",
		                            "\x7f" };
	static const char *const odd[] = {
		"\\u0000", "\\ud83d",  "\\ude00",      "\\ud83d\\u0041",   "\\u12", "\\x", "\t",
		"\xc3",    "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"
	};
	buf_add_text(to, "\"");
	for (uint64_t i = next() % 4; i > 0; i--)
		buf_add_text(to, next() % 30 ? PICK(good) : PICK(odd));
	buf_add_text(to, "\"");
}

static void add_value(struct buf *to, int depth)
{
	static const char *const good[] = { "true",
		                            "false",
		                            "null",
		                            "0",
		                            "-0",
		                            "-0.0",
		                            "7",
		                            "-812",
		                            "1.5",
		                            "8.12E+2",
		                            "1e-7",
		                            "0.000000000000000000001",
		                            "999999999999999999",
		                            "123456789012.34567" };
	static const char *const odd[] = { "01",
		                           "1.",
		                           ".5",
		                           "-",
		                           "+1",
		                           "1e",
		                           "1e999",
		                           "1e-400",
		                           "nul",
		                           "True",
		                           " 1",
		                           "9223372036854775807",
		                           "-9223372036854775808",
		                           "9223372036854775808",
		                           "" };
	uint64_t kind = next() % (depth ? 5 : 3);
	if (kind < 2) {
		buf_add_text(to, next() % 30 ? PICK(good) : PICK(odd));
	} else if (kind == 2) {
		add_string(to);
	} else {
		buf_add_text(to, kind == 3 ? "[" : "{");
		for (uint64_t i = next() % 5; i > 0; i--) {
			if (kind == 4) {
				add_string(to);
				buf_add_text(to, ":");
			}
			add_value(to, depth - 1);
			buf_add_text(to, i > 1 ? "," : "");
		}
		buf_add_text(to, kind == 3 ? "]" : "}");
	}
}

static void add_slack(struct buf *text)
{
	static const char slack[SCAN_SLACK];
	buf_add(text, slack, sizeof slack);
	text->size -= sizeof slack;
}

static void check_walk(const struct buf *text)
{
	const char *skipped = text->data, *built = text->data;
	json_t *expected =
		json_loadb(text->data, text->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	EXPECT(expected, text->data);
	json_t *json = scan_build(&built);
	scan_skip(&skipped);
	EXPECT(json_equal(json, expected), text->data);
	EXPECT(built == text->data + text->size && skipped == built, text->data);
	json_decref(json);
	json_decref(expected);
}

/* Returns whether the scanner took it. */
static bool check_text(void)
{
	struct buf text = { 0 }, respelt = { 0 };
	add_value(&text, 4);
	if (text.size && next() % 4 == 0)
		text.data[next() % text.size] = "\"\\,:[]{}0e. \n"[next() % 13];
	add_slack(&text);
	bool taken = scan_check(text.data, DEPTH) == text.data + text.size;
	if (taken)
		check_walk(&text);
	EXPECT(plain_end(text.data) == plain_end_portable(text.data), text.data);
	/* What only jansson takes reaches the walker as record_format spells it. */
	json_t *json = json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	if (json) {
		record_format(&respelt, json);
		add_slack(&respelt);
		check_walk(&respelt);
	}
	json_decref(json);
	buf_free(&text);
	buf_free(&respelt);
	return taken;
}

static void check_real(double value)
{
	char ours[NUMBER_CAPACITY], theirs[NUMBER_CAPACITY];
	if (!isfinite(value))
		return;
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(theirs, sizeof theirs, "%.*g", digits, value);
		if (strtod(theirs, NULL) == value)
			break;
	}
	*number_real(ours, value) = '\0';
	EXPECT(strcmp(ours, theirs) == 0, theirs);
}

static void check_count(uint64_t value)
{
	char ours[NUMBER_CAPACITY], theirs[NUMBER_CAPACITY];
	const char *quote = value >> 53 ? "\"" : "";
	snprintf(theirs, sizeof theirs, "%s%llu%s", quote, (unsigned long long)value, quote);
	*number_count(ours, value) = '\0';
	EXPECT(strcmp(ours, theirs) == 0, theirs);
}

static void check_numbers(void)
{
	char ours[NUMBER_CAPACITY], theirs[NUMBER_CAPACITY];
	uint64_t bits = next();
	int64_t whole = (int64_t)(bits >> next() % 64);
	double any, ten = pow(10, (double)(next() % 22) - 5);
	memcpy(&any, &bits, sizeof any);
	snprintf(theirs, sizeof theirs, "%lld", (long long)whole);
	*number_signed(ours, whole) = '\0';
	EXPECT(strcmp(ours, theirs) == 0, theirs);
	const double values[] = { any,
		                  (double)whole / ten,
		                  (double)(bits >> 11) * 0x1p-53 * -ten,
		                  ldexp((double)(bits % 1000), (int)(next() % 60) - 30),
		                  nextafter(ten, 0),
		                  nextafter(ten, INFINITY) };
	check_real(PICK(values));
	check_count((uint64_t)whole);
}

int main(void)
{
	char deep[2 * DEPTH + 1 + SCAN_SLACK] = "";
	size_t taken = 0;
	for (int i = 0; i < TEXTS; i++)
		taken += check_text();
	EXPECT(taken > TEXTS / 2 && taken < TEXTS * 9 / 10, "the mix of texts");
	for (int i = 0; i < NUMBERS; i++)
		check_numbers();
	check_real(-0.0);
	check_count((UINT64_C(1) << 53) - 1);
	check_count(UINT64_C(1) << 53);
	memset(deep, '[', DEPTH);
	memset(deep + DEPTH, ']', DEPTH);
	EXPECT(scan_check(deep, DEPTH) && !scan_check(deep, DEPTH - 1), "the limit of depth");
	return 0;
}
