#include "common/schema/verdict.h"

#include "common/ndjson/field.h"

static const char *const names[VERDICT_UNKNOWN + 1] = {
	[VERDICT_PASS] = "pass",
	[VERDICT_INCONCLUSIVE] = "inconclusive",
	[VERDICT_REGRESSION] = "regression",
};

static const struct {
	const char *name, *words, *next;
} reasons[VERDICT_REASON_COUNT] = {
#define ROW(symbol, ...) [VERDICT_REASON_##symbol] = { __VA_ARGS__ },
	VERDICT_REASONS(ROW)
#undef ROW
};

const char *verdict_name(enum verdict verdict)
{
	return names[verdict];
}

const char *verdict_reason_name(enum verdict_reason reason)
{
	return reasons[reason].name;
}

const char *verdict_reason_words(enum verdict_reason reason)
{
	return reasons[reason].words;
}

const char *verdict_reason_next(enum verdict_reason reason)
{
	return reasons[reason].next;
}

bool verdict_is_worse(enum verdict verdict, enum verdict than)
{
	return verdict != than && (verdict == VERDICT_REGRESSION || than == VERDICT_PASS);
}

enum verdict verdict_of(const json_t *object)
{
	enum verdict verdict = VERDICT_PASS;
	while (verdict < VERDICT_UNKNOWN && !field_is(object, "verdict", names[verdict]))
		verdict++;
	return verdict;
}

enum verdict_reason verdict_reason_of(const json_t *object)
{
	enum verdict_reason reason = VERDICT_REASON_COUNT - 1;
	while (reason > VERDICT_REASON_NONE && !field_is(object, "reason", reasons[reason].name))
		reason--;
	return reason;
}

void verdict_tally_note(struct verdict_tally *tally, const struct record *record)
{
	const json_t *ruling =
		record->type == RECORD_SUMMARY ? json_object_get(record->json, "budget")
		: record->type == RECORD_BUDGET || record->type == RECORD_COMPARISON ||
				record->type == RECORD_TREND
			? record->json
			: NULL;
	uint64_t number = 1, count = 1; /* stored results have neither */
	tally->awaited += record->type == RECORD_GATE;
	if (!json_is_object(ruling))
		return;
	tally->counts[verdict_of(ruling)]++;
	field_u64(record->json, "verdictNumber", &number);
	field_u64(record->json, "verdictCount", &count);
	bool is_next = tally->number < tally->count
	                       ? number == tally->number + 1 && count == tally->count
	                       : number == 1;
	tally->has_hole |= !is_next;
	tally->awaited -= tally->awaited && number == 1;
	tally->number = number;
	tally->count = count;
}

bool verdict_tally_lost(const struct verdict_tally *tally)
{
	return tally->awaited || tally->has_hole || tally->number < tally->count;
}

enum status verdict_tally_status(const struct verdict_tally *tally)
{
	if (tally->counts[VERDICT_REGRESSION])
		return STATUS_NO;
	return tally->counts[VERDICT_INCONCLUSIVE] || tally->counts[VERDICT_UNKNOWN] ||
	                       verdict_tally_lost(tally)
	               ? STATUS_UNSURE
	               : STATUS_DONE;
}
