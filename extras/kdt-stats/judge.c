/* What every result goes through: its warnings, its line on stderr, and its place in stdout. */
#include "extras/kdt-stats/judge.h"

#include "common/base/out.h"

enum {
	MAX_LINE = 300 /* of a list on stderr; a longer message would be cut */
};

struct waiting_record {
	size_t size;
	size_t verdict; /* its number, from 1; or 0 */
	char text[];    /* with no closing brace */
};

void judge_open(struct judge *judge)
{
	judge->groups.options = &judge->options;
	judge->groups.absent_keys = json_copy(judge->options.by);
	if (judge->options.axis)
		json_object_set_new(judge->groups.absent_keys, judge->options.axis, json_true());
	judge->profiles.of_metrics = judge->options.on_metric;
	judge->profiles.scene = judge->options.scene;
	judge->names = json_object();
	judge->metric_apps = json_object();
}

/* Each verdict says how many there are, so that a reader can tell if one is lost. */
void judge_finish(struct judge *judge)
{
	for (struct waiting_record *record; (record = spool_front(&judge->waiting)) != NULL;) {
		out_write(record->text, record->size);
		if (record->verdict)
			out_printf(",\"verdictNumber\":%zu,\"verdictCount\":%zu", record->verdict,
			           judge->verdicts);
		out_write("}\n", 2);
		spool_pop(&judge->waiting);
	}
	spool_free(&judge->waiting);
	map_clear(&judge->told, NULL);
	groups_free(&judge->groups);
	metrics_free(&judge->metrics);
	profiles_free(&judge->profiles);
	options_free(&judge->options);
	json_decref(judge->names);
	json_decref(judge->metric_apps);
}

static const char *absent_key(const struct judge *judge)
{
	return json_object_iter_key(json_object_iter(judge->groups.absent_keys));
}

struct basis judge_basis(const struct judge *judge, const struct figure *figure)
{
	return (struct basis){ &judge->options, figure, judge->outcome,
		               .absent_key = absent_key(judge) };
}

void warnings_add(json_t *warnings, const char *format, ...)
{
	char text[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	json_array_append_new(warnings, record_text(text));
}

static void warn_of_count(json_t *warnings, const char *what, size_t count)
{
	if (count)
		warnings_add(warnings, "%s: %zu", what, count);
}

json_t *warnings_of_input(const struct judge *judge)
{
	const struct stats_options *options = &judge->options;
	json_t *warnings = json_array();
	if (absent_key(judge))
		warnings_add(warnings,
		             "no record has the key %s of --by; kdt-tap --label sets a label",
		             absent_key(judge));
	if (options->scene && options->gates && !options->on_metric && !options->budget_metric)
		warnings_add(warnings, "--scene selects metrics, and no verdict rests on one; give "
		                       "--on or a budget");
	warn_of_count(warnings, "metric records that repeat earlier ones count once",
	              judge->repeats);
	if (judge->profiles.overflowed)
		warnings_add(
			warnings,
			"there are too many distinct stacks, so blame leaves the later runs out");
	return warnings;
}

json_t *warnings_of_groups(const struct group *old, const struct group *new)
{
	static const struct group none;
	const struct group *a = old ? old : &none, *b = new ? new : &none;
	json_t *warnings = json_array();
	json_auto_t *shared = old && new ? run_set_agreement(&a->set, &b->set) : NULL;
	json_auto_t *version = identity_value(shared, "version");
	/* The commonest mistake in a gate: the new build was never installed. */
	if (json_is_string(version) && json_is_string(identity_name(shared)))
		warnings_add(
			warnings,
			"both sides have the same app version, %s; was the new build installed?",
			json_string_value(version));
	warn_of_count(warnings, "launch records that repeat earlier ones count once",
	              a->repeats + b->repeats);
	warn_of_count(warnings, "runs that are the same on both sides count on neither",
	              a->on_both_sides > b->on_both_sides ? a->on_both_sides : b->on_both_sides);
	warn_of_count(warnings, "runs are left out so that the sides are alike in heat and setup",
	              a->unmatched + b->unmatched);
	warn_of_count(warnings, "launches whose window is damaged are left out",
	              a->set.damaged_windows + b->set.damaged_windows);
	for (int i = 0; i < PHASE_COUNT; i++)
		if ((a->set.absorbed | b->set.absorbed) >> i & 1)
			warnings_add(warnings,
			             "some runs measured %s and others did not; their %s may hold "
			             "it, and "
			             "is left out",
			             phase_info[i].key, phase_info[PHASE_SCENE_CREATION].key);
	if (a->set.too_many_marks || b->set.too_many_marks)
		warnings_add(warnings,
		             "the launches have over %d names of marks, and the rest are left out",
		             LAUNCH_MAX_MARKS);
	return warnings;
}

/* The start of a line on stderr: what tells the subject, if there is one, from the others. */
static struct buf begin_line(const json_t *subject)
{
	const char *key, *name = json_string_value(identity_name(subject));
	const char *model = field_text(subject, "model");
	struct buf line = { 0 };
	json_t *value;
	if (subject == NULL)
		return line;
	/* A budget on a metric has no `process`, and with no app it is the phone's own. */
	if (name == NULL && json_object_get(subject, "process") == NULL)
		buf_add_text(&line, model ? model : "the phone");
	else
		buf_printf(&line, "%s%s%s", name ? name : "unknown app", model ? " on " : "",
		           model ? model : "");
	json_object_foreach(json_object_get(subject, "by"), key, value)
		if (json_is_string(value))
			buf_printf(&line, ", %s=%s", key, json_string_value(value));
	buf_add_text(&line, field_true(subject, "cold") ? ", cold: " : ": ");
	return line;
}

void judge_warn(const json_t *subject, const json_t *warnings)
{
	AUTO_FREE struct buf line = begin_line(subject);
	buf_add_text(&line, "warning: ");
	for (size_t i = 0; i < json_array_size(warnings); i++)
		complain(STATUS_DONE, "%s%s", line.data,
		         json_string_value(json_array_get(warnings, i)));
}

static bool is_untold(struct judge *judge, const char *text)
{
	return fingerprint_add(&judge->told, hash_text(HASH_START, text));
}

static void tell_keys(const char *what, json_t *object)
{
	AUTO_FREE struct buf list = { 0 };
	for (void *at = json_object_iter(object); at;) {
		buf_printf(&list, "%s%s", list.size ? ", " : "", json_object_iter_key(at));
		at = json_object_iter_next(object, at);
		if (at == NULL || list.size > MAX_LINE) {
			complain(STATUS_DONE, "the input has these %s: %s", what, list.data);
			list.size = 0;
		}
	}
}

void judge_tell(struct judge *judge, const json_t *subject, const struct ruling *ruling)
{
	if (ruling->verdict == VERDICT_PASS)
		return;
	status_raise(ruling->verdict == VERDICT_REGRESSION ? STATUS_NO : STATUS_UNSURE);
	bool is_over = ruling->is_of_budget && ruling->reason == VERDICT_REASON_NONE;
	AUTO_FREE struct buf line = begin_line(subject);
	buf_printf(&line, "%s: %s", is_over ? "over budget" : verdict_name(ruling->verdict),
	           ruling->message);
	if (!judge->options.quiet && is_untold(judge, line.data)) {
		if (*ruling->next.text && is_untold(judge, ruling->next.text))
			buf_printf(&line, "; %s", ruling->next.text);
		complain(STATUS_DONE, "%s", line.data);
	}
	if (ruling->reason != VERDICT_REASON_NOT_MEASURED || judge->told_names)
		return;
	judge->told_names = true;
	tell_keys("names", judge->names);
	if (judge->options.scene)
		tell_keys("scenes", judge->metrics.scenes.ids);
}

/* Those from the first verdict on wait for judge_finish. */
void judge_write(struct judge *judge, json_t *record, json_t *warnings)
{
	bool has_verdict = json_object_get(record, "verdict") || json_object_get(record, "budget");
	if (warnings) {
		json_auto_t *of_input = warnings_of_input(judge);
		json_array_extend(warnings, of_input);
		json_object_set_new(record, "warnings", warnings);
	}
	judge->verdicts += has_verdict;
	if (judge->verdicts == 0) {
		record_emit(record);
		return;
	}
	AUTO_FREE struct buf text = { 0 };
	record_format(&text, record);
	struct waiting_record *waiting = spool_push(&judge->waiting, sizeof *waiting + text.size);
	waiting->size = text.size - 1;
	waiting->verdict = has_verdict ? judge->verdicts : 0;
	memcpy(waiting->text, text.data, text.size);
	json_decref(record);
}
