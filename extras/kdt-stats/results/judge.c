#include "extras/kdt-stats/results/judge.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/engine/fingerprint.h"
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
		                 .metric_apps = json_object(),
		                 .experimental = json_object(),
		                 .held = xcalloc(options->budget_count, sizeof(size_t)) };
}

struct waiting_record {
	size_t size;
	size_t verdict; /* its number, from 1; or 0 */
	char text[];    /* with no closing brace */
};

void judge_write(struct judge *judge, json_t *record)
{
	bool has_verdict = json_object_get(record, "verdict") || json_object_get(record, "budget");
	struct buf text = { 0 };
	judge->verdicts += has_verdict;
	if (judge->verdicts == 0) {
		record_emit(record);
		return;
	}
	record_format(&text, record);
	struct waiting_record *waiting = spool_push(&judge->written, sizeof *waiting + text.size);
	waiting->size = text.size - 1;
	waiting->verdict = has_verdict ? judge->verdicts : 0;
	memcpy(waiting->text, text.data, text.size);
	buf_free(&text);
	json_decref(record);
}

/* Each verdict says how many there are, so that a reader can tell if one is lost. */
void judge_finish(struct judge *judge)
{
	for (struct waiting_record *waiting; (waiting = spool_front(&judge->written)) != NULL;
	     spool_pop(&judge->written)) {
		out_write(waiting->text, waiting->size);
		if (waiting->verdict)
			out_printf(",\"verdictNumber\":%zu,\"verdictCount\":%zu", waiting->verdict,
			           judge->verdicts);
		out_write("}\n", 2);
	}
	spool_free(&judge->written);
	map_clear(&judge->told, NULL);
	groups_free(&judge->groups);
	metrics_free(&judge->metrics);
	profiles_free(&judge->profiles);
	json_decref(judge->keys);
	json_decref(judge->names);
	json_decref(judge->metric_apps);
	json_decref(judge->experimental);
	free(judge->held);
}

/* What tells the subject, if there is one, from the others. */
static void add_subject(struct buf *to, const json_t *subject)
{
	const char *key, *name = json_string_value(identity_name(subject));
	json_t *value;
	const char *model = field_text(subject, "model");
	if (subject == NULL)
		return;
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

static bool is_new(struct judge *judge, const char *text)
{
	return fingerprint_add(&judge->told, fingerprint_text(text, strlen(text)));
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
	bool fails = ruling->verdict == VERDICT_REGRESSION;
	struct buf line = { 0 };
	if (!fails && ruling->verdict != VERDICT_INCONCLUSIVE)
		return;
	add_subject(&line, subject);
	buf_printf(&line, "%s: %s",
	           fails && ruling->is_of_budget && !ruling->reason ? "over budget"
	                                                            : verdict_name(ruling->verdict),
	           ruling->message);
	status_raise(fails ? STATUS_NO : STATUS_UNSURE);
	if (!judge->options->quiet && is_new(judge, line.data)) {
		bool advises = *ruling->next && is_new(judge, ruling->next);
		complain(STATUS_DONE, "%s%s%s", line.data, advises ? "; " : "",
		         advises ? ruling->next : "");
	}
	buf_free(&line);
	if (ruling->reason != VERDICT_REASON_NOT_MEASURED || judge->told_names)
		return;
	judge->told_names = true;
	tell_list("the input has these names", judge->names);
	if (judge->options->scene)
		tell_list("the input has these scenes", judge->metrics.scenes.ids);
}

void judge_warn(const json_t *subject, const json_t *warnings)
{
	struct buf name = { 0 };
	buf_add_text(&name, "");
	add_subject(&name, subject);
	for (size_t i = 0; i < json_array_size(warnings); i++)
		complain(STATUS_DONE, "%swarning: %s", name.data,
		         json_string_value(json_array_get(warnings, i)));
	buf_free(&name);
}

const char *judge_absent_key(const struct judge *judge)
{
	const struct stats_options *options = judge->options;
	for (size_t i = 0; i <= json_array_size(options->by); i++) {
		const json_t *key = i < json_array_size(options->by)
		                            ? json_array_get(options->by, i)
		                            : options->axis;
		if (key && json_object_get(judge->keys, json_string_value(key)) == NULL)
			return json_string_value(key);
	}
	return NULL;
}

struct basis judge_basis(const struct judge *judge, const struct figure_name *name)
{
	return (struct basis){ .options = judge->options,
		               .name = name,
		               .outcome = judge->outcome,
		               .absent_key = judge_absent_key(judge) };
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

const char *judge_unit(const struct judge *judge, const struct figure_name *name)
{
	return name->is_metric ? field_text(judge->names, name->series) : "ms";
}

json_t *judge_add_name(const struct judge *judge, json_t *result, const struct figure_name *name)
{
	json_object_update_new(
		result, json_pack("{so ss ss? ss sb}", "name", record_text(name->series), "stat",
	                          statistic_names[name->statistic], "unit", judge_unit(judge, name),
	                          "better", name_higher_is_better(name) ? "higher" : "lower",
	                          "experimental", field_true(judge->experimental, name->series)));
	return result;
}

bool judge_in_ms(const struct judge *judge, const struct figure_name *name)
{
	const char *unit = judge_unit(judge, name);
	return unit && strcmp(unit, "ms") == 0 && name->statistic != STAT_SLOPE;
}
