#include "extras/kdt-stats/blame/ledger.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"
#include "common/engine/statistics.h"

#define MIN_SHARE 0.005 /* of the old total */
#define MIN_MS 1e-3
#define MIN_RUNS 4         /* of a side, for any blame */
#define MAX_NAMING_GAP 0.5 /* between the sides' shares of frames that have names */

/* By side, old first. */
struct naming {
	double frames[2], named[2];
};

struct matched_image {
	struct image_keys keys;
	struct naming *naming; /* of all its builds */
};

/* What only opening a ledger needs. */
struct matcher {
	struct ledger *ledger;
	struct map images;    /* by their place in the store */
	struct map namings;   /* by the key of the image's name */
	struct map builds[2]; /* by side, the set of UUIDs' hashes */
	struct naming naming; /* of all images together */
	struct map accounts;  /* numbers their keys */
	bool has_nameless;    /* some image that one side alone has is known only by its UUID */
	struct cost_frame *frames; /* of one entry */
	size_t frame_capacity;
	bool by_function; /* some account is a function's */
};

static void take_runs(struct ledger *ledger, struct blame_runs side)
{
	size_t from = side.count;
	for (size_t found = 0; from > 0 && found < PERMUTE_MAX_RUNS / 2; from--)
		found += side.runs[from - 1] != NULL;
	for (size_t i = from; i < side.count; i++)
		if (side.runs[i])
			ledger->runs[ledger->count++] = side.runs[i];
}

/* Its times are multiplied by `scale`. Returns the share of its frames that have names. */
static double read_run(struct ledger *ledger, size_t run, double scale)
{
	struct map seen = { 0 };
	double with_stack = 0, without_stack = 0, frames = 0, named = 0;
	struct cost cost;
	for (store_ref ref = ledger->runs[run]->last_cost; ref; ref = cost.previous) {
		cost = profiles_cost(ledger->profiles, ref);
		cost.ms *= scale;
		if (cost.sampled && !fingerprint_add(&seen, cost.fingerprint))
			continue;
		if (cost.frame_count == 0 && cost.beneath.image == 0) {
			without_stack += cost.ms;
			continue;
		}
		with_stack += cost.sampled ? cost.ms : 0;
		frames += cost.sampled ? cost.frame_count : 0;
		named += cost.named_count;
		ledger->entries = xgrow(ledger->entries, &ledger->entry_capacity,
		                        ledger->entry_count + 1, sizeof *ledger->entries);
		ledger->entries[ledger->entry_count++] =
			(struct ledger_entry){ cost, ref, .run = run };
	}
	ledger->has_stacks[run] = !ledger->runs[run]->lossy && with_stack > without_stack;
	for (size_t part = 0; part <= PHASE_COUNT; part++)
		ledger->ms[part][run] = ledger->runs[run]->ms[part];
	if (!isnan(ledger->runs[run]->seconds) && ledger->has_stacks[run])
		ledger->ms[PHASE_COUNT][run] = with_stack + without_stack;
	map_clear(&seen, NULL);
	return ledger->has_stacks[run] && frames > 0 ? named / frames : NAN;
}

/*
 * A side may be many builds, only some with symbols. In the others each function would seem to take
 * no time. So it keeps the runs that are named about as well as its best few.
 */
static void keep_alike(struct ledger *ledger, const double *named, size_t from, size_t to)
{
	struct sorted all = quantile_sorted(named + from, to - from);
	for (size_t run = from; all.count && run < to; run++)
		if (fabs(named[run] - all.values[all.count > MIN_RUNS ? all.count - MIN_RUNS : 0]) >
		    MAX_NAMING_GAP / 2)
			ledger->has_stacks[run] = false;
	free(all.values);
}

static bool is_known(const struct ledger *ledger, size_t run, enum blame_kind kind, bool sampled)
{
	return sampled ? ledger->has_stacks[run]
	               : !isnan(ledger->runs[run]->lists[kind].unlisted_ms);
}

/* A list whose items have names cannot be set against one whose items have none. */
static bool both_know(const struct ledger *ledger, enum blame_kind kind, bool sampled)
{
	bool known[2] = { false, false }, named[2] = { false, false },
	     nameless[2] = { false, false };
	for (size_t run = 0; run < ledger->count; run++) {
		const struct run_profile *profile = ledger->runs[run];
		bool is_new = run >= ledger->old;
		known[is_new] |= is_known(ledger, run, kind, sampled);
		named[is_new] |= profile->lists[kind].named;
		nameless[is_new] |= profile->lists[kind].nameless;
	}
	bool unlike = named[0] != named[1] && nameless[named[0]];
	return known[0] && known[1] && (sampled || !unlike);
}

static bool counts(const struct ledger *ledger, const struct ledger_entry *entry)
{
	const struct cost *cost = &entry->cost;
	if (!is_known(ledger, entry->run, cost->kind, cost->sampled) ||
	    !both_know(ledger, cost->kind, cost->sampled))
		return false;
	/* Absent from a truncated baseline list does not mean new. */
	for (size_t old = 0; !cost->sampled && entry->run >= ledger->old && old < ledger->old;
	     old++)
		if (cost->ms <= ledger->runs[old]->lists[cost->kind].unlisted_ms)
			return false;
	return true;
}

static struct matched_image *image_of(struct matcher *self, store_ref ref)
{
	struct matched_image *image = map_get(&self->images, ref);
	if (image)
		return image;
	map_put(&self->images, ref, image = xmalloc(sizeof *image));
	image->keys = profiles_image(self->ledger->profiles, ref);
	if ((image->naming = map_get(&self->namings, image->keys.name)) == NULL)
		map_put(&self->namings, image->keys.name,
		        image->naming = xcalloc(1, sizeof(struct naming)));
	return image;
}

static bool on_both_sides(const struct naming *naming)
{
	return naming->frames[0] > 0 && naming->frames[1] > 0;
}

static void note_naming(struct matcher *self, struct cost_frame frame, bool is_new)
{
	const struct matched_image *image = image_of(self, frame.image);
	bool named = frame.function.naming == NAMED_BY_SYMBOL;
	image->naming->frames[is_new]++;
	image->naming->named[is_new] += named;
	self->naming.frames[is_new]++;
	self->naming.named[is_new] += named;
	if (frame.function.naming == NAMED_BY_START)
		fingerprint_add(&self->builds[is_new], image->keys.build);
}

/* Where one side alone has symbols, each function would seem to have come from nothing. */
static bool is_one_sided(const struct naming *naming)
{
	return on_both_sides(naming) && fabs(naming->named[0] / naming->frames[0] -
	                                     naming->named[1] / naming->frames[1]) > MAX_NAMING_GAP;
}

enum matching {
	MATCH_FUNCTION,
	MATCH_IMAGE,
	MATCH_CALLER,
};

static enum matching matching_of(struct matcher *self, const struct culprit *function,
                                 const struct matched_image *image)
{
	const struct naming *naming = image->naming;
	if (is_one_sided(on_both_sides(naming) ? naming : &self->naming)) {
		self->ledger->by_image = true;
		return MATCH_IMAGE;
	}
	if (function->naming == NAMED_BY_SYMBOL)
		return function->is_callers ? MATCH_CALLER : MATCH_FUNCTION;
	/* A name made from an offset holds in one build only. */
	if (function->naming == NAMED_BY_START && map_get(&self->builds[0], image->keys.build) &&
	    map_get(&self->builds[1], image->keys.build))
		return MATCH_FUNCTION;
	/* Among functions that have names, code that has none is a stub. */
	bool has_symbols =
		2 * (naming->named[0] + naming->named[1]) > naming->frames[0] + naming->frames[1];
	return has_symbols && function->naming == NAMED_BY_OFFSET ? MATCH_CALLER : MATCH_IMAGE;
}

static uint32_t account_of(struct matcher *self, const struct cost *cost, uint64_t key,
                           store_ref image, bool whole_image)
{
	struct ledger *ledger = self->ledger;
	key = fingerprint_join(key, 4u * cost->kind + 2u * cost->sampled + whole_image);
	size_t number = map_number(&self->accounts, key);
	if (number == ledger->account_count) {
		ledger->accounts = xgrow(ledger->accounts, &ledger->account_capacity,
		                         ledger->account_count + 1, sizeof *ledger->accounts);
		ledger->accounts[ledger->account_count++] =
			(struct blame_account){ .image = image,
			                        .kind = cost->kind,
			                        .sampled = cost->sampled,
			                        .whole_image = whole_image };
	}
	return (uint32_t)number;
}

static void read_frames(struct matcher *self, const struct ledger_entry *entry)
{
	size_t count = entry->cost.frame_count;
	self->frames = xgrow(self->frames, &self->frame_capacity, count + 1, sizeof *self->frames);
	profiles_frames(self->ledger->profiles, entry->ref, 0, self->frames, count);
}

/* Gives each frame its account, and takes out those that count as their callers. */
static void match_stack(struct matcher *self, struct ledger_entry *entry)
{
	size_t kept = 0;
	entry->library = image_of(self, entry->cost.beneath.image)->keys.name;
	for (uint32_t i = 0; i < entry->cost.frame_count; i++) {
		struct cost_frame frame = self->frames[i];
		const struct culprit *function = &frame.function;
		const struct matched_image *image = image_of(self, frame.image);
		enum matching matching = matching_of(self, function, image);
		/* A UUID changes with the build, so any of the other side's may be this image. */
		if (self->has_nameless && !on_both_sides(image->naming)) {
			image = image_of(self, frame.image = 0);
			matching = MATCH_IMAGE;
		}
		if (matching == MATCH_CALLER && (kept || i + 1 < entry->cost.frame_count))
			continue;
		bool whole = matching != MATCH_FUNCTION;
		uint64_t key = whole ? image->keys.name : image->keys.name * 31 + function->key;
		self->by_function |= !whole;
		entry->postings[kept++] =
			(struct posting){ account_of(self, &entry->cost, key, frame.image, whole),
			                  i };
	}
	/* A stack that is all the system's is charged to its library. */
	if (kept == 0)
		entry->postings[kept++].account = account_of(self, &entry->cost, entry->library,
		                                             entry->cost.beneath.image, true);
	entry->count = kept;
}

static void match(struct ledger *ledger)
{
	struct matcher self = { .ledger = ledger };
	struct ledger_entry *end = ledger->entries + ledger->entry_count;
	for (struct ledger_entry *entry = ledger->entries; entry != end; entry++) {
		read_frames(&self, entry);
		for (size_t i = 0; entry->cost.sampled && i < entry->cost.frame_count; i++)
			note_naming(&self, self.frames[i], entry->run >= ledger->old);
	}
	map_foreach(&self.images, slot) {
		const struct matched_image *image = slot->value;
		self.has_nameless |=
			image->keys.name == image->keys.build && !on_both_sides(image->naming);
	}
	for (struct ledger_entry *entry = ledger->entries; entry != end; entry++) {
		read_frames(&self, entry);
		entry->postings = xcalloc(entry->cost.frame_count + 1, sizeof *entry->postings);
		if (entry->cost.sampled)
			match_stack(&self, entry);
		else
			entry->postings[entry->count++].account =
				account_of(&self, &entry->cost, self.frames->function.key,
			                   self.frames->function.texts, false);
	}
	free(self.frames);
	ledger->by_image |= !self.by_function && both_know(ledger, BLAME_FUNCTION, true);
	map_clear(&self.namings, free);
	map_clear(&self.images, free);
	map_clear(&self.builds[0], NULL);
	map_clear(&self.builds[1], NULL);
	map_clear(&self.accounts, NULL);
}

/* Whether this is the entry's first posting to that account. */
static bool is_first(struct blame_account *account, size_t entry)
{
	bool first = account->last_entry != entry + 1;
	account->last_entry = (uint32_t)(entry + 1);
	return first;
}

static void count_large_runs(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		for (size_t j = 0; j < entry->count; j++) {
			struct blame_account *account =
				&ledger->accounts[entry->postings[j].account];
			if (account->last_entry &&
			    ledger->entries[account->last_entry - 1].run != entry->run)
				account->run_ms = 0;
			if (!is_first(account, i) || account->run_ms >= ledger->least_ms)
				continue;
			account->run_ms += entry->cost.ms;
			if (account->run_ms >= ledger->least_ms)
				account->large_runs++;
			account->on_side[entry->run >= ledger->old] = true;
		}
	}
}

/*
 * What grew by least_ms took that long in half of one side's runs. This looks at neither side
 * alone, so leaving the other accounts out does not bias the test.
 */
static void open_rows(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->account_count; i++) {
		struct blame_account *account = &ledger->accounts[i];
		size_t known[2] = { 0, 0 };
		account->last_entry = 0;
		for (size_t run = 0; account->large_runs && run < ledger->count; run++)
			known[run >= ledger->old] +=
				is_known(ledger, run, account->kind, account->sampled);
		if (account->large_runs == 0 ||
		    2u * account->large_runs < (known[0] < known[1] ? known[0] : known[1]))
			continue;
		account->ms = xmalloc(ledger->count * sizeof *account->ms);
		for (size_t run = 0; run < ledger->count; run++)
			account->ms[run] =
				is_known(ledger, run, account->kind, account->sampled) ? 0 : NAN;
	}
}

static void fill_rows(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		for (size_t j = 0; j < entry->count; j++) {
			struct blame_account *account =
				&ledger->accounts[entry->postings[j].account];
			if (account->ms && is_first(account, i))
				account->ms[entry->run] += entry->cost.ms;
		}
	}
}

/* What a full list left out may have taken as long as its last item: the growth is a least one. */
static void allow_for_unlisted(const struct ledger *ledger, struct blame_account *account)
{
	for (size_t run = 0; account->ms && !account->sampled && run < ledger->old; run++) {
		double unlisted = ledger->runs[run]->lists[account->kind].unlisted_ms;
		if (account->ms[run] == 0 && unlisted > 0) {
			account->ms[run] = unlisted;
			account->at_least = true;
		}
	}
}

void ledger_open(struct ledger *ledger, const struct profiles *profiles, struct blame_runs old,
                 struct blame_runs new)
{
	double seconds[PERMUTE_MAX_RUNS] = { 0 }, named[PERMUTE_MAX_RUNS] = { 0 };
	size_t kept = 0;
	*ledger = (struct ledger){ .profiles = profiles };
	take_runs(ledger, old);
	ledger->old = ledger->count;
	take_runs(ledger, new);
	/* Runs of metrics differ in length, so each is brought to the old side's usual one. */
	for (size_t run = 0; run < ledger->count; run++)
		seconds[run] = ledger->runs[run]->seconds;
	double usual = quantile_median(seconds, ledger->old);
	for (size_t run = 0; run < ledger->count; run++)
		named[run] = read_run(ledger, run,
		                      usual > 0 && seconds[run] > 0 ? usual / seconds[run] : 1);
	keep_alike(ledger, named, 0, ledger->old);
	keep_alike(ledger, named, ledger->old, ledger->count);
	ledger->least_ms =
		fmax(MIN_MS, MIN_SHARE * quantile_median(ledger->ms[PHASE_COUNT], ledger->old));
	ledger->has_evidence = both_know(ledger, BLAME_FUNCTION, true);
	for (enum blame_kind kind = 0; kind < BLAME_KIND_COUNT; kind++)
		ledger->has_evidence |= both_know(ledger, kind, false);
	for (size_t i = 0; i < ledger->entry_count; i++)
		if (counts(ledger, &ledger->entries[i]))
			ledger->entries[kept++] = ledger->entries[i];
	if ((ledger->entry_count = kept) == 0)
		return;
	match(ledger);
	count_large_runs(ledger);
	open_rows(ledger);
	fill_rows(ledger);
	for (size_t i = 0; i < ledger->account_count; i++)
		allow_for_unlisted(ledger, &ledger->accounts[i]);
}

struct cost_frame ledger_frame(const struct ledger *ledger, const struct ledger_entry *entry,
                               const struct posting *posting)
{
	struct cost_frame frame = entry->cost.beneath;
	if (entry->cost.frame_count)
		profiles_frames(ledger->profiles, entry->ref, posting->frame, &frame, 1);
	return frame;
}

void ledger_close(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->entry_count; i++)
		free(ledger->entries[i].postings);
	for (size_t i = 0; i < ledger->account_count; i++)
		free(ledger->accounts[i].ms);
	free(ledger->entries);
	free(ledger->accounts);
}
