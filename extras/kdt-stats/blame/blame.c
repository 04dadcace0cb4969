/*
 * Shares the growth between two sides out among the accounts that explain it. In each round, the
 * accounts that hold a third of the growth that is left are large. A stack counts for the innermost
 * large account in it, and the one that then comes nearest to that growth takes its stacks away.
 * So growth that is spread over small callees stays with their caller, and none counts twice.
 */
#include "extras/kdt-stats/blame/blame.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "common/schema/record.h"

#define BLAME_ALPHA 0.02  /* four runs a side can just reach it */
#define GROWTH_ALPHA 0.1  /* two-sided, for a phase */
#define SURE_ALPHA 0.005  /* for a small remainder of an account */
#define LARGE_SHARE 0.35  /* a third, and a little for the error of sampling */
#define MIN_REMAINDER 0.3 /* of an account's whole growth; less must be sure */
#define MIN_SHOWN 0.5   /* of a function's growth, that the whole must show; else work has moved */
#define MAX_EXCESS 1.25 /* of all that is blamed, over what grew */
#define ALIKE 0.75      /* two kinds of evidence for one cause agree this well */

enum {
	MAX_FINDINGS = 10,
	MAX_CALLERS = 8,
	MAX_ROUNDS = 4 * MAX_FINDINGS,
};

/* An account that surely grew. */
struct suspect {
	const struct blame_account *account;
	double p, whole_shift;
	double ms[PERMUTE_MAX_RUNS], shift; /* of the entries that count for it in this step */
	bool large, dismissed;
};

struct finding {
	const struct blame_account *account;
	double shift; /* less what other findings explain */
	double p;
	bool at_least; /* the shift is a lower bound */
	/* Where it grew most: a posting, and the entry that has its callers. */
	const struct ledger_entry *entry;
	const struct posting *posting;
	uint8_t phase;
	struct cost_frame beneath; /* the system's code, or zeros */
	store_ref waker;           /* the item of `why` that shows the same wait; or 0 */
};

struct blame_search {
	const struct ledger *ledger;
	double growth, cap; /* what is left to explain, and the most that may be blamed */
	LIST(struct suspect) suspects;
	struct suspect **by_account; /* NULL for other accounts */
	bool *taken;                 /* by entry */
};

static bool is_sampled(const struct blame_account *account)
{
	return account->evidence == EVIDENCE_STACKS;
}

/* Of a row. Unless it is `tested`, it has no interval and no p. */
static struct shift_test growth_of(const struct ledger *ledger, const double *ms, bool tested)
{
	AUTO_FREE struct sorted a = quantile_sorted(ms, ledger->old);
	AUTO_FREE struct sorted b = quantile_sorted(ms + ledger->old, ledger->count - ledger->old);
	return tested ? test_shift(a, b)
	              : (struct shift_test){ .shift.value = median_difference(a, b) };
}

static double shift_of(const struct ledger *ledger, const double *ms)
{
	return growth_of(ledger, ms, false).shift.value;
}

static double cap_of(struct shift_test growth)
{
	return fmax(MAX_EXCESS * growth.shift.value, growth.shift.high);
}

/*
 * What grew is the total, or the phases that grew where others shrank. Entries elsewhere are taken
 * away. Returns whether the total or any phase shrank.
 */
static bool measure_growth(struct blame_search *self)
{
	const struct ledger *ledger = self->ledger;
	struct shift_test parts[PART_TOTAL + 1], *total = &parts[PART_TOTAL];
	bool grew[PART_TOTAL + 1], shrank = false;
	for (size_t i = 0; i <= PART_TOTAL; i++) {
		parts[i] = growth_of(ledger, ledger->ms[i], true);
		grew[i] = parts[i].shift.value > 0 && parts[i].p < GROWTH_ALPHA;
		shrank |= parts[i].shift.value < 0 && parts[i].p < GROWTH_ALPHA;
		if (grew[i] && i != PART_TOTAL) {
			self->growth += parts[i].shift.value;
			self->cap += cap_of(parts[i]);
		}
	}
	if (grew[PART_TOTAL]) {
		self->growth = fmax(self->growth, total->shift.value);
		self->cap = fmax(self->cap, cap_of(*total));
	}
	for (size_t i = 0; i < ledger->entries.count; i++) {
		size_t phase = ledger->entries.items[i].cost.phase;
		self->taken[i] = !grew[isnan(parts[phase].p) ? PART_TOTAL : phase];
	}
	return shrank;
}

static void find_suspects(struct blame_search *self)
{
	const struct ledger *ledger = self->ledger;
	AUTO_FREE LIST(double *) rows = { 0 };
	list_foreach(const struct blame_account, account, &ledger->accounts)
		if (account->ms)
			list_add(&rows, account->ms);
	AUTO_FREE double *p = permute_test(rows.items, rows.count, ledger->old, ledger->count,
	                                   ledger->least_ms / 2);
	size_t row = 0;
	list_foreach(const struct blame_account, account, &ledger->accounts)
		if (account->ms && p[row++] < BLAME_ALPHA)
			list_add(&self->suspects,
			         (struct suspect){ account, p[row - 1],
			                           .whole_shift = shift_of(ledger, account->ms) });
	list_foreach(struct suspect, suspect, &self->suspects)
		self->by_account[suspect->account - ledger->accounts.items] = suspect;
}

/* Sums the stacks that are left for each suspect in them, or for the innermost large one. */
static void sum_suspects(struct blame_search *self, bool innermost)
{
	const struct ledger *ledger = self->ledger;
	list_foreach(struct suspect, suspect, &self->suspects)
		ledger_clear_row(ledger, suspect->account->evidence, suspect->ms);
	for (size_t i = 0; i < ledger->entries.count; i++) {
		const struct ledger_entry *entry = &ledger->entries.items[i];
		for (size_t j = 0; !self->taken[i] && j < entry->count; j++) {
			struct suspect *suspect = self->by_account[entry->postings[j].account];
			if (suspect == NULL || entry->postings[j].recurs ||
			    (innermost && !suspect->large))
				continue;
			suspect->ms[entry->run] += entry->cost.ms;
			if (innermost)
				break;
		}
	}
	list_foreach(struct suspect, suspect, &self->suspects) {
		bool counts = is_sampled(suspect->account) && !suspect->dismissed &&
		              (!innermost || suspect->large);
		suspect->shift = counts ? shift_of(ledger, suspect->ms) : 0;
	}
}

static bool is_within(const struct blame_search *self, double shift)
{
	return shift <= fmax(self->cap, self->growth / MIN_SHOWN);
}

/* The suspect whose shift is nearest to the growth that is left, or NULL. */
static struct suspect *nearest(const struct blame_search *self)
{
	struct suspect *best = NULL;
	list_foreach(struct suspect, suspect, &self->suspects)
		if (suspect->shift >= self->ledger->least_ms && is_within(self, suspect->shift) &&
		    (best == NULL ||
		     fabs(suspect->shift - self->growth) < fabs(best->shift - self->growth)))
			best = suspect;
	return best;
}

/* The entry's posting, if that suspect is its innermost large one; else NULL. */
static const struct posting *posting_for(const struct blame_search *self, size_t index,
                                         const struct suspect *wanted)
{
	const struct ledger_entry *entry = &self->ledger->entries.items[index];
	for (size_t i = 0; !self->taken[index] && i < entry->count; i++) {
		const struct suspect *suspect = self->by_account[entry->postings[i].account];
		if (suspect && suspect->large)
			return suspect == wanted ? &entry->postings[i] : NULL;
	}
	return NULL;
}

static struct cost_frame frame_of(const struct ledger *ledger, const struct ledger_entry *entry,
                                  const struct posting *posting)
{
	struct cost_frame frame = entry->cost.beneath;
	if (entry->cost.frame_count)
		profiles_read(ledger->profiles, entry->ref,
		              sizeof entry->cost + posting->frame * sizeof frame, &frame,
		              sizeof frame);
	return frame;
}

/* What one entry adds to a suspect's growth: less than 0 on the old side. */
struct growth_part {
	double ms;
	const struct ledger_entry *entry;
	const struct posting *posting;
	uint64_t key;
};

static int by_key(const void *first, const void *second)
{
	const struct growth_part *a = first, *b = second;
	return a->key != b->key ? ORDER(a->key, b->key) : ORDER(b->entry, a->entry);
}

/* Ways to divide the parts. From BY_CALLER on, each is one caller further out. */
enum {
	BY_PHASE,
	BY_LIBRARY,
	BY_LEAF,
	BY_LINE,
	BY_CALLER,
};

static uint64_t key_of(const struct ledger *ledger, const struct growth_part *part, size_t way)
{
	const struct ledger_entry *entry = part->entry;
	if (way == BY_PHASE)
		return entry->cost.phase;
	if (way == BY_LIBRARY)
		return entry->library;
	if (way == BY_LEAF)
		return entry->cost.beneath.function.key;
	if (way == BY_LINE)
		return frame_of(ledger, entry, part->posting).line;
	size_t caller = (size_t)(part->posting - entry->postings) + way - BY_CALLER + 1;
	return caller < entry->count ? entry->postings[caller].account : UINT64_MAX;
}

/* Moves the division that grew most to the front, newest first, and returns its size. */
static size_t narrow(const struct ledger *ledger, struct growth_part *parts, size_t count,
                     size_t way)
{
	size_t best = 0, size = 0;
	double most = -INFINITY;
	for (size_t i = 0; i < count; i++)
		parts[i].key = key_of(ledger, &parts[i], way);
	sort(parts, count, sizeof *parts, by_key);
	for (size_t from = 0, to = 0; from < count; from = to) {
		double ms = 0;
		/* Lines move from build to build, so the new side's alone count. */
		for (; to < count && parts[to].key == parts[from].key; to++)
			ms += way == BY_LINE ? fmax(parts[to].ms, 0) : parts[to].ms;
		if (ms > most && parts[from].ms > 0) {
			most = ms;
			best = from;
			size = to - from;
		}
	}
	for (size_t i = 0; i < size; i++) {
		struct growth_part other = parts[i];
		parts[i] = parts[best + i];
		parts[best + i] = other;
	}
	return size;
}

/* Says where the suspect's entries grew most: the phase, the library, the callers and the line. */
static struct finding describe_growth(const struct blame_search *self,
                                      const struct suspect *suspect)
{
	const struct ledger *ledger = self->ledger;
	const struct blame_account *account = suspect->account;
	struct finding finding = { account, suspect->shift, suspect->p,
		                   .at_least = account->at_least };
	AUTO_FREE struct growth_part *parts = xcalloc(ledger->entries.count, sizeof *parts);
	double runs[2] = { 0, 0 };
	size_t count = 0;
	for (size_t run = 0; run < ledger->count; run++)
		runs[run >= ledger->old] += ledger->known[account->evidence][run];
	for (size_t i = 0; i < ledger->entries.count; i++) {
		const struct ledger_entry *entry = &ledger->entries.items[i];
		double ms = entry->cost.ms / (entry->run >= ledger->old ? runs[1] : -runs[0]);
		parts[count] = (struct growth_part){ ms, entry, posting_for(self, i, suspect), 0 };
		count += parts[count].posting != NULL;
	}
	if (narrow(ledger, parts, count, BY_PHASE) == 0)
		return finding;
	finding.phase = parts->entry->cost.phase;
	narrow(ledger, parts, narrow(ledger, parts, count, BY_LIBRARY), BY_LEAF);
	if (parts->entry->cost.frame_count)
		finding.beneath = parts->entry->cost.beneath;
	for (size_t way = BY_CALLER; way < BY_CALLER + MAX_CALLERS; way++)
		count = narrow(ledger, parts, count, way);
	narrow(ledger, parts, count, BY_LINE);
	finding.entry = parts->entry;
	finding.posting = parts->posting;
	return finding;
}

static bool on_both_sides(const struct ledger *ledger, const struct posting *posting)
{
	const struct blame_account *account = &ledger->accounts.items[posting->account];
	return account->on_side[0] && account->on_side[1];
}

/*
 * What only the new side has may be old work that was renamed, or is no longer inlined. So this is
 * the growth of its caller's own time, together with all its callees that only one side has.
 */
static double added_by(const struct blame_search *self, const struct finding *finding)
{
	const struct ledger *ledger = self->ledger;
	const struct posting *caller = finding->posting;
	const struct posting *end = finding->entry->postings + finding->entry->count;
	double ms[PERMUTE_MAX_RUNS];
	while (caller < end && !on_both_sides(ledger, caller))
		caller++;
	if (caller == finding->posting || caller == end)
		return finding->shift;
	ledger_clear_row(ledger, EVIDENCE_STACKS, ms);
	for (size_t i = 0; i < ledger->entries.count; i++) {
		const struct ledger_entry *entry = &ledger->entries.items[i];
		for (size_t j = 0; !self->taken[i] && j < entry->count; j++) {
			if (entry->postings[j].account == caller->account &&
			    (j == 0 || !on_both_sides(ledger, &entry->postings[j - 1]))) {
				ms[entry->run] += entry->cost.ms;
				break;
			}
		}
	}
	return shift_of(ledger, ms);
}

/* Whether the suspect gives a finding. If others gave up part of its growth, it keeps the rest. */
static bool examine(const struct blame_search *self, const struct suspect *suspect,
                    struct finding *finding)
{
	double alpha =
		suspect->shift >= MIN_REMAINDER * suspect->whole_shift ? RANK_ALPHA : SURE_ALPHA;
	bool is_whole = suspect->shift >= ALIKE * suspect->whole_shift;
	*finding = describe_growth(self, suspect);
	if (finding->entry == NULL ||
	    !(is_whole || growth_of(self->ledger, suspect->ms, true).p < alpha))
		return false;
	double added = added_by(self, finding);
	if (added < ALIKE * finding->shift)
		finding->shift = added;
	if (finding->shift > self->cap)
		finding->shift = self->growth;
	finding->at_least |= finding->shift < suspect->shift;
	return finding->shift >= MIN_SHOWN * suspect->shift;
}

/* It uses up the growth and the cap, so it takes a copy of the search. */
static size_t find_in_stacks(struct blame_search self, struct finding *findings)
{
	size_t count = 0;
	for (int round = 0; round < MAX_ROUNDS && count < MAX_FINDINGS; round++) {
		sum_suspects(&self, false);
		struct suspect *best = nearest(&self);
		if (best == NULL)
			break;
		double large = fmin(best->shift, LARGE_SHARE * fmax(best->shift, self.growth));
		list_foreach(struct suspect, suspect, &self.suspects)
			suspect->large =
				suspect->shift >= large && is_within(&self, suspect->shift);
		sum_suspects(&self, true);
		if ((best = nearest(&self)) == NULL)
			break;
		best->dismissed = true;
		if (!examine(&self, best, &findings[count]))
			continue;
		for (size_t i = 0; i < self.ledger->entries.count; i++)
			self.taken[i] |= posting_for(&self, i, best) != NULL;
		self.growth -= findings[count].shift;
		self.cap -= findings[count++].shift;
	}
	return count;
}

/* The items of `why` hold no others, so each has all of its growth. */
static size_t find_in_lists(struct blame_search *self, struct finding *findings)
{
	size_t count = 0;
	list_foreach(struct suspect, suspect, &self->suspects) {
		suspect->large = !is_sampled(suspect->account);
		suspect->shift = suspect->large ? suspect->whole_shift : 0;
	}
	for (struct suspect *best; count < MAX_FINDINGS && (best = nearest(self)); best->shift = 0)
		count += examine(self, best, &findings[count]);
	return count;
}

/* A function says more than an item of `why`, and that more than an image. */
static double rank_of(const struct finding *finding)
{
	if (finding->account->whole_image)
		return finding->shift * (ALIKE * ALIKE);
	return finding->shift * (is_sampled(finding->account) ? 1 : ALIKE);
}

/* Equal ones keep their order, on which qsort makes no promise. */
static void sort_findings(struct finding *findings, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct finding finding = findings[i];
		size_t at = i;
		for (; at > 0 && rank_of(&findings[at - 1]) < rank_of(&finding); at--)
			findings[at] = findings[at - 1];
		findings[at] = finding;
	}
}

/*
 * An item of `why` and a finding in the stacks may be the same time, seen in two ways. The better
 * explanation stays. The stack knows the code that waited, and `why` who ended it.
 */
static bool merge(struct finding *kept, const struct finding *finding)
{
	const struct finding *item = is_sampled(kept->account) ? finding : kept;
	const struct finding *stack = is_sampled(kept->account) ? kept : finding;
	bool is_alike = item->shift >= ALIKE * stack->shift && stack->shift >= ALIKE * item->shift;
	if (is_sampled(kept->account) == is_sampled(finding->account) ||
	    (item->account->is_wait && !stack->account->is_wait) ||
	    !(item->phase == PART_TOTAL ? is_alike : item->phase == stack->phase))
		return false;
	if (is_alike && stack == kept)
		kept->waker = item->account->image;
	return true;
}

static json_t *name_of(const struct ledger *ledger, const struct ledger_entry *entry,
                       const struct posting *posting)
{
	const struct blame_account *account = &ledger->accounts.items[posting->account];
	store_ref culprit = account->whole_image ? account->image
	                                         : frame_of(ledger, entry, posting).function.texts;
	return profiles_text(ledger->profiles, culprit, CULPRIT_NAME);
}

static json_t *callers_json(const struct ledger *ledger, const struct finding *finding)
{
	json_t *callers = json_array();
	const struct posting *end = finding->entry->postings + finding->entry->count;
	for (const struct posting *caller = finding->posting + 1;
	     caller < end && json_array_size(callers) < MAX_CALLERS; caller++) {
		json_auto_t *name = name_of(ledger, finding->entry, caller);
		if (caller->account != caller[-1].account && json_is_string(name))
			json_array_append(callers, name);
	}
	return callers;
}

static json_t *aliases_json(const struct profiles *profiles, store_ref function)
{
	json_auto_t *lines = profiles_text(profiles, function, CULPRIT_ALIASES);
	json_t *aliases = json_array();
	for (const char *line = json_string_value(lines); line && *line;) {
		size_t size = strcspn(line, "\n");
		json_array_append_new(aliases, text_json(line, size));
		line += size + (line[size] == '\n');
	}
	return aliases;
}

static json_t *finding_json(const struct ledger *ledger, const struct finding *finding, int sign)
{
	static const char *const kinds[EVIDENCE_COUNT] = {
		[EVIDENCE_STACKS] = "function",
		[EVIDENCE_INITIALIZERS] = "initializer",
		[EVIDENCE_LOADS] = "load",
		[EVIDENCE_DLOPENS] = "dlopen",
	};
	const struct profiles *profiles = ledger->profiles;
	const struct blame_account *account = finding->account;
	struct cost_frame frame = frame_of(ledger, finding->entry, finding->posting);
	store_ref item = is_sampled(account) ? 0 : frame.function.texts;
	store_ref function =
		is_sampled(account) && !account->whole_image ? frame.function.texts : 0;
	enum quality quality = is_sampled(account) ? QUALITY_SAMPLED : QUALITY_CANDIDATE;
	return json_pack(
		"{ss so so so so? ss? so so ss so so so so so so}", "kind",
		account->is_wait ? "wait" : kinds[account->evidence], "name",
		name_of(ledger, finding->entry, finding->posting), "image",
		profiles_text(profiles, account->image, CULPRIT_IMAGE), "file",
		profiles_text(profiles, function, CULPRIT_FILE), "line",
		function && frame.line ? record_u64(frame.line) : NULL, "phase",
		finding->phase < PHASE_COUNT ? phase_info[finding->phase].key : NULL, "shiftMs",
		figure_json(sign * finding->shift), "p", figure_chance(finding->p), "quality",
		quality_name(finding->at_least ? QUALITY_PARTIAL : quality), "callers",
		callers_json(ledger, finding), "wokenBy",
		profiles_text(profiles, item ? item : finding->waker, CULPRIT_WOKEN_BY), "path",
		profiles_text(profiles, item, CULPRIT_FILE), "in",
		profiles_text(profiles, finding->beneath.image, CULPRIT_NAME), "inFunction",
		profiles_text(profiles, finding->beneath.function.texts, CULPRIT_NAME), "aliases",
		aliases_json(profiles, function));
}

/* Adds what grew to an array, the best explanation first. Returns whether anything shrank. */
static bool explain(const struct ledger *ledger, json_t *list, int sign)
{
	struct finding all[2 * MAX_FINDINGS];
	AUTO_FREE bool *taken = xcalloc(ledger->entries.count, sizeof(bool));
	AUTO_FREE struct suspect **by_account =
		xcalloc(ledger->accounts.count, sizeof(struct suspect *));
	struct blame_search self = { ledger, .by_account = by_account, .taken = taken };
	bool shrank = measure_growth(&self);
	if (self.cap > 0)
		find_suspects(&self);
	size_t count = self.suspects.count ? find_in_stacks(self, all) : 0, kept = 0;
	count += find_in_lists(&self, all + count);
	sort_findings(all, count);
	for (size_t i = 0; i < count && kept < MAX_FINDINGS; i++) {
		bool merged = false;
		for (size_t k = 0; k < kept; k++)
			merged |= merge(&all[k], &all[i]);
		if (merged || all[i].shift > self.cap)
			continue;
		self.cap -= all[i].shift;
		all[kept++] = all[i];
	}
	for (size_t i = 0; i < kept; i++)
		json_array_append_new(list, finding_json(ledger, &all[i], sign));
	free(self.suspects.items);
	return shrank;
}

/* Says which runs of that side the stacks came from. */
static void set_runs(json_t *side, const struct ledger *ledger, size_t from, size_t to)
{
	json_auto_t *launches = json_array(), *passes = json_array();
	for (size_t run = from; run < to; run++) {
		const struct run_profile *profile = ledger->runs[run];
		if (!ledger->known[EVIDENCE_STACKS][run])
			continue;
		bool is_launch = isnan(profile->seconds);
		json_t *json =
			json_pack("{sO so* so*}", "captureId", profile->capture_id, "startTicks",
		                  is_launch ? record_u64(profile->start_ticks) : NULL,
		                  "sceneNumber", profile->pass ? record_u64(profile->pass) : NULL);
		json_array_append_new(is_launch ? launches : passes, json);
	}
	json_object_set(side, "launches", launches);
	if (json_array_size(passes))
		json_object_set(side, "passes", passes);
}

bool blame_between(json_t *result, const struct profiles *profiles, struct blame_side old,
                   struct blame_side new)
{
	struct ledger ledger;
	bool has_evidence = ledger_open(&ledger, profiles, &old, &new);
	if (has_evidence)
		record_add(result, "{s[] s[] ss}", "blame", "credit", "blameBy",
		           ledger.by_image ? "image" : "function");
	else
		record_add(result, "{sn sn sn}", "blame", "credit", "blameBy");
	bool shrank = has_evidence && explain(&ledger, json_object_get(result, "blame"), 1);
	set_runs(json_object_get(result, "old"), &ledger, 0, ledger.old);
	set_runs(json_object_get(result, "new"), &ledger, ledger.old, ledger.count);
	ledger_close(&ledger);
	/* What shrank is what grew on the way back. */
	if (shrank) {
		ledger_open(&ledger, profiles, &new, &old);
		explain(&ledger, json_object_get(result, "credit"), -1);
		ledger_close(&ledger);
	}
	return has_evidence;
}
