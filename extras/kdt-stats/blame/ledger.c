#include "extras/kdt-stats/blame/ledger.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"

#define MAX_NAMING_GAP 0.5 /* between the sides' shares of an image's frames that have names */

struct naming {
	double frames[2], named[2];
};

static void take_runs(struct ledger *ledger, const struct runs *runs)
{
	const struct column *totals = runs_column(runs, NAME_TOTAL);
	size_t from = totals ? totals->count : 0;
	for (size_t found = 0; from > 0 && found < PERMUTE_MAX_RUNS / 2; from--)
		found += runs->all[from - 1].profile && !isnan(totals->values[from - 1]);
	for (size_t i = from; totals && i < totals->count; i++) {
		if (runs->all[i].profile && !isnan(totals->values[i])) {
			ledger->totals[ledger->count] = totals->values[i];
			ledger->runs[ledger->count++] = runs->all[i].profile;
		}
	}
}

static void note_naming(struct ledger *ledger, const struct site *site, enum side side)
{
	struct naming *naming = map_get(&ledger->images, site->image);
	if (naming == NULL)
		map_put(&ledger->images, site->image, naming = xcalloc(1, sizeof *naming));
	naming->frames[side]++;
	naming->named[side] += site->name && !site->uuid;
	if (site->uuid)
		fingerprint_add(&ledger->builds[side], site->uuid);
}

/*
 * A name made from an offset holds in one build only. And where one side alone has an image's
 * symbols, each of its functions would seem to have come from nothing.
 */
static bool can_match(const struct ledger *ledger, const struct site *site)
{
	const struct naming *naming = map_get(&ledger->images, site->image);
	if (site->name == 0 || naming == NULL)
		return false;
	if (naming->frames[SIDE_OLD] == 0 || naming->frames[SIDE_NEW] == 0)
		return true;
	if (site->uuid)
		return map_get(&ledger->builds[SIDE_OLD], site->uuid) &&
		       map_get(&ledger->builds[SIDE_NEW], site->uuid);
	return fabs(naming->named[SIDE_OLD] / naming->frames[SIDE_OLD] -
	            naming->named[SIDE_NEW] / naming->frames[SIDE_NEW]) <= MAX_NAMING_GAP;
}

static uint64_t key_of(const struct ledger *ledger, const struct cost *cost,
                       const struct site *site)
{
	/* An image of `why` goes by the last part of its path, since each install has a new folder.
	 */
	uint32_t parts[] = { cost->kind, cost->sampled,  site->name,
		             site->file, site->woken_by, cost->phase };
	if (cost->sampled) {
		bool matches = can_match(ledger, site);
		parts[2] = matches ? site->name : 0;
		parts[3] = matches ? site->uuid : 0;
		parts[4] = site->image;
		parts[5] = 0;
	}
	return hash_bytes(HASH_START, parts, sizeof parts);
}

struct account *ledger_account(const struct ledger *ledger, const struct cost *cost,
                               const struct node *node)
{
	return map_get(&ledger->index, key_of(ledger, cost, node->site));
}

static bool is_known(const struct profile *profile, enum blame_kind kind, bool sampled)
{
	return sampled ? profile_has_stacks(profile) : !isnan(profile->unlisted_ms[kind]);
}

bool ledger_counts(const struct ledger *ledger, size_t run, const struct cost *cost)
{
	if (!is_known(ledger->runs[run], cost->kind, cost->sampled))
		return false;
	/* An item that an old list had no room for is no news. */
	for (size_t old = 0; !cost->sampled && run >= ledger->old && old < ledger->old; old++)
		if (cost->ms <= ledger->runs[old]->unlisted_ms[cost->kind])
			return false;
	return true;
}

static struct account *open_account(struct ledger *ledger, const struct cost *cost,
                                    const struct node *node)
{
	struct account *account = xcalloc(1, sizeof *account + ledger->count * sizeof(double));
	account->kind = cost->kind;
	account->sampled = cost->sampled;
	account->whole_image = cost->sampled && !can_match(ledger, node->site);
	account->p = NAN;
	for (size_t run = 0; run < ledger->count; run++)
		account->ms[run] = is_known(ledger->runs[run], cost->kind, cost->sampled) ? 0 : NAN;
	ledger->accounts = xgrow(ledger->accounts, &ledger->account_capacity,
	                         ledger->account_count + 1, sizeof(struct account *));
	ledger->accounts[ledger->account_count++] = account;
	map_put(&ledger->index, key_of(ledger, cost, node->site), account);
	return account;
}

static void post(struct ledger *ledger, size_t run, const struct cost *cost)
{
	for (const struct node *node = cost->node; node; node = node->caller) {
		struct account *account = ledger_account(ledger, cost, node);
		if (account == NULL)
			account = open_account(ledger, cost, node);
		if (account->last != cost)
			account->ms[run] += cost->ms;
		account->last = cost;
		account->on_old_side |= run < ledger->old;
	}
}

/* What a full list left out may have taken as long as its last item, so the growth is a least one.
 */
static void allow_for_unlisted(const struct ledger *ledger, struct account *account)
{
	for (size_t run = 0; !account->sampled && run < ledger->old; run++) {
		double unlisted = ledger->runs[run]->unlisted_ms[account->kind];
		if (account->ms[run] == 0 && unlisted > 0) {
			account->ms[run] = unlisted;
			account->at_least = true;
		}
	}
}

void ledger_open(struct ledger *ledger, struct pair pair)
{
	*ledger = (struct ledger){ 0 };
	take_runs(ledger, pair_runs(pair, SIDE_OLD, false));
	ledger->old = ledger->count;
	take_runs(ledger, pair_runs(pair, SIDE_NEW, false));
	for (size_t run = 0; run < ledger->count; run++) {
		const struct profile *profile = ledger->runs[run];
		for (size_t i = 0; profile_has_stacks(profile) && i < profile->count; i++)
			for (const struct node *node = profile->costs[i].node;
			     node && profile->costs[i].sampled; node = node->caller)
				note_naming(ledger, node->site,
				            run < ledger->old ? SIDE_OLD : SIDE_NEW);
	}
	for (size_t run = 0; run < ledger->count; run++)
		for (size_t i = 0; i < ledger->runs[run]->count; i++)
			if (ledger_counts(ledger, run, &ledger->runs[run]->costs[i]))
				post(ledger, run, &ledger->runs[run]->costs[i]);
	for (size_t i = 0; i < ledger->account_count; i++)
		allow_for_unlisted(ledger, ledger->accounts[i]);
}

void ledger_close(struct ledger *ledger)
{
	free(ledger->accounts);
	map_clear(&ledger->index, free);
	map_clear(&ledger->images, free);
	map_clear(&ledger->builds[SIDE_OLD], NULL);
	map_clear(&ledger->builds[SIDE_NEW], NULL);
}
