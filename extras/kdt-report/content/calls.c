/* The spans of kdt-spans, for people: the slowest calls and files. */
#include <math.h>
#include <string.h>

#include "common/ndjson/field.h"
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

static const char *ms_cell(double ms)
{
	return ms > 0 && ms < 0.0005 ? "<0.001" : phrase("%.3f", ms);
}

static const char *count_cell(size_t count)
{
	return count ? phrase("%zu", count) : NULL;
}

static void add_call(struct table *table, const struct span_sum *sum)
{
	table_row(table, TONE_PLAIN, sum->name, count_cell(sum->count), ms_cell(sum->ms),
	          ms_cell(sum->max_ms), count_cell(sum->errors));
}

/* The path comes last, since it may be of any length. */
static void add_file(struct table *table, const struct span_sum *sum)
{
	table_row(table, TONE_PLAIN, sum->count ? ms_cell(sum->ms) : NULL, count_cell(sum->count),
	          sum->disk_count ? ms_cell(sum->disk_ms) : NULL, count_cell(sum->disk_count),
	          count_cell(sum->errors), sum->name);
}

static int by_time(const void *a, const void *b)
{
	const struct span_sum *left = *(void *const *)a, *right = *(void *const *)b;
	int order = ORDER(fmax(right->ms, right->disk_ms), fmax(left->ms, left->disk_ms));
	return order ? order : strcmp(left->name, right->name);
}

static void show_sums(struct table *table, const char *heading, const struct map *sums,
                      void (*add)(struct table *, const struct span_sum *))
{
	void **ranked = phrase_alloc(sums->count * sizeof *ranked), **next = ranked;
	map_foreach(sums, slot)
		*next++ = slot->value;
	sort(ranked, sums->count, sizeof *ranked, by_time);
	for (size_t i = 0; i < page_limit(table->page, sums->count, MAX_ROWS); i++)
		add(table, ranked[i]);
	table_show(table, heading);
	page_line(table->page, NULL, TONE_QUIET, page_more(sums->count - table->count));
}

static void show_slowest(struct page *page, const struct spans *spans)
{
	struct table *table = table_new(page, "<Call", ">ms", "<Process", "~");
	for (size_t i = 0; i < json_array_size(spans->slowest); i++) {
		const json_t *span = json_array_get(spans->slowest, i);
		const char *error = field_number(span, "errno") > 0
		                            ? phrase_named("errno", span, "errno")
		                            : NULL;
		table_row(table, TONE_PLAIN, span_name(span), ms_cell(field_number(span, "ms")),
		          phrase_process(span),
		          phrase_join(error, "; ", phrase_field(span, "path", NULL)));
	}
	table_show(table, spans->signposts ? "The slowest" : "The slowest calls");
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
	struct table *table = table_new(page, "<Call", ">count", ">ms", ">max ms", ">errors");
	show_sums(table, calls ? "Time by call" : "Time by name", &spans->calls, add_call);
	table = table_new(page, ">ms", ">calls", ">disk ms", ">I/Os", ">errors", "<File");
	table->rigid = true;
	show_sums(table, "The slowest files", &spans->files, add_file);
	page_close(page);
}
