#include "extras/kdt-stats/quantity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/status.h"
#include "common/kdebug/thermal.h"

struct scale {
	const char *unit, *symbol;
	double factor;
	bool shown; /* or else it is only read. Those of a unit ascend */
};

static const struct scale scales[] = {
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

static const struct scale periods[] = { { NULL, "/s", 1, true },
	                                { NULL, "/min", 60, false },
	                                { NULL, "/h", 3600, false } };

/* A unit is an amount, which may be per second. */
struct unit_parts {
	char amount[51];
	bool is_rate;
};

static struct unit_parts split_unit(const char *unit)
{
	struct unit_parts parts = { 0 };
	size_t size = unit ? strlen(unit) : 0;
	parts.is_rate = size > 2 && strcmp(unit + size - 2, "/s") == 0;
	snprintf(parts.amount, sizeof parts.amount, "%.*s", (int)(parts.is_rate ? size - 2 : size),
	         unit ? unit : "");
	return parts;
}

static bool is_level(const char *unit)
{
	return unit && strcmp(unit, "level") == 0;
}

static struct quantity format(double value, const char *unit, bool is_slope, int digits)
{
	struct quantity result;
	struct unit_parts parts = split_unit(unit);
	struct scale scale = { NULL, parts.amount, 1, true };
	if (is_level(unit) && !is_slope && value >= 0 && value <= THERMAL_CRITICAL &&
	    fmod(value, THERMAL_FAIR) == 0) {
		snprintf(result.text, sizeof result.text, "%s",
		         thermal_name((enum thermal_level)value));
		return result;
	}
	for (size_t i = 0; i < COUNT_OF(scales); i++)
		if (scales[i].shown && strcmp(scales[i].unit, parts.amount) == 0 &&
		    (scale.unit == NULL || fabs(value) >= scales[i].factor))
			scale = scales[i];
	value /= scale.factor;
	/* Whole digits are never rounded away. */
	while (digits < 15 && fabs(value) + 0.5 >= pow(10, digits))
		digits++;
	snprintf(result.text, sizeof result.text, "%.*g%s%s%s%s", digits, value,
	         *scale.symbol && *scale.symbol != '%' ? " " : "", scale.symbol,
	         parts.is_rate ? "/s" : "",
	         !is_slope       ? ""
	         : parts.is_rate ? " a second"
	                         : "/s");
	return result;
}

struct quantity quantity(double value, const char *unit, bool is_slope)
{
	return format(value, unit, is_slope, 3);
}

struct quantity quantity_beside(double value, double other, const char *unit, bool is_slope)
{
	int digits = 3;
	while (value != other && digits < 15 &&
	       strcmp(format(value, unit, is_slope, digits).text,
	              format(other, unit, is_slope, digits).text) == 0)
		digits++;
	return format(value, unit, is_slope, digits);
}

/* What the first `size` bytes of a symbol are in the unit; NaN if they are not of its kind. */
static double factor_of(const char *symbol, size_t size, const char *amount)
{
	if (size == 0 || (strlen(amount) == size && strncmp(symbol, amount, size) == 0))
		return 1;
	for (size_t i = 0; i < COUNT_OF(scales); i++)
		if (strcmp(scales[i].unit, amount) == 0 && strlen(scales[i].symbol) == size &&
		    strncasecmp(symbol, scales[i].symbol, size) == 0)
			return scales[i].factor;
	return NAN;
}

bool quantity_read(const char *text, const char *unit, bool is_slope, double *value)
{
	struct unit_parts parts = split_unit(unit);
	char *symbol;
	for (int level = 0; is_level(unit) && !is_slope && level <= THERMAL_CRITICAL;
	     level += THERMAL_FAIR) {
		*value = level;
		if (strcmp(text, thermal_name((enum thermal_level)level)) == 0)
			return true;
	}
	double number = strtod(text, &symbol);
	if (symbol == text)
		return false;
	symbol += *symbol == ' ' && symbol[1];
	const char *per = symbol + strcspn(symbol, "/");
	double seconds = *per ? NAN : 1;
	for (size_t i = 0; (is_slope || parts.is_rate) && i < COUNT_OF(periods); i++)
		if (strcmp(per, periods[i].symbol) == 0)
			seconds = periods[i].factor;
	double factor = factor_of(symbol, (size_t)(per - symbol), parts.amount) / seconds;
	/* 1.1 s is 1100 ms, and not a rounding error more. */
	char digits[32];
	snprintf(digits, sizeof digits, "%.15g", number * factor);
	*value = factor == 1 ? number : strtod(digits, NULL);
	return isfinite(*value);
}

const char *quantity_forms(const char *unit)
{
	struct unit_parts parts = split_unit(unit);
	return is_level(unit) ? "a number, or nominal, fair, serious or critical"
	       : strcmp(parts.amount, "bytes") == 0 ? "a number of bytes, or a size such as 500MB"
	       : strcmp(parts.amount, "ms") == 0    ? "a number of ms, or a time such as 1.5s"
	                                            : "a plain number";
}
