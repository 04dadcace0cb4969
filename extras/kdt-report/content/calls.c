/* The spans of kdt-spans, for people: the slowest calls and files. */
#include <math.h>
#include <string.h>

#include "extras/kdt-report/content/content.h"

#define MAX_MS 1e12

enum {
	MAX_ROWS = 10,
	MAX_NAMES = 16384, /* of calls, and again of files */
};

/* Of the spans of one call or one file that have a time. */
struct span_sum {
	size_t count, errors;
	double ms, max_ms;
	/* Of a file. A call may wait for this, so the two are never added. */
	size_t disk_count;
	double disk_ms;
	char name[];
};

const char *span_name(const json_t *span)
{
	const char *name = phrase_field(span, "name", phrase_cell(span, "id"));
	bool call = field_is(span, "kind", "bsd") || field_is(span, "kind", "mach");
	return call ? name : phrase_join(phrase_field(span, "kind", NULL), " ", name);
}

/* False if the name is one too many. */
static bool add_to_sum(struct map *sums, const char *name, const json_t *span, bool as_disk)
{
	uint64_t key = hash_text(HASH_START, name);
	size_t size = strlen(name) + 1;
	double ms = field_number(span, "ms");
	if (sums->count == MAX_NAMES && !map_get(sums, key))
		return false;
	struct span_sum *sum = map_obtain(sums, key, sizeof *sum + size);
	if (sum->count + sum->disk_count == 0)
		memcpy(sum->name, name, size);
	++*(as_disk ? &sum->disk_count : &sum->count);
	*(as_disk ? &sum->disk_ms : &sum->ms) += ms;
	sum->max_ms = fmax(sum->max_ms, ms);
	sum->errors += field_number(span, "errno") > 0;
	return true;
}

static void rank(struct spans *spans, json_t *span, double ms)
{
	size_t place = json_array_size(spans->slowest);
	while (place && field_number(json_array_get(spans->slowest, place - 1), "ms") < ms)
		place--;
	spans->slowest = spans->slowest ? spans->slowest : json_array();
	json_array_insert(spans->slowest, place, span);
	json_array_remove(spans->slowest, MAX_ROWS);
}

void spans_add(struct spans *spans, json_t *span)
{
	double ms = field_number(span, "ms");
	spans->count++;
	spans->signposts += field_is(span, "kind", "signpost");
	if (!(ms >= 0 && ms <= MAX_MS)) {
		spans->untimed++;
	} else if (field_is(span, "kind", "cpu")) {
		spans->on_core++;
		spans->on_core_ms += ms;
	} else {
		const char *path = phrase_field(span, "path", NULL);
		bool listed = add_to_sum(&spans->calls, span_name(span), span, false);
		if (path)
			listed &= add_to_sum(&spans->files, path, span,
			                     field_is(span, "kind", "disk"));
		spans->unlisted += !listed;
		/* Most of the others are a wait inside a call that is listed itself. */
		if (!field_is(span, "kind", "other"))
			rank(spans, span, ms);
	}
}

void spans_free(struct spans *spans)
{
	map_clear(&spans->calls, free);
	map_clear(&spans->files, free);
	json_decref(spans->slowest);
}

static const char *count_cell(size_t count)
{
	return count ? phrase("%zu", count) : NULL;
}

static void show_slowest(struct page *page, const struct spans *spans)
{
	struct table *table = table_new(page, "<Call", ">ms", "<Process", "~");
	item_foreach(spans->slowest, i, span) {
		bool failed = field_number(span, "errno") > 0;
		table_row(table, TONE_PLAIN, span_name(span),
		          phrase_fixed(field_number(span, "ms"), 3), phrase_process(span),
		          phrase_join(failed ? phrase_named("errno", span, "errno") : NULL, "; ",
		                      phrase_field(span, "path", NULL)));
	}
	table_show(table, spans->signposts ? "The slowest" : "The slowest calls");
}

static int by_time(const void *a, const void *b)
{
	const struct span_sum *left = ((const struct map_slot *)a)->value;
	const struct span_sum *right = ((const struct map_slot *)b)->value;
	int order = ORDER(fmax(right->ms, right->disk_ms), fmax(left->ms, left->disk_ms));
	return order ? order : strcmp(left->name, right->name);
}

/* A path comes last, since it may be of any length. */
static void show_sums(struct page *page, const char *heading, const struct map *sums, bool files)
{
	AUTO_FREE struct map_slot *ranked = map_sorted(sums, by_time);
	struct table *table =
		files ? table_new(page, ">ms", ">calls", ">disk ms", ">I/Os", ">errors", "<File")
		      : table_new(page, "<Call", ">count", ">ms", ">max ms", ">errors");
	table->rigid = files;
	for (size_t i = 0; i < page_limit(page, sums->count, MAX_ROWS); i++) {
		const struct span_sum *sum = ranked[i].value;
		const char *ms = sum->count ? phrase_fixed(sum->ms, 3) : NULL;
		if (files)
			table_row(table, TONE_PLAIN, ms, count_cell(sum->count),
			          sum->disk_count ? phrase_fixed(sum->disk_ms, 3) : NULL,
			          count_cell(sum->disk_count), count_cell(sum->errors), sum->name);
		else
			table_row(table, TONE_PLAIN, sum->name, count_cell(sum->count), ms,
			          phrase_fixed(sum->max_ms, 3), count_cell(sum->errors));
	}
	table_show(table, heading);
	page_line(page, NULL, TONE_QUIET, page_more(sums->count - table->count));
}

void calls_show(struct page *page, const struct spans *spans)
{
	const char *title = spans->signposts ? "Calls, files and signposts" : "Calls and files";
	bool calls = spans->signposts < spans->count;
	if (spans->count == 0)
		return;
	page_open(page, calls ? title : "Signposts", phrase_count((double)spans->count, "span"),
	          TONE_STRONG,
	          calls ? "A call's time includes its waiting, and any fault or disk I/O inside it."
	                : NULL);
	page_line(page, "left out", TONE_WARN,
	          phrase_maybe("%s with no time: an end was not seen, or a gap crossed it",
	                       count_cell(spans->untimed)));
	page_line(page, "warning", TONE_WARN,
	          phrase_maybe("%s are in no sum, as there are too many names",
	                       count_cell(spans->unlisted)));
	if (spans->on_core)
		page_line(page, "on a core", TONE_PLAIN,
		          phrase("%.3f ms, %s", spans->on_core_ms,
		                 phrase_count((double)spans->on_core, "time")));
	show_slowest(page, spans);
	show_sums(page, calls ? "Time by call" : "Time by name", &spans->calls, false);
	show_sums(page, "The slowest files", &spans->files, true);
	page_close(page);
}
