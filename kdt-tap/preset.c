/* What the phone is asked to trace: the configuration of the CoreProfile tap. No I/O. */
#include <math.h>
#include <string.h>

#include "common/base/status.h"
#include "common/kdebug/ids.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/options.h"

/*
 * A filter value has the layout of a debugid. Its class and subclass say what is recorded; its
 * code says which event also takes a sample that names the process.
 */
#define FIRST_CODE(subclass) ((uint32_t)(subclass) << 16)
#define NO_CODE(subclass) (FIRST_CODE(subclass) | 0x3ffc)
#define EVERY_CODE(subclass) (FIRST_CODE(subclass) | 0xfffc)

#define LAUNCH ID_DYLD_START, ID_LIBSYSTEM, EVERY_CODE(SUBCLASS_UIKIT), FIRST_CODE(SUBCLASS_COMMIT)
/* Without interrupts, a thread that one interrupts would be taken for a waker. */
#define WHY \
	FIRST_CODE(SUBCLASS_IMAGE), FIRST_CODE(SUBCLASS_DLOPEN), NO_CODE(SUBCLASS_SCHEDULER), \
		NO_CODE(SUBCLASS_FAULT), NO_CODE(SUBCLASS_INTERRUPT), NO_CODE(SUBCLASS_MACH_CALL), \
		NO_CODE(SUBCLASS_BSD_CALL)
/* The phone sends the thermal state only for exactly this value. */
#define THERMAL EVERY_CODE(SUBCLASS_THERMAL)
#define USER_STACK_ACTION json_pack("[iii]", 1, 1, 0)

enum {
	DELIVERY_MS = 500, /* without this timer a light trace is never delivered */
	STACK_DEPTH = 128,
	TIMER_BUFFER_BYTES = 64 * 1024 * 1024,
	SAMPLE_AFTER_WAIT = 65537, /* a thread is also sampled as it comes back on a core */
	TRIGGER_TIMER = 1,
	TRIGGER_KDEBUG = 3,
};

static const struct preset presets[] = {
	{ "minimal", SAMPLE_NOTHING, .filter = { LAUNCH, THERMAL } },
	{ "light", SAMPLE_THREADS, .filter = { LAUNCH, THERMAL } },
	{ "deep", SAMPLE_THREADS, .filter = { LAUNCH, WHY, THERMAL } },
	{ "profile", SAMPLE_STACKS, .timer = true,
	  .filter = { LAUNCH, WHY, NO_CODE(SUBCLASS_LOOKUP), NO_CODE(SUBCLASS_DISK), THERMAL } },
	{ "runtime", SAMPLE_NOTHING,
	  .filter = { NO_CODE(SUBCLASS_DISPLAY), NO_CODE(SUBCLASS_COMMIT),
	              NO_CODE(SUBCLASS_RUN_LOOP), NO_CODE(SUBCLASS_SIGNPOST), THERMAL,
	              NO_CODE(SUBCLASS_ROLE), NO_CODE(SUBCLASS_PROCESS),
	              NO_CODE(ID_TASK_SUSPEND_OLD >> 16), NO_CODE(ID_TASK_SUSPEND >> 16) } },
	/* The values with which py-ios-device measures launches on real phones. */
	{ "heavy", SAMPLE_STACKS, .deferred = true,
	  .filter = { 0x01050000, 0x01090000, 0x010c0000, 0x01250000, 0x01300000, 0x01400000,
	              0x040c0000, 0x07000000, 0x1f050000, 0x1f070000, 0x1f080000, 0x21110000,
	              0x2b870000, 0x2bd80000, 0x2bdc0000, 0x31ca0000, 0x2dff0000, THERMAL } },
};

const struct preset *preset_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(presets); i++)
		if (strcmp(name, presets[i].name) == 0)
			return &presets[i];
	return NULL;
}

uint32_t preset_filter(uint32_t number)
{
	if (number <= UINT8_MAX)
		return number << 24 | 0xff0000;
	return number <= UINT16_MAX ? NO_CODE(number) : number;
}

static void add_subclass(json_t *filter, uint32_t value)
{
	json_t *item;
	size_t i;
	json_array_foreach(filter, i, item)
		if (id_subclass((uint32_t)json_integer_value(item)) == id_subclass(value))
			return;
	json_array_append_new(filter, json_integer(value));
}

static json_t *kdebug_trigger(const struct preset *preset, const struct trace_choice *choice)
{
	static const uint32_t launch[] = { LAUNCH };
	json_t *filter = json_array();
	for (size_t i = 0; preset->filter[i]; i++)
		add_subclass(filter, preset->filter[i]);
	for (size_t i = 0; choice->launches && i < COUNT_OF(launch); i++)
		add_subclass(filter, launch[i]);
	if (choice->stacks)
		add_subclass(filter, NO_CODE(SUBCLASS_IMAGE));
	if (choice->signposts)
		add_subclass(filter, NO_CODE(SUBCLASS_SIGNPOST));
	json_array_extend(filter, choice->classes);

	bool stacks = preset->sampling == SAMPLE_STACKS;
	json_t *actions = NULL;
	if (preset->sampling != SAMPLE_NOTHING)
		actions = json_pack("[[i][i][i]o*]", 3, 0, 2, stacks ? USER_STACK_ACTION : NULL);
	return json_pack("{si so so* so so*}", "tk", TRIGGER_KDEBUG, "uuid", uuid_new(), "ta",
	                 actions, "kdf2", filter, "csd", stacks ? json_integer(STACK_DEPTH) : NULL);
}

static json_t *timer_trigger(const struct trace_choice *choice, int32_t pid)
{
	return json_pack("{si so sI s[[i][i]o] si so* so*}", "tk", TRIGGER_TIMER, "uuid",
	                 uuid_new(), "si", (json_int_t)llround(choice->interval_ms * 1e6), "ta", 0,
	                 2, USER_STACK_ACTION, "csd", STACK_DEPTH, "tsf",
	                 choice->stacks ? json_pack("[i]", SAMPLE_AFTER_WAIT) : NULL, "pf",
	                 choice->stacks && pid ? json_pack("[i]", pid) : NULL);
}

static json_t *build(const struct trace_choice *choice, int32_t pid)
{
	static const struct preset classes_alone = { .sampling = SAMPLE_THREADS };
	const struct preset *preset = choice->preset ? choice->preset : &classes_alone;
	bool timer = preset->timer || choice->stacks;
	return json_pack("{si si si s[oo*] so*}", "rp", 100, "bm", preset->deferred, "ur",
	                 DELIVERY_MS, "tc", kdebug_trigger(preset, choice),
	                 timer ? timer_trigger(choice, pid) : NULL, "bso",
	                 timer ? json_integer(TIMER_BUFFER_BYTES) : NULL);
}

json_t *preset_config(const struct trace_choice *choice, int32_t pid)
{
	json_t *config = choice->config ? json_deep_copy(choice->config) : build(choice, pid);
	if (choice->buffer_bytes)
		json_object_set_new(config, "bso", json_integer(choice->buffer_bytes));
	return config;
}
