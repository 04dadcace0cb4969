/* Matches the functions, images and waits of two builds, and sums their time in each run. */
#include <math.h>

#include "common/engine/fingerprint.h"
#include "extras/kdt-stats/blame/blame.h"

#define MIN_SHARE 0.005 /* of the old total */
#define MIN_MS 1e-3
#define MIN_RUNS 4         /* of a side, for any blame */
#define MAX_NAMING_GAP 0.5 /* between the sides' shares of frames that have names */

/* By side, old first. */
struct naming {
	double frames[2], named[2];
};

struct matched_image {
	struct texts_head keys;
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
	bool by_function;     /* some account is a function's */
	struct buf frames;    /* of one entry */
};

static void take_runs(struct ledger *ledger, const struct blame_side *side)
{
	for (size_t i = 0; i < BLAME_MAX_RUNS; i++)
		if (side->runs[i])
			ledger->runs[ledger->count++] = side->runs[i];
}

/* Its times are multiplied by `scale`. Returns the share of its frames that have names. */
static double read_run(struct ledger *ledger, size_t run, double scale)
{
	const struct run_profile *profile = ledger->runs[run];
	struct map seen = { 0 };
	double with_stack = 0, without_stack = 0, frames = 0, named = 0;
	struct cost cost;
	for (store_ref ref = profile->last_cost; ref; ref = cost.previous) {
		profiles_read(ledger->profiles, ref, 0, &cost, sizeof cost);
		cost.ms *= scale;
		if (cost.evidence == EVIDENCE_STACKS) {
			if (!fingerprint_add(&seen, cost.fingerprint))
				continue;
			if (cost.frame_count == 0 && cost.beneath.image == 0) {
				without_stack += cost.ms;
				continue;
			}
			with_stack += cost.ms;
			frames += cost.frame_count;
			named += cost.named_count;
		}
		list_add(&ledger->entries, (struct ledger_entry){ cost, ref, .run = run });
	}
	map_clear(&seen, NULL);
	for (size_t part = 0; part <= PART_TOTAL; part++)
		ledger->ms[part][run] = profile->ms[part];
	for (enum evidence_kind kind = 0; kind < EVIDENCE_COUNT; kind++)
		ledger->known[kind][run] = !isnan(profile->lists[kind].unlisted_ms);
	if (profile->lossy || with_stack <= without_stack)
		return NAN;
	ledger->known[EVIDENCE_STACKS][run] = true;
	if (!isnan(profile->seconds))
		ledger->ms[PART_TOTAL][run] = with_stack + without_stack;
	return frames > 0 ? named / frames : NAN;
}

/*
 * A side may be many builds, only some with symbols. In the others each function would seem to take
 * no time. So it keeps the runs that are named about as well as its best few.
 */
static void keep_alike(struct ledger *ledger, const double *named, size_t from, size_t to)
{
	AUTO_FREE struct sorted all = quantile_sorted(named + from, to - from);
	size_t best = all.count > MIN_RUNS ? all.count - MIN_RUNS : 0;
	for (size_t run = from; all.count && run < to; run++)
		if (fabs(named[run] - all.values[best]) > MAX_NAMING_GAP / 2)
			ledger->known[EVIDENCE_STACKS][run] = false;
}

/* How many runs have that evidence, on the side that has fewer. */
static size_t fewest_known(const struct ledger *ledger, enum evidence_kind kind)
{
	size_t known[2] = { 0, 0 };
	for (size_t run = 0; run < ledger->count; run++)
		known[run >= ledger->old] += ledger->known[kind][run];
	return known[0] < known[1] ? known[0] : known[1];
}

/* A list whose items have names cannot be set against one whose items have none. */
static bool is_comparable(const struct ledger *ledger, enum evidence_kind kind)
{
	bool named[2] = { false, false }, nameless[2] = { false, false };
	for (size_t run = 0; run < ledger->count; run++) {
		named[run >= ledger->old] |= ledger->runs[run]->lists[kind].named;
		nameless[run >= ledger->old] |= ledger->runs[run]->lists[kind].nameless;
	}
	return fewest_known(ledger, kind) && (named[0] == named[1] || !nameless[named[0]]);
}

static bool counts(const struct ledger *ledger, const struct ledger_entry *entry)
{
	enum evidence_kind kind = entry->cost.evidence;
	/* Absent from a truncated baseline list does not mean new. */
	for (size_t old = 0; entry->run >= ledger->old && old < ledger->old; old++)
		if (entry->cost.ms <= ledger->runs[old]->lists[kind].unlisted_ms)
			return false;
	return ledger->known[kind][entry->run] && ledger->comparable[kind];
}

static const struct matched_image *image_of(struct matcher *self, store_ref ref)
{
	struct matched_image *image = map_obtain(&self->images, ref, sizeof *image);
	if (image->naming == NULL) {
		profiles_read(self->ledger->profiles, ref, 0, &image->keys, sizeof image->keys);
		image->naming = map_obtain(&self->namings, image->keys.name, sizeof *image->naming);
	}
	return image;
}

/* Valid until the next call. */
static const struct cost_frame *read_frames(struct matcher *self, const struct ledger_entry *entry)
{
	size_t size = entry->cost.frame_count * sizeof(struct cost_frame);
	void *frames = buf_reserve(&self->frames, size);
	profiles_read(self->ledger->profiles, entry->ref, sizeof entry->cost, frames, size);
	return frames;
}

static void note_naming(struct matcher *self, const struct ledger_entry *entry)
{
	const struct cost_frame *frames = read_frames(self, entry);
	bool is_new = entry->run >= self->ledger->old;
	array_foreach(const struct cost_frame, frame, frames, entry->cost.frame_count) {
		const struct matched_image *image = image_of(self, frame->image);
		bool named = frame->function.naming == NAMED_BY_SYMBOL;
		image->naming->frames[is_new]++;
		image->naming->named[is_new] += named;
		self->naming.frames[is_new]++;
		self->naming.named[is_new] += named;
		if (frame->function.naming == NAMED_BY_START)
			fingerprint_add(&self->builds[is_new], image->keys.build);
	}
}

static bool on_both_sides(const struct naming *naming)
{
	return naming->frames[0] > 0 && naming->frames[1] > 0;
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

/* Gives a frame of the entry to the account with that key, and counts the account's large runs. */
static void post(struct matcher *self, struct ledger_entry *entry, uint32_t frame, uint64_t key,
                 store_ref image, bool whole_image)
{
	struct ledger *ledger = self->ledger;
	const struct cost *cost = &entry->cost;
	key = fingerprint_join(key, 4u * cost->evidence + 2u * cost->is_wait + whole_image);
	uint32_t number = (uint32_t)map_number(&self->accounts, key);
	if (number >= ledger->accounts.count)
		list_add(&ledger->accounts, (struct blame_account){ .image = image,
		                                                    .evidence = cost->evidence,
		                                                    .is_wait = cost->is_wait,
		                                                    .whole_image = whole_image });
	struct blame_account *account = &ledger->accounts.items[number];
	const struct ledger_entry *last =
		account->last_entry ? &ledger->entries.items[account->last_entry - 1] : NULL;
	entry->postings[entry->count++] =
		(struct posting){ number, frame & INT32_MAX, last == entry };
	if (last == entry)
		return;
	double before = last && last->run == entry->run ? account->run_ms : 0;
	account->run_ms = before + cost->ms;
	if (before < ledger->least_ms && account->run_ms >= ledger->least_ms)
		account->large_runs++;
	account->on_side[entry->run >= ledger->old] = true;
	account->last_entry = (uint32_t)(entry - ledger->entries.items) + 1;
}

/* Posts each frame, but for those that count as their callers. */
static void post_entry(struct matcher *self, struct ledger_entry *entry)
{
	const struct cost_frame *frames = read_frames(self, entry);
	entry->postings = xcalloc(entry->cost.frame_count + 1, sizeof *entry->postings);
	if (entry->cost.evidence != EVIDENCE_STACKS) {
		post(self, entry, 0, frames->function.key, frames->function.texts, false);
		return;
	}
	entry->library = image_of(self, entry->cost.beneath.image)->keys.name;
	for (uint32_t i = 0; i < entry->cost.frame_count; i++) {
		struct cost_frame frame = frames[i];
		const struct matched_image *image = image_of(self, frame.image);
		enum matching matching = matching_of(self, &frame.function, image);
		/* A UUID changes with the build, so any of the other side's may be this image. */
		if (self->has_nameless && !on_both_sides(image->naming)) {
			image = image_of(self, frame.image = 0);
			matching = MATCH_IMAGE;
		}
		if (matching == MATCH_CALLER && (entry->count || i + 1 < entry->cost.frame_count))
			continue;
		bool whole = matching != MATCH_FUNCTION;
		self->by_function |= !whole;
		uint64_t key =
			whole ? image->keys.name : image->keys.name * 31 + frame.function.key;
		post(self, entry, i, key, frame.image, whole);
	}
	/* A stack that is all the system's is charged to its library. */
	if (entry->count == 0)
		post(self, entry, 0, entry->library, entry->cost.beneath.image, true);
}

static void match(struct ledger *ledger)
{
	struct matcher self = { .ledger = ledger };
	list_foreach(const struct ledger_entry, entry, &ledger->entries)
		if (entry->cost.evidence == EVIDENCE_STACKS)
			note_naming(&self, entry);
	map_foreach(&self.images, slot) {
		const struct matched_image *image = slot->value;
		self.has_nameless |=
			image->keys.name == image->keys.build && !on_both_sides(image->naming);
	}
	list_foreach(struct ledger_entry, entry, &ledger->entries)
		post_entry(&self, entry);
	ledger->by_image |= !self.by_function && ledger->comparable[EVIDENCE_STACKS];
	buf_free(&self.frames);
	map_clear(&self.namings, free);
	map_clear(&self.images, free);
	map_clear(&self.builds[0], NULL);
	map_clear(&self.builds[1], NULL);
	map_clear(&self.accounts, NULL);
}

void ledger_clear_row(const struct ledger *ledger, enum evidence_kind evidence, double *ms)
{
	for (size_t run = 0; run < ledger->count; run++)
		ms[run] = ledger->known[evidence][run] ? 0 : NAN;
}

static void fill_rows(struct ledger *ledger)
{
	/*
	 * What grew by least_ms took that long in half of one side's runs. This looks at neither
	 * side alone, so leaving the other accounts out does not bias the test.
	 */
	list_foreach(struct blame_account, account, &ledger->accounts) {
		if (!account->large_runs ||
		    2u * account->large_runs < fewest_known(ledger, account->evidence))
			continue;
		account->ms = xcalloc(ledger->count, sizeof *account->ms);
		ledger_clear_row(ledger, account->evidence, account->ms);
	}
	list_foreach(const struct ledger_entry, entry, &ledger->entries) {
		array_foreach(const struct posting, posting, entry->postings, entry->count) {
			double *ms = ledger->accounts.items[posting->account].ms;
			if (ms && !posting->recurs)
				ms[entry->run] += entry->cost.ms;
		}
	}
	/* What a full list left out may have taken as long as its last item. */
	list_foreach(struct blame_account, account, &ledger->accounts) {
		for (size_t run = 0; account->ms && run < ledger->old; run++) {
			double unlisted = ledger->runs[run]->lists[account->evidence].unlisted_ms;
			if (account->ms[run] == 0 && unlisted > 0) {
				account->ms[run] = unlisted;
				account->at_least = true;
			}
		}
	}
}

bool ledger_open(struct ledger *ledger, const struct profiles *profiles,
                 const struct blame_side *old, const struct blame_side *new)
{
	double seconds[PERMUTE_MAX_RUNS] = { 0 }, named[PERMUTE_MAX_RUNS] = { 0 };
	bool has_evidence = false;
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
		fmax(MIN_MS, MIN_SHARE * quantile_median(ledger->ms[PART_TOTAL], ledger->old));
	for (enum evidence_kind kind = 0; kind < EVIDENCE_COUNT; kind++) {
		ledger->comparable[kind] = is_comparable(ledger, kind);
		has_evidence |= ledger->comparable[kind];
	}
	list_foreach(const struct ledger_entry, entry, &ledger->entries)
		if (counts(ledger, entry))
			ledger->entries.items[kept++] = *entry;
	ledger->entries.count = kept;
	if (kept) {
		match(ledger);
		fill_rows(ledger);
	}
	return has_evidence;
}

void ledger_close(struct ledger *ledger)
{
	list_foreach(struct ledger_entry, entry, &ledger->entries)
		free(entry->postings);
	list_foreach(struct blame_account, account, &ledger->accounts)
		free(account->ms);
	free(ledger->entries.items);
	free(ledger->accounts.items);
}
