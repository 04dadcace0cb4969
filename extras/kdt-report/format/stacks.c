/* The two formats that other profilers read. They hold every stack of the input. */
#include <math.h>
#include <string.h>
#include <zlib.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/text/phrase.h"

/* The phase's key, or a marker for time in none. */
static const char *phase_text(const struct stack_context *context)
{
	return context->phase < PHASE_COUNT  ? phase_info[context->phase].key
	       : context->subject->in_launch ? "[between phases]"
	                                     : "[no launch]";
}

/* A semicolon would end the frame, and a last word that is a number would be read as a weight. */
static void add_folded(struct buf *line, const char *name)
{
	const char *space = strrchr(name, ' ');
	if (space && space[1 + strspn(space + 1, "0123456789.")] != '\0')
		space = NULL;
	buf_add(line, ";", line->size > 0);
	while (*name) {
		size_t plain = strcspn(name, ";");
		plain = space && space >= name && space < name + plain ? (size_t)(space - name)
		                                                       : plain;
		buf_add(line, name, plain);
		name += plain;
		if (*name)
			buf_printf(line, "\\x%02x", *name++);
	}
}

/* Samples of waits are not in proportion to time, so they never add to a running function's. */
static void fold_stack(struct buf *line, const struct profile *profile,
                       const struct profile_stack *stack, bool names_groups)
{
	const struct stack_context *context = &profile->contexts[stack->context];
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
		add_folded(line, label_name(profile, profile->labels[stack->first + i]));
	phrase_release();
}

/* Stacks that differ only in what a line does not show add up in the first of them. */
static void folded_write(const struct profile *profile, bool by_time)
{
	double *weights = xcalloc(profile->stack_count + 1, sizeof *weights);
	struct map firsts = { 0 };
	struct buf line = { 0 };
	size_t groups = 0; /* two builds have the same process, so several are named */
	for (size_t i = 0; i < profile->subject_count; i++)
		groups += profile->subjects[i]->launches && !profile->subjects[i]->warmup;
	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = &profile->stacks[i];
		fold_stack(&line, profile, stack, groups > 1);
		uint64_t key = hash_bytes(HASH_START, line.data, line.size);
		if (map_get(&firsts, key) == NULL)
			map_put(&firsts, key, &weights[i]);
		*(double *)map_get(&firsts, key) += by_time ? stack->ms * 1000 : stack->samples;
	}
	for (size_t i = 0; i < profile->stack_count; i++) {
		if (weights[i] <= 0.5)
			continue;
		fold_stack(&line, profile, &profile->stacks[i], groups > 1);
		buf_printf(&line, " %.0f\n", weights[i]);
		out_write(line.data, line.size);
	}
	buf_free(&line);
	map_clear(&firsts, NULL);
	free(weights);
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

/* Fields may come in any order, so each string, function and location is written at its first use.
 */
struct pprof {
	const struct profile *profile;
	struct buf out; /* whole fields of Profile, on their way to `gzip` */
	z_stream gzip;
	struct map strings, functions, locations; /* each numbers its keys */
	struct map mappings;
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
	if (is_new(&self->strings, hash_bytes(HASH_START, text, strlen(text)), &id))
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
	uint64_t fields[] = { (uintptr_t)frame->image,
		              placed ? frame->address - frame->offset : 0 };
	uint64_t key = hash_bytes(HASH_START, fields, sizeof fields);
	struct pprof_mapping *mapping = map_get(&self->mappings, key);
	if (mapping == NULL) {
		mapping = xmalloc(sizeof *mapping);
		*mapping = (struct pprof_mapping){
			self->mappings.count + 1, fields[1], fields[1], frame->image, false, false
		};
		map_put(&self->mappings, key, mapping);
	}
	if (frame->address >= mapping->limit)
		mapping->limit = frame->address + 1;
	mapping->has_lines |= frame->function && frame->line;
	mapping->is_app |= frame->function && frame->function->owner == CODE_APP;
	return mapping->id;
}

/* One address is one location, with a line for each function that was inlined there. */
static uint64_t location_id(struct pprof *self, const uint32_t *outermost, size_t count)
{
	const struct stack_frame *frames = self->profile->frames;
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
static int by_id(const void *a, const void *b)
{
	const struct pprof_mapping *left = a, *right = b;
	return left->is_app != right->is_app ? right->is_app - left->is_app
	                                     : (left->id > right->id) - (left->id < right->id);
}

static void add_mappings(struct pprof *self)
{
	struct pprof_mapping *all = xcalloc(self->mappings.count + 1, sizeof *all);
	size_t count = 0;
	map_foreach(&self->mappings, slot)
		all[count++] = *(struct pprof_mapping *)slot->value;
	qsort(all, count, sizeof *all, by_id);
	for (size_t i = 0; i < count; i++) {
		struct buf message = { 0 };
		add_number(&message, 1, all[i].id);
		add_number(&message, 2, all[i].start);
		add_number(&message, 3, all[i].limit);
		add_number(&message, 5, string_of(self, all[i].image ? all[i].image->name : NULL));
		add_number(&message, 6, string_of(self, all[i].image ? all[i].image->uuid : NULL));
		add_number(&message, 7,
		           true); /* has_functions: a reader must not look for symbols */
		for (unsigned field = 8; field <= 10;
		     field++) /* file names, lines, inlined frames */
			add_number(&message, field, all[i].has_lines);
		add_message(&self->out, FIELD_MAPPING, &message);
	}
	free(all);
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
	const char *key;
	json_t *value;
	for (size_t i = 0; i < COUNT_OF(own); i++)
		if (*own[i][1])
			add_texts(self, sample, 3, own[i][0], own[i][1]);
	json_object_foreach(context->subject->labels, key, value)
		add_texts(self, sample, 3, phrase("label.%s", key), phrase_of(value));
}

static void add_sample(struct pprof *self, const struct profile_stack *stack)
{
	const struct profile *profile = self->profile;
	const struct stack_context *context = &profile->contexts[stack->context];
	const uint32_t *places = profile->labels + stack->first + stack->depth;
	uint64_t ns = (uint64_t)fmin(round(stack->ms * 1e6), 0x1p62);
	struct buf sample = { 0 }, list = { 0 };
	for (size_t end = stack->depth, first = end; first-- > 0;) {
		if (first > 0 && profile->frames[places[first]].inlined)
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

static void add_header(struct pprof *self, const struct profile *profile)
{
	double samples = 0, stackless = 0;
	bool timed = false;
	for (size_t i = 0; i < profile->subject_count; i++) {
		samples += profile->subjects[i]->samples;
		stackless += profile->subjects[i]->stackless;
		timed |= profile->subjects[i]->timed;
	}
	string_of(self, ""); /* it must be the first */
	add_texts(self, &self->out, FIELD_SAMPLE_TYPE, "samples", "count");
	add_texts(self, &self->out, FIELD_SAMPLE_TYPE, "cpu", "nanoseconds");
	add_texts(self, &self->out, FIELD_SAMPLE_TYPE, "blocked", "nanoseconds");
	add_number(&self->out, FIELD_DEFAULT_TYPE, string_of(self, timed ? "cpu" : "samples"));
	add_number(&self->out, FIELD_COMMENT,
	           string_of(self, phrase("sampled, and summed over the input; %s with no stack",
	                                  phrase_share(samples > 0 ? stackless / samples : NAN))));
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

/* Only pprof has a place for verdicts and blame. */
static void add_comments(struct pprof *self, const json_t *check)
{
	const json_t *blame = json_object_get(check, "blame");
	add_number(&self->out, FIELD_COMMENT, string_of(self, comparison_headline(check)));
	for (size_t i = 0; i < json_array_size(blame); i++)
		add_number(&self->out, FIELD_COMMENT,
		           string_of(self, phrase("blame: %s",
		                                  blame_text(check, json_array_get(blame, i)))));
}

static void pprof_write(const struct profile *profile, const json_t *checks)
{
	struct pprof self = { .profile = profile };
	if (deflateInit2(&self.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK) {
		complain(STATUS_OUTPUT, "there is no memory to compress the profile");
		return;
	}
	add_header(&self, profile);
	for (size_t i = 0; i < json_array_size(checks); i++)
		add_comments(&self, json_array_get(checks, i));
	for (size_t i = 0; i < profile->stack_count; i++) {
		if (profile->stacks[i].samples + profile->stacks[i].ms > 0)
			add_sample(&self, &profile->stacks[i]);
		compress_out(&self, Z_NO_FLUSH);
		phrase_release();
	}
	add_mappings(&self);
	compress_out(&self, Z_FINISH);
	deflateEnd(&self.gzip);
	buf_free(&self.out);
	map_clear(&self.strings, NULL);
	map_clear(&self.functions, NULL);
	map_clear(&self.locations, NULL);
	map_clear(&self.mappings, free);
}

/* Not the shared results, which lack other apps' stacks. */
struct exported {
	struct profile profile;
	json_t *comparisons;
};

static void begin(struct report *report)
{
	struct exported *self = report->state = xcalloc(1, sizeof *self);
	self->comparisons = json_array();
	self->profile.keeps_frames = report->format == &format_pprof;
}

static void on_result(struct report *report, const struct record *record)
{
	struct exported *self = report->state;
	profile_add(&self->profile, record);
	if (record->type == RECORD_COMPARISON)
		json_array_append(self->comparisons, record->json);
}

/* The file has no place for it. */
static void on_notice(struct report *report, json_t *record, const struct notice *notice,
                      size_t count)
{
	(void)report;
	(void)record;
	if (count == 1 && notice->tone != TONE_BAD)
		complain(STATUS_DONE, "%s", notice->kind);
}

static void end(struct report *report)
{
	struct exported *self = report->state;
	struct profile *profile = &self->profile;
	if (report->format == &format_folded)
		folded_write(profile, report->by_time);
	else if (profile->stack_count)
		pprof_write(profile, self->comparisons);
	if (profile->overflowed)
		complain(STATUS_DONE, "there are too many different stacks; the later ones lack "
		                      "their outer frames");
	profile_free(profile);
	json_decref(self->comparisons);
	free(self);
}

#define STEPS \
	.stacks_only = true, .begin = begin, .result = on_result, .notice = on_notice, .end = end
const struct report_format format_folded = { .name = "folded", STEPS };
const struct report_format format_pprof = { .name = "pprof", .binary = true, STEPS };
