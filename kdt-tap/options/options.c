#include "kdt-tap/options/options.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/link/http.h"

#define SOURCE_WORD(symbol, name, ...) " " name
#define PRESETS "minimal, light, deep, heavy, profile or runtime"

enum {
	LABEL = CLI_LONG,
	POLL,
	MARKS,
	LIST,
	APPS,
	CHECK,
	LAUNCH, /* from here to STAY, they need --launch */
	LINGER,
	WARMUP,
	COOLDOWN,
	LAUNCH_TIMEOUT,
	SUSPENDED,
	UNTIL,
	STAY,
	PRESET,
	INTERVAL,
	CLASSES,
	BUFFER,
	CONFIG,
	RECONNECT,
	RECONNECT_FOR,
	UNTIL_EOF,
	STACKS,
	NETWORK,
	RSD,
	TUNNELD,
	TEE,
	IMAGE,
	SIGN_URL,
	ADDRESS,
	PAIR_RECORD,
	COLD,
	SETTLE,
};

static const struct cli_option table[] = {
	{ 's', "source", "SOURCE,...", "any of" SOURCES(SOURCE_WORD) " (kdebug)" },
	{ 'a', "app", "APP", "follow this app, by its bundle id or name, through its restarts" },
	{ 'd', "duration", "SECONDS", "stop after this long" },
	{ LABEL, "label", "KEY=VALUE", "add a label to the capture; may repeat" },
	{ POLL, "poll", "SECONDS", "how often to ask for processes and their traffic (0.5)" },
	{ MARKS, "marks", "FILE", "make a mark of each line of this FIFO; - is stdin" },
	{ UNTIL_EOF, "until-eof", NULL, "finish when those marks end" },
	{ LIST, "list", NULL, "list the phones" },
	{ APPS, "apps", NULL, "list the installed apps" },
	{ CHECK, "check", NULL, "try each step and source, and say how to mend what fails" },
	{ 'v', "verbose", NULL, "log each step and message on stderr" },
	{ LAUNCH, "launch", "APP", "end this app, launch it and record the launch; may repeat" },
	{ 'n', "runs", "RUNS", "how many launches of each app (1)" },
	{ WARMUP, "warmup", "N", "launches before those, marked as warm-ups (0)" },
	{ COOLDOWN, "cooldown", "SECONDS", "the pause before each launch (2)" },
	{ LINGER, "linger", "SECONDS", "how long the app must outlive its first frame (1)" },
	{ LAUNCH_TIMEOUT, "launch-timeout", "SECONDS", "how long a launch is waited for (15)" },
	{ SUSPENDED, "suspended", NULL, "launch held, then resume; for debuggable apps" },
	{ UNTIL, "until", "NAME", "after the first frame, wait for the mark of this name" },
	{ STAY, "stay", "SECONDS", "go on recording after the last launch (0)" },
	{ PRESET, "preset", "NAME", PRESETS " (light)" },
	{ STACKS, "stacks", NULL, "add timer samples of the app to the preset runtime" },
	{ INTERVAL, "interval", "MS", "the time between timer samples (1; 10 with --stacks)" },
	{ CLASSES, "classes", "LIST|all", "kdebug classes and subclasses, like 0x1f,0x2b87" },
	{ BUFFER, "buffer", "SIZE", "the phone's trace buffer, like 64M" },
	{ CONFIG, "config", "FILE", "the whole kdebug configuration, as JSON" },
	{ 'u', "udid", "UDID", "the phone, if there are several" },
	{ RECONNECT, "reconnect", NULL, "after a break, wait for the same phone and go on" },
	{ RECONNECT_FOR, "reconnect-for", "SECONDS", "the same, for a break of up to this long" },
	{ NETWORK, "network", NULL, "use Wi-Fi even if the phone is on USB too" },
	{ RSD, "rsd", "HOST:PORT", "use this outside tunnel; HOST PORT works too" },
	{ TUNNELD, "tunneld", "HOST:PORT", "ask this tunnel daemon for a tunnel" },
	{ ADDRESS, "address", "HOST", "reach a paired phone over Wi-Fi at this address" },
	{ PAIR_RECORD, "pair-record", "FILE", "that phone's pair record, if there is no usbmuxd" },
	{ IMAGE, "image", "DIR", "mount the developer image from here whenever it is lacking" },
	{ SIGN_URL, "sign-url", "URL", "ask this server, not Apple's, to sign that image" },
	{ COLD, "cold", NULL, "restart the phone before each run" },
	{ SETTLE, "settle", "SECONDS", "the pause after each restart (60)" },
	{ 'o', "output", "FILE", "add the capture to FILE, not stdout; .zst is compressed" },
	{ TEE, "tee", "FILE", "the same, and to stdout too" },
	{ 0 },
};

/* `optarg`, if it is 1 to 255 bytes of UTF-8. `what` is its name in the message. */
static const char *argument_name(const char *what)
{
	json_t *valid = json_string(optarg);
	if (valid == NULL || *optarg == '\0' || strlen(optarg) > 255)
		cli_wrong("\"%s\" is no %s", optarg, what);
	json_decref(valid);
	return optarg;
}

/* Gives each item of `optarg`, a list with commas, to `add`. */
static void argument_items(void (*add)(void *context, const char *item), void *context)
{
	char *copy = xstrdup(optarg), *rest = copy;
	for (const char *item; (item = strsep(&rest, ","));)
		add(context, item);
	free(copy);
}

/* pymobiledevice3 prints the address and the port as two words. */
static void read_address(struct address *address, const char *option, int argc, char *argv[])
{
	char joined[sizeof address->host + 16];
	if (address_parse(address, optarg))
		return;
	snprintf(joined, sizeof joined, optarg[0] == '[' ? "%s:%s" : "[%s]:%s", optarg,
	         optind < argc ? argv[optind] : "");
	if (!address_parse(address, joined))
		cli_wrong("%s %s: give HOST:PORT, [IPV6]:PORT or HOST PORT", option, optarg);
	optind++;
}

static struct address read_host(void)
{
	struct address address = { 0 };
	const char *host = argument_name("address"), *colon = strchr(host, ':');
	size_t size = strlen(host), brackets = size > 2 && host[0] == '[' && host[size - 1] == ']';
	if (!brackets && (host[0] == '[' || (colon && colon == strrchr(host, ':'))))
		cli_wrong("--address %s: give a name or an IP address, with no port", host);
	memcpy(address.host, host + brackets, size - 2 * brackets);
	return address;
}

static plist_t read_pair_record(void)
{
	static const char *const keys[] = { "RootCertificate", "RootPrivateKey",
		                            "DeviceCertificate" };
	struct buf bytes = { 0 };
	if (!file_read(&bytes, optarg, MESSAGE_MAX_BYTES))
		cli_wrong("--pair-record %s: %s", optarg, strerror(errno));
	plist_t record = message_parse(bytes.data, bytes.size);
	buf_free(&bytes);
	const char *lacking = message_text(record, "HostID") ? NULL : "HostID";
	for (size_t i = 0; i < COUNT_OF(keys) && !lacking; i++)
		lacking = message_data(record, keys[i]).data ? NULL : keys[i];
	if (lacking)
		cli_wrong("--pair-record %s: it has no %s; give a pair record, such as "
		          "/var/lib/lockdown/UDID.plist",
		          optarg, lacking);
	return record;
}

/* Now, and not on the night that the phone restarts. */
static const char *read_folder(void)
{
	struct stat status;
	if (stat(optarg, &status) != 0)
		cli_wrong("--image %s: %s", optarg, strerror(errno));
	if (!S_ISDIR(status.st_mode))
		cli_wrong("--image %s: give the folder that holds the image", optarg);
	return optarg;
}

static void read_archive(struct lab_options *options, bool tee)
{
	if (options->archive)
		cli_wrong("give only one of -o and --tee, once");
	if (optarg[0] == '\0' || (tee && strcmp(optarg, "-") == 0))
		cli_wrong("%s needs the name of a file", tee ? "--tee" : "-o");
	options->archive = strcmp(optarg, "-") == 0 ? NULL : optarg;
	static const char *const packers[] = { ".gz",  ".tgz", ".bz2", ".xz", ".lzma",
		                               ".lz4", ".br",  ".zip", ".7z" };
	const char *suffix = strrchr(optarg, '.');
	for (size_t i = 0; suffix && i < COUNT_OF(packers); i++)
		if (strcasecmp(suffix, packers[i]) == 0)
			cli_wrong("%s: an archive is compressed only by zstd; end its name in .zst",
			          optarg);
	options->to_stdout = tee || options->archive == NULL;
}

/* Checks them against each other, and against the task: a capture, and one with --launch. */
static void lab_options_check(const struct lab_options *options, bool captures, bool launches)
{
	const struct route *route = &options->route;
	if (route->rsd.host[0] && route->tunneld.host[0])
		cli_wrong("give only one of --rsd and --tunneld");
	if (options->cold && !(captures && launches))
		cli_wrong("--cold needs --launch BUNDLE, and does not go with --check");
	if (options->cold && route->rsd.host[0])
		cli_wrong("--cold does not go with --rsd, whose tunnel ends at a restart; use "
		          "--tunneld");
	if (!isnan(options->settle) && !options->cold)
		cli_wrong("--settle needs --cold");
	if (route->address.host[0] && route->rsd.host[0])
		cli_wrong("give only one of --address and --rsd");
	if (route->pair_record && !route->address.host[0])
		cli_wrong("--pair-record needs --address HOST");
	if (route->sign_url && !route->image_folder)
		cli_wrong("--sign-url needs --image DIR");
	if (options->archive && !captures)
		cli_wrong("-o and --tee hold a capture, and go with none of --list, --apps and "
		          "--check");
}

static void add_app(struct options *options, const char *app)
{
	options->launch = true;
	for (unsigned i = 0; i < options->app_count; i++)
		if (strcmp(options->apps[i], app) == 0)
			return;
	if (options->app_count == OPTIONS_MAX_APPS)
		cli_wrong("--launch takes at most %d apps", OPTIONS_MAX_APPS);
	options->apps[options->app_count++] = app;
}

/* `given` is one of the options of launches, or NULL if there was none. */
static void launch_options_complete(struct options *options, const struct cli_option *given)
{
	if (given == NULL)
		return;
	if (!options->launch)
		cli_wrong("%s%s needs --launch APP", given->key == 'n' ? "-n" : "--",
		          given->key == 'n' ? "" : given->name);
	if (options->task == TASK_LIST || options->task == TASK_APPS)
		cli_wrong("--launch goes with neither --list nor --apps");
	if (options->task == TASK_CHECK && options->app_count > 1)
		cli_wrong("--check launches only one app");
	if (!options_want(options, SOURCE_KDEBUG))
		cli_wrong("--launch needs the source kdebug; add it to -s");
	options->plan.app_count = options->app_count;
	if (isnan(options->plan.linger))
		options->plan.linger = fmin(1, options->plan.cooldown);
	options->trace.launches = true;
	if (options->until && strncmp(options->until, "signpost-", strlen("signpost-")) == 0)
		options->trace.signposts = true;
	else if (options->until)
		options->sources |= 1u << SOURCE_LOG;
}

enum {
	MAX_CONFIG_BYTES = 8192, /* as compact JSON, so that it fits one DTX fragment */
	MAX_CONFIG_FILE_BYTES = 1024 * 1024,
	MAX_CLASSES = 256,
	MAX_RUNS = 1000000,
	NS_PER_MS = 1000000,
};

static void add_class(void *context, const char *text)
{
	struct trace_choice *trace = context;
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	uint64_t number = PRESET_ALL_CLASSES;
	if (strcmp(text, "all") != 0 &&
	    (!parse_u64(text + (hex ? 2 : 0), hex ? 16 : 10, &number) || number > UINT32_MAX))
		cli_wrong(
			"--classes: \"%s\" is not all, a class like 0x1f or a subclass like 0x2b87",
			text);
	if (trace->classes == NULL)
		trace->classes = json_array();
	if (json_array_size(trace->classes) == MAX_CLASSES)
		cli_wrong("--classes takes at most %d items", MAX_CLASSES);
	json_array_append_new(trace->classes, json_integer(preset_filter((uint32_t)number)));
}

static json_int_t read_size(void)
{
	char *unit;
	double size = strtod(optarg, &unit);
	const char *units = "kKmMgG", *found = *unit ? strchr(units, *unit) : NULL;
	if (found) {
		size = ldexp(size, 10 * (int)((found - units) / 2 + 1));
		unit += strcmp(unit + 1, "iB") == 0 ? 3 : strcmp(unit + 1, "B") == 0 ? 2 : 1;
	}
	if (*unit || !(size >= 1 && size <= 0x1p34))
		cli_wrong("--buffer %s: give a size in bytes up to 16G, like 65536 or 64M", optarg);
	return (json_int_t)size;
}

static json_t *read_config(void)
{
	json_error_t error;
	struct buf text = { 0 };
	if (!file_read(&text, optarg, MAX_CONFIG_FILE_BYTES))
		cli_wrong("--config %s: %s", optarg, strerror(errno));
	json_t *config = json_loadb(text.data, text.size, 0, &error);
	buf_free(&text);
	if (config == NULL)
		cli_wrong("%s:%d: %s", optarg, error.line, error.text);
	if (!json_is_object(config) || json_dumpb(config, NULL, 0, JSON_COMPACT) > MAX_CONFIG_BYTES)
		cli_wrong("%s: give one JSON object of at most %d bytes", optarg, MAX_CONFIG_BYTES);
	return config;
}

/* Checks them against the other options, and chooses the default preset. */
static void trace_options_complete(struct options *options)
{
	struct trace_choice *trace = &options->trace;
	if (trace->stacks && trace->preset == NULL)
		trace->preset = "runtime";
	if (trace->stacks && (trace->config || strcmp(trace->preset, "runtime") != 0 ||
	                      options->app_count == 0 || !options_want(options, SOURCE_KDEBUG)))
		cli_wrong("--stacks needs an app, the source kdebug and the preset runtime");
	if (trace->config && (trace->preset || trace->classes))
		cli_wrong("--config goes with neither --preset nor --classes");
	if ((trace->config || trace->preset || trace->classes || trace->buffer_bytes) &&
	    !options_want(options, SOURCE_KDEBUG))
		cli_wrong("--preset, --classes, --buffer and --config need the source kdebug");
	if (trace->interval_ns && !trace->stacks && !preset_has_timer(trace->preset))
		cli_wrong("--interval needs --preset profile or --stacks");
	if (trace->interval_ns == 0)
		trace->interval_ns = trace->stacks ? 10 * NS_PER_MS : NS_PER_MS;
	if (!trace->config && !trace->preset && (options->launch || !trace->classes))
		trace->preset = "light";
}

static void add_source(void *context, const char *name)
{
	struct options *options = context;
	enum source_id id = source_named(name);
	if (id == SOURCE_UNKNOWN)
		cli_wrong("there is no source \"%s\"", name);
	options->sources |= 1u << id;
}

static void add_label(json_t *labels)
{
	const char *equals = strchr(optarg, '=');
	if (equals == NULL || equals == optarg)
		cli_wrong("--label %s: give KEY=VALUE", optarg);
	char *key = xstrdup(optarg);
	key[equals - optarg] = '\0';
	json_object_set_new_nocheck(labels, key, record_text(equals + 1));
	free(key);
}

static void set_task(struct options *options, enum task task)
{
	if (options->task != TASK_CAPTURE && options->task != task)
		cli_wrong("give only one of --list, --apps and --check");
	options->task = task;
}

static void take_option(struct options *options, int key, int argc, char *argv[])
{
	struct route *route = &options->lab.route;
	struct trace_choice *trace = &options->trace;
	switch (key) {
	case LAUNCH:
		add_app(options, argument_name("bundle id"));
		break;
	case 'n':
		options->plan.runs = (unsigned)cli_integer(1, MAX_RUNS);
		break;
	case WARMUP:
		options->plan.warmups = (unsigned)cli_integer(0, MAX_RUNS);
		break;
	case COOLDOWN:
		options->plan.cooldown = cli_real(0, 86400);
		break;
	case LINGER:
		options->plan.linger = cli_real(0, 86400);
		break;
	case LAUNCH_TIMEOUT:
		options->plan.timeout = cli_real(0.001, 86400);
		break;
	case SUSPENDED:
		options->suspended = true;
		break;
	case UNTIL:
		options->until = argument_name("name of a mark");
		break;
	case STAY:
		options->stay = cli_real(0, 1e9);
		break;
	case PRESET:
		if (!preset_exists(optarg))
			cli_wrong("--preset %s: give " PRESETS, optarg);
		trace->preset = optarg;
		break;
	case STACKS:
		trace->stacks = true;
		break;
	case INTERVAL:
		/* The kernel samples no faster. */
		trace->interval_ns = llround(cli_real(0.05, 1000) * NS_PER_MS);
		break;
	case CLASSES:
		argument_items(add_class, trace);
		break;
	case BUFFER:
		trace->buffer_bytes = read_size();
		break;
	case CONFIG:
		json_decref(trace->config);
		trace->config = read_config();
		break;
	case 'u':
		route->udid = argument_name("UDID");
		break;
	case RECONNECT:
		options->lab.patience = INFINITY;
		break;
	case RECONNECT_FOR: {
		double seconds = cli_real(0, 86400);
		options->lab.patience = isinf(options->lab.patience) ? INFINITY : seconds;
		break;
	}
	case NETWORK:
		route->network = true;
		break;
	case RSD:
		read_address(&route->rsd, "--rsd", argc, argv);
		break;
	case TUNNELD:
		read_address(&route->tunneld, "--tunneld", argc, argv);
		break;
	case ADDRESS:
		route->address = read_host();
		break;
	case PAIR_RECORD:
		plist_free(route->pair_record);
		route->pair_record = read_pair_record();
		break;
	case IMAGE:
		route->image_folder = read_folder();
		break;
	case SIGN_URL:
		if (!http_url_valid(optarg))
			cli_wrong("--sign-url %s: give http://HOST[:PORT][/PATH]", optarg);
		route->sign_url = optarg;
		break;
	case COLD:
		options->lab.cold = true;
		break;
	case SETTLE:
		options->lab.settle = cli_real(0, 86400);
		break;
	case 'o':
	case TEE:
		read_archive(&options->lab, key == TEE);
		break;
	case 's':
		argument_items(add_source, options);
		break;
	case 'a':
		options->followed = argument_name("bundle id");
		break;
	case 'd':
		options->duration = cli_real(0.001, 1e9);
		break;
	case LABEL:
		add_label(options->labels);
		break;
	case POLL:
		options->poll_seconds = cli_real(0.001, 86400);
		options->poll_given = true;
		break;
	case MARKS:
		options->marks = optarg;
		break;
	case UNTIL_EOF:
		options->until_eof = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case LIST:
	case APPS:
	case CHECK:
		set_task(options, key == LIST ? TASK_LIST : key == APPS ? TASK_APPS : TASK_CHECK);
		break;
	}
}

/* It is not opened yet: a FIFO's waiting writer would lose its line to a mere check. */
static void check_marks(const char *path)
{
	struct stat file;
	bool is_stdin = strcmp(path, "-") == 0;
	if (!is_stdin && access(path, R_OK) != 0)
		cli_wrong("--marks %s: %s; `mkfifo` makes a FIFO", path, strerror(errno));
	if ((is_stdin ? fstat(STDIN_FILENO, &file) : stat(path, &file)) == 0 &&
	    S_ISDIR(file.st_mode))
		cli_wrong("--marks %s: that is a folder", path);
}

static void complete_apps(struct options *options)
{
	const char *followed = options->followed;
	if (followed && options->launch &&
	    (options->app_count > 1 || strcmp(followed, options->apps[0]) != 0))
		cli_wrong("-a and --launch name different apps, or one app in two ways");
	if (followed && !options->launch)
		options->apps[options->app_count++] = followed;
	bool needs_pid = options_want(options, SOURCE_PROCESS_NET);
	if (needs_pid && options->app_count == 0 && options->task == TASK_CAPTURE)
		cli_wrong("the source process-net needs an app: add -a BUNDLE");
	/* A launch tells its pid, and polls would only disturb it. */
	options->follows_app = options->app_count &&
	                       (followed || needs_pid || options_want(options, SOURCE_SYSMON));
}

static void complete(struct options *options, const struct cli_option *of_launch)
{
	bool captures = options->task == TASK_CAPTURE;
	if (options->sources == 0 && options->task == TASK_CHECK) {
		options->sources = (1u << SOURCE_COUNT) - 1;
		options->all_sources = true;
	} else if (options->sources == 0) {
		options->sources = 1u << SOURCE_KDEBUG;
	}
	launch_options_complete(options, of_launch);
	complete_apps(options);
	trace_options_complete(options);
	lab_options_check(&options->lab, captures, options->launch);
	if (!captures && (options->marks || options->stay > 0))
		cli_wrong("--marks and --stay go with none of --list, --apps and --check");
	if (options->until_eof && (!options->marks || options->launch))
		cli_wrong("--until-eof needs --marks, and does not go with --launch");
	if (options->marks)
		check_marks(options->marks);
	options->shows_progress = captures && isatty(STDERR_FILENO);
}

void options_parse(struct options *options, int argc, char *argv[])
{
	static const struct cli cli = {
		.options = table,
		.program = "kdt-tap",
		.usage = "[OPTION...] [--launch APP | --list | --apps | --check]",
		.summary = "Write what an iPhone's Instruments services send, as a capture "
			   "for "
			   "kdt-decode.",
	};
	const struct cli_option *of_launch = NULL;
	*options = (struct options){
		.lab = { .settle = NAN, .to_stdout = true },
		.duration = INFINITY,
		.poll_seconds = 0.5,

		.labels = json_object(),
		.marks_fd = -1,
		.plan = { .runs = 1, .app_count = 1, .cooldown = 2, .timeout = 15, .linger = NAN }
	};
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		take_option(options, key, argc, argv);
		for (const struct cli_option *row = table; row->key; row++)
			if (row->key == key && (key == 'n' || (key >= LAUNCH && key <= STAY)))
				of_launch = row;
	}
	if (optind < argc)
		cli_wrong("unexpected argument %s", argv[optind]);
	complete(options, of_launch);
	cli_options_done();
	/* A FIFO is opened at once, so that neither side waits for the other. */
	if (options->marks && strcmp(options->marks, "-") == 0)
		options->marks_fd = STDIN_FILENO;
	else if (options->marks &&
	         (options->marks_fd = open(options->marks, O_RDONLY | O_NONBLOCK)) < 0)
		cli_wrong("--marks %s: %s", options->marks, strerror(errno));
}

json_t *options_asked(const struct options *options)
{
	const struct plan *plan = options->launch ? &options->plan : NULL;
	return json_pack("{so? so? so?}", "runs", plan ? json_integer(plan->runs) : NULL, "warmups",
	                 plan ? json_integer(plan->warmups) : NULL, "seconds",
	                 isinf(options->duration) ? NULL : json_real(options->duration));
}

json_t *options_apps(const struct options *options)
{
	json_t *apps = json_array();
	for (unsigned i = 0; i < options->app_count; i++)
		json_array_append_new(apps, json_string(options->apps[i]));
	return apps;
}

void options_free(struct options *options)
{
	plist_free(options->lab.route.pair_record);
	json_decref(options->labels);
	json_decref(options->trace.classes);
	json_decref(options->trace.config);
}
