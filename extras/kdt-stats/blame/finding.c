/*
 * In each round, the accounts that hold a third of the growth that is left are large. A stack
 * counts for the innermost large account in it, and the one that then comes nearest to that
 * growth takes its stacks away. So growth that is spread over small callees stays with their
 * caller, and none counts twice.
 */
#include "extras/kdt-stats/blame/finding.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "extras/kdt-stats/math/inference.h"

#define BLAME_ALPHA 0.02  /* four runs a side can just reach it */
#define GROWTH_ALPHA 0.1  /* two-sided, for a phase */
#define SURE_ALPHA 0.005  /* for a small remainder of an account */
#define LARGE_SHARE 0.35  /* a third, and a little for the error of sampling */
#define MIN_REMAINDER 0.3 /* of an account's whole growth; less must be sure */
#define MIN_SHOWN 0.5   /* of a function's growth, that the whole must show; else work has moved */
#define MAX_EXCESS 1.25 /* of all that is blamed, over what grew */
#define ALIKE 0.75      /* two kinds of evidence for one cause agree this well */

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

static bool is_within(const struct blame_search *self, double shift)
{
	return shift <= fmax(self->cap, self->growth / MIN_SHOWN);
}

/* The suspect whose shift is nearest to `wanted`, or NULL. */
static struct suspect *nearest(const struct blame_search *self, double wanted)
{
	struct suspect *best = NULL;
	for (struct suspect *suspect = self->suspects; suspect < self->suspects + self->count;
	     suspect++)
		if (suspect->shift >= self->ledger->least_ms && is_within(self, suspect->shift) &&
		    (best == NULL || fabs(suspect->shift - wanted) < fabs(best->shift - wanted)))
			best = suspect;
	return best;
}

/* The entry's posting, if it counts for that suspect in this round. */
static const struct posting *posting_for(const struct blame_search *self, size_t index,
                                         const struct suspect *suspect)
{
	const struct posting *posting = innermost_large(self, index);
	return posting && self->by_account[posting->account] == suspect ? posting : NULL;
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
	return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
	                        : (a->entry < b->entry) - (a->entry > b->entry);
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
	size_t caller = (size_t)(part->posting - entry->postings) + way - BY_CALLER + 1;
	return way == BY_PHASE         ? entry->cost.phase
	       : way == BY_LIBRARY     ? entry->library
	       : way == BY_LEAF        ? entry->cost.beneath.function.key
	       : way == BY_LINE        ? ledger_frame(ledger, entry, part->posting).line
	       : caller < entry->count ? entry->postings[caller].account
	                               : UINT64_MAX;
}

/* Moves the division that grew most to the front, newest first, and returns its size. */
static size_t narrow(const struct ledger *ledger, struct growth_part *parts, size_t count,
                     size_t way)
{
	size_t best = 0, size = 0;
	double most = -INFINITY;
	for (size_t i = 0; i < count; i++)
		parts[i].key = key_of(ledger, &parts[i], way);
	qsort(parts, count, sizeof *parts, by_key);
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
	struct finding finding = { suspect->account, suspect->shift, suspect->p,
		                   .at_least = suspect->account->at_least };
	struct growth_part *parts = xcalloc(ledger->entry_count, sizeof *parts);
	double runs[2] = { 0, 0 };
	size_t count = 0;
	for (size_t run = 0; run < ledger->count; run++)
		runs[run >= ledger->old] += !isnan(suspect->account->ms[run]);
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		parts[count] = (struct growth_part){
			entry->cost.ms / (entry->run >= ledger->old ? runs[1] : -runs[0]), entry,
			.posting = posting_for(self, i, suspect)
		};
		count += parts[count].posting != NULL;
	}
	if (narrow(ledger, parts, count, BY_PHASE)) {
		finding.phase = parts->entry->cost.phase;
		narrow(ledger, parts, narrow(ledger, parts, count, BY_LIBRARY), BY_LEAF);
		if (parts->entry->cost.frame_count)
			finding.beneath = parts->entry->cost.beneath;
		for (size_t way = BY_CALLER; way < BY_CALLER + MAX_CALLERS; way++)
			count = narrow(ledger, parts, count, way);
		narrow(ledger, parts, count, BY_LINE);
		finding.entry = parts->entry;
		finding.posting = parts->posting;
	}
	free(parts);
	return finding;
}

static bool on_both_sides(const struct ledger *ledger, const struct posting *posting)
{
	const struct blame_account *account = &ledger->accounts[posting->account];
	return account->on_side[0] && account->on_side[1];
}

/*
 * What only the new side has may be old work that was renamed, or is no longer inlined. So this is
 * the growth of its caller's own time, together with all its callees that only one side has.
 */
static double added_by(const struct blame_search *self, const struct finding *finding)
{
	const struct ledger *ledger = self->ledger;
	const struct posting *caller = finding->posting,
			     *end = finding->entry->postings + finding->entry->count;
	double ms[PERMUTE_MAX_RUNS];
	while (caller < end && !on_both_sides(ledger, caller))
		caller++;
	if (caller == finding->posting || caller == end)
		return finding->shift;
	for (size_t run = 0; run < ledger->count; run++)
		ms[run] = ledger->has_stacks[run] ? 0 : NAN;
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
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

/* Whether the finding stands. If others gave up part of its growth, it keeps the rest. */
static bool settle(const struct blame_search *self, const struct suspect *suspect,
                   struct finding *finding)
{
	const struct ledger *ledger = self->ledger;
	double alpha =
		suspect->shift >= MIN_REMAINDER * suspect->whole_shift ? RANK_ALPHA : SURE_ALPHA;
	bool is_whole = suspect->shift >= ALIKE * suspect->whole_shift;
	if (finding->entry == NULL ||
	    !(is_whole || growth_of(suspect->ms, ledger->old, ledger->count).p < alpha))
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
		struct suspect *best = nearest(&self, self.growth);
		if (best == NULL)
			break;
		double large = fmin(best->shift, LARGE_SHARE * fmax(best->shift, self.growth));
		for (size_t i = 0; i < self.count; i++)
			self.suspects[i].large = self.suspects[i].shift >= large &&
			                         is_within(&self, self.suspects[i].shift);
		sum_suspects(&self, true);
		if ((best = nearest(&self, self.growth)) == NULL)
			break;
		findings[count] = describe_growth(&self, best);
		best->dismissed = true;
		if (!settle(&self, best, &findings[count]))
			continue;
		for (size_t i = 0; i < self.ledger->entry_count; i++)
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
	for (size_t i = 0; i < self->count; i++) {
		struct suspect *suspect = &self->suspects[i];
		suspect->large = !suspect->account->sampled;
		suspect->shift = suspect->large ? suspect->whole_shift : 0;
	}
	for (struct suspect *best; count < MAX_FINDINGS && (best = nearest(self, self->growth));) {
		findings[count] = describe_growth(self, best);
		count += settle(self, best, &findings[count]);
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
			other->waker = finding->account->image;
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
		count = find_in_stacks(self, all);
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
