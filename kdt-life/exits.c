#include "kdt-life/exits.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/apple/os_log.h"
#include "common/base/status.h"
#include "common/ndjson/field.h"

/* An older line is about an earlier owner of the pid. */
#define MAX_AGE_SECONDS 30

enum {
	MAX_LINES = 256
};

/* The first that the line's context contains. A watchdog's kill comes in other domains' words too.
 */
static const struct cause {
	const char *sign, *name;
	enum {
		DOUBTFUL,
		BENIGN,
		FATAL
	} verdict;
} causes[] = {
	{ "watchdog", "watchdog", FATAL },
	{ "0x8badf00d", "watchdog", FATAL },
	{ "0x8BADF00D", "watchdog", FATAL },
	{ "code:per-process-limit(", "memory-limit", FATAL },
	{ "domain:jetsam(", "jetsam", FATAL },
	/* The system, a debugger and a script all end an app so. */
	{ "code:SIGKILL(", "signal", DOUBTFUL },
	{ "code:SIGTERM(", "signal", DOUBTFUL },
	{ "domain:signal(", "signal", FATAL },
	{ "0xdeadfa11", "force-quit", BENIGN },
	{ "0xDEADFA11", "force-quit", BENIGN },
	{ "| voluntary", "voluntary", BENIGN },
	{ ": voluntary", "voluntary", BENIGN },
	{ "", "other", DOUBTFUL },
};

static const char *message_of(const json_t *sample)
{
	return field_text(json_object_get(sample, "value"), "message");
}

void exits_note(struct exits *exits, json_t *sample)
{
	const char *message = message_of(sample);
	/* An app's own mark may say anything. */
	if (message == NULL || strstr(message, OS_LOG_EXITED) == NULL ||
	    field_is(json_object_get(sample, "value"), "subsystem", OS_LOG_MARK_SUBSYSTEM))
		return;
	if (exits->lines == NULL)
		exits->lines = json_array();
	if (json_array_size(exits->lines) == MAX_LINES)
		json_array_remove(exits->lines, 0);
	json_array_append(exits->lines, sample);
}

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || c == '.' || c == '-';
}

/* Whether the word stands whole in the text, before `end`. */
static bool names(const char *text, const char *end, const char *word)
{
	size_t size = strlen(word);
	for (const char *at = text; size && (at = strstr(at, word)) != NULL && at < end; at++)
		if ((at == text || !in_word(at[-1])) && !in_word(at[size]))
			return true;
	return false;
}

static bool is_about(const json_t *sample, const json_t *event)
{
	const char *message = message_of(sample), *end = strstr(message, OS_LOG_EXITED);
	const char *app = field_text(event, "app");
	char digits[24];
	int64_t pid;
	double logged, seen, window = 0;
	field_real(event, "windowSeconds", &window);
	if (!field_i64(event, "previousPid", &pid) ||
	    (field_real(sample, "hostMono", &logged) && field_real(event, "hostMono", &seen) &&
	     seen - window - logged > MAX_AGE_SECONDS))
		return false;
	snprintf(digits, sizeof digits, "%" PRId64, pid);
	return names(message, end, digits) && (app == NULL || names(message, end, app));
}

static const struct cause *cause_of(const char *message)
{
	const struct cause *cause = causes;
	while (!strstr(strstr(message, OS_LOG_EXITED), cause->sign))
		cause++;
	return cause;
}

json_t *exits_died(const json_t *event)
{
	const char *text = field_text(json_object_get(event, "exit"), "text");
	const struct cause *cause = text ? cause_of(text) : NULL;
	return cause && cause->verdict != DOUBTFUL ? json_boolean(cause->verdict == FATAL)
	                                           : json_null();
}

bool exits_explain(struct exits *exits, json_t *event)
{
	for (size_t i = json_array_size(exits->lines); i-- > 0;) {
		const json_t *sample = json_array_get(exits->lines, i);
		if (!is_about(sample, event))
			continue;
		json_object_set_new(event, "exit",
		                    json_pack("{ss ss sb}", "cause",
		                              cause_of(message_of(sample))->name, "text",
		                              message_of(sample), "experimental", true));
		json_array_remove(exits->lines, i);
		return true;
	}
	return false;
}

void exits_clear(struct exits *exits)
{
	json_decref(exits->lines);
	exits->lines = NULL;
}
