#include "extras/kdt-report/content/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "common/engine/statistics.h"
#include "common/ndjson/field.h"
#include "common/schema/phase.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_KEPT = 4096, /* runs, and again rows */
	MAX_SHOWN = 12,
	MAX_NAMED = 3,
};

/* The id of a run of Instruments is a hash of its rows. */
static bool is_copy(const json_t *runs, const json_t *capture)
{
	for (size_t i = 0; json_object_get(capture, "run") && i < json_array_size(runs); i++)
		if (json_equal(json_object_get(json_array_get(runs, i), "captureId"),
		               json_object_get(capture, "captureId")))
			return true;
	return false;
}

static void begin_run(struct inventory *inventory, json_t *capture)
{
	*(field_text(capture, "file") ? &inventory->files : &inventory->taps) += 1;
	if (inventory->runs == NULL) {
		inventory->runs = json_array();
		inventory->rows = json_array();
	}
	inventory->run = NULL;
	inventory->events = 0;
	if (json_array_size(inventory->runs) < MAX_KEPT)
		json_array_append_new(inventory->runs, inventory->run = json_copy(capture));
}

/* A recording may name its process only in its samples, or in its launch. */
static void note_process(json_t *run, const json_t *record)
{
	const json_t *pid = json_object_get(run, "pid");
	if (field_text(record, "process") && !field_text(run, "process") && json_is_number(pid) &&
	    json_equal(pid, json_object_get(record, "pid")))
		json_object_set(run, "process", json_object_get(record, "process"));
}

static void add_row(struct inventory *inventory, json_t *period)
{
	if (inventory->run == NULL ||
	    phase_of_period(phrase_field(period, "name", ""), NULL) != PHASE_COUNT)
		return;
	if (inventory->row_count++ >= MAX_KEPT)
		return;
	json_t *row = json_copy(period);
	json_object_set_new(row, "run", json_integer((json_int_t)json_array_size(inventory->runs)));
	json_array_append_new(inventory->rows, row);
}

static void add_events(struct inventory *inventory, uint64_t count, uint64_t first, uint64_t last)
{
	if (inventory->in_copy)
		return;
	if (inventory->events == 0 || first < inventory->first_ticks)
		inventory->first_ticks = first;
	if (inventory->events == 0 || last > inventory->last_ticks)
		inventory->last_ticks = last;
	inventory->events += count;
	inventory->counts[RECORD_KDEBUG] += (double)count;
}

void inventory_add(struct inventory *inventory, const struct record *record)
{
	json_t *json = record->json;
	enum record_type type = record->type;
	uint64_t count, first, last;
	if (type == RECORD_CAPTURE)
		inventory->in_copy = is_copy(inventory->runs, json);
	if (inventory->in_copy)
		return;
	bool signpost = type == RECORD_SPAN && field_is(json, "kind", "signpost");
	bool is_empty = type == RECORD_LAUNCH && launch_is_empty(json);
	inventory->counts[type] += !signpost && !is_empty;
	inventory->signposts += signpost;
	if (type == RECORD_CAPTURE)
		begin_run(inventory, json);
	else if (type == RECORD_OMITTED && field_u64(json, "count", &count) &&
	         field_u64(json, "firstTicks", &first) && field_u64(json, "lastTicks", &last))
		add_events(inventory, count, first, last);
	else if (type == RECORD_PERIOD)
		add_row(inventory, json);
	else if (type == RECORD_STACK)
		inventory->samples += json_number_value(json_object_get(json, "samples"));
	else if (type == RECORD_TARGET && inventory->run)
		json_object_set(inventory->run, "app", json_object_get(json, "app"));
	if (inventory->run && json)
		note_process(inventory->run, json);
}

void inventory_add_event(struct inventory *inventory, uint64_t ticks)
{
	add_events(inventory, 1, ticks, ticks);
}

void inventory_close(struct inventory *inventory, const struct capture *capture)
{
	json_t *run = inventory->run;
	inventory->run = NULL;
	if (run == NULL || json_is_number(json_object_get(run, "seconds")))
		return;
	if (capture->has_host_mono)
		json_object_set_new(run, "seconds", json_real(capture->host_mono));
	else if (inventory->events && capture->timebase.numer)
		json_object_set_new(run, "seconds",
		                    json_real(timebase_seconds(capture->timebase,
		                                               inventory->last_ticks -
		                                                       inventory->first_ticks)));
}

static const char *kind_of(const json_t *run)
{
	const char *file = field_text(run, "file");
	return file == NULL                          ? "Capture"
	       : strcmp(file, "instruments") == 0    ? "Instruments recording"
	       : strcmp(file, "xctrace-export") == 0 ? "Instruments export"
	       : strstr(file, "kdebug") == file      ? "Kernel trace"
	       : strcmp(file, "stackshot") == 0      ? "Stackshot"
	       : strcmp(file, "dtx") == 0            ? "DTX stream"
	                                             : "Keyed archive";
}

static const char *process_of(const json_t *run)
{
	return phrase_field(run, "app", phrase_process(run));
}

/* The different values of a run's attribute, the first few by name. */
static const char *variety(const json_t *runs, record_attribute *attribute)
{
	json_t *values = records_distinct(runs, attribute), *keys = figure_keys(values);
	const char *list = phrase_items(keys, MAX_NAMED);
	size_t count = json_array_size(keys);
	json_decref(keys);
	json_decref(values);
	return count > MAX_NAMED ? phrase("%s and %zu more", list, count - MAX_NAMED) : list;
}

/* Each run of an app may have another pid, so pids stand in only where no run has a name. */
const char *inventory_title(const struct inventory *inventory)
{
	const char *names = variety(inventory->runs, phrase_name);
	return phrase_join(variety(inventory->runs, kind_of), " of ",
	                   names ? names : variety(inventory->runs, process_of));
}

static const char *length_of(double seconds)
{
	return seconds < 1 ? phrase("%.1f ms", 1000 * seconds) : phrase("%.1f s", seconds);
}

static const char *extent_of(const struct inventory *inventory)
{
	size_t count = inventory->files + inventory->taps, timed = 0;
	double sum = 0, seconds;
	for (size_t i = 0; i < json_array_size(inventory->runs); i++) {
		if (field_real(json_array_get(inventory->runs, i), "seconds", &seconds)) {
			sum += seconds;
			timed++;
		}
	}
	return phrase_join(timed == count ? length_of(sum) : NULL, " in ",
	                   phrase_count((double)count, "run"));
}

static const char *holdings_of(const struct inventory *inventory)
{
	const double *counts = inventory->counts;
	const struct {
		double count;
		const char *one, *many;
	} things[] = {
		{ counts[RECORD_LAUNCH], "launch", "launches" },
		{ inventory->samples, "sample", "samples" },
		{ counts[RECORD_HANG], "hang", "hangs" },
		{ counts[RECORD_HITCH], "hitch", "hitches" },
		{ inventory->signposts, "signpost interval", "signpost intervals" },
		{ counts[RECORD_MARK], "mark", "marks" },
		{ counts[RECORD_SPAN], "call or transfer", "calls and transfers" },
		{ counts[RECORD_METRIC], "reading of a metric", "readings of metrics" },
		{ (double)inventory->row_count, "life cycle row", "life cycle rows" },
		{ counts[RECORD_SAMPLE], "message", "messages" },
		{ counts[RECORD_THREAD], "thread", "threads" },
		{ counts[RECORD_KDEBUG], "kernel event", "kernel events" },
	};
	const char *list = NULL;
	for (size_t i = 0; i < COUNT_OF(things); i++)
		if (things[i].count > 0)
			phrase_list(&list,
			            phrase("%.0f %s", things[i].count,
			                   things[i].count == 1 ? things[i].one : things[i].many));
	return list;
}

static const char *tables_of(const json_t *run)
{
	const char *list = NULL;
	struct ranked_member *tables = members_sorted(json_object_get(run, "tables"), "");
	for (const struct ranked_member *table = tables; table->name; table++)
		phrase_list(&list, phrase("%s (%s)", table->name,
		                          phrase_count(json_number_value(table->value), "row")));
	free(tables);
	return list;
}

static size_t shown_of(const struct page *page, const json_t *all)
{
	return page->all || json_array_size(all) < MAX_SHOWN ? json_array_size(all) : MAX_SHOWN;
}

static void show_runs(struct page *page, const json_t *runs)
{
	struct table table = { .titles = { ">Run", "<process", ">length" } };
	for (size_t i = 0; i < shown_of(page, runs); i++) {
		const json_t *run = json_array_get(runs, i);
		double seconds;
		table_row(&table, TONE_PLAIN, phrase("%zu", i + 1), process_of(run),
		          field_real(run, "seconds", &seconds) ? length_of(seconds) : NO_VALUE);
	}
	table_more(&table, json_array_size(runs));
	page_table(page, &table);
}

static void show_rows(struct page *page, const struct inventory *inventory)
{
	struct table table = { .titles = { "<Life cycle, as Instruments has it", ">run", ">from",
		                           ">ms", "~" } };
	const json_t *runs = inventory->runs;
	for (size_t i = 0; i < shown_of(page, inventory->rows); i++) {
		const json_t *row = json_array_get(inventory->rows, i);
		const json_t *run = json_array_get(
			runs, (size_t)json_integer_value(json_object_get(row, "run")) - 1);
		bool own = json_equal(json_object_get(row, "pid"), json_object_get(run, "pid"));
		double ns;
		table_row(&table, TONE_PLAIN, phrase_field(row, "name", NO_VALUE),
		          json_array_size(runs) > 1 ? phrase_field(row, "run", NULL) : NULL,
		          field_real(row, "ticks", &ns) ? phrase_time(ns / 1e9) : NO_VALUE,
		          phrase_ms(row, "ms"), own ? NULL : phrase_process(row));
	}
	table_more(&table, inventory->row_count);
	page_table(page, &table);
}

void inventory_show(struct page *page, const struct inventory *inventory)
{
	const json_t *runs = inventory->runs, *first = json_array_get(runs, 0);
	const char *holdings = holdings_of(inventory);
	bool few = json_array_size(runs) <= MAX_SHOWN || page->all;
	page_open(page, inventory_title(inventory), extent_of(inventory), TONE_STRONG,
	          phrase_origin(first));
	page_line(page, "holds", TONE_PLAIN,
	          holdings ? holdings : "no launch, sample, signpost, hang or metric");
	if (holdings == NULL || page->all)
		page_line(page, "tables", TONE_QUIET, tables_of(first));
	if (few && json_array_size(runs) > 1)
		show_runs(page, runs);
	if (few)
		show_rows(page, inventory);
	page_close(page);
}

static void add_listed(struct table *steps, struct table *apps, struct table *phones,
                       const json_t *item)
{
	const json_t *error = json_object_get(item, "error");
	const char *name = phrase_field(item, "name", NO_VALUE);
	bool ok = field_true(item, "ok");
	if (record_type_of(item) == RECORD_CHECK)
		table_row(steps, ok ? TONE_PLAIN : TONE_BAD, phrase_field(item, "step", NO_VALUE),
		          ok ? "ok" : "FAILED",
		          phrase_public_error(phrase_field(item, "detail", NULL)));
	else if (record_type_of(item) == RECORD_APP)
		table_row(apps, TONE_PLAIN, phrase_field(item, "app", NO_VALUE), name,
		          phrase_field(item, "version", NO_VALUE),
		          phrase_field(item, "kind", NULL));
	else
		table_row(phones, json_is_object(error) ? TONE_WARN : TONE_PLAIN,
		          phrase_field(item, "udid", NO_VALUE), name,
		          phrase_field(item, "model", NO_VALUE),
		          phrase_field(item, "ios", NO_VALUE),
		          phrase_join(field_true(item, "usb") ? "USB" : NULL, ", ",
		                      field_true(item, "network") ? "Wi-Fi" : NULL),
		          phrase_pseudonym(field_text(item, "udid")),
		          phrase_field(error, "message", NULL));
}

void inventory_show_listed(struct page *page, const json_t *listed)
{
	struct table steps = { .titles = { "<Step", "<result", "<Detail" } };
	struct table apps = { .titles = { "<Bundle id", "<name", "<version", "<kind" } };
	struct table phones = { .titles = { "<UDID", "<name", "<model", "<iOS", "<attached by",
		                            "<in reports", "~" } };
	size_t failed = 0;
	for (size_t i = 0; i < json_array_size(listed); i++)
		add_listed(&steps, &apps, &phones, json_array_get(listed, i));
	for (size_t i = 0; i < steps.count; i++)
		failed += steps.rows[i].tone == TONE_BAD;
	page_table_section(page, "Check of the phone", failed ? phrase("%zu failed", failed) : "ok",
	                   failed ? TONE_BAD : TONE_GOOD, &steps);
	page_table_section(page, "Phones", phrase("%zu", phones.count), TONE_PLAIN, &phones);
	page_table_section(page, "Apps", phrase("%zu", apps.count), TONE_PLAIN, &apps);
}

void inventory_free(struct inventory *inventory)
{
	json_decref(inventory->runs);
	json_decref(inventory->rows);
}
