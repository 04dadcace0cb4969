#include "extras/kdt-stats/results/judge.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"

enum {
	MAX_LINE = 300 /* a longer message would be cut */
};

void judge_open(struct judge *judge, const struct stats_options *options)
{
	*judge = (struct judge){ .options = options,
		                 .groups = { .options = options },
		                 .keys = json_object(),
		                 .names = json_object(),
		                 .experimental = json_object(),
		                 .held = xcalloc(options->budget_count, sizeof(size_t)) };
}

void judge_close(struct judge *judge)
{
	groups_free(&judge->groups);
	metrics_free(&judge->metrics);
	profiles_free(&judge->profiles);
	json_decref(judge->keys);
	json_decref(judge->names);
	json_decref(judge->experimental);
	free(judge->held);
}

/* What tells the subject from the others. */
static void add_subject(struct buf *to, const json_t *subject)
{
	const char *key, *name = json_string_value(identity_name(subject));
	json_t *value;
	const char *model = field_text(subject, "model");
	/* A budget on a metric has no `process`, and with no app it is the phone's own. */
	if (name == NULL && json_object_get(subject, "process") == NULL)
		buf_add_text(to, model ? model : "the phone");
	else
		buf_printf(to, "%s%s%s", name ? name : "unknown app", model ? " on " : "",
		           model ? model : "");
	json_object_foreach(json_object_get(subject, "by"), key, value)
		if (json_is_string(value))
			buf_printf(to, ", %s=%s", key, json_string_value(value));
	buf_add_text(to, field_true(subject, "cold") ? ", cold: " : ": ");
}

static void tell(const json_t *subject, enum status status, const char *kind, const char *text)
{
	struct buf name = { 0 };
	buf_add_text(&name, "");
	if (subject)
		add_subject(&name, subject);
	complain(status, "%s%s: %s", name.data, kind, text);
	buf_free(&name);
}

static void tell_list(const char *heading, json_t *object)
{
	struct buf list = { 0 };
	for (void *at = json_object_iter(object); at;) {
		buf_printf(&list, "%s%s", list.size ? ", " : "", json_object_iter_key(at));
		at = json_object_iter_next(object, at);
		if (at == NULL || list.size > MAX_LINE) {
			complain(STATUS_DONE, "%s: %s", heading, list.data);
			list.size = 0;
		}
	}
	buf_free(&list);
}

void judge_tell(struct judge *judge, const json_t *subject, const struct ruling *ruling)
{
	if (ruling->verdict != VERDICT_REGRESSION && ruling->verdict != VERDICT_INCONCLUSIVE)
		return;
	tell(subject, ruling->verdict == VERDICT_REGRESSION ? STATUS_NO : STATUS_UNSURE,
	     verdict_name(ruling->verdict), ruling->message);
	if (ruling->reason != VERDICT_REASON_NOT_MEASURED || judge->told_names)
		return;
	judge->told_names = true;
	tell_list("the input has these names", judge->names);
	if (judge->options->scene)
		tell_list("the input has these scenes", judge->metrics.scenes.ids);
}

void judge_warn(const json_t *subject, const json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(warnings); i++)
		tell(subject, STATUS_DONE, "warning",
		     json_string_value(json_array_get(warnings, i)));
}

static void note_key(struct judge *judge, const json_t *origin, const char *key)
{
	if (key == NULL || json_object_get(judge->keys, key))
		return;
	json_t *value = identity_value(origin, key);
	if (!json_is_null(value))
		json_object_set_new(judge->keys, key, json_true());
	json_decref(value);
}

void judge_note_keys(struct judge *judge, const json_t *origin)
{
	for (size_t i = 0; i < json_array_size(judge->options->by); i++)
		note_key(judge, origin, json_string_value(json_array_get(judge->options->by, i)));
	note_key(judge, origin, json_string_value(judge->options->axis));
}

static const char *unit_of(const struct judge *judge, const struct figure_name *name)
{
	return name->is_metric ? field_text(judge->names, name->series) : "ms";
}

json_t *judge_add_name(const struct judge *judge, json_t *result, const struct figure_name *name)
{
	json_object_update_new(
		result, json_pack("{so ss ss? ss sb}", "name", record_text(name->series), "stat",
	                          statistic_names[name->statistic], "unit", unit_of(judge, name),
	                          "better", name_higher_is_better(name) ? "higher" : "lower",
	                          "experimental", field_true(judge->experimental, name->series)));
	return result;
}

bool judge_in_ms(const struct judge *judge, const struct figure_name *name)
{
	const char *unit = unit_of(judge, name);
	return unit && strcmp(unit, "ms") == 0 && name->statistic != STAT_SLOPE;
}
