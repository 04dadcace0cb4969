/* The two formats that other profilers read. They hold every stack of the input. */
#include <zlib.h>

#include "extras/kdt-report/format/format.h"

/* Not the shared results, which lack other apps' stacks. */
struct exported {
	struct profile profile;
	json_t *comparisons; /* for pprof, which alone has a place for verdicts and blame */
};

static void on_result(struct report *report)
{
	struct exported *self = report->state;
	self->profile.keeps_frames = report->format == &format_pprof;
	profile_add(&self->profile, report->at->record);
	if (self->comparisons == NULL)
		self->comparisons = json_array();
	if (report->at->record->type == RECORD_COMPARISON)
		json_array_append(self->comparisons, report->at->record->json);
}

/* The file has no place for it. */
static void on_notice(struct report *report)
{
	if (report->at->notice.count == 1 && report->at->notice.tone != TONE_BAD)
		complain(STATUS_DONE, "%s", report->at->notice.kind);
}

/* The phase's key, or a marker for time in none. */
static const char *phase_text(const struct stack_context *context)
{
	if (context->phase < PHASE_COUNT)
		return phase_info[context->phase].key;
	return context->subject->in_launch ? "[between phases]" : "[no launch]";
}

/* A semicolon would end the frame, and a last word that is a number would be read as a weight. */
static void add_folded(struct buf *line, const char *name)
{
	const char *space = strrchr(name, ' ');
	if (space && space[1 + strspn(space + 1, "0123456789.")] != '\0')
		space = NULL;
	buf_add(line, ";", line->size > 0);
	for (const char *end; *name; name = end + (*end != '\0')) {
		end = name + strcspn(name, ";");
		if (space && space >= name && space < end)
			end = space;
		buf_add(line, name, (size_t)(end - name));
		if (*end)
			buf_printf(line, "\\x%02x", *end);
	}
}

/* Samples of waits are not in proportion to time, so they never add to a running function's. */
static void fold_stack(struct buf *line, const struct profile *profile,
                       const struct profile_stack *stack, bool names_groups)
{
	const struct stack_context *context = &profile->contexts.items[stack->context];
	bool in_scene = !context->subject->in_launch && context->scene != LABEL_NONE;
	line->size = 0;
	if (context->subject->in_launch && names_groups)
		add_folded(line, context->subject->name);
	add_folded(line, label_name(profile, context->process));
	if (context->subject->warmup)
		add_folded(line, "[warm-up]");
	add_folded(line, in_scene ? label_name(profile, context->scene) : phase_text(context));
	add_folded(line, label_name(profile, context->thread));
	if (context->hang)
		add_folded(line, "[hang]");
	if (context->state != SAMPLE_RUNNING)
		add_folded(line, context->state == SAMPLE_BLOCKED ? "[blocked]" : "[untimed]");
	for (size_t i = 0; i < stack->depth; i++)
		add_folded(line, label_name(profile, profile->labels.items[stack->first + i]));
	phrase_release();
}

/* Stacks that differ only in what a line does not show add up in the first of them. */
static void folded_write(const struct profile *profile, bool by_time)
{
	const struct profile_stack *stacks = profile->stacks.items;
	AUTO_FREE double *weights = xcalloc(profile->stacks.count, sizeof *weights);
	struct map firsts = { 0 };
	AUTO_FREE struct buf line = { 0 };
	size_t groups = 0; /* two builds have the same process, so several are named */
	list_foreach(struct subject *, subject, &profile->subjects)
		groups += (*subject)->launches && !(*subject)->warmup;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		fold_stack(&line, profile, &stacks[i], groups > 1);
		uint64_t key = fingerprint_text(line.data, line.size);
		if (map_get(&firsts, key) == NULL)
			map_put(&firsts, key, &weights[i]);
		*(double *)map_get(&firsts, key) +=
			by_time ? stacks[i].ms * 1000 : stacks[i].samples;
	}
	for (size_t i = 0; i < profile->stacks.count; i++) {
		if (weights[i] <= 0.5)
			continue;
		fold_stack(&line, profile, &stacks[i], groups > 1);
		buf_printf(&line, " %.0f\n", weights[i]);
		out_write(line.data, line.size);
	}
	map_clear(&firsts, NULL);
}

/* The fields of Profile. Those of the other messages are numbered where they are written. */
enum {
	FIELD_SAMPLE_TYPE = 1,
	FIELD_SAMPLE,
	FIELD_MAPPING,
	FIELD_LOCATION,
	FIELD_FUNCTION,
	FIELD_STRING,
	FIELD_COMMENT = 13,
	FIELD_DEFAULT_TYPE,
};

enum {
	GZIP_WINDOW_BITS = 15 + 16,
	GZIP_MEMORY_LEVEL = 8,
	GZIP_CHUNK = 32 * 1024,
};

/* One image at one address. Markers share one that has no image. */
struct pprof_mapping {
	uint64_t id, start, limit;
	const struct code_image *image;
	bool has_lines, is_app;
};

/* Fields may come in any order, so a string, function or location is written at its first use. */
struct pprof {
	const struct profile *profile;
	struct buf out; /* whole fields of Profile, on their way to `gzip` */
	z_stream gzip;
	struct map strings, functions, locations, mapping_ids; /* each numbers its keys */
	LIST(struct pprof_mapping) mappings;
};

static void add_varint(struct buf *to, uint64_t value)
{
	do {
		unsigned char byte = (unsigned char)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
		buf_add(to, &byte, 1);
	} while (value >>= 7);
}

static void add_number(struct buf *to, unsigned field, uint64_t value)
{
	add_varint(to, field << 3);
	add_varint(to, value);
}

static void add_bytes(struct buf *to, unsigned field, const char *bytes, size_t size)
{
	add_varint(to, field << 3 | 2);
	add_varint(to, size);
	buf_add(to, size ? bytes : "", size);
}

/* Adds a message or a packed list, and frees it. */
static void add_message(struct buf *to, unsigned field, struct buf *message)
{
	add_bytes(to, field, message->data, message->size);
	buf_free(message);
}

/* Every small message here has two numbers, as its fields 1 and 2. */
static void add_pair(struct buf *to, unsigned field, uint64_t first, uint64_t second)
{
	struct buf pair = { 0 };
	add_number(&pair, 1, first);
	add_number(&pair, 2, second);
	add_message(to, field, &pair);
}

/* Gives `*id` the key's number, counted from 1. True if the key is new. */
static bool is_new(struct map *ids, uint64_t key, uint64_t *id)
{
	size_t known = ids->count;
	*id = map_number(ids, key) + 1;
	return ids->count > known;
}

static uint64_t string_of(struct pprof *self, const char *raw)
{
	const char *text = phrase("%s", raw ? raw : "");
	uint64_t id;
	if (is_new(&self->strings, hash_text(HASH_START, text), &id))
		add_bytes(&self->out, FIELD_STRING, text, strlen(text));
	return id - 1;
}

static void add_texts(struct pprof *self, struct buf *to, unsigned field, const char *first,
                      const char *second)
{
	uint64_t number = string_of(self, first);
	add_pair(to, field, number, string_of(self, second));
}

static uint64_t function_id(struct pprof *self, const struct stack_frame *frame)
{
	uint32_t label = frame->function ? frame->function->number : frame->line;
	struct buf message = { 0 };
	uint64_t id;
	if (is_new(&self->functions, label, &id)) {
		add_number(&message, 1, id);
		add_number(&message, 2, string_of(self, label_name(self->profile, label)));
		add_number(&message, 4,
		           string_of(self, frame->function ? frame->function->file : NULL));
		add_message(&self->out, FIELD_FUNCTION, &message);
	}
	return id;
}

static uint64_t mapping_id(struct pprof *self, const struct stack_frame *frame)
{
	bool placed = frame->offset && frame->address >= frame->offset;
	uint64_t start = placed ? frame->address - frame->offset : 0, id;
	if (is_new(&self->mapping_ids, fingerprint_join((uintptr_t)frame->image, start), &id))
		list_add(&self->mappings,
		         (struct pprof_mapping){ id, start, start, .image = frame->image });
	struct pprof_mapping *mapping = &self->mappings.items[id - 1];
	if (frame->address >= mapping->limit)
		mapping->limit = frame->address + 1;
	mapping->has_lines |= frame->function && frame->line;
	mapping->is_app |= frame->function && frame->function->owner == CODE_APP;
	return id;
}

/* One address is one location, with a line for each function that was inlined there. */
static uint64_t location_id(struct pprof *self, const uint32_t *outermost, size_t count)
{
	const struct stack_frame *frames = self->profile->frames.items;
	struct buf message = { 0 };
	uint64_t id;
	if (!is_new(&self->locations, hash_bytes(HASH_START, outermost, count * sizeof *outermost),
	            &id))
		return id;
	add_number(&message, 1, id);
	add_number(&message, 2, mapping_id(self, &frames[*outermost]));
	add_number(&message, 3, frames[*outermost].address);
	while (count--) {
		const struct stack_frame *frame = &frames[outermost[count]];
		add_pair(&message, 4, function_id(self, frame), frame->function ? frame->line : 0);
	}
	add_message(&self->out, FIELD_LOCATION, &message);
	return id;
}

/* The first mapping is the main program's, so the app's images come before the others. */
static int by_id(const void *left, const void *right)
{
	const struct pprof_mapping *a = left, *b = right;
	return a->is_app != b->is_app ? b->is_app - a->is_app : ORDER(a->id, b->id);
}

static void add_mapping(struct pprof *self, const struct pprof_mapping *mapping)
{
	const struct code_image *image = mapping->image;
	struct buf message = { 0 };
	add_number(&message, 1, mapping->id);
	add_number(&message, 2, mapping->start);
	add_number(&message, 3, mapping->limit);
	add_number(&message, 5, string_of(self, image ? image->name : NULL));
	add_number(&message, 6, string_of(self, image ? image->uuid : NULL));
	add_number(&message, 7, true); /* has_functions: a reader must not look for symbols */
	for (unsigned field = 8; field <= 10; field++) /* file names, lines, inlined frames */
		add_number(&message, field, mapping->has_lines);
	add_message(&self->out, FIELD_MAPPING, &message);
}

static void add_labels(struct pprof *self, struct buf *sample, const struct stack_context *context)
{
	static const char *const states[] = {
		[SAMPLE_RUNNING] = "running",
		[SAMPLE_BLOCKED] = "blocked",
		[SAMPLE_UNTIMED] = "untimed",
	};
	const char *own[][2] = {
		{ "phase", phase_text(context) },
		{ "group", context->subject->name },
		{ "process", label_name(self->profile, context->process) },
		{ "thread", label_name(self->profile, context->thread) },
		{ "state", states[context->state] },
		{ "warmup", context->subject->warmup ? "true" : "false" },
		{ "scene", label_name(self->profile, context->scene) },
		{ "hang", context->hang ? "true" : "" },
	};
	json_t *labels = context->subject->labels;
	for (size_t i = 0; i < COUNT_OF(own); i++)
		if (*own[i][1])
			add_texts(self, sample, 3, own[i][0], own[i][1]);
	key_foreach(key, labels)
		add_texts(self, sample, 3, phrase("label.%s", key),
		          phrase_field(labels, key, NULL));
}

static void add_sample(struct pprof *self, const struct profile_stack *stack)
{
	const struct profile *profile = self->profile;
	const struct stack_context *context = &profile->contexts.items[stack->context];
	const uint32_t *places = profile->labels.items + stack->first + stack->depth;
	uint64_t ns = (uint64_t)fmin(round(stack->ms * 1e6), 0x1p62);
	struct buf sample = { 0 }, list = { 0 };
	for (size_t end = stack->depth, first = end; first-- > 0;) {
		if (first > 0 && profile->frames.items[places[first]].inlined)
			continue;
		add_varint(&list, location_id(self, places + first, end - first));
		end = first;
	}
	add_message(&sample, 1, &list);
	add_varint(&list, (uint64_t)fmin(stack->samples, 0x1p62));
	add_varint(&list, context->state == SAMPLE_RUNNING ? ns : 0);
	add_varint(&list, context->state == SAMPLE_BLOCKED ? ns : 0);
	add_message(&sample, 2, &list);
	add_labels(self, &sample, context);
	add_message(&self->out, FIELD_SAMPLE, &sample);
}

static void add_comment(struct pprof *self, const char *text)
{
	add_number(&self->out, FIELD_COMMENT, string_of(self, text));
}

static void add_header(struct pprof *self, const json_t *comparisons)
{
	double samples = 0, stackless = 0;
	bool timed = false;
	list_foreach(struct subject *, subject, &self->profile->subjects) {
		samples += (*subject)->samples;
		stackless += (*subject)->stackless;
		timed |= (*subject)->timed;
	}
	string_of(self, ""); /* it must be the first */
	add_texts(self, &self->out, FIELD_SAMPLE_TYPE, "samples", "count");
	add_texts(self, &self->out, FIELD_SAMPLE_TYPE, "cpu", "nanoseconds");
	add_texts(self, &self->out, FIELD_SAMPLE_TYPE, "blocked", "nanoseconds");
	add_number(&self->out, FIELD_DEFAULT_TYPE, string_of(self, timed ? "cpu" : "samples"));
	add_comment(self, phrase("sampled, and summed over the input; %s with no stack",
	                         phrase_share(samples > 0 ? stackless / samples : NAN)));
	item_foreach(comparisons, i, comparison) {
		add_comment(self, comparison_headline(comparison));
		item_foreach(json_object_get(comparison, "blame"), k, blame)
			add_comment(self, phrase("blame: %s", blame_text(comparison, blame)));
	}
}

static void compress_out(struct pprof *self, int flush)
{
	self->gzip.next_in = (Bytef *)self->out.data;
	self->gzip.avail_in = (uInt)self->out.size;
	do {
		self->gzip.next_out = (Bytef *)out_reserve(GZIP_CHUNK);
		self->gzip.avail_out = GZIP_CHUNK;
		deflate(&self->gzip, flush);
		out_commit((char *)self->gzip.next_out);
	} while (self->gzip.avail_out == 0);
	self->out.size = 0;
}

static void pprof_write(const struct profile *profile, const json_t *comparisons)
{
	struct pprof self = { .profile = profile };
	if (deflateInit2(&self.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK) {
		complain(STATUS_OUTPUT, "there is no memory to compress the profile");
		return;
	}
	add_header(&self, comparisons);
	list_foreach(struct profile_stack, stack, &profile->stacks) {
		if (stack->samples + stack->ms > 0)
			add_sample(&self, stack);
		compress_out(&self, Z_NO_FLUSH);
		phrase_release();
	}
	list_sort(&self.mappings, by_id);
	list_foreach(struct pprof_mapping, mapping, &self.mappings)
		add_mapping(&self, mapping);
	compress_out(&self, Z_FINISH);
	deflateEnd(&self.gzip);
	buf_free(&self.out);
	map_clear(&self.strings, NULL);
	map_clear(&self.functions, NULL);
	map_clear(&self.locations, NULL);
	map_clear(&self.mapping_ids, NULL);
	free(self.mappings.items);
}

static void end(struct report *report)
{
	struct exported *self = report->state;
	struct profile *profile = &self->profile;
	if (report->format == &format_folded)
		folded_write(profile, report->by_time);
	else if (profile->stacks.count)
		pprof_write(profile, self->comparisons);
	if (profile->overflowed)
		complain(STATUS_DONE, "there are too many different stacks; the later ones lack "
		                      "their outer frames");
	profile_free(profile);
	json_decref(self->comparisons);
}

#define COMMON \
	.state_size = sizeof(struct exported), .stacks_only = true, .on[STEP_RESULT] = on_result, \
	.on[STEP_NOTICE] = on_notice, .on[STEP_END] = end
const struct report_format format_folded = { .name = "folded", COMMON };
const struct report_format format_pprof = { .name = "pprof", .binary = true, COMMON };
