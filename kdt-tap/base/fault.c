#include "kdt-tap/base/fault.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/schema/record.h"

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

bool fault_timeout(struct fault *fault)
{
	return fault_set(fault, FAULT_TIMEOUT,
	                 "no answer in time; unlock the phone, replug it or restart it");
}

bool fault_locked(struct fault *fault, const char *said)
{
	return fault_set(fault, FAULT_LOCKED, "the phone is locked (%s); unlock it and try again",
	                 said);
}

bool fault_developer_mode(struct fault *fault)
{
	return fault_set(fault, FAULT_DEVELOPER_MODE,
	                 "Developer Mode is off; turn it on in Settings > Privacy & Security > "
	                 "Developer Mode (`idevicedevmodectl reveal` shows a hidden switch)");
}

bool fault_within(struct fault *fault, const char *where)
{
	return fault_set(fault, fault->kind, "%s: %s", where, fault->message);
}

static const char *const names[] = {
#define ROW(symbol, name) name,
	FAULT_KINDS(ROW)
#undef ROW
};

json_t *fault_json(const struct fault *fault)
{
	return json_pack("{ss so}", "kind", names[fault->kind], "message",
	                 record_text(fault->message));
}

void fault_report(const struct fault *fault)
{
	if (fault->kind != FAULT_NONE && fault->kind != FAULT_STOPPED)
		complain(STATUS_DEVICE, "%s: %s", names[fault->kind], fault->message);
}
