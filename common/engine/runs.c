#include "common/engine/runs.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"
#include "common/ndjson/field.h"
#include "common/ndjson/format.h"
#include "common/schema/quality.h"

enum {
	MAX_CONDITIONS = 16,
	MAX_LISTED = 5000, /* keeps a record far below the size that a reader accepts */
};

struct column *columns_find(const struct columns *table, const char *name)
{
	for (size_t i = 0; i < table->count; i++)
		if (strcmp(table->all[i].name, name) == 0)
			return &table->all[i];
	return NULL;
}

struct column *columns_add(struct columns *table, const char *name)
{
	struct column *column = columns_find(table, name);
	if (column)
		return column;
	table->all = xgrow(table->all, &table->capacity, table->count + 1, sizeof *table->all);
	table->all[table->count] = (struct column){ .name = xstrdup(name) };
	return &table->all[table->count++];
}

void column_set(struct column *column, size_t run, double value)
{
	if (run >= column->count && isnan(value))
		return;
	column->values = xgrow(column->values, &column->capacity, run + 1, sizeof(double));
	while (column->count <= run)
		column->values[column->count++] = NAN;
	column->values[run] = value;
}

double column_at(const struct column *column, size_t run)
{
	return column && run < column->count ? column->values[run] : NAN;
}

struct sorted column_sorted(const struct column *column)
{
	return column ? quantile_sorted(column->values, column->count) : quantile_sorted(NULL, 0);
}

static void columns_move(struct columns *table, size_t from, size_t to)
{
	for (size_t i = 0; i < table->count; i++)
		column_set(&table->all[i], to, column_at(&table->all[i], from));
}

static void columns_cut(struct columns *table, size_t count)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->all[i].count > count)
			table->all[i].count = count;
}

static void columns_free(struct columns *table)
{
	for (size_t i = 0; i < table->count; i++) {
		free(table->all[i].name);
		free(table->all[i].values);
	}
	free(table->all);
}

const char *name_of_mark(const char *name)
{
	size_t size = strlen(NAME_MARK_PREFIX);
	return strncmp(name, NAME_MARK_PREFIX, size) == 0 ? name + size : NULL;
}

const char *const condition_words[CONDITION_COUNT] = {
	[CONDITION_MODEL] = "model",     [CONDITION_PHONE] = "phone",
	[CONDITION_OS] = "os",           [CONDITION_PRESET] = "preset",
	[CONDITION_THERMAL] = "thermal", [CONDITION_VERSION] = "version",
};

const struct conditions *conditions_of(const json_t *origin)
{
	static struct map known;
	static struct intern texts;
	const json_t *device = json_object_get(origin, "device");
	struct conditions read = { {
		[CONDITION_MODEL] = field_text(device, "model"),
		[CONDITION_PHONE] = field_text(device, "udid"),
		[CONDITION_OS] = field_text(device, "build"),
		[CONDITION_PRESET] = field_text(json_object_get(origin, "sourceQuality"), "preset"),
		[CONDITION_THERMAL] = field_text(origin, "thermal"),
		[CONDITION_VERSION] = field_text(origin, "version"),
	} };
	uint64_t key = 0;
	for (int i = 0; i < CONDITION_COUNT; i++) {
		uint32_t id = intern_add(&texts, read.of[i]);
		read.of[i] = intern_text(&texts, id);
		key = fingerprint_join(key, id);
	}
	if (map_get(&known, key) == NULL)
		map_put(&known, key, memcpy(xmalloc(sizeof read), &read, sizeof read));
	return map_get(&known, key);
}

json_t *runs_conditions(const struct runs *runs, enum condition condition, json_t *seen)
{
	for (size_t i = 0; runs && i < runs->count; i++) {
		const char *value = runs->all[i].conditions->of[condition];
		if (value && json_object_size(seen) < MAX_CONDITIONS)
			json_object_set_new(seen, value, json_true());
	}
	return seen;
}

struct run *runs_add(struct runs *runs)
{
	runs->all = xgrow(runs->all, &runs->capacity, runs->count + 1, sizeof *runs->all);
	runs->all[runs->count] = (struct run){ .number = NAN, .host_time = NAN, .seconds = NAN };
	return &runs->all[runs->count++];
}

size_t runs_remove(struct runs *runs, bool (*test)(const struct run *run, const void *context),
                   const void *context)
{
	size_t kept = 0, before = runs->count;
	for (size_t i = 0; i < before; i++) {
		if (test(&runs->all[i], context))
			continue;
		columns_move(&runs->usable, i, kept);
		columns_move(&runs->partial, i, kept);
		runs->all[kept++] = runs->all[i];
	}
	columns_cut(&runs->usable, kept);
	columns_cut(&runs->partial, kept);
	runs->count = kept;
	return before - kept;
}

struct column *runs_column(const struct runs *runs, const char *name)
{
	return runs ? columns_find(&runs->usable, name) : NULL;
}

void run_count(struct run_counts *counts, const struct run *run, const char *name, double value)
{
	counts->runs++;
	counts->usable += isnan(value) ? 0 : 1;
	counts->failed += run->failed || run->lacks_until ||
	                  (run->timed_out && isnan(value) && name_of_mark(name));
}

struct run_counts runs_count(const struct runs *runs, const char *name)
{
	const struct column *column = runs_column(runs, name);
	struct run_counts counts = { 0 };
	for (size_t i = 0; runs && i < runs->count; i++)
		run_count(&counts, &runs->all[i], name, column_at(column, i));
	return counts;
}

double *runs_values(const struct runs *runs, const char *name, bool with_partial)
{
	const struct column *usable = runs_column(runs, name);
	const struct column *other =
		runs && with_partial ? columns_find(&runs->partial, name) : NULL;
	double *values = xcalloc(runs ? runs->count : 0, sizeof *values);
	for (size_t i = 0; runs && i < runs->count; i++)
		values[i] = column_at(isnan(column_at(other, i)) ? usable : other, i);
	return values;
}

void runs_free(struct runs *runs)
{
	free(runs->all);
	columns_free(&runs->usable);
	columns_free(&runs->partial);
}

static enum quality quality_of_column(const struct column *column, size_t usable)
{
	if (usable)
		return QUALITY_CANDIDATE;
	return column && column->not_applicable && !column->seen ? QUALITY_NOT_APPLICABLE
	                                                         : QUALITY_MISSING;
}

static json_t *list_values(const struct column *column, size_t runs)
{
	if (runs > MAX_LISTED)
		return json_null();
	json_t *values = json_array();
	for (size_t i = 0; i < runs; i++)
		json_array_append_new(values, figure_json(column_at(column, i)));
	return values;
}

static void add_outliers(json_t *figures, const struct runs *runs, const struct column *column,
                         const char *key, double median, double fence)
{
	json_t *outliers = json_array();
	size_t count = 0;
	for (size_t i = 0; runs && i < runs->count; i++) {
		double value = column_at(column, i);
		if (fabs(value - median) > fence && count++ < MAX_LISTED)
			json_array_append_new(outliers,
			                      json_pack("{so so so}", "index", record_u64(i), "run",
			                                figure_json(runs->all[i].number), key,
			                                figure_json(value)));
	}
	json_object_set_new(figures, "outlierCount", record_u64(count));
	json_object_set_new(figures, "outliers", outliers);
}

json_t *runs_distribution(const struct runs *runs, const char *name, bool in_ms)
{
	const struct column *column = runs_column(runs, name);
	struct sorted values = column_sorted(column);
	const double *sorted = values.values;
	size_t n = values.count;
	struct estimate median = estimate_median(values);
	struct spread spread = estimate_spread(values);
	json_t *figures = json_pack(
		"{ss so so so so so so so so}", "quality",
		quality_name(quality_of_column(column, n)), "n", record_u64(n), "median",
		figure_json(median.value), "mad", figure_json(spread.mad), "min",
		figure_json(n ? sorted[0] : NAN), "max", figure_json(n ? sorted[n - 1] : NAN),
		"ci95", figure_pair(median.low, median.high), "quartiles",
		figure_pair(quantile(sorted, n, 0.25), quantile(sorted, n, 0.75)), "values",
		list_values(column, runs ? runs->count : 0));
	add_outliers(figures, runs, column, in_ms ? "ms" : "value", median.value, spread.fence);
	free(values.values);
	return figures;
}
