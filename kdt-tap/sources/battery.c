/* The battery's entry in the I/O Registry, polled through the diagnostics relay. */
#include <stdlib.h>

#include "common/base/bytes.h"
#include "kdt-tap/link/message.h"
#include "kdt-tap/source.h"

#define POWER_SOURCE "IOPMPowerSource"
#define PACK "AppleSmartBatteryPack" /* the newest systems have the temperature only here */
#define LENGTH_BYTES 4

/* The rest of the entry, with the battery's serial number, stays out of the capture. */
static const char *const keys[] = {
	"Voltage",
	"InstantAmperage",
	"Amperage",
	"Temperature",
	"CurrentCapacity",
	"MaxCapacity",
	"AppleRawCurrentCapacity",
	"AppleRawMaxCapacity",
	"ExternalConnected",
	"IsCharging",
	"UpdateTime",
};

static double period(const struct source *source)
{
	return source->options->poll_given ? source->options->poll_seconds : 1;
}

static void ask_registry(struct source *source, const char *entry_class)
{
	relay_send(source, message_new("Request", "IORegistry", "EntryClass", entry_class, NULL));
}

static void ask(struct source *source)
{
	source->owed_since = monotonic_seconds();
	ask_registry(source, POWER_SOURCE);
}

static void start(struct source *source)
{
	source->config =
		json_pack("{ss sf}", "EntryClass", POWER_SOURCE, "pollSeconds", period(source));
	ask(source);
}

static void copy_item(plist_t to, plist_t from, const char *key)
{
	plist_t value = plist_dict_get_item(from, key);
	plist_type type = plist_get_node_type(value);
	if (type == PLIST_UINT || type == PLIST_REAL || type == PLIST_BOOLEAN)
		plist_dict_set_item(to, key, plist_copy(value));
}

static void write_reading(struct source *source)
{
	char *bytes = NULL;
	uint32_t size = 0;
	plist_to_bin(source->held, &bytes, &size);
	plist_free(source->held);
	source->held = NULL;
	source->due = source->owed_since + period(source);
	relay_data(source, bytes, size);
	free(bytes);
}

/* A reading with no temperature is held while the pack is asked for one. */
static void take_entry(struct source *source, plist_t entry)
{
	bool is_power_source = plist_dict_get_item(entry, "UpdateTime") != NULL;
	if (source->held && !is_power_source) {
		copy_item(source->held, plist_dict_get_item(entry, "BatteryData"), "Temperature");
		write_reading(source);
		return;
	}
	plist_free(source->held);
	source->held = plist_new_dict();
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		copy_item(source->held, entry, keys[i]);
	if (is_power_source && !plist_dict_get_item(source->held, "Temperature"))
		ask_registry(source, PACK);
	else
		write_reading(source);
}

static size_t receive(struct source *source, const void *bytes, size_t size)
{
	uint64_t length = size < LENGTH_BYTES ? 0 : get_be(bytes, LENGTH_BYTES);
	if (length > MESSAGE_MAX_BYTES) {
		fault_set(&source->fault, FAULT_PROTOCOL, "the phone sent a reply of over 256 KiB");
		source_unavailable(source);
		return 0;
	}
	if (size < LENGTH_BYTES + length)
		return 0;
	plist_t reply = message_parse((const char *)bytes + LENGTH_BYTES, (size_t)length);
	/* Only a refusal of the very first question ends the source. */
	if (source->data_count || source->held || relay_accepted(source, reply, "Success"))
		take_entry(source, plist_dict_get_item(plist_dict_get_item(reply, "Diagnostics"),
		                                       "IORegistry"));
	plist_free(reply);
	return LENGTH_BYTES + (size_t)length;
}

static void stop(struct source *source)
{
	relay_send(source, message_new("Request", "Goodbye", NULL));
	source_stopped(source, NULL);
}

const struct source_kind source_BATTERY = {
	.service = "com.apple.mobile.diagnostics_relay",
	.optional = true,
	.start = start,
	.receive = receive,
	.timer = ask,
	.stop = stop,
};
