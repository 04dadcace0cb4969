/* Where the main thread's time went in each run, from `why` and from stacks. */
#include <math.h>
#include <string.h>

#include "common/base/path.h"
#include "common/engine/fingerprint.h"
#include "common/engine/runs.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"
#include "extras/kdt-stats/blame/blame.h"

#define DIGITS "0123456789"

enum {
	UUID_TEXT_BYTES = 36,
	RUST_HASH_BYTES = 19,
	REF_BYTES = 8,               /* so the store can hold 32 GiB */
	MAX_READER_BYTES = 26 << 20, /* then it starts anew, and a function is stored again */
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* "closure #1 in closure #2 in Catalog.load()", "(1) await resume partial function for load()" */
static const char *after_wrapper(const char *name)
{
	static const struct {
		const char *mark, *end;
	} wrappers[] = {
		{ "closure #", " in " },
		{ "$defer #", " in " },
		{ " resume partial function ", "for " },
		{ "invocation function for block", " in " },
		{ "partial apply ", "for " },
	};
	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		const char *mark = strstr(name, wrappers[i].mark);
		const char *end = mark ? strstr(mark, wrappers[i].end) : NULL;
		if (end && end[strlen(wrappers[i].end)])
			return end + strlen(wrappers[i].end);
	}
	return NULL;
}

/*
 * A compiler numbers blocks, closures and outlined pieces anew in each build, so they go by the
 * part of their name that is their parent's. For an ordinary function, this copies all of it.
 */
static char *parent_of(const char *name)
{
	static const char *const suffixes[] = { " (.", " [clone .", ".cold", ".llvm.", ".__uniq." };
	for (const char *inner; strchr(name, ' ') && (inner = after_wrapper(name)) != NULL;)
		name = inner;
	const char *end = starts_with(name, "__") ? strstr(name + 2, "_block_invoke") : NULL;
	/* "__set_up_block_invoke_2", and "__20-[CartStore restore]_block_invoke.7" */
	if (end && end > name + 2 + strspn(name + 2, DIGITS))
		name += 2 + strspn(name + 2, DIGITS);
	else
		end = name + strlen(name);
	for (size_t i = 0; strchr(name, '.') && i < COUNT_OF(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);
		if (suffix && suffix > name && suffix < end)
			end = suffix;
	}
	/* Rust's names end in a hash, which changes with the compiler and the crate's version. */
	if (end - name > RUST_HASH_BYTES && starts_with(end - RUST_HASH_BYTES, "::h") &&
	    strspn(end - RUST_HASH_BYTES + 3, DIGITS "abcdef") == RUST_HASH_BYTES - 3)
		end -= RUST_HASH_BYTES;
	return xprintf("%.*s", (int)(end - name), name);
}

/* C++ has $_1, 'lambda1' and {lambda()#1}; mangled Swift has fU1_, fu1_, TY1_ and TQ1_. */
static bool numbers_follow(const char *name, size_t size)
{
	static const char *const marks[] = { "$_", "'lambda", "#", "." };
	static const char *const swift_marks[] = { "fU", "fu", "TY", "TQ" };
	const char *const *all = name[0] == '$' ? swift_marks : marks;
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (size >= strlen(all[i]) && starts_with(name + size - strlen(all[i]), all[i]))
			return true;
	return false;
}

/* Without the numbers that may be left in it, such as a lambda's. */
static uint64_t hash_name(const char *name)
{
	uint64_t hash = HASH_START;
	for (size_t at = 0, digits; name[at]; at += digits) {
		size_t plain = strcspn(name + at, DIGITS);
		digits = strspn(name + at + plain, DIGITS);
		bool counts = digits && !numbers_follow(name, at + plain);
		hash = hash_bytes(hash, name + at, plain + (counts ? digits : 0));
		at += plain;
	}
	return hash;
}

/* Shared code or glue has no parent, and counts as its caller. */
static bool is_callers(const char *name)
{
	static const char *const prefixes[] = {
		"OUTLINED_FUNCTION_",   "outlined ",
		"objc_msgSend$",        "thunk for ",
		"reabstraction thunk",  "block_copy_helper",
		"block_destroy_helper", "objectdestroy",
		"__copy_helper_block",  "__destroy_helper_block",
		"DYLD-STUB$$",          "<deduplicated_symbol>",
	};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

/* Moves `scratch` to the store. 0 if that is full. */
static store_ref store_scratch(struct profiles *self)
{
	static const char padding[REF_BYTES];
	buf_add(&self->scratch, padding, -self->scratch.size % REF_BYTES);
	uint64_t ref =
		store_add(&self->store, self->scratch.data, self->scratch.size) / REF_BYTES + 1;
	self->scratch.size = 0;
	self->overflowed = ref > UINT32_MAX;
	return self->overflowed ? 0 : (store_ref)ref;
}

void profiles_read(const struct profiles *self, store_ref ref, size_t skip, void *to, size_t size)
{
	if (ref && size)
		store_read(&self->store, (uint64_t)(ref - 1) * REF_BYTES + skip, to, size);
	else
		memset(to, 0, size);
}

static store_ref add_texts(struct profiles *self, struct texts_head head,
                           const char *const texts[CULPRIT_TEXT_COUNT])
{
	buf_add(&self->scratch, &head, sizeof head);
	for (size_t i = 0; i < CULPRIT_TEXT_COUNT; i++)
		buf_add(&self->scratch, texts[i] ? texts[i] : "",
		        texts[i] ? strlen(texts[i]) + 1 : 1);
	head.size = self->scratch.size - sizeof head;
	memcpy(self->scratch.data, &head, sizeof head);
	return store_scratch(self);
}

json_t *profiles_text(const struct profiles *self, store_ref culprit, enum culprit_text which)
{
	struct texts_head head;
	profiles_read(self, culprit, 0, &head, sizeof head);
	AUTO_FREE char *texts = xcalloc((size_t)head.size + CULPRIT_TEXT_COUNT, 1);
	const char *text = texts;
	profiles_read(self, culprit, sizeof head, texts, (size_t)head.size);
	for (enum culprit_text i = 0; i < which; i++)
		text += strlen(text) + 1;
	return record_text(*text ? text : NULL);
}

static void add_cost(struct profiles *self, struct run_profile *profile, struct cost cost,
                     const struct cost_frame *frames)
{
	cost.previous = profile->last_cost;
	buf_add(&self->scratch, &cost, sizeof cost);
	buf_add(&self->scratch, frames, cost.frame_count * sizeof *frames);
	profile->last_cost = store_scratch(self);
	profile->lossy |= self->overflowed;
}

/* NULL for a bare UUID too, which changes with each build. */
static const char *item_image(const json_t *item)
{
	const char *image = field_text(item, "image");
	if (image && strlen(image) == UUID_TEXT_BYTES && !image[strspn(image, DIGITS "ABCDEF-")])
		return NULL;
	return image;
}

/* An image goes by the last part of its path, since each install has a new folder. */
static struct cost_frame add_item(struct profiles *self, const json_t *item, bool is_wait,
                                  struct why_list *list)
{
	const char *texts[CULPRIT_TEXT_COUNT] = { 0 };
	const char *name = is_wait ? field_text(item, "call") : path_last_part(item_image(item));
	list->named |= name != NULL;
	list->nameless |= name == NULL;
	if (is_wait) {
		name = name ? name : field_text(item, "doing");
		name = name ? name : "wait";
		texts[CULPRIT_FILE] = path_last_part(field_text(item, "path"));
		texts[CULPRIT_WOKEN_BY] =
			field_text(json_array_get(json_object_get(item, "chain"), 0), "process");
	} else {
		texts[CULPRIT_IMAGE] = item_image(item);
	}
	texts[CULPRIT_NAME] = name;
	uint64_t key = hash_text(HASH_START + phase_in(item, "phase"), name);
	key = hash_text(hash_text(key, texts[CULPRIT_FILE]), texts[CULPRIT_WOKEN_BY]);
	store_ref ref = add_texts(self, (struct texts_head){ 0 }, texts);
	return (struct cost_frame){ .function = { key, .texts = ref } };
}

static void read_list(struct profiles *self, struct run_profile *profile, const json_t *why,
                      enum evidence_kind kind)
{
	static const char *const names[EVIDENCE_COUNT] = {
		[EVIDENCE_INITIALIZERS] = "initializers",
		[EVIDENCE_LOADS] = "loads",
		[EVIDENCE_DLOPENS] = "dlopens",
		[EVIDENCE_WAITS] = "waits",
	};
	const json_t *list = json_object_get(why, names[kind]),
		     *items = json_object_get(list, "items");
	bool before_main = kind == EVIDENCE_INITIALIZERS || kind == EVIDENCE_LOADS;
	double least = INFINITY;
	if (!json_is_array(items) || quality_of(list) != QUALITY_CANDIDATE)
		return;
	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);
		struct cost cost = {
			.ms = launch_duration(json_object_get(item, "ms")),
			.frame_count = 1,
			.evidence = (uint8_t)kind,
			.phase = (uint8_t)(before_main ? PHASE_STATIC_RUNTIME
			                               : phase_in(item, "phase")),
			.is_wait = kind == EVIDENCE_WAITS,
		};
		if (isnan(cost.ms))
			return;
		struct cost_frame frame = add_item(self, item, cost.is_wait, &profile->lists[kind]);
		add_cost(self, profile, cost, &frame);
		least = fmin(least, cost.ms);
	}
	profile->lists[kind].unlisted_ms = json_array_size(items) == WHY_MAX_ITEMS ? least : 0;
}

/* Of something in the record's capture, given its fingerprint. */
static uint64_t key_in(const json_t *record, uint64_t what)
{
	return fingerprint_join(fingerprint_field(record, "captureId"), what);
}

static uint64_t run_key(const json_t *record, bool baseline)
{
	uint64_t ticks = 0;
	field_u64(record, "startTicks", &ticks);
	return fingerprint_join(key_in(record, ticks), baseline);
}

static uint64_t pass_key(const json_t *record, uint64_t app, uint64_t pass, bool baseline)
{
	return fingerprint_join(key_in(record, app), 2 * pass + baseline);
}

static struct run_profile *add_profile(struct profiles *self, const json_t *origin)
{
	struct run_profile *profile = xmalloc(sizeof *profile);
	*profile = (struct run_profile){ field_ref(origin, "captureId"), .seconds = NAN };
	for (size_t part = 0; part <= PART_TOTAL; part++)
		profile->ms[part] = NAN;
	for (enum evidence_kind kind = 0; kind < EVIDENCE_COUNT; kind++)
		profile->lists[kind].unlisted_ms = NAN;
	list_add(&self->all, profile);
	return profile;
}

struct run_profile *profiles_add_launch(struct profiles *self, const json_t *launch, bool baseline)
{
	const json_t *why = json_object_get(launch, "why"),
		     *phases = json_object_get(launch, "phases");
	uint64_t ticks = 0;
	bool has_start = field_u64(launch, "startTicks", &ticks);
	if (!has_start && why == NULL)
		return NULL;
	struct run_profile *profile = add_profile(self, launch);
	profile->start_ticks = ticks;
	profile->ms[PART_TOTAL] =
		launch_duration(json_object_get(json_object_get(launch, "total"), "ms"));
	profile->lossy = json_array_size(json_object_get(launch, "gaps")) > 0;
	for (enum phase i = 0; i < PHASE_COUNT; i++) {
		const json_t *phase = json_object_get(phases, phase_info[i].key);
		if (quality_of(phase) == QUALITY_CANDIDATE)
			profile->ms[i] = launch_duration(json_object_get(phase, "ms"));
	}
	for (enum evidence_kind kind = 0; kind < EVIDENCE_COUNT; kind++)
		if (kind != EVIDENCE_STACKS)
			read_list(self, profile, why, kind);
	if (has_start)
		map_put(&self->by_run, run_key(launch, baseline), profile);
	return profile;
}

void profiles_skip_launch(struct profiles *self, const json_t *launch, bool baseline)
{
	struct run_profile *profile = map_get(&self->by_run, run_key(launch, baseline));
	if (profile)
		profile->closed = profile->has_any_stack;
}

/* That of the reader's function or image with that number. It has no texts until it is stored. */
static struct culprit *culprit_of(culprit_list *list, size_t number)
{
	while (list->count <= number)
		list_add(list, (struct culprit){ 0 });
	return &list->items[number];
}

static struct culprit function_of(struct profiles *self, const struct code_function *function)
{
	struct culprit *culprit = culprit_of(&self->functions, function->number);
	if (culprit->texts)
		return *culprit;
	bool named = function->naming == NAMED_BY_SYMBOL;
	const char *name = function->name ? function->name : "";
	AUTO_FREE char *parent = named && code_is_charged(function) ? parent_of(name) : NULL;
	const char *texts[CULPRIT_TEXT_COUNT] = {
		parent ? parent : name, [CULPRIT_FILE] = function->file,
		[CULPRIT_ALIASES] = function->aliases
	};
	*culprit = (struct culprit){ hash_name(texts[CULPRIT_NAME]),
		                     add_texts(self, (struct texts_head){ 0 }, texts),
		                     (uint8_t)function->naming, named && is_callers(name) };
	return *culprit;
}

static store_ref image_of(struct profiles *self, const struct code_image *image)
{
	struct culprit *culprit = culprit_of(&self->images, image->number);
	if (culprit->texts)
		return culprit->texts;
	const char *name = image->name ? image->name : image->uuid;
	const char *texts[CULPRIT_TEXT_COUNT] = { name, [CULPRIT_IMAGE] = name };
	struct texts_head head = { hash_text(HASH_START, name),
		                   image->uuid ? hash_text(HASH_START, image->uuid) : 0, 0 };
	return culprit->texts = add_texts(self, head, texts);
}

static void read_stack(struct profiles *self, struct run_profile *profile,
                       const struct record *stack)
{
	struct cost cost = {
		.ms = launch_duration(json_object_get(stack->json, "ms")),
		.evidence = EVIDENCE_STACKS,
		.phase = (uint8_t)phase_in(stack->json, "phase"),
		.is_wait = field_is(stack->json, "state", "blocked"),
	};
	/* Other threads hold the launch up only by making the main thread wait. */
	if (isnan(cost.ms) || json_is_false(json_object_get(stack->json, "mainThread")))
		return;
	if (self->reader.bytes > MAX_READER_BYTES)
		profiles_rest(self);
	self->reader.forgets_names = true;
	size_t count = stack_read(&self->reader, stack);
	const struct stack_frame *all = self->reader.frames;
	AUTO_FREE struct cost_frame *frames = xmalloc(count * sizeof *frames);
	cost.fingerprint = fingerprint_of(stack->json);
	for (size_t i = 0; i < count; i++) {
		struct cost_frame frame = { function_of(self, all[i].function),
			                    image_of(self, all[i].image), all[i].line };
		cost.fingerprint = fingerprint_join(
			cost.fingerprint, all[i].address ? all[i].address : frame.function.key);
		if (code_is_charged(all[i].function))
			frames[cost.frame_count++] = frame;
		else if (i == 0)
			cost.beneath = frame;
		cost.named_count += code_is_charged(all[i].function) &&
		                    frame.function.naming == NAMED_BY_SYMBOL;
	}
	add_cost(self, profile, cost, frames);
}

void profiles_note_target(struct profiles *self, const json_t *target, const json_t *capture)
{
	if (!self->of_metrics)
		return;
	uint64_t process = key_in(capture, fingerprint_field(target, "pid"));
	uint64_t *app = map_obtain(&self->apps, process, sizeof *app);
	*app = fingerprint_field(target, "app");
}

struct run_profile *profiles_of_pass(struct profiles *self, const json_t *origin, uint32_t pass,
                                     bool baseline, double seconds)
{
	uint64_t app = fingerprint_field(origin, "app");
	struct run_profile *profile = map_get(&self->by_run, pass_key(origin, app, pass, baseline));
	/* Stored results may lack the `target` records. */
	if (profile == NULL)
		profile = map_get(&self->by_run, pass_key(origin, 0, pass, baseline));
	if (profile)
		profile->seconds = seconds;
	return profile;
}

/* A main thread that waits is idle, unless it hangs. */
static bool add_running_stack(struct profiles *self, const struct record *stack, bool baseline)
{
	const json_t *json = stack->json;
	const uint64_t *app = map_get(&self->apps, key_in(json, fingerprint_field(json, "pid")));
	uint64_t pass = 0;
	if (!field_true(json, "mainThread") ||
	    (field_is(json, "state", "blocked") && !field_true(json, "hang")) ||
	    (self->scene && !field_is(json, "scene", self->scene)))
		return false;
	if (self->scene)
		field_u64(json, "sceneNumber", &pass);
	uint64_t key = pass_key(json, app ? *app : 0, pass, baseline);
	struct run_profile *profile = map_get(&self->by_run, key);
	if (profile == NULL)
		map_put(&self->by_run, key, profile = add_profile(self, json));
	profile->pass = pass;
	read_stack(self, profile, stack);
	/* Another process's is no run's. */
	return app || self->apps.count == 0;
}

bool profiles_add_stack(struct profiles *self, const struct record *stack, bool baseline)
{
	uint64_t ticks;
	if (!field_u64(stack->json, "startTicks", &ticks))
		return self->of_metrics && add_running_stack(self, stack, baseline);
	struct run_profile *profile = map_get(&self->by_run, run_key(stack->json, baseline));
	if (profile == NULL || profile->closed)
		return false;
	profile->has_any_stack = true;
	if (!profile->lossy)
		read_stack(self, profile, stack);
	return !profile->lossy;
}

void profiles_rest(struct profiles *self)
{
	stack_reader_free(&self->reader);
	self->functions.count = self->images.count = 0;
}

void profiles_free(struct profiles *self)
{
	for (size_t i = 0; i < self->all.count; i++) {
		json_decref(self->all.items[i]->capture_id);
		free(self->all.items[i]);
	}
	free((void *)self->all.items);
	map_clear(&self->by_run, NULL);
	map_clear(&self->apps, free);
	store_free(&self->store);
	stack_reader_free(&self->reader);
	free(self->functions.items);
	free(self->images.items);
	buf_free(&self->scratch);
}
