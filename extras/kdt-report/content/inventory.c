/* What a recording or a trace file is and holds, and which phones and apps there are. */
#include <math.h>
#include <string.h>

#include "extras/kdt-report/content/content.h"

enum {
	MAX_KEPT = 4096, /* runs, and again rows */
	MAX_SHOWN = 12,
	MAX_NAMED = 3,
};

/* The id of a run of Instruments is a hash of its rows. */
static bool is_copy(const json_t *runs, const json_t *capture)
{
	item_foreach(json_object_get(capture, "run") ? runs : NULL, i, run)
		if (json_equal(json_object_get(run, "captureId"),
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

static void add_row(struct inventory *inventory, json_t *period)
{
	bool is_phase = phase_of_period(phrase_field(period, "name", ""), NULL) != PHASE_COUNT;
	if (inventory->run == NULL || is_phase || inventory->row_count++ >= MAX_KEPT)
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
	/* A recording may name its process only in its samples, or in its launch. */
	json_t *run = inventory->run, *pid = json_object_get(run, "pid");
	if (json_is_number(pid) && field_text(json, "process") && !field_text(run, "process") &&
	    json_equal(pid, json_object_get(json, "pid")))
		json_object_set(run, "process", json_object_get(json, "process"));
}

void inventory_add_event(struct inventory *inventory, uint64_t ticks)
{
	add_events(inventory, 1, ticks, ticks);
}

void inventory_close(struct inventory *inventory, const struct capture *capture)
{
	json_t *run = inventory->run;
	double seconds = capture->has_host_mono ? capture->host_mono : NAN;
	inventory->run = NULL;
	if (isnan(seconds) && inventory->events && capture->timebase.numer)
		seconds = timebase_seconds(capture->timebase,
		                           inventory->last_ticks - inventory->first_ticks);
	if (run && isnan(field_number(run, "seconds")) && !isnan(seconds))
		json_object_set_new(run, "seconds", json_real(seconds));
}

void inventory_free(struct inventory *inventory)
{
	json_decref(inventory->runs);
	json_decref(inventory->rows);
}

static const char *kind_of(const json_t *run)
{
	static const char *const kinds[][2] = {
		{ "instruments", "Instruments recording" },
		{ "xctrace-export", "Instruments export" },
		{ "stackshot", "Stackshot" },
		{ "dtx", "DTX stream" },
	};
	const char *file = field_text(run, "file");
	if (file == NULL)
		return "Capture";
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (strcmp(file, kinds[i][0]) == 0)
			return kinds[i][1];
	return strstr(file, "kdebug") == file ? "Kernel trace" : "Keyed archive";
}

static const char *process_of(const json_t *run)
{
	return phrase_field(run, "app", phrase_process(run));
}

/* The different values of a run's attribute, the first few by name. */
static const char *variety(const json_t *runs, record_attribute *attribute)
{
	json_auto_t *values = records_grouped(runs, attribute);
	const char *list = phrase_keys(values, MAX_NAMED);
	size_t count = json_object_size(values);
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
	if (isnan(seconds))
		return NO_VALUE;
	return seconds < 1 ? phrase("%.1f ms", 1000 * seconds) : phrase("%.1f s", seconds);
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
	for (size_t i = 0; i < COUNT_OF(things); i++) {
		const char *noun = things[i].count == 1 ? things[i].one : things[i].many;
		if (things[i].count > 0)
			phrase_list(&list, phrase("%.0f %s", things[i].count, noun));
	}
	return list;
}

static void show_runs(struct page *page, const struct inventory *inventory)
{
	struct table *table = table_new(page, ">Run", "<process", ">length");
	size_t count = json_array_size(inventory->runs);
	item_foreach(count > 1 ? inventory->runs : NULL, i, run)
		table_row(table, TONE_PLAIN, phrase("%zu", i + 1), process_of(run),
		          length_of(field_number(run, "seconds")));
	table_show(table, NULL);
	table = table_new(page, "<Life cycle, as Instruments has it", count > 1 ? ">run" : NULL,
	                  ">from", ">ms", "~");
	for (size_t i = 0; i < page_limit(page, json_array_size(inventory->rows), MAX_SHOWN); i++) {
		const json_t *row = json_array_get(inventory->rows, i);
		const json_t *run =
			json_array_get(inventory->runs, (size_t)field_number(row, "run") - 1);
		bool own = json_equal(json_object_get(row, "pid"), json_object_get(run, "pid"));
		table_row(table, TONE_PLAIN, phrase_cell(row, "name"), phrase_cell(row, "run"),
		          phrase_time(field_number(row, "ticks") / 1e9), phrase_ms(row, "ms"),
		          own ? NULL : phrase_process(row));
	}
	table_heading(table, page_more(inventory->row_count - table->count));
	table_show(table, NULL);
}

void inventory_show(struct page *page, const struct inventory *inventory)
{
	const json_t *first = json_array_get(inventory->runs, 0);
	const struct ranked_member *table = members_ranked(json_object_get(first, "tables"), "");
	const char *holdings = holdings_of(inventory), *tables = NULL;
	size_t count = inventory->files + inventory->taps;
	double seconds = 0; /* known only if every run's are */
	for (size_t i = 0; i < count; i++)
		seconds += field_number(json_array_get(inventory->runs, i), "seconds");
	const char *extent = phrase_join(isnan(seconds) ? NULL : length_of(seconds), " in ",
	                                 phrase_count((double)count, "run"));
	page_open(page, inventory_title(inventory), extent, TONE_STRONG, phrase_origin(first));
	page_line(page, "holds", TONE_PLAIN,
	          holdings ? holdings : "no launch, sample, signpost, hang or metric");
	for (; table->name && (holdings == NULL || page->all); table++)
		phrase_list(&tables, phrase("%s (%s)", table->name,
		                            phrase_count(json_number_value(table->value), "row")));
	page_line(page, "tables", TONE_QUIET, tables);
	if (json_array_size(inventory->runs) <= MAX_SHOWN || page->all)
		show_runs(page, inventory);
	page_close(page);
}

/* A phone has its UDID, which -u takes. */
static void add_phone(struct table *table, const json_t *phone)
{
	const json_t *error = json_object_get(phone, "error");
	table_row(
		table, json_is_object(error) ? TONE_WARN : TONE_PLAIN, phrase_cell(phone, "udid"),
		phrase_cell(phone, "name"), phrase_cell(phone, "model"), phrase_cell(phone, "ios"),
		phrase_join(field_true(phone, "usb") ? "USB" : NULL, ", ",
	                    field_true(phone, "network") ? "Wi-Fi" : NULL),
		phrase_pseudonym(field_text(phone, "udid")), phrase_field(error, "message", NULL));
}

void inventory_show_listed(struct page *page, const json_t *listed)
{
	struct table *steps = table_new(page, "<Step", "<result", "<Detail");
	struct table *apps = table_new(page, "<Bundle id", "<name", "<version", "<kind");
	struct table *phones = table_new(page, "<UDID", "<name", "<model", "<iOS", "<attached by",
	                                 "<in reports", "~");
	size_t failed = 0;
	item_foreach(listed, i, item) {
		bool ok = field_true(item, "ok");
		if (record_type_of(item) == RECORD_CHECK) {
			table_row(steps, ok ? TONE_PLAIN : TONE_BAD, phrase_cell(item, "step"),
			          ok ? "ok" : "FAILED",
			          phrase_public_error(phrase_field(item, "detail", NULL)));
			failed += !ok;
		} else if (record_type_of(item) == RECORD_APP) {
			table_row(apps, TONE_PLAIN, phrase_cell(item, "app"),
			          phrase_cell(item, "name"), phrase_cell(item, "version"),
			          phrase_field(item, "kind", NULL));
		} else {
			add_phone(phones, item);
		}
	}
	table_section(steps, "Check of the phone", failed ? phrase("%zu failed", failed) : "ok",
	              failed ? TONE_BAD : TONE_GOOD);
	table_section(phones, "Phones", phrase("%zu", phones->count), TONE_PLAIN);
	table_section(apps, "Apps", phrase("%zu", apps->count), TONE_PLAIN);
}
