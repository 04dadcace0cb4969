#include "extras/kdt-stats/blame/blame.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/engine/statistics.h"
#include "common/ndjson/format.h"
#include "common/schema/quality.h"
#include "extras/kdt-stats/blame/finding.h"
#include "extras/kdt-stats/math/inference.h"

#define MIN_SHARE 0.005 /* of the old total: less is not worth anyone's time */
#define MIN_MS 1e-3
#define LISTED_WEIGHT 0.75 /* a function inside an image or a wait says more than they do */

enum {
	MAX_EXAMINED = 200,
	MAX_LISTED = 10,
	MAX_CALLERS = 8,
};

/* It looks at neither side alone, so leaving such accounts out does not bias the test. */
static bool could_matter(const struct ledger *ledger, const struct account *account, double least)
{
	double low = NAN, high = NAN;
	for (size_t run = 0; run < ledger->count; run++) {
		low = fmin(low, account->ms[run]);
		high = fmax(high, account->ms[run]);
	}
	return high - low >= least;
}

/* Sets the shift and p of the accounts that grew, and puts them first. Returns their number. */
static size_t test_accounts(struct ledger *ledger, double least)
{
	struct account **all = ledger->accounts;
	const double **rows = xcalloc(ledger->account_count, sizeof(double *));
	double *p = xcalloc(ledger->account_count, sizeof *p);
	size_t new = ledger->count - ledger->old, tried = 0, grown = 0;
	for (size_t i = 0; i < ledger->account_count; i++) {
		if (could_matter(ledger, all[i], least)) {
			rows[tried] = all[i]->ms;
			all[tried++] = all[i];
		}
	}
	if (tried && ledger->old && new)
		permute_test(&(struct permute_input){ rows, tried, ledger->old, new, least / 2 },
		             p);
	for (size_t i = 0; i < tried; i++) {
		all[i]->shift = p[i] < BLAME_ALPHA
		                        ? estimate_shift_within(all[i]->ms, ledger->old, new)
		                        : NAN;
		if (all[i]->shift >= least) {
			all[i]->p = p[i];
			all[grown++] = all[i];
		}
	}
	free((void *)rows);
	free(p);
	return grown;
}

static double rank_of(const struct finding *finding)
{
	return finding->shift * (finding->account->sampled ? 1 : LISTED_WEIGHT);
}

/* Keeps the findings in order; equal ones stay as they came. */
static void insert(struct finding *findings, size_t count, struct finding finding)
{
	for (; count > 0 && rank_of(&findings[count - 1]) < rank_of(&finding); count--)
		findings[count] = findings[count - 1];
	findings[count] = finding;
}

/* Takes the account with the largest shift out of the first `count`. */
static const struct account *take_largest(struct account **all, size_t count)
{
	size_t best = 0;
	for (size_t i = 1; i < count; i++)
		best = all[i]->shift > all[best]->shift ? i : best;
	const struct account *largest = all[best];
	all[best] = all[count - 1];
	return largest;
}

/* `why` and the stacks both show a wait. The stack knows the code, and `why` who ended it. */
static bool merge_wait(struct finding *findings, size_t count, const struct finding *listed)
{
	if (listed->account->kind != BLAME_WAIT || listed->account->sampled)
		return false;
	for (struct finding *other = findings; other < findings + count; other++) {
		if (other->account->kind == BLAME_WAIT && other->account->sampled &&
		    other->phase == listed->phase &&
		    other->shift >= LISTED_WEIGHT * listed->shift &&
		    listed->shift >= LISTED_WEIGHT * other->shift) {
			other->woken_by = listed->woken_by;
			return true;
		}
	}
	return false;
}

static json_t *callers_json(const struct intern *texts, const struct finding *finding)
{
	json_t *callers = json_array();
	uint32_t previous = finding->node->site->name;
	for (const struct node *node = finding->node->caller;
	     node && json_array_size(callers) < MAX_CALLERS; node = node->caller) {
		uint32_t name = node->site->name ? node->site->name : node->site->image;
		if (name && name != previous)
			json_array_append_new(callers, record_text(intern_text(texts, name)));
		previous = name;
	}
	return callers;
}

static json_t *finding_json(const struct intern *texts, const struct finding *finding)
{
	static const char *const kinds[] = { "initializer", "load", "dlopen", "wait", "function" };
	const struct account *account = finding->account;
	const struct site *site = finding->node->site;
	bool in_code = account->sampled && !account->whole_image;
	enum quality quality = account->sampled    ? QUALITY_SAMPLED
	                       : account->at_least ? QUALITY_PARTIAL
	                                           : QUALITY_CANDIDATE;
	return json_pack("{ss ss? ss? ss? so? ss? so so ss so ss? ss?}", "kind",
	                 kinds[account->kind], "name",
	                 intern_text(texts, account->whole_image ? site->image : site->name),
	                 "image", intern_text(texts, site->image), "file",
	                 in_code ? intern_text(texts, site->file) : NULL, "line",
	                 in_code && site->line ? record_u64(site->line) : NULL, "phase",
	                 finding->phase < PHASE_COUNT ? phase_info[finding->phase].key : NULL,
	                 "shiftMs", figure_json(finding->shift), "p", figure_chance(account->p),
	                 "quality", quality_name(quality), "callers", callers_json(texts, finding),
	                 "wokenBy", intern_text(texts, finding->woken_by), "path",
	                 account->sampled ? NULL : intern_text(texts, site->file));
}

static json_t *findings_json(struct ledger *ledger, const struct intern *texts)
{
	struct finding findings[MAX_EXAMINED], finding;
	double least = fmax(MIN_MS, MIN_SHARE * quantile_median(ledger->totals, ledger->old));
	size_t grown = test_accounts(ledger, least), count = 0, kept = 0;
	for (size_t i = 0; i < grown && i < MAX_EXAMINED; i++)
		if (finding_of(&finding, ledger, take_largest(ledger->accounts, grown - i)) &&
		    finding.shift >= least)
			insert(findings, count++, finding);
	for (size_t i = 0; i < count; i++)
		if (!merge_wait(findings, kept, &findings[i]))
			findings[kept++] = findings[i];
	json_t *list = json_array();
	for (size_t i = 0; i < kept && i < MAX_LISTED; i++)
		json_array_append_new(list, finding_json(texts, &findings[i]));
	return list;
}

static bool says_anything(const struct profile *profile)
{
	for (enum blame_kind kind = 0; kind < BLAME_LISTS; kind++)
		if (!isnan(profile->unlisted_ms[kind]))
			return true;
	return profile_has_stacks(profile);
}

void blame_add(json_t *comparison, const struct profiles *profiles, struct pair pair)
{
	struct ledger ledger;
	json_t *launches[2] = { json_array(), json_array() };
	bool any[2] = { false, false };
	ledger_open(&ledger, pair);
	for (size_t run = 0; run < ledger.count; run++) {
		any[run >= ledger.old] |= says_anything(ledger.runs[run]);
		if (profile_has_stacks(ledger.runs[run]))
			json_array_append(launches[run >= ledger.old], ledger.runs[run]->launch);
	}
	json_object_set_new(comparison, "blame",
	                    any[SIDE_OLD] && any[SIDE_NEW]
	                            ? findings_json(&ledger, &profiles->texts)
	                            : json_null());
	json_object_set_new(json_object_get(comparison, "old"), "launches", launches[SIDE_OLD]);
	json_object_set_new(json_object_get(comparison, "new"), "launches", launches[SIDE_NEW]);
	ledger_close(&ledger);
}
