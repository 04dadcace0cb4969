/* What the phone is asked to trace: the configuration of the CoreProfile tap. No I/O. */
#ifndef KDT_TAP_PRESET_H
#define KDT_TAP_PRESET_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define PRESET_ALL_CLASSES UINT32_MAX

/* Any member may be NULL or 0. */
struct trace_choice {
	const char *preset;
	json_t *classes; /* an array of filter values, beside the preset's own */
	json_t *config;  /* in place of both */
	json_int_t buffer_bytes, interval_ns;
	bool stacks;              /* timer samples of one app, for a preset that has none */
	bool launches, signposts; /* these must be recorded, whatever the preset */
};

/* `name` may be NULL in these two. */
bool preset_exists(const char *name);
bool preset_has_timer(const char *name);

/* The filter value for a class (8 bits) or a subclass (16 bits). A larger number is itself. */
uint32_t preset_filter(uint32_t number);

/* The preset's name, or "custom" if the user has changed what is recorded. */
const char *preset_name(const struct trace_choice *choice);

/* A new dictionary. With `stacks`, only that process is sampled, or with 0 every one. */
json_t *preset_config(const struct trace_choice *choice, int32_t pid);

#endif
