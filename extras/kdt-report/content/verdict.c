#include "extras/kdt-report/content/verdict.h"

#include <string.h>

#include "common/ndjson/field.h"
#include "common/schema/quality.h"
#include "common/schema/verdict.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_CALLERS = 2,
	MAX_ALIASES = 3,
};

const char *group_title(const json_t *record)
{
	const char *title = phrase_app(record, "unknown app");
	phrase_list(&title, phrase_public(phrase_pairs(json_object_get(record, "by"))));
	phrase_list(&title, field_true(record, "cold") ? "cold" : NULL);
	phrase_list(&title, phrase_named("scene", record, "scene"));
	return title;
}

const char *judged_name(const json_t *object)
{
	return phrase_join(phrase_field(object, "name", NO_VALUE), ":",
	                   phrase_field(object, "stat", NULL));
}

const char *verdict_unit(const json_t *object)
{
	const char *unit = phrase_field(object, "unit", "");
	return field_is(object, "stat", "slope") ? phrase("%s/s", *unit ? unit : "1") : unit;
}

enum tone verdict_tone(const json_t *object)
{
	enum verdict verdict = verdict_of(object);
	return verdict == VERDICT_REGRESSION ? TONE_BAD
	       : verdict == VERDICT_PASS     ? TONE_GOOD
	                                     : TONE_WARN;
}

const char *verdict_reason(const json_t *object)
{
	const char *reason = phrase_field(object, "reason", NULL);
	const char *words = verdict_reason_words(verdict_reason_of(object));
	return words ? phrase("%s (%s)", words, reason) : reason;
}

const char *verdict_word(const json_t *object)
{
	if (verdict_of(object) == VERDICT_REGRESSION && field_text(object, "bound") &&
	    !field_text(object, "reason"))
		return field_is(object, "bound", "at-least") ? "budget missed" : "over budget";
	return phrase_field(object, "verdict", "no verdict");
}

const char *verdict_sentence(const json_t *object)
{
	const char *message = phrase_public(phrase_field(object, "message", NULL));
	const char *reason = phrase_field(object, "reason", NULL);
	/* A message that was stored before there was a `next` does not give its reason. */
	if (message == NULL || !json_object_get(object, "next"))
		return phrase_join(verdict_reason(object), ": ", message);
	return reason ? phrase("%s (%s)", message, reason) : message;
}

bool verdict_is_news(json_t *said, const char *text)
{
	bool news = text && !json_object_get(said, text);
	if (news && said)
		json_object_set_new(said, text, json_true());
	return news;
}

static const char *blame_subject(const json_t *blame)
{
	static const char *const kinds[][2] = {
		{ "initializer", "the static initializers of " },
		{ "load", "the +load methods of " },
		{ "dlopen", "dlopen of " },
		{ "wait", "a wait in " },
	};
	bool is_code = field_is(blame, "kind", "function") || field_is(blame, "kind", "wait");
	const char *own = phrase_field(
			   blame, "name",
			   is_code ? "code in images that have no name"
				   : "some image (--preset deep names it, from iOS 14.5)"),
		   *name = own;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (field_is(blame, "kind", kinds[i][0]))
			name = phrase("%s%s", kinds[i][1], name);
	name = phrase_join(name, " or ",
	                   phrase_items(json_object_get(blame, "aliases"), MAX_ALIASES));
	if (!is_code)
		return name;
	const char *source =
		phrase_source(phrase_field(blame, "image", NULL), phrase_field(blame, "file", NULL),
	                      json_number_value(json_object_get(blame, "line")));
	return source && strcmp(source, own) != 0 ? phrase("%s (%s)", name, source) : name;
}

const char *blame_text(const json_t *record, const json_t *blame)
{
	enum quality quality = quality_of(blame);
	const char *callers = phrase_items(json_object_get(blame, "callers"), MAX_CALLERS);
	const char *text = phrase("%s, %s%s%s", blame_subject(blame),
	                          quality == QUALITY_PARTIAL ? "at least " : "",
	                          phrase_signed(blame, "shiftMs", 2, " ms"),
	                          quality == QUALITY_SAMPLED ? " (sampled)" : "");
	text = phrase_join(text, " in ", phase_name_in(record, blame, "phase"));
	text = phrase_join(text, "; spent in ",
	                   phrase_join(phrase_field(blame, "inFunction", NULL), " of ",
	                               phrase_field(blame, "in", NULL)));
	text = phrase_join(text, "; ", phrase_field(blame, "path", NULL));
	text = phrase_join(text, "; ", phrase_named("woken by", blame, "wokenBy"));
	return phrase_join(text, "; called from ", callers);
}

void verdict_show_next(struct page *page, const json_t *object, json_t *said)
{
	const char *next = phrase_public(phrase_field(object, "next", NULL));
	page_line(page, "next", TONE_PLAIN, verdict_is_news(said, next) ? next : NULL);
}

static void show_causes(struct page *page, const json_t *record, const char *label, enum tone tone,
                        const json_t *causes)
{
	for (size_t i = 0; i < json_array_size(causes); i++)
		page_line(page, i ? "also" : label, i ? TONE_PLAIN : tone,
		          blame_text(record, json_array_get(causes, i)));
}

static const json_t *explanation_of(const json_t *object)
{
	const json_t *worsening = json_object_get(object, "worsening");
	return json_is_object(worsening) ? worsening : object;
}

const json_t *verdict_blame(const json_t *object)
{
	return json_object_get(explanation_of(object), "blame");
}

void verdict_show(struct page *page, const json_t *object, json_t *said)
{
	const json_t *blame = verdict_blame(object);
	const char *sentence = verdict_sentence(object),
		   *reason = phrase_field(object, "reason", NULL);
	page_line(page, "verdict", TONE_PLAIN,
	          reason && !verdict_is_news(said, sentence) ? phrase("as above (%s)", reason)
	                                                     : sentence);
	show_causes(page, object, "blame", TONE_STRONG, blame);
	if (json_is_array(blame) && json_array_size(blame) == 0 &&
	    verdict_of(object) == VERDICT_REGRESSION)
		page_line(page, "blame", TONE_QUIET,
		          "no one thing grew clearly enough to be named");
	show_causes(page, object, "faster thanks to", TONE_GOOD, json_object_get(object, "credit"));
	if (field_is(explanation_of(object), "blameBy", "image"))
		page_line(page, "compared by image", TONE_WARN,
		          "one side has no symbols; give --symbols for both builds to name "
		          "functions");
	verdict_show_next(page, object, said);
}

void verdict_show_warnings(struct page *page, const json_t *record, json_t *said)
{
	const json_t *warnings = json_object_get(record, "warnings");
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const char *text = phrase_public(phrase_of(json_array_get(warnings, i)));
		page_line(page, "warning", TONE_WARN, verdict_is_news(said, text) ? text : NULL);
	}
}
