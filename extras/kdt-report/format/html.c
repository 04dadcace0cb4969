/* The HTML format: one file that loads nothing, made by filling the slots of web/page.html. */
#include <stdlib.h>
#include <string.h>

#include "common/base/out.h"
#include "extras/kdt-report/format/document.h"
#include "extras/kdt-report/text/phrase.h"

/* The files of web/, which the Makefile embeds. */
extern const char page_html_file[], style_css_file[], dom_js_file[], flame_js_file[],
	watch_js_file[];

static void begin(struct report *report)
{
	whole_begin(report,
	            &(struct page){ .style = &page_html, .all = report->all, .graphic = true });
}

static void write_text(const char *text)
{
	out_write(text, strlen(text));
}

static void write_title(const char *title)
{
	struct buf text = { 0 };
	buf_add_text(&text, html_escaped(phrase("%s", title)));
	out_write(text.data, text.size);
	buf_free(&text);
}

static void write_links(const struct document *document)
{
	size_t chapters = 0;
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		chapters += chapter_has_text(&document->chapters[i]);
	if (chapters == 0)
		write_text("The input has no results.");
	for (size_t i = 0; i < CHAPTER_COUNT && chapters > 1; i++)
		if (chapter_has_text(&document->chapters[i]))
			out_printf("<a href=\"#chapter%zu\">%s</a>", i, chapter_names[i]);
}

static void write_chapters(struct document *document)
{
	for (size_t i = 0; i < CHAPTER_COUNT; i++) {
		if (chapter_has_text(&document->chapters[i]))
			out_printf("<h2 id=\"chapter%zu\">%s</h2>\n", i, chapter_names[i]);
		chapter_flush(&document->chapters[i]);
	}
}

static void fill_slot(const char *slot, struct document *document, const char *title)
{
	bool scripted = false;
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		scripted |= document->chapters[i].page.scripted;
	if (strcmp(slot, "title") == 0)
		write_title(title);
	else if (strcmp(slot, "style") == 0)
		write_text(style_css_file);
	else if (strcmp(slot, "links") == 0)
		write_links(document);
	else if (strcmp(slot, "chapters") == 0)
		write_chapters(document);
	else if (strcmp(slot, "version") == 0)
		write_text(KDT_VERSION);
	else if (strcmp(slot, "policy") == 0 && scripted)
		write_text("; script-src 'unsafe-inline'");
	else if (strcmp(slot, "scripts") == 0 && scripted)
		out_printf("<script>\n%s%s%s</script>", dom_js_file, flame_js_file, watch_js_file);
}

static void end(struct report *report)
{
	struct document *document = report->state;
	const char *rest = page_html_file;
	document_finish(document, false);
	for (const char *slot; (slot = strstr(rest, "{{")) != NULL; rest = strstr(slot, "}}") + 2) {
		out_write(rest, (size_t)(slot - rest));
		fill_slot(phrase("%.*s", (int)strcspn(slot + 2, "}"), slot + 2), document,
		          report->title ? report->title : document_title(document));
	}
	write_text(rest);
	document_free(document);
	free(document);
}

const struct report_format format_html = {
	.name = "html", .suffix = ".html", .begin = begin, WHOLE_STEPS, .end = end
};
