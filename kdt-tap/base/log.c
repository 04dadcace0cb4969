#include "kdt-tap/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/schema/record.h"

#define VALUE_BYTES_PER_LINE 1024

static const char *const fault_names[] = {
#define ROW(symbol, name) name,
	FAULT_KINDS(ROW)
#undef ROW
};

static struct {
	bool verbose;
	void (*on_step)(const char *detail);
	const char *step;
	double began;
} logger = { .step = "" };

bool fault_set(struct fault *fault, enum fault_kind kind, const char *format, ...)
{
	struct fault next = { .kind = kind };
	va_list args;
	va_start(args, format);
	vsnprintf(next.message, sizeof next.message, format, args);
	va_end(args);
	*fault = next;
	return false;
}

bool fault_within(struct fault *fault, const char *where)
{
	return fault_set(fault, fault->kind, "%s: %s", where, fault->message);
}

bool fault_add(struct fault *fault, const char *format, ...)
{
	size_t size = strlen(fault->message);
	va_list args;
	va_start(args, format);
	vsnprintf(fault->message + size, sizeof fault->message - size, format, args);
	va_end(args);
	return false;
}

bool fault_timeout(struct fault *fault)
{
	return fault_set(fault, FAULT_TIMEOUT,
	                 "no answer in time; unlock the phone, replug it or restart it");
}

json_t *fault_json(const struct fault *fault)
{
	return json_pack("{ss so}", "kind", fault_names[fault->kind], "message",
	                 record_text(fault->message));
}

void fault_report(const struct fault *fault)
{
	if (fault->kind != FAULT_NONE && fault->kind != FAULT_STOPPED)
		complain(STATUS_DEVICE, "%s: %s", fault_names[fault->kind], fault->message);
}

void log_start(bool verbose, void (*on_step)(const char *detail))
{
	logger.verbose = verbose;
	logger.on_step = on_step;
	logger.began = monotonic_seconds();
}

void log_detail(const char *format, ...)
{
	if (!logger.verbose)
		return;
	char text[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	complain(STATUS_DONE, "[%8.3f] %s", monotonic_seconds() - logger.began, text);
}

void log_value(const json_t *value)
{
	AUTO_FREE struct buf text = { 0 };
	if (logger.verbose && value)
		record_format(&text, value);
	for (size_t done = 0, size; done < text.size; done += size) {
		size = text.size - done;
		if (size > VALUE_BYTES_PER_LINE)
			size = text_whole(text.data + done, VALUE_BYTES_PER_LINE);
		log_detail("   %.*s", (int)size, text.data + done);
	}
}

void log_step(const char *step)
{
	logger.step = step;
	log_detail("%s ...", step);
}

const char *log_current_step(void)
{
	return logger.step;
}

void log_passed(const char *format, ...)
{
	char text[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	log_detail("%s: %s", logger.step, text);
	if (logger.on_step)
		logger.on_step(text);
}
