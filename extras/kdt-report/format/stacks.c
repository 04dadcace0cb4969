/* The two formats that other profilers read. They hold every stack of the input. */
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/profile/view.h"
#include "extras/kdt-report/text/phrase.h"

static uint32_t under(struct profile *profile, struct tree *to, uint32_t parent, const char *name)
{
	return tree_child(to, parent, symbols_marker(&profile->symbols, name)->function->number);
}

/* Samples of waits are not in proportion to time, so they never add to a running function's. */
static uint32_t place_context(void *profile, struct tree *to, const struct context *context)
{
	uint32_t node = TREE_ROOT;
	/* Two builds have the same process. */
	if (context->subject->in_launch && profile_has_groups(profile))
		node = under(profile, to, node, context->subject->name);
	node = tree_child(to, node, context->process->number);
	if (context->subject->warmup)
		node = under(profile, to, node, "[warm-up]");
	node = under(profile, to, node, context_phase(context));
	node = under(profile, to, node, role_names[context->role]);
	if (context->state == STATE_RUNNING)
		return node;
	return under(profile, to, node, context->state == STATE_BLOCKED ? BLOCKED : "[untimed]");
}

/* A semicolon would end the frame, and a last word that is a number would be read as a weight. */
static void write_name(const char *name)
{
	const char *space = strrchr(name, ' ');
	if (space && space[1 + strspn(space + 1, "0123456789.")] != '\0')
		space = NULL;
	for (const char *c = name; *c; c++) {
		if (*c == ';' || c == space)
			out_printf("\\x%02x", *c);
		else
			out_write(c, 1);
	}
}

static void folded_write(struct profile *profile, bool by_time)
{
	struct tree folded = { 0 };
	uint32_t *merged = view_merge(profile, &folded, place_context, profile);
	uint32_t *path = xcalloc(folded.count + 1, sizeof *path);
	for (size_t i = 1; i < profile->tree.count; i++) {
		const double *own = profile->tree.nodes[i].own;
		folded.nodes[merged[i]].own[0] +=
			by_time ? own[WEIGHT_MS] * 1000 : own[WEIGHT_SAMPLES];
	}
	for (uint32_t leaf = 1; leaf < folded.count; leaf++) {
		size_t depth = 0;
		if (folded.nodes[leaf].own[0] <= 0.5)
			continue;
		for (uint32_t node = leaf; node != TREE_ROOT; node = folded.nodes[node].parent)
			path[depth++] = folded.nodes[node].label;
		while (depth--) {
			write_name(profile->symbols.functions[path[depth]]->name);
			out_write(";", depth > 0);
		}
		out_printf(" %.0f\n", folded.nodes[leaf].own[0]);
	}
	free(path);
	free(merged);
	tree_free(&folded);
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

struct writer {
	struct buf out;           /* whole fields of Profile, on their way to stdout */
	json_t *strings, *images; /* a member for each that has been written, with its number */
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

/* Fields may come in any order, so a string is written when it is first used. */
static uint64_t string_of(struct writer *writer, const char *text)
{
	text = text ? text : "";
	if (!json_object_get(writer->strings, text)) {
		json_object_set_new(writer->strings, text,
		                    json_integer((json_int_t)json_object_size(writer->strings)));
		add_bytes(&writer->out, FIELD_STRING, text, strlen(text));
	}
	return (uint64_t)json_integer_value(json_object_get(writer->strings, text));
}

static void add_texts(struct writer *writer, struct buf *to, unsigned field, const char *first,
                      const char *second)
{
	uint64_t number = string_of(writer, first);
	add_pair(to, field, number, string_of(writer, second));
}

static uint64_t mapping_of(struct writer *writer, const char *image)
{
	image = image ? image : "";
	if (!json_object_get(writer->images, image)) {
		struct buf mapping = { 0 };
		size_t id = json_object_size(writer->images) + 1;
		json_object_set_new(writer->images, image, json_integer((json_int_t)id));
		add_number(&mapping, 1, id);
		add_number(&mapping, 5, string_of(writer, image));
		add_number(&mapping, 7,
		           true); /* has_functions: a reader must not look for symbols */
		add_message(&writer->out, FIELD_MAPPING, &mapping);
	}
	return (uint64_t)json_integer_value(json_object_get(writer->images, image));
}

/* An id is a number plus one. */
static void add_symbols(struct writer *writer, const struct symbols *symbols)
{
	struct buf message = { 0 };
	for (size_t i = 0; i < symbols->function_count; i++) {
		add_number(&message, 1, i + 1);
		add_number(&message, 2, string_of(writer, symbols->functions[i]->name));
		add_number(&message, 4, string_of(writer, symbols->functions[i]->file));
		add_message(&writer->out, FIELD_FUNCTION, &message);
	}
	for (size_t i = 0; i < symbols->location_count; i++) {
		const struct location *location = symbols->locations[i];
		add_number(&message, 1, i + 1);
		add_number(&message, 2, mapping_of(writer, location->function->image));
		add_pair(&message, 4, location->function->number + 1u, location->line);
		add_message(&writer->out, FIELD_LOCATION, &message);
	}
}

static void add_labels(struct writer *writer, struct buf *sample, const struct context *context)
{
	static const char *const states[] = { "running", "blocked", "untimed" };
	const char *own[][2] = {
		{ "phase", context_phase(context) },
		{ "group", context->subject->name },
		{ "process", context->process->name },
		{ "thread", role_names[context->role] },
		{ "state", states[context->state] },
		{ "warmup", context->subject->warmup ? "true" : "false" },
	};
	const char *key;
	json_t *value;
	for (size_t i = 0; i < COUNT_OF(own); i++)
		add_texts(writer, sample, 3, own[i][0], own[i][1]);
	json_object_foreach(context->subject->labels, key, value)
		add_texts(writer, sample, 3, phrase("label.%s", key), phrase_of(value));
	phrase_release();
}

static void add_sample(struct writer *writer, const struct profile *profile,
                       const struct node *leaf)
{
	const struct context *context = &profile->contexts[leaf->branch];
	uint64_t ns = (uint64_t)fmin(round(leaf->own[WEIGHT_MS] * 1e6), 0x1p62);
	struct buf sample = { 0 }, list = { 0 };
	for (const struct node *node = leaf; node->parent != TREE_ROOT;
	     node = &profile->tree.nodes[node->parent])
		add_varint(&list, node->label + 1u);
	add_message(&sample, 1, &list);
	add_varint(&list, (uint64_t)fmin(leaf->own[WEIGHT_SAMPLES], 0x1p62));
	add_varint(&list, context->state == STATE_RUNNING ? ns : 0);
	add_varint(&list, context->state == STATE_BLOCKED ? ns : 0);
	add_message(&sample, 2, &list);
	add_labels(writer, &sample, context);
	add_message(&writer->out, FIELD_SAMPLE, &sample);
}

static void add_header(struct writer *writer, const struct profile *profile)
{
	double samples = 0, stackless = 0;
	bool timed = false;
	for (size_t i = 0; i < profile->subject_count; i++) {
		samples += profile->subjects[i]->samples;
		stackless += profile->subjects[i]->stackless;
		timed |= profile->subjects[i]->timed;
	}
	string_of(writer, ""); /* it must be the first */
	add_texts(writer, &writer->out, FIELD_SAMPLE_TYPE, "samples", "count");
	add_texts(writer, &writer->out, FIELD_SAMPLE_TYPE, "cpu", "nanoseconds");
	add_texts(writer, &writer->out, FIELD_SAMPLE_TYPE, "blocked", "nanoseconds");
	add_number(&writer->out, FIELD_DEFAULT_TYPE, string_of(writer, timed ? "cpu" : "samples"));
	add_number(
		&writer->out, FIELD_COMMENT,
		string_of(writer, phrase("sampled, and summed over the input; %s with no stack",
	                                 phrase_share(samples > 0 ? stackless / samples : NAN))));
}

static void pprof_write(const struct profile *profile, const json_t *comments)
{
	struct writer writer = { .strings = json_object(), .images = json_object() };
	add_header(&writer, profile);
	for (size_t i = 0; i < json_array_size(comments); i++)
		add_number(&writer.out, FIELD_COMMENT,
		           string_of(&writer, json_string_value(json_array_get(comments, i))));
	add_symbols(&writer, &profile->symbols);
	for (size_t i = 1; i < profile->tree.count; i++) {
		const struct node *node = &profile->tree.nodes[i];
		if (node->own[WEIGHT_SAMPLES] + node->own[WEIGHT_MS] > 0)
			add_sample(&writer, profile, node);
		out_write(writer.out.data, writer.out.size);
		writer.out.size = 0;
	}
	buf_free(&writer.out);
	json_decref(writer.strings);
	json_decref(writer.images);
}

struct stacks {
	struct profile profile;
	json_t *comments; /* verdicts and blame, for which only pprof has a place */
};

static void begin(struct report *report)
{
	struct stacks *stacks = report->state = xcalloc(1, sizeof *stacks);
	stacks->comments = json_array();
}

static void on_result(struct report *report, const struct record *record)
{
	struct stacks *stacks = report->state;
	const json_t *blame = json_object_get(record->json, "blame");
	profile_add(&stacks->profile, record);
	if (record->type != RECORD_COMPARISON)
		return;
	json_array_append_new(stacks->comments, json_string(comparison_headline(record->json)));
	for (size_t i = 0; i < json_array_size(blame); i++)
		json_array_append_new(
			stacks->comments,
			json_string(phrase("blame: %s", blame_text(json_array_get(blame, i)))));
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
	struct stacks *stacks = report->state;
	struct profile *profile = &stacks->profile;
	if (report->format == &format_folded)
		folded_write(profile, report->by_time);
	else if (profile->tree.count)
		pprof_write(profile, stacks->comments);
	if (profile->overflowed)
		complain(STATUS_DONE, "there are too many different stacks; the later ones lack "
		                      "their inner frames");
	profile_free(profile);
	json_decref(stacks->comments);
	free(stacks);
}

#define STEPS \
	.stacks_only = true, .begin = begin, .result = on_result, .notice = on_notice, .end = end
const struct report_format format_folded = { .name = "folded", STEPS };
const struct report_format format_pprof = { .name = "pprof", .binary = true, STEPS };
