#include "extras/kdt-report/text/phrase.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "common/base/path.h"
#include "common/base/utf8.h"
#include "common/kdebug/thermal.h"
#include "common/ndjson/format.h"

static struct block {
	struct block *older;
	_Alignas(double) char bytes[];
} * newest;

static struct buf draft;

void *phrase_alloc(size_t size)
{
	struct block *block = xmalloc(sizeof *block + size);
	block->older = newest;
	newest = block;
	return memset(block->bytes, 0, size);
}

const void *phrase_mark(void)
{
	return newest;
}

void phrase_rewind(const void *mark)
{
	while (newest && newest != mark) {
		struct block *older = newest->older;
		free(newest);
		newest = older;
	}
}

void phrase_release(void)
{
	phrase_rewind(NULL);
}

static const char *keep(const char *text, size_t size)
{
	size_t plain = 0;
	while (plain < size && text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	/* No byte grows to more than the four of \xNN. */
	size_t spare = 4 * (size - plain) + 1;
	char *kept = memcpy(phrase_alloc(plain + spare), text, plain);
	text_visible(kept + plain, spare, text + plain, size - plain);
	return kept;
}

const char *phrase(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	draft.size = 0;
	buf_vprintf(&draft, format, args);
	va_end(args);
	return keep(draft.data, draft.size);
}

const char *phrase_maybe(const char *format, const char *text)
{
	const char *slot = strstr(format, "%s");
	return text ? phrase("%.*s%s%s", (int)(slot - format), format, text, slot + 2) : NULL;
}

const char *phrase_take(struct buf *buf)
{
	const char *text = keep(buf->data ? buf->data : "", buf->size);
	buf_free(buf);
	return text;
}

const char *phrase_join_all(const char *separator, const char *const *texts, size_t count)
{
	size_t joined = 0;
	draft.size = 0;
	for (size_t i = 0; i < count; i++) {
		if (texts[i] == NULL)
			continue;
		buf_add_text(&draft, joined++ ? separator : "");
		buf_add_text(&draft, texts[i]);
	}
	return joined ? keep(draft.data, draft.size) : NULL;
}

const char *phrase_join(const char *first, const char *separator, const char *second)
{
	if (first && second)
		return phrase_joined(separator, first, second);
	return first ? first : second;
}

void phrase_list(const char **list, const char *item)
{
	*list = phrase_join(*list, ", ", item);
}

const char *phrase_count(double count, const char *noun)
{
	size_t size = strlen(noun);
	const char *plural = size > 2 && strcmp(noun + size - 2, "ch") == 0 ? "es" : "s";
	return phrase("%.0f %s%s", count, noun, count == 1 ? "" : plural);
}

static const char *trimmed(double value)
{
	if (value != 0 && (fabs(value) < 0.005 || fabs(value) >= 1e20))
		return phrase("%.3g", value);
	const char *text = phrase("%.2f", value);
	size_t size = strlen(text);
	while (text[size - 1] == '0')
		size--;
	return keep(text, size - (text[size - 1] == '.'));
}

const char *phrase_exact(double value, const char *unit)
{
	if (isnan(value))
		return NO_VALUE;
	/* A median or a mean may lie between two states. */
	if (strcmp(unit, "level") == 0 && value >= THERMAL_NOMINAL && value <= THERMAL_CRITICAL) {
		const char *below = thermal_name((enum thermal_level)(10 * floor(value / 10)));
		const char *above = thermal_name((enum thermal_level)(10 * ceil(value / 10)));
		return below == above ? below : phrase("%s to %s", below, above);
	}
	if (strcmp(unit, "percent") == 0)
		return phrase("%s%%", trimmed(value));
	if (strcmp(unit, "1/s") == 0)
		return phrase("%s/s", trimmed(value));
	return phrase_join(trimmed(value), " ", *unit && strcmp(unit, "count") != 0 ? unit : NULL);
}

const char *phrase_scaled(double value, const char *unit)
{
	static const char prefixes[] = " kMGTPE";
	size_t power = 0;
	/* A small value needs its digits, and ten times a huge one would overflow. */
	bool whole = fabs(value) < 10 || fabs(value) > 1e15;
	if (isnan(value) || (strcmp(unit, "bytes") != 0 && strcmp(unit, "bytes/s") != 0))
		return phrase_exact(whole ? value : round(value * 10) / 10, unit);
	for (; fabs(value) >= 999.5 && prefixes[power + 1]; power++)
		value /= 1000;
	if (power == 0)
		return phrase("%.3g B%s", value, unit + strlen("bytes"));
	int places = (fabs(value) < 9.995) + (fabs(value) < 99.95);
	return phrase("%.*f %cB%s", places, value, prefixes[power], unit + strlen("bytes"));
}

const char *phrase_share(double share)
{
	if (!(share >= 0 && share <= 1))
		return NO_VALUE;
	if (share > 0 && share < 0.01)
		return "<1%";
	return share > 0.99 && share < 1 - 1e-6 ? ">99%" : phrase("%.0f%%", share * 100);
}

const char *phrase_fixed(double value, int places)
{
	static const double least[] = { 0.5, 0.05, 0.005, 0.0005 };
	if (value > 0 && value < least[places])
		return phrase("<%.*f", places, 2 * least[places]);
	return isnan(value) ? NO_VALUE : phrase("%.*f", places, value);
}

const char *phrase_time(double seconds)
{
	return isnan(seconds) ? NO_VALUE : phrase("%.2f s", seconds);
}

const char *phrase_date(double seconds)
{
	char text[40];
	struct tm parts;
	if (!(seconds >= 0 && seconds < (sizeof(time_t) > 4 ? 1e11 : 0x1p31)))
		return NULL;
	time_t whole = (time_t)seconds;
	strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S UTC", gmtime_r(&whole, &parts));
	return keep(text, strlen(text));
}

const char *phrase_source(const char *image, const char *file, double line)
{
	const char *name = path_last_part(file);
	return phrase_joined(", ", name && line > 0 ? phrase("%s:%.0f", name, line) : name, image);
}

const char *phrase_of(const json_t *value)
{
	if (value == NULL || json_is_null(value))
		return NULL;
	if (json_is_string(value))
		return keep(json_string_value(value), json_string_length(value));
	draft.size = 0;
	record_format(&draft, value);
	return keep(draft.data, draft.size);
}

const char *phrase_field(const json_t *object, const char *key, const char *otherwise)
{
	const char *text = phrase_of(json_object_get(object, key));
	return text ? text : otherwise;
}

const char *phrase_cell(const json_t *object, const char *key)
{
	return phrase_field(object, key, NO_VALUE);
}

const char *phrase_named(const char *name, const json_t *object, const char *key)
{
	const char *text = phrase_field(object, key, NULL);
	return text ? phrase_join(name, " ", text) : NULL;
}

const char *phrase_ms(const json_t *object, const char *key)
{
	return phrase_fixed(field_number(object, key), 2);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, so that the order of keys in the input makes no difference. */
const char *phrase_pairs(const json_t *object)
{
	const char *key, **pairs = phrase_alloc(json_object_size(object) * sizeof *pairs);
	size_t count = 0;
	json_t *value;
	json_object_foreach((json_t *)object, key, value)
		if (!json_is_null(value))
			pairs[count++] = phrase_join(key, "=", phrase_of(value));
	sort(pairs, count, sizeof *pairs, by_text);
	return phrase_join_all(", ", pairs, count);
}

const char *phrase_items(const json_t *array, size_t max)
{
	const char *list = NULL;
	for (size_t i = 0; i < json_array_size(array) && i < max; i++)
		phrase_list(&list, phrase_of(json_array_get(array, i)));
	return list;
}

const char *phrase_keys(json_t *object, size_t max)
{
	const char *list = NULL;
	size_t count = 0;
	key_foreach(key, object)
		if (count++ < max)
			phrase_list(&list, phrase("%s", key));
	return list;
}
