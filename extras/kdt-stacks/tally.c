/* Weighs a sample's requests, and adds each to the row of its phase, scene and stack. */
#include <string.h>

#include "extras/kdt-stacks/profile.h"

/* A sample on its way in. Its frames are looked up when a row of a table first needs them. */
struct tally_work {
	struct tally *tally;
	const struct sample *sample;
	struct stack_table *looked_up_in;
	struct frame **frames;
	size_t frame_count;
};

/* Where a moment belongs, and until when that stays so. */
struct position {
	struct stack_table *table;
	enum phase phase;
	json_t *scene;
	bool in_hang;
	uint64_t until;
};

static struct weight weight_of(const struct sampler *sampler, const struct sample_request *request)
{
	struct interval wait = request->wait;
	if (request->cause == CAUSE_TIMER) {
		/* One core writes the timer's record, and another may sample sooner. */
		uint64_t period =
			request->period ? request->period : sampler->first_periods[request->action];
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

static bool is_wait(struct weight weight)
{
	return weight.kind == WEIGHT_BLOCKED || weight.kind == WEIGHT_UNMEASURED;
}

/* The weight of one stack that answers both. A thread that was preempted adds nothing. */
static struct weight weight_join(struct weight a, struct weight b)
{
	if (a.kind == WEIGHT_NO_REQUEST || a.kind == WEIGHT_NOT_BLOCKED)
		return b;
	if (b.kind == WEIGHT_NOT_BLOCKED)
		return a;
	if (a.kind != b.kind)
		return (struct weight){ .kind = is_wait(a) && is_wait(b) ? WEIGHT_UNMEASURED
			                                                 : WEIGHT_MIXED };
	return (struct weight){ a.kind, a.ticks + b.ticks, a.period == b.period ? a.period : 0 };
}

/* Adds a copy, which takes the requests over. */
static struct stack_row *table_append(struct stack_table *table, const struct stack_row *row)
{
	size_t list_size = row->frame_count * sizeof(struct frame *);
	struct stack_row *copy = xmalloc(sizeof *copy + list_size);
	*copy = *row;
	json_incref(copy->scene);
	copy->frames = memcpy(copy + 1, (const void *)row->frames, list_size);
	list_add(&table->rows, copy);
	table->bytes += TABLE_ROW_BYTES + row->frame_count * TABLE_WORD_BYTES +
	                (row->requests ? (size_t)row->samples * TABLE_REQUEST_BYTES : 0);
	return copy;
}

/* Adds to the row of the same thread, phase, state and stack, or else adds a copy. */
static void table_add(struct stack_table *table, const struct stack_row *row)
{
	uint64_t flags = row->in_hang + 2u * row->truncated + 4u * row->is_experimental;
	uint64_t fields[] = {
		row->tid,           (uint64_t)row->process.pid, row->phase, row->weight.kind,
		row->weight.period, (uintptr_t)row->scene,      flags
	};
	uint64_t key = HASH_START;
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		key = key_with(key, fields[i]);
	for (size_t i = 0; i < row->frame_count; i++)
		key = key_with(key, (uintptr_t)row->frames[i]);
	struct stack_row *same = map_get(&table->rows_by_key, key);
	if (same == NULL) {
		map_put(&table->rows_by_key, key, table_append(table, row));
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

static void free_image(void *loaded_image)
{
	struct loaded_image *image = loaded_image;
	free(image->path);
	buf_free(&image->members);
	free(image);
}

void table_clear(struct stack_table *table)
{
	list_foreach(struct stack_row *, row, &table->rows) {
		json_decref((*row)->scene);
		free((*row)->requests);
		free(*row);
	}
	list_foreach(struct frame *, block, &table->frame_blocks)
		free(*block);
	free((void *)table->rows.items);
	free((void *)table->frame_blocks.items);
	map_clear(&table->rows_by_key, NULL);
	map_clear(&table->frames, NULL);
	map_clear(&table->images, free_image);
	*table = (struct stack_table){ 0 };
}

static bool holds(struct interval interval, uint64_t ticks)
{
	return interval.from <= ticks && ticks < interval.to;
}

/* The same, and lowers *until to the next of its ends. */
static bool holds_until(struct interval interval, uint64_t ticks, uint64_t *until)
{
	if (interval.from > ticks && interval.from < *until)
		*until = interval.from;
	if (interval.to > ticks && interval.to < *until)
		*until = interval.to;
	return holds(interval, ticks);
}

static struct position position_at(const struct tally_work *work, uint64_t ticks)
{
	struct tally *tally = work->tally;
	const struct launch_times *launch = tally->launch;
	struct position position = { &tally->outside, PHASE_COUNT, .until = UINT64_MAX };
	list_foreach(const struct known_hang, hang, &tally->hangs)
		if (hang->tid == work->sample->tid &&
		    holds_until(hang->ticks, ticks, &position.until))
			position.in_hang = true;
	if (launch == NULL || !holds_until(launch->ticks, ticks, &position.until)) {
		position.scene = scene_history_at(&tally->sampler->scenes, ticks, &position.until);
		return position;
	}
	position.table = &tally->inside;
	/* Of phases that overlap, the one that began last is the one that runs. */
	uint64_t latest = 0;
	for (size_t i = 0; i < launch->count; i++) {
		struct phase_piece piece = launch->pieces[i];
		if (holds_until(piece.ticks, ticks, &position.until) &&
		    piece.ticks.from >= latest) {
			position.phase = piece.phase;
			latest = piece.ticks.from;
		}
	}
	return position;
}

/* An unmarked gap shows only after the records on both sides of it have been put together. */
static bool answers(const struct tally_work *work, uint64_t request_ticks)
{
	const struct sample *sample = work->sample;
	return sample->stack.count && (sample_is_recorded(sample) ||
	                               !loss_overlaps(&work->tally->sampler->loss, request_ticks,
	                                              sample->stack.end_ticks));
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
	if (sample_is_recorded(sample))
		return sample->main_thread;
	if (sample->tid == program->starter || sample->tid == program->main_loop)
		return MAIN_YES;
	/* A gap may hold the start of a later program, on this very thread. */
	bool knows_starter =
		program->starter &&
		!loss_overlaps(&tally->sampler->loss, program->since, first_ticks(sample));
	return program->main_loop || knows_starter ? MAIN_NO : MAIN_UNKNOWN;
}

/* With no weight yet, for a request or a stack of that time. */
static struct stack_row row_at(struct tally_work *work, struct position position, uint64_t ticks)
{
	const struct sample *sample = work->sample;
	bool has_stack = answers(work, ticks);
	if (has_stack && work->looked_up_in != position.table) {
		work->frame_count = frames_of(work->tally, position.table, sample, work->frames);
		work->looked_up_in = position.table;
	}
	has_stack = has_stack && work->frame_count;
	struct stack_row row = {
		.process = sample->process,
		.tid = sample->tid,
		.main_thread = main_thread_of(work->tally, sample),
		.phase = position.phase,
		.scene = position.scene,
		.in_hang = position.in_hang,
		.truncated = has_stack && sample->stack.truncated,
		.is_experimental = has_stack && sample->stack.async_count,
		.frames = work->frames,
		.frame_count = has_stack ? work->frame_count : 0,
		.weight.kind = WEIGHT_NO_REQUEST,
		.ticks = { ticks, ticks },
	};
	row.process.images = NULL;
	return row;
}

static void add_share(struct tally_work *work, const struct sample_request *request,
                      struct position position, struct weight weight, uint64_t samples)
{
	struct stack_row row = row_at(work, position, request->ticks);
	row.weight = weight;
	row.samples = samples;
	row.is_experimental |= request->cause == CAUSE_RETURN;
	table_add(position.table, &row);
}

/* It counts where it was made. Its wait is cut wherever a phase, scene or hang begins or ends. */
static void add_request(struct tally_work *work, const struct sample_request *request)
{
	struct weight share = weight_of(work->tally->sampler, request);
	bool is_blocked = share.kind == WEIGHT_BLOCKED;
	if (is_blocked)
		share.ticks = 0;
	add_share(work, request, position_at(work, request->ticks), share, 1);
	for (uint64_t at = request->wait.from; is_blocked && at < request->wait.to;
	     at += share.ticks) {
		struct position position = position_at(work, at);
		share.ticks =
			interval_shared(request->wait, (struct interval){ at, position.until });
		add_share(work, request, position, share, 0);
	}
}

static void add_single(struct tally_work *work)
{
	const struct sample *sample = work->sample;
	struct position position = position_at(work, first_ticks(sample));
	struct stack_row row = row_at(work, position, sample->stack.ticks);
	row.requests = xcalloc(sample->request_count, sizeof *row.requests);
	array_foreach(const struct sample_request, request, sample->requests,
	              sample->request_count) {
		if (!answers(work, request->ticks))
			continue;
		struct weight weight = weight_of(work->tally->sampler, request);
		row.requests[row.samples++] = (struct weighed_request){ request->ticks, weight };
		row.weight = weight_join(row.weight, weight);
	}
	table_append(position.table, &row);
}

bool tally_touches_launch(const struct tally *tally, const struct sample *sample)
{
	struct interval launch = tally->launch->ticks;
	if (tally->each)
		return holds(launch, first_ticks(sample));
	array_foreach(const struct sample_request, request, sample->requests, sample->request_count)
		if (holds(launch, request->ticks) || interval_shared(request->wait, launch))
			return true;
	return false;
}

void tally_add(struct tally *tally, const struct sample *sample)
{
	struct frame *frames[STACK_MAX_FRAMES];
	struct tally_work work = { tally, sample, .frames = frames };
	if (tally->each && answers(&work, sample->stack.ticks))
		add_single(&work);
	for (size_t i = 0; !tally->each && i < sample->request_count; i++)
		add_request(&work, &sample->requests[i]);
}
