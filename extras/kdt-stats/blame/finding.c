#include "extras/kdt-stats/blame/finding.h"

#include <math.h>

#include "common/base/alloc.h"
#include "extras/kdt-stats/math/inference.h"

/* Shares of an account's growth. */
#define LARGE_CALLEE 0.2 /* many small ones explain less than their caller does */
#define MIN_OWN 0.3
#define MIN_IN_CALLER 0.5

struct weight {
	const struct node *node;
	const struct cost *cost; /* one that has the node */
	double ms;
};

/* An account's time outside its large callees. */
struct own_time {
	double ms[PERMUTE_MAX_RUNS];
	double by_phase[2][PHASE_COUNT + 1];
	struct map weights; /* of its nodes on the new side */
	const struct weight *heaviest;
	bool has_callee;
};

/* The account's innermost node in the stack, unless a large callee lies below it. */
static const struct node *own_node(const struct ledger *ledger, const struct account *account,
                                   const struct cost *cost, bool *has_callee)
{
	bool explained = false;
	for (const struct node *node = cost->node; node; node = node->caller) {
		const struct account *other = ledger_account(ledger, cost, node);
		if (other == account) {
			*has_callee |= explained;
			return explained ? NULL : node;
		}
		explained |= other && other->p < BLAME_ALPHA &&
		             other->shift >= LARGE_CALLEE * account->shift;
	}
	return NULL;
}

static void weigh(struct own_time *own, const struct cost *cost, const struct node *node)
{
	struct weight *weight = map_get(&own->weights, (uintptr_t)node);
	if (weight == NULL) {
		*(weight = xmalloc(sizeof *weight)) = (struct weight){ node, cost, 0 };
		map_put(&own->weights, (uintptr_t)node, weight);
	}
	weight->ms += cost->ms;
	if (own->heaviest == NULL || weight->ms > own->heaviest->ms)
		own->heaviest = weight;
}

static void add_run(struct own_time *own, const struct ledger *ledger,
                    const struct account *account, size_t run)
{
	const struct profile *profile = ledger->runs[run];
	bool is_new = run >= ledger->old;
	own->ms[run] = isnan(account->ms[run]) ? NAN : 0;
	for (const struct cost *cost = profile->costs;
	     cost && cost < profile->costs + profile->count; cost++) {
		if (cost->kind != account->kind || cost->sampled != account->sampled ||
		    !ledger_counts(ledger, run, cost))
			continue;
		const struct node *node = own_node(ledger, account, cost, &own->has_callee);
		if (node == NULL)
			continue;
		own->ms[run] += cost->ms;
		own->by_phase[is_new][cost->phase] += cost->ms;
		if (is_new)
			weigh(own, cost, node);
	}
}

static double shift_of(const struct ledger *ledger, const double *ms)
{
	return estimate_shift_within(ms, ledger->old, ledger->count - ledger->old);
}

/* The growth that is left must be more than the noise of all else that the account holds. */
static bool is_own(const struct ledger *ledger, const struct own_time *own)
{
	struct sorted old = quantile_sorted(own->ms, ledger->old);
	struct sorted new = quantile_sorted(own->ms + ledger->old, ledger->count - ledger->old);
	bool significant = rank_test(old, new) < RANK_ALPHA;
	free(old.values);
	free(new.values);
	return significant;
}

static uint8_t phase_of(const struct ledger *ledger, const struct own_time *own,
                        enum blame_kind kind)
{
	double runs[2] = { 0 }, most = -INFINITY;
	uint8_t best = PHASE_COUNT;
	if (kind == BLAME_INITIALIZER || kind == BLAME_LOAD)
		return PHASE_STATIC_RUNTIME;
	for (size_t run = 0; run < ledger->count; run++)
		runs[run >= ledger->old] += !isnan(own->ms[run]);
	for (int phase = 0; phase <= PHASE_COUNT; phase++) {
		double growth = own->by_phase[true][phase] / runs[true] -
		                own->by_phase[false][phase] / runs[false];
		if (growth > most) {
			most = growth;
			best = (uint8_t)phase;
		}
	}
	return best;
}

/* What only the new side has may be old work under a new name. If so, what holds it has not grown.
 */
static bool is_added(const struct ledger *ledger, const struct weight *weight, double shift)
{
	const double *around = ledger->totals;
	for (const struct node *node = weight->node->caller; node && around == ledger->totals;
	     node = node->caller) {
		const struct account *caller = ledger_account(ledger, weight->cost, node);
		if (caller && caller->on_old_side)
			around = caller->ms;
	}
	return shift_of(ledger, around) >= MIN_IN_CALLER * shift;
}

bool finding_of(struct finding *finding, const struct ledger *ledger, const struct account *account)
{
	struct own_time own = { 0 };
	for (size_t run = 0; run < ledger->count; run++)
		add_run(&own, ledger, account, run);
	double shift = own.has_callee ? shift_of(ledger, own.ms) : account->shift;
	bool stands = own.heaviest && shift >= MIN_OWN * account->shift &&
	              (!own.has_callee || is_own(ledger, &own)) &&
	              (account->on_old_side || is_added(ledger, own.heaviest, shift));
	if (stands)
		*finding = (struct finding){ account, own.heaviest->node, shift,
			                     phase_of(ledger, &own, account->kind),
			                     own.heaviest->node->site->woken_by };
	map_clear(&own.weights, free);
	return stands;
}
