#include "extras/kdt-stats/blame/profile.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/engine/fingerprint.h"
#include "common/engine/launches.h"
#include "common/ndjson/field.h"
#include "common/schema/quality.h"
#include "extras/kdt-stats/blame/numbering.h"

enum {
	UUID_TEXT_BYTES = 36,
	REF_BYTES = 8,               /* so the store can hold 32 GiB */
	MAX_READER_BYTES = 26 << 20, /* then it starts anew, and a function is stored again */
};

static uint64_t offset_of(store_ref ref)
{
	return (uint64_t)(ref - 1) * REF_BYTES;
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

/* What the store has before a culprit's texts. */
struct texts_head {
	struct image_keys keys;
	uint64_t size;
};

/* `texts` are all but its name. */
static store_ref add_texts(struct profiles *self, struct image_keys keys, struct parent_name name,
                           const char *const texts[CULPRIT_TEXT_COUNT])
{
	struct texts_head head = { keys, 0 };
	buf_add(&self->scratch, &head, sizeof head);
	buf_add(&self->scratch, name.text, name.size);
	for (size_t i = 0; i < CULPRIT_TEXT_COUNT; i++)
		buf_add(&self->scratch, texts[i] ? texts[i] : "",
		        texts[i] ? strlen(texts[i]) + 1 : 1);
	head.size = self->scratch.size - sizeof head;
	memcpy(self->scratch.data, &head, sizeof head);
	return store_scratch(self);
}

static struct parent_name whole_name(const char *name)
{
	return (struct parent_name){ name ? name : "", name ? strlen(name) : 0 };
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
	return image && strlen(image) == UUID_TEXT_BYTES &&
	                       !image[strspn(image, "0123456789ABCDEF-")]
	               ? NULL
	               : image;
}

/* An image goes by the last part of its path, since each install has a new folder. */
static struct culprit add_item(struct profiles *self, const json_t *item, enum blame_kind kind)
{
	const char *texts[CULPRIT_TEXT_COUNT] = { 0 }, *name;
	if (kind == BLAME_WAIT) {
		const char *call = field_text(item, "call"), *doing = field_text(item, "doing");
		name = call ? call : doing ? doing : "wait";
		texts[CULPRIT_FILE] = path_last_part(field_text(item, "path"));
		texts[CULPRIT_WOKEN_BY] =
			field_text(json_array_get(json_object_get(item, "chain"), 0), "process");
	} else {
		name = path_last_part(texts[CULPRIT_IMAGE] = item_image(item));
	}
	uint64_t key = hash_text(HASH_START + phase_in(item, "phase"), name);
	key = hash_text(hash_text(key, texts[CULPRIT_FILE]), texts[CULPRIT_WOKEN_BY]);
	return (struct culprit){ key, .texts = add_texts(self, (struct image_keys){ 0 },
		                                         whole_name(name), texts) };
}

static double read_list(struct profiles *self, struct run_profile *profile, const json_t *list,
                        enum blame_kind kind)
{
	const json_t *items = json_object_get(list, "items");
	double least = INFINITY;
	if (!json_is_array(items) || quality_of(list) != QUALITY_CANDIDATE)
		return NAN;
	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);
		bool before_main = kind == BLAME_INITIALIZER || kind == BLAME_LOAD;
		struct cost cost = {
			.ms = launch_duration(json_object_get(item, "ms")),
			.frame_count = 1,
			.kind = (uint8_t)kind,
			.phase = (uint8_t)(before_main ? PHASE_STATIC_RUNTIME
			                               : phase_in(item, "phase")),
		};
		if (isnan(cost.ms))
			return NAN;
		add_cost(self, profile, cost,
		         &(struct cost_frame){ add_item(self, item, kind), 0, 0 });
		least = fmin(least, cost.ms);
		bool named =
			(kind == BLAME_WAIT ? field_text(item, "call") : item_image(item)) != NULL;
		profile->lists[kind].named |= named;
		profile->lists[kind].nameless |= !named;
	}
	return json_array_size(items) == WHY_MAX_ITEMS ? least : 0;
}

static uint64_t launch_key(const json_t *record, bool baseline)
{
	uint64_t ticks = 0;
	field_u64(record, "startTicks", &ticks);
	return fingerprint_join(
		fingerprint_join(fingerprint_of(json_object_get(record, "captureId")), ticks),
		baseline);
}

static double usable_ms(const json_t *figure)
{
	return quality_of(figure) == QUALITY_CANDIDATE
	               ? launch_duration(json_object_get(figure, "ms"))
	               : NAN;
}

static struct run_profile *add_profile(struct profiles *self, const json_t *origin)
{
	struct run_profile *profile = xmalloc(sizeof *profile);
	*profile = (struct run_profile){ field_ref(origin, "captureId"), .seconds = NAN };
	for (size_t part = 0; part <= PHASE_COUNT; part++)
		profile->ms[part] = NAN;
	for (enum blame_kind kind = 0; kind < BLAME_KIND_COUNT; kind++)
		profile->lists[kind].unlisted_ms = NAN;
	self->all = xgrow((void *)self->all, &self->capacity, self->count + 1,
	                  sizeof(struct run_profile *));
	self->all[self->count++] = profile;
	return profile;
}

struct run_profile *profiles_add_launch(struct profiles *profiles, const json_t *launch,
                                        bool baseline)
{
	static const char *const lists[BLAME_KIND_COUNT] = {
		[BLAME_INITIALIZER] = "initializers",
		[BLAME_LOAD] = "loads",
		[BLAME_DLOPEN] = "dlopens",
		[BLAME_WAIT] = "waits",
	};
	const json_t *why = json_object_get(launch, "why"),
		     *phases = json_object_get(launch, "phases");
	uint64_t ticks = 0;
	bool has_start = field_u64(launch, "startTicks", &ticks);
	if (!has_start && why == NULL)
		return NULL;
	struct run_profile *profile = add_profile(profiles, launch);
	profile->start_ticks = ticks;
	profile->ms[PHASE_COUNT] =
		launch_duration(json_object_get(json_object_get(launch, "total"), "ms"));
	profile->lossy = json_array_size(json_object_get(launch, "gaps")) > 0;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		profile->ms[phase] = usable_ms(json_object_get(phases, phase_info[phase].key));
	for (enum blame_kind kind = 0; kind < BLAME_KIND_COUNT; kind++)
		if (lists[kind])
			profile->lists[kind].unlisted_ms = read_list(
				profiles, profile, json_object_get(why, lists[kind]), kind);
	if (has_start)
		map_put(&profiles->by_run, launch_key(launch, baseline), profile);
	return profile;
}

void profiles_skip_launch(struct profiles *profiles, const json_t *launch, bool baseline)
{
	struct run_profile *profile = map_get(&profiles->by_run, launch_key(launch, baseline));
	if (profile)
		profile->closed = profile->has_any_stack;
}

/* That of the reader's function or image with that number. It has no texts until it is stored. */
static struct culprit *culprit_of(struct culprit_table *table, size_t number)
{
	if (number >= table->capacity)
		table->by_number = xgrow(table->by_number, &table->capacity, number + 1,
		                         sizeof *table->by_number);
	for (; table->count <= number; table->count++)
		table->by_number[table->count].texts = 0;
	return &table->by_number[number];
}

static struct culprit function_of(struct profiles *self, const struct code_function *function)
{
	struct culprit *culprit = culprit_of(&self->functions, function->number);
	if (culprit->texts)
		return *culprit;
	bool named = function->naming == NAMED_BY_SYMBOL;
	struct parent_name name = named && code_is_charged(function)
	                                  ? numbering_parent(function->name)
	                                  : whole_name(function->name);
	const char *texts[CULPRIT_TEXT_COUNT] = {
		[CULPRIT_FILE] = function->file, [CULPRIT_ALIASES] = function->aliases
	};
	return *culprit = (struct culprit){
		.key = numbering_hash(HASH_START, name),
		.texts = add_texts(self, (struct image_keys){ 0 }, name, texts),
		.naming = (uint8_t)function->naming,
		.is_callers = named && numbering_is_callers(function->name),
	};
}

static store_ref image_of(struct profiles *self, const struct code_image *image)
{
	struct culprit *culprit = culprit_of(&self->images, image->number);
	if (culprit->texts)
		return culprit->texts;
	const char *name = image->name ? image->name : image->uuid;
	const char *texts[CULPRIT_TEXT_COUNT] = { [CULPRIT_IMAGE] = name };
	struct image_keys keys = { hash_text(HASH_START, name),
		                   image->uuid ? hash_text(HASH_START, image->uuid) : 0 };
	return culprit->texts = add_texts(self, keys, whole_name(name), texts);
}

static void read_stack(struct profiles *self, struct run_profile *profile,
                       const struct record *stack)
{
	struct cost cost = {
		.ms = launch_duration(json_object_get(stack->json, "ms")),
		.kind = field_is(stack->json, "state", "blocked") ? BLAME_WAIT : BLAME_FUNCTION,
		.phase = (uint8_t)phase_in(stack->json, "phase"),
		.sampled = true,
	};
	/* Other threads hold the launch up only by making the main thread wait. */
	if (isnan(cost.ms) || json_is_false(json_object_get(stack->json, "mainThread")))
		return;
	if (self->reader.bytes > MAX_READER_BYTES)
		profiles_rest(self);
	self->reader.forgets_names = true;
	size_t count = stack_read(&self->reader, stack);
	const struct stack_frame *all = self->reader.frames;
	struct cost_frame *frames = xmalloc(count * sizeof *frames);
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
	free(frames);
}

static uint64_t process_key_of(const json_t *capture, const json_t *record)
{
	return fingerprint_join(fingerprint_of(json_object_get(capture, "captureId")),
	                        fingerprint_of(json_object_get(record, "pid")));
}

void profiles_note_target(struct profiles *profiles, const json_t *target, const json_t *capture)
{
	uint64_t key = process_key_of(capture, target), *app = map_get(&profiles->apps, key);
	if (!profiles->of_metrics)
		return;
	if (app == NULL)
		map_put(&profiles->apps, key, app = xmalloc(sizeof *app));
	*app = fingerprint_of(json_object_get(target, "app"));
}

static uint64_t pass_key(const json_t *origin, uint64_t app, uint64_t pass, bool baseline)
{
	uint64_t key = fingerprint_join(fingerprint_of(json_object_get(origin, "captureId")), app);
	return fingerprint_join(key, 2 * pass + baseline);
}

struct run_profile *profiles_of_pass(struct profiles *profiles, const json_t *origin, uint32_t pass,
                                     bool baseline, double seconds)
{
	uint64_t app = fingerprint_of(json_object_get(origin, "app"));
	struct run_profile *profile =
		map_get(&profiles->by_run, pass_key(origin, app, pass, baseline));
	/* Stored results may lack the `target` records. */
	if (profile == NULL)
		profile = map_get(&profiles->by_run, pass_key(origin, 0, pass, baseline));
	if (profile)
		profile->seconds = seconds;
	return profile;
}

/* A main thread that waits is idle, unless it hangs. */
static bool add_running_stack(struct profiles *self, const struct record *stack, bool baseline)
{
	const json_t *json = stack->json;
	const uint64_t *app = map_get(&self->apps, process_key_of(json, json));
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

bool profiles_add_stack(struct profiles *profiles, const struct record *stack, bool baseline)
{
	uint64_t ticks;
	if (!field_u64(stack->json, "startTicks", &ticks))
		return profiles->of_metrics && add_running_stack(profiles, stack, baseline);
	struct run_profile *profile = map_get(&profiles->by_run, launch_key(stack->json, baseline));
	if (profile == NULL || profile->closed)
		return false;
	profile->has_any_stack = true;
	if (!profile->lossy)
		read_stack(profiles, profile, stack);
	return !profile->lossy;
}

void profiles_rest(struct profiles *profiles)
{
	stack_reader_free(&profiles->reader);
	profiles->functions.count = profiles->images.count = 0;
}

static struct texts_head head_of(const struct profiles *profiles, store_ref ref)
{
	struct texts_head head = { 0 };
	if (ref)
		store_read(&profiles->store, offset_of(ref), &head, sizeof head);
	return head;
}

struct image_keys profiles_image(const struct profiles *profiles, store_ref image)
{
	return head_of(profiles, image).keys;
}

void profiles_texts(const struct profiles *profiles, store_ref ref, struct buf *to,
                    const char *texts[CULPRIT_TEXT_COUNT])
{
	size_t size = (size_t)head_of(profiles, ref).size;
	to->size = 0;
	char *text = buf_reserve(to, size);
	if (size)
		store_read(&profiles->store, offset_of(ref) + sizeof(struct texts_head), text,
		           size);
	for (size_t i = 0; i < CULPRIT_TEXT_COUNT; i++) {
		texts[i] = size && *text ? text : NULL;
		text += size ? strlen(text) + 1 : 0;
	}
}

struct cost profiles_cost(const struct profiles *profiles, store_ref ref)
{
	struct cost cost;
	store_read(&profiles->store, offset_of(ref), &cost, sizeof cost);
	return cost;
}

void profiles_frames(const struct profiles *profiles, store_ref cost, size_t first,
                     struct cost_frame *to, size_t count)
{
	if (count)
		store_read(&profiles->store,
		           offset_of(cost) + sizeof(struct cost) + first * sizeof *to, to,
		           count * sizeof *to);
}

void profiles_free(struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++) {
		json_decref(profiles->all[i]->capture_id);
		free(profiles->all[i]);
	}
	free((void *)profiles->all);
	map_clear(&profiles->by_run, NULL);
	map_clear(&profiles->apps, free);
	store_free(&profiles->store);
	stack_reader_free(&profiles->reader);
	free(profiles->functions.by_number);
	free(profiles->images.by_number);
	buf_free(&profiles->scratch);
}
