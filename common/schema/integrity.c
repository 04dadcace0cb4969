#include "common/schema/integrity.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/stop.h"
#include "common/ndjson/field.h"

#define MAX_CLOCK_SLIP_SECONDS 1
#define MAX_LIVE_SECONDS 60

enum {
	MAX_MESSAGES = 100, /* about damage; a wrong file would otherwise flood cron's mail */
	SHOWN_BYTES = 60,
};

static void give(struct integrity *self, json_t *stolen)
{
	AUTO_FREE struct buf text = { 0 };
	record_format(&text, stolen);
	struct record record = record_of(stolen, text.data, text.size);
	self->sink.record(self->sink.context, &record);
	json_decref(stolen);
}

/* The message about a line waits while that may be only the place where a capture was cut. */
static void tell_damage(struct integrity *self)
{
	struct place reached = status_place;
	if (*self->message == '\0')
		return;
	status_place = self->message_place;
	complain(STATUS_DONE, "%s", self->message);
	status_place = reached;
	*self->message = '\0';
}

void integrity_close_gap(struct integrity *self, uint64_t ticks)
{
	tell_damage(self);
	self->lost_event = false;
	give(self, record_gap("input", self->last_ticks, ticks));
}

/* Whether a program before this one in the pipeline has printed it. An archive keeps the mark. */
static bool was_told(const struct integrity *self, const json_t *end)
{
	double time = 0;
	field_real(end, "hostTime", &time);
	return self->piped && field_true(end, "told") &&
	       (!self->decoder || fabs(unix_seconds() - time) < MAX_LIVE_SECONDS);
}

static void tell_end(const struct integrity *self, const json_t *end)
{
	const json_t *error = json_object_get(end, "error");
	const char *kind = field_text(error, "kind"), *message = field_text(error, "message");
	if (was_told(self, end))
		return;
	if (field_is(end, "reason", "error"))
		complain(STATUS_DONE, "%s (the capture failed: %s)",
		         message ? message : "no message given", kind ? kind : "no kind given");
	else if (!field_true(end, "unreadable")) /* that has been told by its cause */
		complain(STATUS_DONE, "the capture is truncated; the results cover only its start");
}

/* Returns the flag that later stages need on this `end`, or NULL. */
static const char *note_end(struct integrity *self, const json_t *end)
{
	/* A stored capture does not say what it was asked for, but launches have a number. */
	const json_t *finished = json_object_get(end, "finished");
	bool cut_short = field_is(end, "reason", "stopped") &&
	                 (finished ? json_is_false(finished) : self->controlled);
	self->owes_end = self->controlled = false;
	self->may_reconnect &=
		field_is(end, "reason", "reconnect") || field_is(end, "reason", "restart");
	if (!field_is(end, "reason", "error") && !field_is(end, "reason", "truncated"))
		return cut_short ? "interrupted" : NULL;
	tell_end(self, end);
	return "told";
}

/* These end a launch, which must know of the loss though no event has followed it. */
static void close_last_gap(struct integrity *self)
{
	if (self->lost_event && self->last_ticks)
		integrity_close_gap(self, 0);
}

static void give_end(struct integrity *self, bool interrupted)
{
	json_t *end = record_end(interrupted ? "stopped" : "truncated");
	bool cut_line = self->in_damage && self->may_be_cut && !self->unreadable;
	record_add(end, "{so* so* so*}", "interrupted", interrupted ? json_true() : NULL,
	           "unreadable", self->unreadable ? json_true() : NULL, "cutLine",
	           cut_line ? json_true() : NULL);
	self->cut_lines += cut_line;
	if (cut_line)
		*self->message = '\0';
	tell_damage(self);
	self->in_damage = self->may_be_cut = self->unreadable = false;
	close_last_gap(self);
	const char *flag = note_end(self, end);
	if (flag)
		json_object_set_new(end, flag, json_true());
	give(self, end);
}

static void note_capture(struct integrity *self, const json_t *capture)
{
	uint64_t format;
	if (self->owes_end)
		give_end(self, false);
	if (field_u64(capture, "format", &format) && format > 1)
		complain(STATUS_INPUT,
		         "this capture has format %llu, and this release knows only 1; "
		         "upgrade kdt",
		         (unsigned long long)format);
	/* kdt's own programs name themselves, and always write an `end`. */
	self->may_reconnect = json_object_get(capture, "tool") != NULL;
	self->owes_end = self->decoder || self->may_reconnect;
	self->controlled = field_is(capture, "mode", "controlled-launch");
	self->lost_event = false;
	self->last_ticks = 0;
	self->had_capture = true;
	self->stamp.known = false;
}

/* In place of a damaged one, or its results would bear the labels of the capture before. */
static void give_capture(struct integrity *self)
{
	json_t *capture = json_pack("{ss sn sn sn s{}}", "type", record_name(RECORD_CAPTURE),
	                            "captureId", "mode", "device", "labels");
	note_capture(self, capture);
	give(self, capture);
}

static struct host_stamp stamp_of(const struct integrity *self, const json_t *json)
{
	struct host_stamp stamp = { .damaged = self->damaged };
	stamp.known = field_real(json, "hostTime", &stamp.time) &&
	              field_real(json, "hostMono", &stamp.mono);
	return stamp;
}

/* hostMono counts from a capture's start, so each record tells when that was. */
static double start_of(struct host_stamp stamp)
{
	return stamp.time - stamp.mono;
}

/* Two taps that write to one pipe or file: the earlier goes on, among the lines of the later. */
static bool is_interleaved(const struct integrity *self, struct host_stamp now)
{
	double own = fmin(fabs(start_of(now) - start_of(self->stamp)), MAX_CLOCK_SLIP_SECONDS);
	for (size_t i = 0; i < self->unfinished_count && i < MAX_UNFINISHED; i++)
		/* One that began at the very same time is a cut copy of this. */
		if (self->stamp.known && self->unfinished[i].began != self->began &&
		    fabs(start_of(now) - self->unfinished[i].start) < own)
			return true;
	return false;
}

/*
 * One stretch of loss can take a capture's `end` and the next one's first line. The next then shows
 * by another start. A step of the wall clock does that too, but neither sets hostMono back nor
 * comes with damage.
 */
static bool is_next_capture(struct host_stamp last, struct host_stamp now)
{
	return last.known && now.time != last.time &&
	       fabs(start_of(now) - start_of(last)) > MAX_CLOCK_SLIP_SECONDS &&
	       (now.mono < last.mono || now.damaged > last.damaged);
}

/* Returns whether the record may be used. */
static bool check_stamp(struct integrity *self, const struct record *record)
{
	struct host_stamp now = stamp_of(self, record->json);
	if (!now.known)
		return true;
	if (is_interleaved(self, now)) {
		integrity_damage(self, "this is of an earlier capture; give each tap its own file",
		                 record->text, record->size);
		return false;
	}
	if (is_next_capture(self->stamp, now)) {
		complain(STATUS_INPUT, "this is of another capture, whose first line is lost");
		give_capture(self);
	}
	self->stamp = now;
	return true;
}

void integrity_record(struct integrity *self, const struct record *record)
{
	const char *flag = NULL;
	if (self->may_reconnect && self->owes_end && record->type != RECORD_CAPTURE &&
	    (record_is_input(record->type) || record->type == RECORD_END) &&
	    !check_stamp(self, record))
		return;
	if (record->type == RECORD_WINDOW || record->type == RECORD_END)
		close_last_gap(self);
	if (record->type == RECORD_CAPTURE) {
		if (self->owes_end && self->stamp.known)
			self->unfinished[self->unfinished_count++ % MAX_UNFINISHED] =
				(struct unfinished){ self->began, start_of(self->stamp) };
		/* `cat` has put this capture after one that was cut inside its first line. */
		self->owes_end |= self->ends_damaged;
		note_capture(self, record->json);
		self->stamp = stamp_of(self, record->json);
		self->began = self->stamp.time;
	} else if (record->type == RECORD_END) {
		flag = note_end(self, record->json);
	} else if (record->type == RECORD_RAW && !self->decoder && !self->told_raw) {
		complain(STATUS_INPUT, "these are raw records; pipe them through kdt-decode first");
		self->told_raw = true;
	}
	tell_damage(self);
	self->ends_damaged = self->in_damage = self->quiet = false;
	if (flag && !field_true(record->json, flag)) {
		json_object_set_new(record->json, flag, json_true());
		give(self, json_incref(record->json));
	} else {
		self->sink.record(self->sink.context, record);
	}
}

void integrity_damage(struct integrity *self, const char *why, const char *text, size_t size)
{
	tell_damage(self);
	/* A NUL stands for a zstd frame that is lost. */
	self->may_be_cut =
		!self->in_damage && !self->quiet && size && (*text == '{' || *text == '\0');
	bool told = !self->quiet && ++self->damaged <= MAX_MESSAGES;
	if (told) {
		snprintf(self->message, sizeof self->message, "%s; skipped%s%.*s%s", why,
		         size ? ": " : "", size < SHOWN_BYTES ? (int)size : SHOWN_BYTES, text,
		         size > SHOWN_BYTES ? "..." : "");
		self->message_place = status_place;
		if (!self->may_be_cut || !(self->owes_end || *text == '\0'))
			tell_damage(self);
	} else if (!self->quiet && self->damaged == MAX_MESSAGES + 1)
		complain(STATUS_DONE, "more lines are damaged; they are skipped with no message");
	if (told || !self->in_damage)
		give(self, record_damage(why, text, size));
	/* Whatever is left of it, the line may have swallowed records of the trace. */
	self->ends_damaged = self->in_damage = self->lost_event = true;
	if (self->had_capture && size >= strlen(CAPTURE_START) &&
	    memcmp(text, CAPTURE_START, strlen(CAPTURE_START)) == 0)
		give_capture(self);
}

void integrity_bad_event(struct integrity *self, json_t *json, const char *field)
{
	char why[64];
	snprintf(why, sizeof why, "this kdebug record has no valid `%s`", field);
	complain(STATUS_INPUT, "%s; see kdt(5)", why);
	give(self, record_add(record_rejected(source_name(SOURCE_KDEBUG), why, json_incref(json)),
	                      "{sb}", "damaged", true));
	self->lost_event = true;
}

void integrity_close_capture(struct integrity *self, bool interrupted)
{
	if (interrupted || self->owes_end || self->may_reconnect || self->ends_damaged)
		give_end(self, interrupted);
	self->ends_damaged = false;
}

void integrity_finish(struct integrity *self)
{
	tell_damage(self);
	if (self->damaged > self->cut_lines)
		status_raise(STATUS_INPUT);
}

static uint64_t hash_of_id(const json_t *record)
{
	const char *id = field_text(record, "captureId");
	return id ? hash_bytes(HASH_START, id, strlen(id)) : 0;
}

/* Results that were stored with no -p have no `end` for a capture that finished. */
static bool is_of_later_capture(const struct trouble *trouble, const struct record *record)
{
	if (record->type != RECORD_LAUNCH && record->type != RECORD_METRIC)
		return false;
	json_auto_t *json = record_build(record);
	return hash_of_id(json) && hash_of_id(json) != trouble->capture &&
	       !field_true(json, "best");
}

static void note_bad_end(struct trouble *trouble, const struct record *end, const json_t *open)
{
	if (field_is(end->json, "reason", "error"))
		trouble->status = STATUS_DEVICE;
	else if (record_breaks_capture(end) && trouble->status == STATUS_DONE)
		trouble->status = STATUS_INPUT;
	trouble->owes_end = true;
	trouble->interrupted |= record_is_interruption(end);
	trouble->unreadable |= field_true(end->json, "unreadable");
	trouble->damaged_lines -= trouble->damaged_lines && field_true(end->json, "cutLine");
	trouble->capture = hash_of_id(json_object_get(end->json, "captureId") ? end->json : open);
}

bool trouble_note(struct trouble *trouble, const struct record *record, const json_t *open)
{
	bool pending = trouble->status || trouble->interrupted;
	if (record->type == RECORD_CAPTURE)
		trouble->finished_by_signal = false;
	if (record_breaks_capture(record) || record_is_interruption(record)) {
		note_bad_end(trouble, record, open);
		return true;
	}
	if (record->type == RECORD_END) {
		/* After a restart or a reconnection the same capture goes on. */
		trouble->finished_by_signal = field_is(record->json, "reason", "stopped");
		if (!trouble->finished_by_signal && !field_is(record->json, "reason", "done"))
			return false;
	} else if (!pending || !is_of_later_capture(trouble, record)) {
		trouble->damaged_lines += record_is_damage(record);
		return record->type == RECORD_REJECTED;
	}
	trouble->status = STATUS_DONE;
	trouble->interrupted = false;
	/* Ctrl-C reaches later stages too, and only this tells them that it cut nothing short. */
	bool needed = record->type == RECORD_END &&
	              (trouble->owes_end || (trouble->finished_by_signal && stop_requested()));
	trouble->owes_end &= !needed;
	return needed;
}

void trouble_finish(const struct trouble *trouble, bool signalled, struct outcome *outcome)
{
	status_raise(trouble->status);
	if (trouble->unreadable)
		status_raise(STATUS_INPUT);
	outcome->broken |= trouble->status || trouble->unreadable;
	outcome->damaged |= trouble->damaged_lines > 0;
	/* A pipe is read to its end after a signal, but its writer got the signal too. */
	outcome->stopped |= trouble->interrupted || (signalled && !trouble->finished_by_signal);
}
