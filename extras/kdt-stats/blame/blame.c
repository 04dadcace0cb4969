#include "extras/kdt-stats/blame/blame.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/schema/quality.h"
#include "extras/kdt-stats/blame/finding.h"

static json_t *text_of(const struct ledger *ledger, store_ref culprit, enum culprit_text which)
{
	struct buf buffer = { 0 };
	const char *texts[CULPRIT_TEXT_COUNT];
	profiles_texts(ledger->profiles, culprit, &buffer, texts);
	json_t *text = record_text(texts[which]);
	buf_free(&buffer);
	return text;
}

static json_t *name_of(const struct ledger *ledger, const struct ledger_entry *entry,
                       const struct posting *posting)
{
	const struct blame_account *account = &ledger->accounts[posting->account];
	return text_of(ledger,
	               account->whole_image ? account->image
	                                    : ledger_frame(ledger, entry, posting).function.texts,
	               CULPRIT_NAME);
}

static json_t *callers_json(const struct ledger *ledger, const struct finding *finding)
{
	json_t *callers = json_array();
	const struct posting *end = finding->entry->postings + finding->entry->count;
	for (const struct posting *caller = finding->posting + 1;
	     caller < end && json_array_size(callers) < MAX_CALLERS; caller++) {
		json_t *name = name_of(ledger, finding->entry, caller);
		if (caller->account != caller[-1].account && json_is_string(name))
			json_array_append(callers, name);
		json_decref(name);
	}
	return callers;
}

static json_t *aliases_json(const struct ledger *ledger, store_ref function)
{
	json_t *lines = text_of(ledger, function, CULPRIT_ALIASES), *aliases = json_array();
	for (const char *line = json_string_value(lines); line && *line;) {
		size_t size = strcspn(line, "\n");
		json_array_append_new(aliases, text_json(line, size));
		line += size + (line[size] == '\n');
	}
	json_decref(lines);
	return aliases;
}

static json_t *finding_json(const struct ledger *ledger, const struct finding *finding, int sign)
{
	static const char *const kinds[BLAME_KIND_COUNT] = {
		[BLAME_FUNCTION] = "function", [BLAME_INITIALIZER] = "initializer",
		[BLAME_LOAD] = "load",         [BLAME_DLOPEN] = "dlopen",
		[BLAME_WAIT] = "wait",
	};
	const struct blame_account *account = finding->account;
	struct cost_frame frame = ledger_frame(ledger, finding->entry, finding->posting);
	store_ref item = account->sampled ? 0 : frame.function.texts;
	store_ref function = account->sampled && !account->whole_image ? frame.function.texts : 0;
	enum quality quality = finding->at_least  ? QUALITY_PARTIAL
	                       : account->sampled ? QUALITY_SAMPLED
	                                          : QUALITY_CANDIDATE;
	return json_pack(
		"{ss so so so so? ss? so so ss so so so so so so}", "kind", kinds[account->kind],
		"name", name_of(ledger, finding->entry, finding->posting), "image",
		text_of(ledger, account->image, CULPRIT_IMAGE), "file",
		text_of(ledger, function, CULPRIT_FILE), "line",
		function && frame.line ? record_u64(frame.line) : NULL, "phase",
		finding->phase < PHASE_COUNT ? phase_info[finding->phase].key : NULL, "shiftMs",
		figure_json(sign * finding->shift), "p", figure_chance(finding->p), "quality",
		quality_name(quality), "callers", callers_json(ledger, finding), "wokenBy",
		text_of(ledger, item ? item : finding->waker, CULPRIT_WOKEN_BY), "path",
		text_of(ledger, item, CULPRIT_FILE), "in",
		text_of(ledger, finding->beneath.image, CULPRIT_NAME), "inFunction",
		text_of(ledger, finding->beneath.function.texts, CULPRIT_NAME), "aliases",
		aliases_json(ledger, function));
}

static json_t *findings_json(const struct ledger *ledger, int sign)
{
	struct finding findings[MAX_FINDINGS];
	json_t *list = json_array();
	for (size_t i = 0, count = findings_of(ledger, findings); i < count; i++)
		json_array_append_new(list, finding_json(ledger, &findings[i], sign));
	return list;
}

/* Says which runs of that side the stacks came from. */
static void set_runs(json_t *side, const struct ledger *ledger, size_t from, size_t to)
{
	json_t *launches = json_array(), *passes = json_array();
	for (size_t run = from; run < to; run++) {
		const struct run_profile *profile = ledger->runs[run];
		bool is_launch = isnan(profile->seconds);
		if (ledger->has_stacks[run])
			json_array_append_new(is_launch ? launches : passes,
			                      json_pack("{sO so*}", "captureId",
			                                profile->capture_id,
			                                is_launch ? "startTicks" : "sceneNumber",
			                                is_launch ? record_u64(profile->start_ticks)
			                                : profile->pass ? record_u64(profile->pass)
			                                                : NULL));
	}
	json_object_set_new(side, "launches", launches);
	if (json_array_size(passes))
		json_object_set(side, "passes", passes);
	json_decref(passes);
}

void blame_between(json_t *result, const struct profiles *profiles, struct blame_runs old,
                   struct blame_runs new)
{
	struct ledger ledger;
	ledger_open(&ledger, profiles, old, new);
	bool has_evidence = ledger.has_evidence, shrank = has_evidence && anything_shrank(&ledger);
	json_object_set_new(result, "blame",
	                    has_evidence ? findings_json(&ledger, 1) : json_null());
	json_object_set_new(result, "credit", has_evidence ? json_array() : json_null());
	json_object_set_new(result, "blameBy",
	                    record_text(!has_evidence     ? NULL
	                                : ledger.by_image ? "image"
	                                                  : "function"));
	set_runs(json_object_get(result, "old"), &ledger, 0, ledger.old);
	set_runs(json_object_get(result, "new"), &ledger, ledger.old, ledger.count);
	ledger_close(&ledger);
	if (!shrank)
		return;
	/* What shrank is what grew on the way back. */
	ledger_open(&ledger, profiles, new, old);
	json_object_set_new(result, "credit", findings_json(&ledger, -1));
	ledger_close(&ledger);
}

/* The runs that have a value of any figure, or for launches a total. `runs` may be NULL. */
static struct blame_runs usable_runs(const struct runs *runs, bool of_metrics)
{
	struct blame_runs side = { NULL, runs ? runs->count : 0 };
	side.runs = xcalloc(side.count, sizeof(struct run_profile *));
	for (size_t i = 0; runs && i < runs->usable.count; i++) {
		const struct column *column = &runs->usable.all[i];
		for (size_t run = 0; run < side.count; run++)
			if ((of_metrics || strcmp(column->name, NAME_TOTAL) == 0) &&
			    !isnan(column_at(column, run)))
				side.runs[run] = runs->all[run].profile;
	}
	return side;
}

static void blame_pair(json_t *comparison, const struct profiles *profiles, struct pair pair,
                       bool of_metrics)
{
	struct blame_runs old = usable_runs(pair_runs(pair, SIDE_OLD, of_metrics), of_metrics);
	struct blame_runs new = usable_runs(pair_runs(pair, SIDE_NEW, of_metrics), of_metrics);
	blame_between(comparison, profiles, old, new);
	free((void *)old.runs);
	free((void *)new.runs);
}

void blame_add(json_t *comparison, const struct profiles *profiles, struct pair pair)
{
	if (profiles->of_metrics)
		blame_pair(comparison, profiles, pair, true);
	if (!json_is_array(json_object_get(comparison, "blame")))
		blame_pair(comparison, profiles, pair, false);
}
