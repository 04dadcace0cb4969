#include "extras/kdt-stacks/profile/tally.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"

static const struct {
	const char *state, *reason;
} kinds[] = {
#define ROW(symbol, state, reason) { state, reason },
	WEIGHT_KINDS(ROW)
#undef ROW
};

const char *weight_state(enum weight_kind kind)
{
	return kinds[kind].state;
}

const char *weight_reason(enum weight_kind kind)
{
	return kinds[kind].reason;
}

static struct weight weight_of(const struct sampler *sampler, const struct sample_request *request)
{
	struct interval wait = request->wait;
	if (request->cause == CAUSE_TIMER) {
		uint64_t period = assembly_period(&sampler->assembly, request);
		return (struct weight){ period ? WEIGHT_RUNNING : WEIGHT_NO_PERIOD, period,
			                period };
	}
	if (request->cause == CAUSE_CYCLES)
		return (struct weight){ .kind = WEIGHT_CYCLES };
	if (wait.to && !loss_overlaps(&sampler->loss, wait.from, wait.to))
		return (struct weight){ WEIGHT_BLOCKED, wait.to - wait.from, 0 };
	bool waited = wait.to || request->cause == CAUSE_WAITING;
	return (struct weight){ .kind = waited ? WEIGHT_UNMEASURED : WEIGHT_NOT_BLOCKED };
}

/* A thread that was preempted used no time that a stack is weighed by. */
static bool adds_nothing(struct weight weight)
{
	return weight.kind == WEIGHT_NO_REQUEST || weight.kind == WEIGHT_NOT_BLOCKED;
}

static bool is_wait(struct weight weight)
{
	return weight.kind == WEIGHT_BLOCKED || weight.kind == WEIGHT_UNMEASURED;
}

/* The weight of one stack that answers both. Start from WEIGHT_NO_REQUEST. */
static struct weight weight_join(struct weight a, struct weight b)
{
	if (adds_nothing(a))
		return b;
	if (adds_nothing(b))
		return a;
	if (a.kind == b.kind)
		return (struct weight){ a.kind, a.ticks + b.ticks,
			                a.period == b.period ? a.period : 0 };
	return (struct weight){ .kind = is_wait(a) && is_wait(b) ? WEIGHT_UNMEASURED
		                                                 : WEIGHT_MIXED };
}

/* Adds a copy, which takes the requests over. */
static struct stack_row *append(struct stack_table *table, const struct stack_row *row)
{
	size_t list_size = row->frame_count * sizeof(struct frame *);
	struct stack_row *copy = xmalloc(sizeof *copy + list_size);
	*copy = *row;
	json_incref(copy->scene);
	copy->frames = memcpy(copy + 1, (const void *)row->frames, list_size);
	table->rows =
		xgrow(table->rows, &table->capacity, table->count + 1, sizeof(struct stack_row *));
	table->rows[table->count++] = copy;
	table->bytes += sizeof *copy + list_size +
	                (row->requests ? (size_t)row->samples * sizeof *row->requests : 0);
	return copy;
}

static uint64_t key_of(const struct stack_row *row)
{
	uint64_t fields[] = { row->tid,
		              (uint64_t)row->process.pid,
		              row->phase,
		              row->weight.kind,
		              row->weight.period,
		              (uintptr_t)row->scene,
		              row->in_hang,
		              row->truncated,
		              row->is_experimental };
	uint64_t key = 0;
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		key = fingerprint_join(key, fields[i]);
	for (size_t i = 0; i < row->frame_count; i++)
		key = fingerprint_join(key, (uintptr_t)row->frames[i]);
	return key;
}

/* Adds to the row of the same thread, phase, state and stack, or else adds a copy. */
static void table_add(struct stack_table *table, const struct stack_row *row)
{
	uint64_t key = key_of(row);
	struct stack_row *same = map_get(&table->by_hash, key);
	if (same == NULL) {
		map_put(&table->by_hash, key, append(table, row));
		return;
	}
	same->samples += row->samples;
	same->weight.ticks += row->weight.ticks;
	if (row->ticks.from < same->ticks.from)
		same->ticks.from = row->ticks.from;
	if (row->ticks.to > same->ticks.to)
		same->ticks.to = row->ticks.to;
	/* A name comes cut at first, or not at all. */
	if (strlen(row->process.name) >= strlen(same->process.name))
		same->process = row->process;
	if (row->main_thread != MAIN_UNKNOWN)
		same->main_thread = row->main_thread;
}

void table_clear(struct stack_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		json_decref(table->rows[i]->scene);
		free(table->rows[i]->requests);
		free(table->rows[i]);
	}
	free((void *)table->rows);
	map_clear(&table->by_hash, NULL);
	frames_clear(&table->frames);
	*table = (struct stack_table){ .frames = table->frames };
}

/* A sample's frames belong to one table, and are looked up when a row of it first needs them. */
struct tally_side {
	struct stack_table *table;
	bool looked_up;
	struct frame *frames[STACK_MAX_FRAMES];
	size_t count;
};

struct tally_work {
	const struct tally *tally;
	const struct sample *sample;
	struct tally_side sides[2]; /* by in_launch */
};

/* An unmarked gap shows only after the records on both sides of it have been put together. */
static bool answers(const struct tally *tally, const struct sample *sample, uint64_t request_ticks)
{
	return sample->stack.count &&
	       (sample->recording ||
	        !loss_overlaps(&tally->sampler->loss, request_ticks, sample->stack.end_ticks));
}

/* What was lost after a launch's end cannot have announced the images that ran in it. */
static bool all_announced(const struct tally_work *work, bool in_launch)
{
	const struct image_list *list = work->sample->process.images;
	uint64_t until = in_launch ? work->tally->launch->ticks.to : UINT64_MAX;
	return list && !list->overflowed &&
	       !loss_overlaps(&work->tally->sampler->loss, list->since, until);
}

static uint64_t first_ticks(const struct sample *sample)
{
	return sample->request_count ? sample->requests[0].ticks : sample->stack.ticks;
}

static enum main_thread main_thread_of(const struct tally *tally, const struct sample *sample)
{
	const struct image_list *program = sample->process.images;
	if (tally->launch && tally->launch->main_tid)
		return sample->tid == tally->launch->main_tid ? MAIN_YES : MAIN_NO;
	if (sample->recording)
		return sample->main_thread;
	if (sample->tid == program->starter || sample->tid == program->main_loop)
		return MAIN_YES;
	/* A gap may hold the start of a later program, on this very thread. */
	bool in_doubt = loss_overlaps(&tally->sampler->loss, program->since, first_ticks(sample));
	return program->main_loop == 0 && (program->starter == 0 || in_doubt) ? MAIN_UNKNOWN
	                                                                      : MAIN_NO;
}

static struct launch_position position_of(const struct tally_work *work, uint64_t ticks)
{
	const struct tally *tally = work->tally;
	struct launch_position position = launch_position(tally->launch, ticks);
	if (!position.in_launch)
		position.scene = scene_history_at(&tally->sampler->scenes, ticks, &position.until);
	for (size_t i = 0; i < tally->hangs.count; i++) {
		struct interval hang = tally->hangs.items[i].ticks;
		uint64_t change = ticks < hang.from ? hang.from : hang.to;
		if (tally->hangs.items[i].tid != work->sample->tid || ticks >= hang.to)
			continue;
		position.in_hang |= ticks >= hang.from;
		position.until = change < position.until ? change : position.until;
	}
	return position;
}

static struct stack_row row_of(struct tally_work *work, struct launch_position position,
                               bool has_stack)
{
	const struct sample *sample = work->sample;
	struct tally_side *side = &work->sides[position.in_launch];
	if (has_stack && !side->looked_up) {
		side->count = frames_of(&side->table->frames, sample,
		                        all_announced(work, position.in_launch), side->frames);
		side->looked_up = true;
	}
	has_stack = has_stack && side->count;
	struct stack_row row = {
		.process = sample->process,
		.tid = sample->tid,
		.main_thread = main_thread_of(work->tally, sample),
		.phase = position.phase,
		.truncated = has_stack && sample->stack.truncated,
		.scene = position.scene,
		.in_hang = position.in_hang,
		.is_experimental = has_stack && sample->stack.async_count,
		.frames = side->frames,
		.frame_count = has_stack ? side->count : 0,
	};
	row.process.images = NULL;
	return row;
}

static void add_share(struct tally_work *work, const struct sample_request *request,
                      struct launch_position position, struct weight weight, uint64_t samples)
{
	struct stack_row row =
		row_of(work, position, answers(work->tally, work->sample, request->ticks));
	row.weight = weight;
	row.samples = samples;
	row.is_experimental |= request->cause == CAUSE_RETURN;
	row.ticks = (struct interval){ request->ticks, request->ticks };
	table_add(work->sides[position.in_launch].table, &row);
}

/* The request counts where it was made. Its wait is cut wherever a phase, a scene or a hang begins
 * or ends. */
static void add_request(struct tally_work *work, const struct sample_request *request)
{
	struct weight weight = weight_of(work->tally->sampler, request), share = weight;
	if (weight.kind == WEIGHT_BLOCKED)
		share.ticks = 0;
	add_share(work, request, position_of(work, request->ticks), share, 1);
	for (uint64_t from = request->wait.from;
	     weight.kind == WEIGHT_BLOCKED && from < request->wait.to; from += share.ticks) {
		struct launch_position position = position_of(work, from);
		share.ticks =
			interval_shared(request->wait, (struct interval){ from, position.until });
		add_share(work, request, position, share, 0);
	}
}

static void add_single(struct tally_work *work)
{
	const struct sample *sample = work->sample;
	if (!answers(work->tally, sample, sample->stack.ticks))
		return;
	struct launch_position position = position_of(work, first_ticks(sample));
	struct stack_row row = row_of(work, position, true);
	row.weight.kind = WEIGHT_NO_REQUEST;
	row.ticks = (struct interval){ sample->stack.ticks, sample->stack.ticks };
	row.requests = xcalloc(sample->request_count, sizeof *row.requests);
	for (size_t i = 0; i < sample->request_count; i++) {
		const struct sample_request *request = &sample->requests[i];
		if (!answers(work->tally, sample, request->ticks))
			continue;
		struct weight weight = weight_of(work->tally->sampler, request);
		row.requests[row.samples++] = (struct weighed_request){ request->ticks, weight };
		row.weight = weight_join(row.weight, weight);
	}
	append(work->sides[position.in_launch].table, &row);
}

bool tally_touches_launch(const struct tally *tally, const struct sample *sample)
{
	if (tally->each)
		return launch_position(tally->launch, first_ticks(sample)).in_launch;
	for (size_t i = 0; i < sample->request_count; i++)
		if (launch_position(tally->launch, sample->requests[i].ticks).in_launch ||
		    interval_shared(sample->requests[i].wait, tally->launch->ticks))
			return true;
	return false;
}

void tally_add(struct tally *tally, const struct sample *sample)
{
	struct tally_work work; /* its lists are large, and are filled before they are read */
	work.tally = tally;
	work.sample = sample;
	for (int in_launch = 0; in_launch < 2; in_launch++) {
		work.sides[in_launch].table = in_launch ? &tally->inside : &tally->outside;
		work.sides[in_launch].looked_up = false;
	}
	if (tally->each)
		add_single(&work);
	for (size_t i = 0; !tally->each && i < sample->request_count; i++)
		add_request(&work, &sample->requests[i]);
}
