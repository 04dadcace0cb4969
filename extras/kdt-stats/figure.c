#include "extras/kdt-stats/figure.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/engine/recording.h"
#include "common/kdebug/thermal.h"
#include "common/schema/phase.h"

static char *words_of(const struct figure *figure)
{
	static const char *const statistics[STAT_COUNT] = {
		[STAT_MIN] = "lowest",
		[STAT_P5] = "5th percentile",
		[STAT_MEDIAN] = "median",
		[STAT_MEAN] = "mean",
		[STAT_P90] = "90th percentile",
		[STAT_P95] = "95th percentile",
		[STAT_MAX] = "peak",
		[STAT_SUM] = "total",
		[STAT_SLOPE] = "growth in",
	};
	const char *statistic = statistics[figure->statistic], *series = figure->series;
	if (figure->is_total)
		return xprintf("%s launch time", statistic);
	if (figure->mark)
		return xprintf("%s time to the mark %s", statistic, figure->mark);
	if (figure->info->words == NULL)
		return xprintf("%s %s%s", statistic, figure->is_metric ? "" : "time in ", series);
	return xprintf("%s %s%s", statistic, name_without_scope(series) == series ? "" : "device ",
	               figure->info->words);
}

bool figure_read(struct figure *figure, char *label)
{
	char *series = xstrdup(label), *colon = strrchr(series, ':');
	enum statistic given = 0;
	while (given < STAT_COUNT && !(colon && strcmp(colon + 1, statistic_names[given]) == 0))
		given++;
	if (colon && given < STAT_COUNT)
		*colon = '\0';
	*figure = (struct figure){ series, label, .mark = name_of_mark(series),
		                   .info = metric_info(name_without_scope(series)) };
	figure->own_traits = metric_info(series)->traits;
	figure->is_total = strcmp(series, NAME_TOTAL) == 0;
	figure->is_metric =
		!figure->is_total && !figure->mark && phase_of_key(series) == PHASE_COUNT;
	figure->column = figure->is_metric ? label : series;
	figure->unit = figure->is_metric ? figure->info->unit : "ms";
	figure->statistic = given < STAT_COUNT ? given : figure->info->statistic;
	figure->sign = figure->info->traits & METRIC_HIGHER_IS_BETTER ? -1 : 1;
	figure->words = words_of(figure);
	/* A mark's own name may have a colon in it. */
	return *series && (colon == NULL || given < STAT_COUNT || figure->mark);
}

json_t *figure_add_name(json_t *result, const struct figure *figure)
{
	return record_add(result, "{so ss ss? ss sb}", "name", record_text(figure->series), "stat",
	                  statistic_names[figure->statistic], "unit", figure->unit, "better",
	                  figure->sign < 0 ? "higher" : "lower", "experimental",
	                  figure->experimental);
}

bool figure_is_in(const struct figure *figure, const char *unit)
{
	return figure->unit && strcmp(figure->unit, unit) == 0 && figure->statistic != STAT_SLOPE;
}

struct phrase phrase(const char *format, ...)
{
	struct phrase result;
	va_list args;
	va_start(args, format);
	vsnprintf(result.text, sizeof result.text, format, args);
	va_end(args);
	return result;
}

void phrase_add(struct phrase *list, const char *separator, const char *item)
{
	*list = phrase("%s%s%s", list->text, *list->text ? separator : "", item);
}

static const struct scale {
	const char *amount, *symbol;
	double factor;
	bool shown; /* or else it is only read. Those of an amount ascend */
} scales[] = {
	{ "bytes", "B", 1, true },         { "bytes", "kB", 1e3, true },
	{ "bytes", "MB", 1e6, true },      { "bytes", "GB", 1e9, true },
	{ "bytes", "TB", 1e12, true },     { "bytes", "KiB", 0x1p10, false },
	{ "bytes", "MiB", 0x1p20, false }, { "bytes", "GiB", 0x1p30, false },
	{ "ms", "ms", 1, true },           { "ms", "s", 1e3, true },
	{ "ms", "us", 1e-3, false },       { "ms", "min", 6e4, false },
	{ "percent", "%", 1, true },       { "celsius", "C", 1, true },
	{ "mW", "mW", 1, true },           { "mW", "W", 1e3, true },
	{ "mV", "V", 1e3, false },         { "mA", "A", 1e3, false },
	{ "count", "", 1, true },          { "1", "", 1, true },
};

static bool is_rate(const char *unit)
{
	return unit && strlen(unit) > 2 && strcmp(unit + strlen(unit) - 2, "/s") == 0;
}

/* The unit, less the "/s" of a rate. */
static struct phrase amount_of(const char *unit)
{
	size_t size = unit ? strlen(unit) - (is_rate(unit) ? 2 : 0) : 0;
	return phrase("%.*s", size < 50 ? (int)size : 50, unit ? unit : "");
}

static struct phrase format(const struct figure *figure, double value, int digits)
{
	if (figure_is_in(figure, "level") && value >= 0 && value <= THERMAL_CRITICAL &&
	    fmod(value, THERMAL_FAIR) == 0)
		return phrase("%s", thermal_name((enum thermal_level)value));
	struct phrase amount = amount_of(figure->unit);
	struct scale scale = { NULL, amount.text, 1, true };
	for (size_t i = 0; i < COUNT_OF(scales); i++)
		if (scales[i].shown && strcmp(scales[i].amount, amount.text) == 0 &&
		    (scale.amount == NULL || fabs(value) >= scales[i].factor))
			scale = scales[i];
	value /= scale.factor;
	/* Whole digits are never rounded away. */
	while (digits < 15 && fabs(value) + 0.5 >= pow(10, digits))
		digits++;
	static const char *const per[] = { "", "/s", "/s a second" };
	return phrase("%.*g%s%s%s", digits, value, *scale.symbol && *scale.symbol != '%' ? " " : "",
	              scale.symbol, per[is_rate(figure->unit) + (figure->statistic == STAT_SLOPE)]);
}

struct phrase quantity(const struct figure *figure, double value, double other)
{
	int digits = 3;
	while (value != other && digits < 15 &&
	       strcmp(format(figure, value, digits).text, format(figure, other, digits).text) == 0)
		digits++;
	return format(figure, value, digits);
}

/* What a symbol is in the amount; NaN if it is not of its kind. */
static double factor_of(const char *symbol, const char *amount)
{
	if (*symbol == '\0' || strcmp(symbol, amount) == 0)
		return 1;
	for (size_t i = 0; i < COUNT_OF(scales); i++)
		if (strcmp(scales[i].amount, amount) == 0 &&
		    strcasecmp(symbol, scales[i].symbol) == 0)
			return scales[i].factor;
	return NAN;
}

static double seconds_of(const char *per)
{
	if (strcmp(per, "/s") == 0)
		return 1;
	if (strcmp(per, "/min") == 0)
		return 60;
	return strcmp(per, "/h") == 0 ? 3600 : NAN;
}

bool quantity_read(struct figure *budget, const char *text)
{
	for (int level = THERMAL_NOMINAL; level <= THERMAL_CRITICAL; level += THERMAL_FAIR) {
		budget->limit = level;
		if (figure_is_in(budget, "level") &&
		    strcmp(text, format(budget, level, 0).text) == 0)
			return true;
	}
	char *symbol;
	double number = strtod(text, &symbol);
	if (symbol == text)
		return false;
	symbol += *symbol == ' ' && symbol[1];
	int size = (int)strcspn(symbol, "/");
	double factor = factor_of(phrase("%.*s", size, symbol).text, amount_of(budget->unit).text);
	if (symbol[size] && budget->statistic != STAT_SLOPE && !is_rate(budget->unit))
		return false;
	factor /= symbol[size] ? seconds_of(symbol + size) : 1;
	/* 1.1 s is 1100 ms, and not a rounding error more. */
	budget->limit = factor == 1 ? number : strtod(phrase("%.15g", number * factor).text, NULL);
	return isfinite(budget->limit);
}

const char *quantity_forms(const struct figure *budget)
{
	struct phrase amount = amount_of(budget->unit);
	if (strcmp(amount.text, "level") == 0)
		return "a number, or nominal, fair, serious or critical";
	if (strcmp(amount.text, "bytes") == 0)
		return "a number of bytes, or a size such as 500MB";
	return strcmp(amount.text, "ms") == 0 ? "a number of ms, or a time such as 1.5s"
	                                      : "a plain number";
}
