#include "extras/kdt-report/model/apps.h"

#include <string.h>

#include "common/engine/fingerprint.h"
#include "common/engine/runs.h"
#include "common/ndjson/field.h"

enum {
	NAME_BYTES = 16 /* of a process: the kernel may cut the rest */
};

enum fact {
	HAS_APPS,
	HAS_NAMES,
	OWN_APP,
	OWN_NAME,
	OWN_PID,
	OTHER_NAME, /* of a process that launched, in any capture */
};

/* The facts about one capture. */
struct capture_facts {
	struct map *set;
	uint64_t capture;
};

static struct capture_facts facts_of(struct apps *apps, const json_t *record, const json_t *open)
{
	const json_t *stamp = json_object_get(record, "captureId") ? record : open;
	return (struct capture_facts){ &apps->facts,
		                       fingerprint_of(json_object_get(stamp, "captureId")) };
}

static uint64_t key_of(struct capture_facts facts, enum fact fact, uint64_t value)
{
	return fingerprint_join(fingerprint_join(fact == OTHER_NAME ? 0 : facts.capture, fact),
	                        value);
}

static void learn(struct capture_facts facts, enum fact fact, uint64_t value)
{
	fingerprint_add(facts.set, key_of(facts, fact, value));
}

static bool knows(struct capture_facts facts, enum fact fact, uint64_t value)
{
	return map_get(facts.set, key_of(facts, fact, value)) != NULL;
}

static uint64_t member(const json_t *record, const char *key)
{
	return fingerprint_of(json_object_get(record, key));
}

static uint64_t name_print(const char *process)
{
	return fingerprint_text(process, strnlen(process, NAME_BYTES));
}

static bool has_pid(const json_t *record)
{
	return json_is_number(json_object_get(record, "pid"));
}

void apps_note(struct apps *apps, const struct record *record, const json_t *open)
{
	const json_t *json = record->json;
	enum record_type type = record->type;
	if (type != RECORD_TARGET && type != RECORD_WINDOW && type != RECORD_LAUNCH)
		return;
	struct capture_facts facts = facts_of(apps, json, open);
	const char *process = field_text(json, "process");
	if (type == RECORD_LAUNCH && launch_is_bystander(json))
		learn(facts, HAS_APPS, 0);
	if (type == RECORD_WINDOW && has_pid(json))
		learn(facts, OWN_PID, member(json, "pid"));
	if (!field_text(json, "app"))
		return;
	learn(facts, HAS_APPS, 0);
	learn(facts, OWN_APP, member(json, "app"));
	if (has_pid(json))
		learn(facts, OWN_PID, member(json, "pid"));
	if (process) {
		learn(facts, HAS_NAMES, 0);
		learn(facts, OWN_NAME, name_print(process));
	}
}

/* A pid may pass to a stranger, so it decides only where a name cannot. */
static bool is_own(struct capture_facts facts, const json_t *record)
{
	const char *process = field_text(record, "process");
	if (field_text(record, "app"))
		return knows(facts, OWN_APP, member(record, "app"));
	if (process && knows(facts, HAS_NAMES, 0))
		return knows(facts, OWN_NAME, name_print(process));
	return knows(facts, OWN_PID, member(record, "pid"));
}

bool apps_exclude(struct apps *apps, const struct record *record, const json_t *open)
{
	const json_t *json = record->json;
	enum record_type type = record->type;
	bool of_process = type == RECORD_LAUNCH || type == RECORD_STACK || type == RECORD_SPAN ||
	                  type == RECORD_HANG || type == RECORD_HITCH || type == RECORD_LIFE;
	if (!of_process && type != RECORD_SUMMARY)
		return false;
	struct capture_facts facts = facts_of(apps, json, open);
	const char *process = field_text(json, "process");
	/* A summary may be of many captures. One that carries a verdict is never left out. */
	if (type == RECORD_SUMMARY)
		return process && !field_text(json, "app") && !json_object_get(json, "budget") &&
		       (field_true(json, "bystander") ||
		        knows(facts, OTHER_NAME, name_print(process)));
	bool other = field_true(json, "bystander") ||
	             (knows(facts, HAS_APPS, 0) && !is_own(facts, json));
	if (other && type == RECORD_LAUNCH && process)
		learn(facts, OTHER_NAME, name_print(process));
	return other;
}

void apps_free(struct apps *apps)
{
	map_clear(&apps->facts, NULL);
}
