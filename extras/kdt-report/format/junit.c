/* The JUnit format: a test case for each verdict, and for each step of a check of the phone. */
#include "extras/kdt-report/format/format.h"

struct test_case {
	const char *group, *name;
	enum verdict verdict;
	const char *message, *reason, *details; /* each may be NULL */
};

struct test_suite {
	struct buf xml;
	struct map names; /* how often each has occurred */
	size_t tests, failures, errors;
};

/* Phrases have no control characters. Of the rest, XML forbids only U+FFFE and U+FFFF. */
static void add_escaped(struct buf *xml, const char *text)
{
	for (; text && *text; text++) {
		bool fffe = strncmp(text, "\xef\xbf\xbe", 3) == 0;
		if (fffe || strncmp(text, "\xef\xbf\xbf", 3) == 0) {
			buf_add_text(xml, fffe ? "\\ufffe" : "\\uffff");
			text += 2;
		} else if (strchr("<>&\"'", *text)) {
			buf_printf(xml, "&#%d;", *text);
		} else {
			buf_add(xml, text, 1);
		}
	}
}

static void add_attribute(struct buf *xml, const char *name, const char *value)
{
	if (value == NULL)
		return;
	buf_printf(xml, " %s=\"", name);
	add_escaped(xml, value);
	buf_add_text(xml, "\"");
}

static void add_case(struct test_suite *suite, struct test_case test)
{
	bool passed = test.verdict == VERDICT_PASS, failed = test.verdict == VERDICT_REGRESSION;
	const char *element = passed ? "system-out" : failed ? "failure" : "error";
	struct buf *xml = &suite->xml;
	/* GitLab shows only one of the cases that share a name. */
	uint64_t key = hash_text(HASH_START, phrase("%s: %s", test.group, test.name));
	int *uses = map_obtain(&suite->names, key, sizeof *uses);
	if (++*uses > 1)
		test.name = phrase("%s (%d)", test.name, *uses);
	suite->tests++;
	suite->failures += failed;
	suite->errors += !passed && !failed;
	buf_add_text(xml, "    <testcase");
	add_attribute(xml, "classname", test.group);
	add_attribute(xml, "name", test.name);
	buf_printf(xml, ">\n      <%s", element);
	add_attribute(xml, "type", passed ? NULL : test.reason);
	add_attribute(xml, "message", passed ? NULL : test.message);
	buf_add_text(xml, ">");
	add_escaped(xml, test.details ? test.details : test.message);
	buf_printf(xml, "</%s>\n    </testcase>\n", element);
}

static void add_checks(struct test_suite *suite, const json_t *checks)
{
	json_auto_t *ranked = checks_ranked(checks);
	const char **places = checks_places(ranked);
	const void *mark = phrase_mark();
	item_foreach(ranked, i, check) {
		struct page page = { .style = &page_text };
		check_show(&page, check);
		struct test_case test = {
			.group = phrase_join(check_subject(check), ", ", places[i]),
			.name = check_name(check),
			.verdict = verdict_of(check),
			.message = phrase_join(check_result(check), ": ", verdict_sentence(check)),
			.reason =
				phrase_field(check, "reason", phrase_field(check, "verdict", NULL)),
			.details = page.text.data,
		};
		add_case(suite, test);
		buf_free(&page.text);
		phrase_rewind(mark);
	}
}

static void add_step(struct test_suite *suite, const json_t *step)
{
	enum verdict verdict = field_true(step, "ok") ? VERDICT_PASS : VERDICT_REGRESSION;
	const char *detail = phrase_public_error(phrase_field(step, "detail", NULL));
	add_case(suite, (struct test_case){ "phone", phrase_field(step, "step", NO_VALUE), verdict,
	                                    .message = detail });
}

/* kdt ab ends its input so when it has given up on a build. */
static void on_notice(struct report *report)
{
	const json_t *error = json_object_get(report->at->record->json, "error");
	if (field_is(error, "kind", "install"))
		add_case(report->state, (struct test_case){ "kdt", "install", VERDICT_INCONCLUSIVE,
		                                            .message = phrase_public_error(
								    report->at->notice.kind) });
}

static void end(struct report *report)
{
	const struct results *results = report->results;
	struct test_suite *suite = report->state;
	AUTO_FREE struct buf counts = { 0 };
	buf_add_text(&suite->xml, "");
	/* The file must never look better than the exit status. */
	if (results->doubt)
		add_case(suite, (struct test_case){ "kdt", "input", VERDICT_INCONCLUSIVE,
		                                    .message = results->doubt });
	add_checks(suite, results->checks);
	item_foreach(results->listed, i, step)
		if (record_type_of(step) == RECORD_CHECK)
			add_step(suite, step);
	add_attribute(&counts, "name", phrase("%s", report->title ? report->title : "kdt"));
	buf_printf(&counts, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", suite->tests,
	           suite->failures, suite->errors);
	out_printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites%s>\n"
	           "  <testsuite%s skipped=\"0\">\n%s  </testsuite>\n</testsuites>\n",
	           counts.data, counts.data, suite->xml.data);
	buf_free(&suite->xml);
	map_clear(&suite->names, free);
}

const struct report_format format_junit = {
	.name = "junit",
	.suffix = ".xml",
	.state_size = sizeof(struct test_suite),
	.posted = true,
	.on = { [STEP_NOTICE] = on_notice, [STEP_END] = end },
};
