#include "extras/kdt-report/content/calls.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/text/phrase.h"

#define MAX_MS 1e12

const char *span_name(const json_t *span)
{
	const char *name = phrase_field(span, "name", phrase_field(span, "id", NO_VALUE));
	bool call = field_is(span, "kind", "bsd") || field_is(span, "kind", "mach");
	return call ? name : phrase_join(phrase_field(span, "kind", NULL), " ", name);
}

static double ms_of(const json_t *span)
{
	return json_number_value(json_object_get(span, "ms"));
}

/* False if the name is one too many. */
static bool add_to_sum(struct map *sums, const char *name, const json_t *span, bool as_disk)
{
	uint64_t key = hash_bytes(HASH_START, name, strlen(name));
	struct span_sum *sum = map_get(sums, key);
	if (sum == NULL && sums->count == MAX_SPAN_NAMES)
		return false;
	if (sum == NULL) {
		sum = xcalloc(1, sizeof *sum);
		sum->name = xstrdup(name);
		map_put(sums, key, sum);
	}
	++*(as_disk ? &sum->disk_count : &sum->count);
	*(as_disk ? &sum->disk_ms : &sum->ms) += ms_of(span);
	sum->max_ms = fmax(sum->max_ms, ms_of(span));
	sum->errors += json_number_value(json_object_get(span, "errno")) > 0;
	return true;
}

static void rank(struct spans *spans, json_t *span)
{
	size_t place = MAX_SLOWEST;
	while (place &&
	       (!spans->slowest[place - 1] || ms_of(spans->slowest[place - 1]) < ms_of(span)))
		place--;
	if (place == MAX_SLOWEST)
		return;
	json_decref(spans->slowest[MAX_SLOWEST - 1]);
	memmove(spans->slowest + place + 1, spans->slowest + place,
	        (MAX_SLOWEST - 1 - place) * sizeof(json_t *));
	spans->slowest[place] = json_incref(span);
}

void spans_add(struct spans *spans, json_t *span)
{
	double ms;
	spans->count++;
	spans->signposts += field_is(span, "kind", "signpost");
	if (!field_real(span, "ms", &ms) || ms < 0 || ms > MAX_MS) {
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
			rank(spans, span);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct span_sum *left = a, *right = b;
	double more = fmax(right->ms, right->disk_ms) - fmax(left->ms, left->disk_ms);
	return more < 0 ? -1 : more > 0 ? 1 : strcmp(left->name, right->name);
}

static void free_sum(void *sum)
{
	free(((struct span_sum *)sum)->name);
	free(sum);
}

void spans_free(struct spans *spans)
{
	map_clear(&spans->calls, free_sum);
	map_clear(&spans->files, free_sum);
	for (size_t i = 0; i < MAX_SLOWEST; i++)
		json_decref(spans->slowest[i]);
}

enum {
	MAX_ROWS = 10
};

static const char *ms_cell(size_t count, double ms)
{
	return count == 0 ? NULL : ms > 0 && ms < 0.0005 ? "<0.001" : phrase("%.3f", ms);
}

static const char *count_cell(size_t count)
{
	return count ? phrase("%zu", count) : NULL;
}

static void add_call(struct table *table, const struct span_sum *sum)
{
	table_row(table, TONE_PLAIN, sum->name, count_cell(sum->count),
	          ms_cell(sum->count, sum->ms), ms_cell(sum->count, sum->max_ms),
	          count_cell(sum->errors));
}

/* The path comes last, since it may be of any length. */
static void add_file(struct table *table, const struct span_sum *sum)
{
	table_row(table, TONE_PLAIN, ms_cell(sum->count, sum->ms), count_cell(sum->count),
	          ms_cell(sum->disk_count, sum->disk_ms), count_cell(sum->disk_count),
	          count_cell(sum->errors), sum->name);
}

static void show_sums(struct page *page, const char *heading, struct table table,
                      const struct map *sums, void (*add)(struct table *, const struct span_sum *))
{
	struct span_sum *ranked = xcalloc(sums->count + 1, sizeof *ranked), *next = ranked;
	map_foreach((struct map *)sums, slot)
		*next++ = *(struct span_sum *)slot->value;
	qsort(ranked, sums->count, sizeof *ranked, by_time);
	for (size_t i = 0; i < sums->count && (page->all || i < MAX_ROWS); i++)
		add(&table, &ranked[i]);
	size_t more = sums->count - table.count;
	if (table.count)
		page_subheading(page, heading);
	page_table(page, &table);
	page_line(page, NULL, TONE_QUIET, more ? phrase("and %zu more; see --all", more) : NULL);
	free(ranked);
}

static void show_slowest(struct page *page, const struct spans *spans)
{
	struct table table = { .titles = { "<Call", ">ms", "<Process", "~" } };
	for (size_t i = 0; i < MAX_SLOWEST && spans->slowest[i]; i++) {
		const json_t *span = spans->slowest[i];
		bool failed = json_number_value(json_object_get(span, "errno")) > 0;
		table_row(&table, TONE_PLAIN, span_name(span), ms_cell(1, ms_of(span)),
		          phrase_process(span),
		          phrase_join(failed ? phrase_named("errno", span, "errno") : NULL, "; ",
		                      phrase_field(span, "path", NULL)));
	}
	if (table.count)
		page_subheading(page, spans->signposts ? "The slowest" : "The slowest calls");
	page_table(page, &table);
}

void calls_show(struct page *page, const struct spans *spans)
{
	if (spans->count == 0)
		return;
	bool calls = spans->signposts < spans->count;
	page_open(page,
	          !calls             ? "Signposts"
	          : spans->signposts ? "Calls, files and signposts"
	                             : "Calls and files",
	          phrase_count((double)spans->count, "span"), TONE_STRONG,
	          calls ? "A call's time includes its waiting, and any fault or disk I/O inside it."
	                : NULL);
	if (spans->untimed)
		page_line(page, "left out", TONE_WARN,
		          phrase("%zu with no time: an end was not seen, or a gap crossed it",
		                 spans->untimed));
	if (spans->unlisted)
		page_line(
			page, "warning", TONE_WARN,
			phrase("%zu are in no sum, as there are too many names", spans->unlisted));
	if (spans->on_core)
		page_line(page, "on a core", TONE_PLAIN,
		          phrase("%.3f ms, %s", spans->on_core_ms,
		                 phrase_count((double)spans->on_core, "time")));
	show_slowest(page, spans);
	show_sums(page, calls ? "Time by call" : "Time by name",
	          (struct table){ .titles = { "<Call", ">count", ">ms", ">max ms", ">errors" } },
	          &spans->calls, add_call);
	show_sums(page, "The slowest files",
	          (struct table){
			  .titles = { ">ms", ">calls", ">disk ms", ">I/Os", ">errors", "<File" },
			  .rigid = true },
	          &spans->files, add_file);
	page_close(page);
}
