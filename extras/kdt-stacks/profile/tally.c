#include "extras/kdt-stacks/profile/tally.h"

#include "common/base/alloc.h"

/* A sample's frames belong to one table, and are looked up when a row of it first needs them. */
struct side {
	struct table *table;
	bool looked_up;
	struct frame *frames[STACK_MAX_FRAMES];
	size_t count;
};

struct work {
	const struct tally *tally;
	const struct sample *sample;
	struct side sides[2]; /* by in_launch */
};

/* An unmarked gap shows only after the records on both sides of it have been put together. */
static bool answers(const struct tally *tally, const struct sample *sample, uint64_t request_ticks)
{
	return sample->stack.count &&
	       (sample->recording ||
	        !loss_overlaps(&tally->sampler->loss, request_ticks, sample->stack.end_ticks));
}

/* What was lost after a launch's end cannot have announced the images that ran in it. */
static bool all_announced(const struct work *work, bool in_launch)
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
	if (sample->tid == program->starter)
		return MAIN_YES;
	/* A gap may hold the start of a later program, on this very thread. */
	bool in_doubt = loss_overlaps(&tally->sampler->loss, program->since, first_ticks(sample));
	return program->starter == 0 || in_doubt ? MAIN_UNKNOWN : MAIN_NO;
}

static struct row row_of(struct work *work, struct position position, bool has_stack)
{
	const struct sample *sample = work->sample;
	struct side *side = &work->sides[position.in_launch];
	if (has_stack && !side->looked_up) {
		side->count = frames_of(&side->table->frames, sample,
		                        all_announced(work, position.in_launch), side->frames);
		side->looked_up = true;
	}
	has_stack = has_stack && side->count;
	struct row row = {
		.process = sample->process,
		.tid = sample->tid,
		.main_thread = main_thread_of(work->tally, sample),
		.phase = position.phase,
		.truncated = has_stack && sample->stack.truncated,
		.is_async = has_stack && sample->stack.async_count,
		.frames = side->frames,
		.frame_count = has_stack ? side->count : 0,
	};
	row.process.images = NULL;
	return row;
}

static void add_share(struct work *work, const struct request *request, struct position position,
                      struct weight weight, uint64_t samples)
{
	struct row row = row_of(work, position, answers(work->tally, work->sample, request->ticks));
	row.weight = weight;
	row.samples = samples;
	row.ticks = (struct interval){ request->ticks, request->ticks };
	table_add(work->sides[position.in_launch].table, &row);
}

/* The request counts where it was made. Its wait is cut wherever a phase begins or ends. */
static void add_request(struct work *work, const struct request *request)
{
	const struct launch *launch = work->tally->launch;
	struct weight weight = weight_of(work->tally->sampler, request), share = weight;
	if (weight.kind == WEIGHT_BLOCKED)
		share.ticks = 0;
	add_share(work, request, launch_position(launch, request->ticks), share, 1);
	for (uint64_t from = request->wait.from;
	     weight.kind == WEIGHT_BLOCKED && from < request->wait.to; from += share.ticks) {
		struct position position = launch_position(launch, from);
		share.ticks =
			interval_shared(request->wait, (struct interval){ from, position.until });
		add_share(work, request, position, share, 0);
	}
}

static void add_single(struct work *work)
{
	const struct sample *sample = work->sample;
	if (!answers(work->tally, sample, sample->stack.ticks))
		return;
	struct position position = launch_position(work->tally->launch, first_ticks(sample));
	struct row row = row_of(work, position, true);
	row.weight.kind = WEIGHT_NO_REQUEST;
	row.ticks = (struct interval){ sample->stack.ticks, sample->stack.ticks };
	row.requests = xcalloc(sample->request_count, sizeof *row.requests);
	for (size_t i = 0; i < sample->request_count; i++) {
		const struct request *request = &sample->requests[i];
		if (!answers(work->tally, sample, request->ticks))
			continue;
		struct weight weight = weight_of(work->tally->sampler, request);
		row.requests[row.samples++] = (struct weighed_request){ request->ticks, weight };
		row.weight = weight_join(row.weight, weight);
	}
	table_add_single(work->sides[position.in_launch].table, &row);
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
	struct work work; /* its lists are large, and are filled before they are read */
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
