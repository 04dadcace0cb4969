/* What a report is written on. Its content is worded once; a style gives it a format's look. */
#ifndef KDT_REPORT_PAGE_H
#define KDT_REPORT_PAGE_H

#include "extras/kdt-report/text/phrase.h"

/* Every text that goes on a page is a phrase or a literal. */
struct page {
	const struct page_style *style;
	struct buf text;
	json_t *said;   /* as keys, the reasons and warnings that were told; NULL to repeat them */
	size_t columns; /* that text should keep within; 0 for no limit */
	bool all;       /* nothing is left out */
	bool colour;    /* with a terminal's escape sequences */
	bool unicode;   /* figures may use more than ASCII */
	bool graphic;   /* figures are finer than characters */
	bool folded;    /* a section starts closed, where it can */
	bool scripted;  /* something on it needs the scripts */
};

void page_title(struct page *page, const char *text);

/* A section's title, its result in a few words, and details. Those two may be NULL. */
void page_open(struct page *page, const char *title, const char *result, enum tone tone,
               const char *details);
void page_close(struct page *page);
void page_subheading(struct page *page, const char *text);

/* A NULL text gives no line; `label` may be NULL. */
void page_line(struct page *page, const char *label, enum tone tone, const char *text);

/* The text if it has not been said, which it then has; else NULL. */
const char *page_once(struct page *page, const char *text);

/* How many of `count` things to show, where `max` are enough without --all. */
size_t page_limit(const struct page *page, size_t count, size_t max);

/* The line for what that left out; NULL for 0. */
const char *page_more(size_t count);

/* Moves what has been written to stdout. */
void page_flush(struct page *page);

enum shape_kind {
	SHAPE_BAR,
	SHAPE_SOFT_BAR, /* a second kind of time: off the CPU, or blocked */
	SHAPE_PARTIAL_BAR,
	SHAPE_LOSS,
	SHAPE_INTERVAL,
	SHAPE_ZERO,
	SHAPE_ESTIMATE,
	SHAPE_MEDIAN,
	SHAPE_RUN,
	SHAPE_DOUBTFUL_RUN,
};

struct shape {
	enum shape_kind kind;
	double from, to;
};

struct axis {
	double from, to;
};

/* The first character of a column's title gives its kind. */
enum {
	COLUMN_LEFT = '<',
	COLUMN_RIGHT = '>',
	COLUMN_FIGURE = '#',
	COLUMN_NOTE = '~',
	MAX_COLUMNS = 12,
};

struct row {
	struct row *next;
	enum tone tone;
	const char *cells[MAX_COLUMNS];
	const char *heading; /* if it names the rows below; this is its first cell too */
	const char *target;  /* what it stands for in the figure of its section, or NULL */
	LIST(struct shape) shapes;
	struct axis axis; /* the least that holds the shapes */
};

/* Phrases and small figures. A column with nothing in it is not shown. */
struct table {
	struct page *page;
	struct row titles, *last;
	size_t count;     /* of the rows after the titles */
	const char *unit; /* of the axis that the rows share; NULL if each has its own */
	struct axis axis; /* grows to hold every shape, and 0 unless it starts as NaN */
	bool sketched;    /* its shapes are drawn in characters too */
	bool rigid;       /* its rows make no sense when folded, so a narrow screen scrolls it */
	bool pinned;      /* of a rigid one: its first two columns stay in sight meanwhile */

	/* A style gets only the columns that are shown, and their titles without their kinds. */
	size_t columns;
	char kinds[MAX_COLUMNS + 1];
};

/* A table lives as long as a phrase. One with shapes must be shown, which frees them. */
#define table_new(page, ...) table_start(page, TEXTS(__VA_ARGS__))
struct table *table_start(struct page *page, const char *const *titles, size_t count);

/* Any cell may be NULL. A figure has a cell too, which replaces its shapes. */
#define table_row(table, tone, ...) table_add(table, tone, TEXTS(__VA_ARGS__))
struct row *table_add(struct table *table, enum tone tone, const char *const *cells, size_t count);

/* A NULL text gives no row. */
void table_heading(struct table *table, const char *text);

/* These add a shape to the last row, unless a number is NaN. */
void table_shape(struct table *table, enum shape_kind kind, double from, double to);
void table_point(struct table *table, enum shape_kind kind, double at);

bool table_fills(const struct table *table, size_t column);

/* Where a value lies in a row's figure, from 0 to 1. */
double table_place(const struct table *table, const struct row *row, double value);

/* These write nothing for a table with no rows. The subheading may be NULL. */
void table_show(struct table *table, const char *subheading);
void table_section(struct table *table, const char *title, const char *result, enum tone tone);

struct plot_point {
	const char *at;
	double value, level; /* NAN if unknown */
	const char *change;  /* its size, if a new level begins here; else NULL */
	bool worse;          /* of a change */
	const char *version; /* if one begins here; else NULL */
};

/* A history as a chart: a value at each point, and the levels between its changes. */
struct plot {
	struct axis range; /* spans the values, of which one at least is known */
	const char *unit;
	const char *title, *result; /* for page_plots */
	enum tone tone;
	size_t count;
	struct plot_point points[];
};

/* From 0 at the top to 1 at the bottom. */
double plot_depth(struct axis range, double value);

struct page_style {
	void (*title)(struct page *page, const char *text);
	void (*open)(struct page *page, const char *title, const char *result, enum tone tone,
	             const char *details);
	void (*subheading)(struct page *page, const char *text);
	void (*line)(struct page *page, const char *label, enum tone tone, const char *text);
	void (*table)(struct table *table);
	void (*plot)(struct page *page, const struct plot *plot);
	const char *close;
};
extern const struct page_style page_text, page_markdown, page_html;

/* Adds text, and spaces up to `width` columns: after it, or before it if `width` is negative. */
void width_pad(struct buf *to, const char *text, long width);

/* Adds at most `width` columns of a line. Its colour sequences take none, and all are kept. */
void width_clip(struct buf *to, const char *line, size_t size, size_t width);

/* Text as a web page must have it, in an element or in an attribute; "" for NULL. */
const char *html_escaped(const char *text);

/* A JSON string that is safe inside an element; null for NULL. */
const char *html_json(const char *text);

/* On a graphic page: between these two comes the JSON that the script of `kind` draws. */
void page_begin_figure(struct page *page, const char *kind);
void page_end_figure(struct page *page);

/* On a graphic page: a grid of small charts. */
void page_plots(struct page *page, struct plot *const *plots, size_t count);

#endif
