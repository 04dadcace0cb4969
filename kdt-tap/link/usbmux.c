#include "kdt-tap/link/usbmux.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <usbmuxd.h>

#include "common/base/buf.h"
#include "kdt-tap/base/deadline.h"
#include "kdt-tap/link/message.h"

struct device_list {
	usbmuxd_device_info_t *devices;
	int count;
};

struct pair_record {
	char udid[64];
	char *bytes;
	uint32_t size;
};

static void ask(void *state)
{
	struct device_list *reply = state;
	reply->count = usbmuxd_get_device_list(&reply->devices);
}

static void forget(void *state)
{
	struct device_list *reply = state;
	if (reply->count >= 0)
		usbmuxd_device_list_free(&reply->devices);
}

/* libusbmuxd takes the default socket for a value that it cannot read: perhaps a wrong phone. */
static bool check_address(struct fault *fault)
{
	const char *text = getenv("USBMUXD_SOCKET_ADDRESS");
	struct address address;
	if (text == NULL || *text == '\0' || (strncmp(text, "UNIX:", 5) == 0 && text[5]) ||
	    address_parse(&address, text))
		return true;
	return fault_set(fault, FAULT_NO_USBMUXD,
	                 "USBMUXD_SOCKET_ADDRESS is %s; write it as UNIX:PATH or HOST:PORT", text);
}

/* A sockaddr, laid out as by BSD (a length, then a family) or as by Linux (a 16-bit family). */
static struct address network_address(const uint8_t *raw)
{
	enum {
		IPV4 = 2,
		IPV6_LINUX = 10,
		IPV6_BSD = 30
	};
	uint8_t family = raw[1] ? raw[1] : raw[0];
	struct sockaddr_in v4 = { .sin_family = AF_INET };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6 };
	memcpy(&v4.sin_addr, raw + 4, sizeof v4.sin_addr);
	memcpy(&v6.sin6_addr, raw + 8, sizeof v6.sin6_addr);
	memcpy(&v6.sin6_scope_id, raw + 24, sizeof v6.sin6_scope_id);
	if (family == IPV4)
		return address_of((struct sockaddr *)&v4, sizeof v4);
	if (family == IPV6_LINUX || family == IPV6_BSD)
		return address_of((struct sockaddr *)&v6, sizeof v6);
	return (struct address){ 0 };
}

static void add(struct attachments *list, const usbmuxd_device_info_t *device, const char *udid)
{
	struct attachment next = { 0 };
	memcpy(next.udid, device->udid, sizeof next.udid - 1);
	size_t i = 0;
	while (i < list->count && strcmp(list->at[i].udid, next.udid) != 0)
		i++;
	if (i == USBMUX_MAX_PHONES || (udid && strcasecmp(udid, next.udid) != 0))
		return;
	if (i == list->count)
		list->at[list->count++] = next;
	struct attachment *phone = &list->at[i];
	if (device->conn_type == CONNECTION_TYPE_USB) {
		phone->usb = true;
		phone->usb_id = device->handle;
	} else if (device->conn_type == CONNECTION_TYPE_NETWORK) {
		phone->network = true;
		phone->network_id = device->handle;
		phone->address = network_address((const uint8_t *)device->conn_data);
	}
}

bool usbmux_list(struct attachments *list, const char *udid, struct fault *fault)
{
	const char *address = getenv("USBMUXD_SOCKET_ADDRESS");
	struct device_list reply = { 0 };
	list->count = 0;
	if (!check_address(fault))
		return false;
	if (!blocking_call(ask, forget, &reply, sizeof reply, deadline_in(ANSWER_SECONDS), fault))
		return fault_within(fault, "usbmuxd");
	if (reply.count < 0)
		return fault_set(fault, FAULT_NO_USBMUXD,
		                 "usbmuxd gives no list of phones at %s; plug a phone in, or start "
		                 "it with `sudo systemctl restart usbmuxd`",
		                 address && *address ? address : "/var/run/usbmuxd");
	for (int i = 0; i < reply.count; i++)
		add(list, &reply.devices[i], udid);
	forget(&reply);
	return true;
}

bool usbmux_choose(const struct attachments *list, const char *udid, bool network,
                   struct attachment *chosen, struct fault *fault)
{
	struct buf names = { 0 };
	size_t count = 0;
	/* A Mac also lists every paired device that is near it on Wi-Fi. */
	bool by_usb = false;
	for (size_t i = 0; i < list->count; i++)
		by_usb |= !network && list->at[i].usb;
	for (size_t i = 0; i < list->count; i++) {
		if ((network && !list->at[i].network) || (by_usb && !list->at[i].usb))
			continue;
		*chosen = list->at[i];
		chosen->usb &= !network;
		buf_printf(&names, "%s%s", count++ ? ", " : "", chosen->udid);
	}
	if (count > 1)
		fault_set(fault, FAULT_SEVERAL_DEVICES,
		          "there are %zu phones: %s; choose one with -u", count, names.data);
	if (count == 0)
		fault_set(fault, FAULT_NO_DEVICE, "no phone%s%s is %s, and see `kdt-tap --list`",
		          udid ? " " : "", udid ? udid : "",
		          network ? "on Wi-Fi; on Linux that needs netmuxd, usbmuxd2 or --address "
		                    "HOST. Wake the phone"
		                  : "attached; plug it in, unlock it");
	buf_free(&names);
	return count == 1;
}

bool usbmux_has_dropped(const struct attachment *attachment)
{
	struct attachments list;
	struct fault fault;
	/* On Linux it exits when its last phone goes. */
	if (!usbmux_list(&list, attachment->udid, &fault))
		return fault.kind == FAULT_NO_USBMUXD;
	const struct attachment *now = list.at;
	return list.count == 0 ||
	       (attachment->usb ? !now->usb || now->usb_id != attachment->usb_id
	                        : !now->network || now->network_id != attachment->network_id);
}

static void read_record(void *state)
{
	struct pair_record *record = state;
	if (usbmuxd_read_pair_record(record->udid, &record->bytes, &record->size) < 0)
		record->size = 0;
}

static void forget_record(void *state)
{
	free(((struct pair_record *)state)->bytes);
}

plist_t usbmux_pair_record(const char *udid, struct fault *fault)
{
	struct pair_record read = { 0 };
	snprintf(read.udid, sizeof read.udid, "%s", udid);
	if (!check_address(fault))
		return NULL;
	if (!blocking_call(read_record, forget_record, &read, sizeof read,
	                   deadline_in(ANSWER_SECONDS), fault)) {
		fault_within(fault, "usbmuxd");
		return NULL;
	}
	plist_t record = message_parse(read.bytes, read.size);
	forget_record(&read);
	if (record == NULL)
		fault_set(fault, FAULT_NOT_PAIRED,
		          "the phone is not paired with this computer; " PAIR_ADVICE);
	return record;
}
