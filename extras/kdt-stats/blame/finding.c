/*
 * In each round, the accounts that hold a third of the growth that is left are large. A stack
 * counts for the innermost large account in it, and the one that gains most by that takes its
 * stacks away. So growth that is spread over small callees stays with their caller, and none counts
 * twice.
 */
#include "extras/kdt-stats/blame/finding.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"
#include "extras/kdt-stats/math/inference.h"

#define BLAME_ALPHA 0.02  /* four runs a side can just reach it */
#define GROWTH_ALPHA 0.1  /* two-sided, for a phase */
#define SURE_ALPHA 0.005  /* for a small remainder of an account */
#define LARGE_SHARE 0.35  /* a third, and a little for the error of sampling */
#define MIN_REMAINDER 0.3 /* of an account's whole growth; less must be sure */
#define MIN_IN_CALLER 0.5 /* of a new function's time, by which what holds it must grow */
#define MAX_EXCESS 1.25   /* of all that is blamed, over what grew */
#define ALIKE 0.75        /* two kinds of evidence for one cause agree this well */

enum {
	MAX_ROUNDS = 4 * MAX_FINDINGS,
	TOTAL = PHASE_COUNT,
};

/* An account that surely grew. */
struct suspect {
	const struct blame_account *account;
	double p, whole_shift;
	double ms[PERMUTE_MAX_RUNS], shift; /* of the entries that count for it in this step */
	size_t last_entry;
	bool large, dismissed;
};

struct blame_search {
	const struct ledger *ledger;
	bool grew[PHASE_COUNT + 1]; /* for time in no phase, the total */
	double growth, cap;         /* what is left to explain, and the most that may be blamed */
	struct suspect *suspects;
	size_t count;
	struct suspect **by_account; /* NULL for other accounts */
	bool *taken;                 /* by entry */
};

struct growth {
	struct estimate shift; /* NaN if a side has no value */
	double p;
};

static struct growth growth_of(const double *ms, size_t old, size_t count)
{
	struct sorted a = quantile_sorted(ms, old), b = quantile_sorted(ms + old, count - old);
	struct growth growth = { { NAN, NAN, NAN }, NAN };
	if (a.count && b.count)
		growth = (struct growth){ estimate_shift(a, b), rank_test(a, b) };
	free(a.values);
	free(b.values);
	return growth;
}

static struct growth growth_of_part(const struct ledger *ledger, size_t part)
{
	return growth_of(ledger->ms[part], ledger->old, ledger->count);
}

static bool is_growth(struct growth growth)
{
	return growth.shift.value > 0 && growth.p < GROWTH_ALPHA;
}

bool anything_shrank(const struct ledger *ledger)
{
	for (size_t part = 0; part <= TOTAL; part++) {
		struct growth growth = growth_of_part(ledger, part);
		if (growth.shift.value < 0 && growth.p < GROWTH_ALPHA)
			return true;
	}
	return false;
}

static double cap_of(struct growth growth)
{
	return fmax(MAX_EXCESS * growth.shift.value, growth.shift.high);
}

/* What grew is the total, or the phases that grew where others shrank. */
static void measure_growth(struct blame_search *self)
{
	const struct ledger *ledger = self->ledger;
	struct growth total = growth_of_part(ledger, TOTAL);
	self->grew[TOTAL] = is_growth(total);
	for (size_t phase = 0; phase < PHASE_COUNT; phase++) {
		struct growth growth = growth_of_part(ledger, phase);
		self->grew[phase] = isnan(growth.p) ? self->grew[TOTAL] : is_growth(growth);
		if (is_growth(growth)) {
			self->growth += growth.shift.value;
			self->cap += cap_of(growth);
		}
	}
	if (self->grew[TOTAL]) {
		self->growth = fmax(self->growth, total.shift.value);
		self->cap = fmax(self->cap, cap_of(total));
	}
}

static double shift_of(const struct ledger *ledger, const double *ms)
{
	return estimate_shift_within(ms, ledger->old, ledger->count - ledger->old);
}

static void find_suspects(struct blame_search *self)
{
	const struct ledger *ledger = self->ledger;
	const double **rows = xcalloc(ledger->account_count, sizeof(double *));
	double *p = xcalloc(ledger->account_count, sizeof *p);
	size_t tried = 0, capacity = 0;
	for (size_t i = 0; i < ledger->account_count; i++)
		if (ledger->accounts[i].ms)
			rows[tried++] = ledger->accounts[i].ms;
	if (tried)
		permute_test(&(struct permute_input){ rows, tried, ledger->old,
		                                      ledger->count - ledger->old,
		                                      ledger->least_ms / 2 },
		             p);
	for (size_t i = 0, row = 0; i < ledger->account_count; i++) {
		const struct blame_account *account = &ledger->accounts[i];
		if (account->ms == NULL || !(p[row++] < BLAME_ALPHA))
			continue;
		self->suspects =
			xgrow(self->suspects, &capacity, self->count + 1, sizeof *self->suspects);
		self->suspects[self->count++] =
			(struct suspect){ account, p[row - 1],
			                  .whole_shift = shift_of(ledger, account->ms) };
	}
	for (size_t i = 0; i < self->count; i++)
		self->by_account[self->suspects[i].account - ledger->accounts] = &self->suspects[i];
	free((void *)rows);
	free(p);
}

/* The posting of the entry's innermost large account, or NULL. */
static const struct posting *innermost_large(const struct blame_search *self, size_t index)
{
	const struct ledger_entry *entry = &self->ledger->entries[index];
	for (size_t i = 0; !self->taken[index] && i < entry->count; i++) {
		const struct suspect *suspect = self->by_account[entry->postings[i].account];
		if (suspect && suspect->large)
			return &entry->postings[i];
	}
	return NULL;
}

/* Sums the entries that are left for each suspect that they hold, or for the innermost large one.
 */
static void sum_suspects(struct blame_search *self, bool innermost)
{
	const struct ledger *ledger = self->ledger;
	for (struct suspect *suspect = self->suspects; suspect < self->suspects + self->count;
	     suspect++) {
		suspect->last_entry = SIZE_MAX;
		for (size_t run = 0; run < ledger->count; run++)
			suspect->ms[run] = isnan(suspect->account->ms[run]) ? NAN : 0;
	}
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		for (size_t j = 0; !self->taken[i] && entry->cost.sampled && j < entry->count;
		     j++) {
			struct suspect *suspect = self->by_account[entry->postings[j].account];
			if (suspect == NULL || suspect->last_entry == i ||
			    (innermost && !suspect->large))
				continue;
			suspect->last_entry = i;
			suspect->ms[entry->run] += entry->cost.ms;
			if (innermost)
				break;
		}
	}
	for (struct suspect *suspect = self->suspects; suspect < self->suspects + self->count;
	     suspect++)
		suspect->shift = suspect->dismissed || !suspect->account->sampled ||
		                                 (innermost && !suspect->large)
		                         ? 0
		                         : shift_of(ledger, suspect->ms);
}

/* A suspect that grew by more than `cap` has taken work over from others, which its caller shows.
 */
static struct suspect *largest(const struct blame_search *self, double cap)
{
	struct suspect *best = NULL;
	for (struct suspect *suspect = self->suspects; suspect < self->suspects + self->count;
	     suspect++)
		if (suspect->shift >= self->ledger->least_ms && suspect->shift <= cap &&
		    (best == NULL || suspect->shift > best->shift))
			best = suspect;
	return best;
}

struct weight_by_key {
	double ms;
	const struct ledger_entry *entry; /* one that has that key */
	const struct posting *posting;
};

static void weigh(struct map *weights, uint64_t key, struct weight_by_key added)
{
	struct weight_by_key *weight = map_get(weights, key);
	if (weight == NULL)
		map_put(weights, key, weight = xcalloc(1, sizeof *weight));
	added.ms += weight->ms;
	*weight = added;
}

/* Empties the table. Zeros if it has nothing above 0. */
static struct weight_by_key heaviest(struct map *weights)
{
	struct weight_by_key best = { 0 };
	map_foreach(weights, slot)
		if (((const struct weight_by_key *)slot->value)->ms > best.ms)
			best = *(const struct weight_by_key *)slot->value;
	map_clear(weights, free);
	return best;
}

/* The entry's posting, if it counts for that suspect in this round. */
static const struct posting *posting_for(const struct blame_search *self, size_t index,
                                         const struct suspect *suspect)
{
	const struct posting *posting = innermost_large(self, index);
	return posting && self->by_account[posting->account] == suspect ? posting : NULL;
}

/* Says where the suspect's entries grew most: the phase, the place in its code, and the library. */
static struct finding describe_growth(const struct blame_search *self,
                                      const struct suspect *suspect)
{
	const struct ledger *ledger = self->ledger;
	struct map phases = { 0 }, places = { 0 }, libraries = { 0 }, leaves = { 0 };
	double runs[2] = { 0, 0 };
	for (size_t run = 0; run < ledger->count; run++)
		runs[run >= ledger->old] += !isnan(suspect->account->ms[run]);
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		bool is_new = entry->run >= ledger->old;
		struct weight_by_key weight = { entry->cost.ms / (is_new ? runs[1] : -runs[0]),
			                        entry, posting_for(self, i, suspect) };
		if (weight.posting == NULL)
			continue;
		weigh(&phases, entry->cost.phase, weight);
		weigh(&libraries, entry->library, weight);
		uint64_t place = weight.posting->frame.line;
		for (const struct posting *at = weight.posting; at < entry->postings + entry->count;
		     at++)
			place = fingerprint_join(place, at->account);
		if (is_new)
			weigh(&places, place, weight);
	}
	const struct ledger_entry *phase = heaviest(&phases).entry,
				  *library = heaviest(&libraries).entry;
	for (size_t i = 0; library && i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		if (entry->run >= ledger->old && posting_for(self, i, suspect) &&
		    entry->library == library->library)
			weigh(&leaves, entry->cost.beneath.function.key,
			      (struct weight_by_key){ entry->cost.ms, entry, NULL });
	}
	struct weight_by_key place = heaviest(&places), leaf = heaviest(&leaves);
	return (struct finding){
		.account = suspect->account,
		.shift = suspect->shift,
		.p = suspect->p,
		.phase = phase ? phase->cost.phase : PHASE_COUNT,
		.entry = place.entry,
		.posting = place.posting,
		.beneath = leaf.entry && leaf.entry->cost.frame_count
		                   ? leaf.entry->cost.beneath
		                   : (struct cost_frame){ .image = 0 },
	};
}

/* What only the new side has may be old work under a new name. If so, its caller has not grown. */
static bool is_added(const struct ledger *ledger, const struct finding *finding)
{
	const struct posting *end = finding->entry->postings + finding->entry->count;
	for (const struct posting *caller = finding->posting + 1; caller < end; caller++) {
		const struct blame_account *account = &ledger->accounts[caller->account];
		if (account->on_old_side && account->ms)
			return shift_of(ledger, account->ms) >= MIN_IN_CALLER * finding->shift;
	}
	return true;
}

static bool stands(const struct blame_search *self, const struct suspect *suspect,
                   const struct finding *finding)
{
	const struct ledger *ledger = self->ledger;
	double alpha =
		suspect->shift >= MIN_REMAINDER * suspect->whole_shift ? RANK_ALPHA : SURE_ALPHA;
	bool is_whole = suspect->shift >= ALIKE * suspect->whole_shift;
	return finding->entry &&
	       (is_whole || growth_of(suspect->ms, ledger->old, ledger->count).p < alpha) &&
	       (suspect->account->on_old_side || is_added(ledger, finding));
}

static size_t find_in_stacks(struct blame_search *self, struct finding *findings)
{
	size_t count = 0;
	double growth = self->growth, cap = self->cap;
	for (int round = 0; round < MAX_ROUNDS && count < MAX_FINDINGS; round++) {
		sum_suspects(self, false);
		struct suspect *best = largest(self, cap);
		if (best == NULL)
			break;
		double large = fmin(best->shift, LARGE_SHARE * fmax(best->shift, growth));
		for (size_t i = 0; i < self->count; i++)
			self->suspects[i].large =
				self->suspects[i].shift >= large && self->suspects[i].shift <= cap;
		sum_suspects(self, true);
		if ((best = largest(self, cap)) == NULL)
			break;
		findings[count] = describe_growth(self, best);
		best->dismissed = true;
		if (!stands(self, best, &findings[count]))
			continue;
		for (size_t i = 0; i < self->ledger->entry_count; i++)
			self->taken[i] |= posting_for(self, i, best) != NULL;
		growth -= best->shift;
		cap -= best->shift;
		count++;
	}
	return count;
}

/* The items of `why` hold no others, so each has all of its growth. */
static size_t find_in_lists(struct blame_search *self, struct finding *findings)
{
	size_t count = 0;
	for (size_t i = 0; i < self->count; i++) {
		struct suspect *suspect = &self->suspects[i];
		suspect->large = !suspect->account->sampled;
		suspect->shift = suspect->large ? suspect->whole_shift : 0;
	}
	for (struct suspect *best; count < MAX_FINDINGS && (best = largest(self, self->cap));) {
		findings[count] = describe_growth(self, best);
		count += findings[count].entry != NULL;
		best->shift = 0;
	}
	return count;
}

/* A function says more than an item of `why`, and that more than an image. */
static double rank_of(const struct finding *finding)
{
	const struct blame_account *account = finding->account;
	return finding->shift * (account->whole_image ? ALIKE * ALIKE
	                         : account->sampled   ? 1
	                                              : ALIKE);
}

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

static bool is_alike(const struct finding *a, const struct finding *b)
{
	return a->shift >= ALIKE * b->shift && b->shift >= ALIKE * a->shift;
}

/* Whether an item of `why` and a finding in the stacks may be the same time, seen in two ways. */
static bool overlaps(const struct finding *item, const struct finding *sampled)
{
	if (item->account->kind == BLAME_WAIT && sampled->account->kind != BLAME_WAIT)
		return false;
	return item->phase == TOTAL ? is_alike(item, sampled) : item->phase == sampled->phase;
}

/* The better explanation stays. The stack knows the code that waited, and `why` who ended it. */
static bool merge(struct finding *kept, size_t count, const struct finding *finding)
{
	bool merged = false, is_item = !finding->account->sampled;
	for (struct finding *other = kept; other < kept + count; other++) {
		if (other->account->sampled != is_item ||
		    !(is_item ? overlaps(finding, other) : overlaps(other, finding)))
			continue;
		if (is_item && is_alike(finding, other))
			other->waker = finding->posting->frame.function.texts;
		merged = true;
	}
	return merged;
}

size_t findings_of(const struct ledger *ledger, struct finding findings[MAX_FINDINGS])
{
	struct finding all[2 * MAX_FINDINGS];
	struct blame_search self = {
		.ledger = ledger,
		.by_account = xcalloc(ledger->account_count, sizeof(struct suspect *)),
		.taken = xcalloc(ledger->entry_count, sizeof(bool)),
	};
	size_t count = 0, kept = 0;
	measure_growth(&self);
	for (size_t i = 0; i < ledger->entry_count; i++)
		self.taken[i] = !self.grew[ledger->entries[i].cost.phase];
	if (self.cap > 0)
		find_suspects(&self);
	if (self.count) {
		count = find_in_stacks(&self, all);
		count += find_in_lists(&self, all + count);
	}
	sort_findings(all, count);
	for (size_t i = 0; i < count && kept < MAX_FINDINGS; i++) {
		if (merge(findings, kept, &all[i]) || all[i].shift > self.cap)
			continue;
		self.cap -= all[i].shift;
		findings[kept++] = all[i];
	}
	free(self.suspects);
	free((void *)self.by_account);
	free(self.taken);
	return kept;
}
