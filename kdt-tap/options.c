#include "kdt-tap/options.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/cli/cli.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/link/http.h"

#define SOURCE_WORD(symbol, name, ...) " " name
#define PRESETS "minimal, light, deep, heavy, profile or runtime"

enum {
	MAX_CONFIG_BYTES = 8192, /* as compact JSON, so that it fits one DTX fragment */
	MAX_CONFIG_FILE_BYTES = 1024 * 1024,
	MAX_CLASSES = 256,
	MAX_RUNS = 1000000,
	DAY = 86400,
};

/* A NAN was not given, and has a default that complete() chooses. */
static struct options options = {
	.to_stdout = true,
	.duration = INFINITY,
	.poll_seconds = NAN,
	.marks_fd = -1,
	.plan = { .runs = 1, .app_count = 1, .cooldown = 2, .timeout = 15, .linger = NAN },
	.settle = NAN,
};

/* What only the parser needs. */
static struct {
	char **argv;
	const char *followed, *marks;
	bool reconnect;
	const struct cli_option *of_launch; /* the last option that needs --launch */
} given;

/* `optarg`, if it is 1 to 255 bytes of UTF-8. `what` is its name in the message. */
static const char *checked_name(const char *what)
{
	json_auto_t *valid = json_string(optarg);
	if (valid == NULL || *optarg == '\0' || strlen(optarg) > 255)
		cli_wrong("\"%s\" is no %s", optarg, what);
	return optarg;
}

/* Gives each item of `optarg`, a list with commas, to `add`. */
static void read_items(void (*add)(const char *item))
{
	char *copy = xstrdup(optarg), *rest = copy;
	for (const char *item; (item = strsep(&rest, ","));)
		add(item);
	free(copy);
}

static void add_source(const char *name)
{
	enum source_id id = source_named(name);
	if (id == SOURCE_UNKNOWN)
		cli_wrong("there is no source \"%s\"", name);
	options.sources |= 1u << id;
}

static void add_class(const char *text)
{
	bool hex = strncasecmp(text, "0x", 2) == 0;
	uint64_t number = UINT32_MAX; /* all */
	if (strcmp(text, "all") != 0 &&
	    (!parse_u64(text + (hex ? 2 : 0), hex ? 16 : 10, &number) || number > UINT32_MAX))
		cli_wrong("--classes: \"%s\" is not all, a class like 0x1f or a subclass like "
		          "0x2b87",
		          text);
	if (options.trace.classes == NULL)
		options.trace.classes = json_array();
	if (json_array_size(options.trace.classes) == MAX_CLASSES)
		cli_wrong("--classes takes at most %d items", MAX_CLASSES);
	json_array_append_new(options.trace.classes, json_integer(preset_filter((uint32_t)number)));
}

static void read_label(void)
{
	size_t size = strcspn(optarg, "=");
	if (size == 0 || optarg[size] == '\0')
		cli_wrong("--label %s: give KEY=VALUE", optarg);
	char *key = xprintf("%.*s", (int)size, optarg);
	json_object_set_new_nocheck(options.labels, key, record_text(optarg + size + 1));
	free(key);
}

static void read_launch(void)
{
	const char *name = checked_name("bundle id");
	json_t *app;
	size_t i;
	options.launch = true;
	json_array_foreach(options.apps, i, app)
		if (strcmp(json_string_value(app), name) == 0)
			return;
	if (i == OPTIONS_MAX_APPS)
		cli_wrong("--launch takes at most %d apps", OPTIONS_MAX_APPS);
	json_array_append_new(options.apps, json_string(name));
}

static void read_preset(void)
{
	options.trace.preset = preset_named(optarg);
	if (options.trace.preset == NULL)
		cli_wrong("--preset %s: give " PRESETS, optarg);
}

static void read_buffer(void)
{
	char *unit;
	double size = strtod(optarg, &unit);
	const char *units = "kKmMgG", *found = *unit ? strchr(units, *unit++) : "";
	if (found && *found)
		size = ldexp(size, 10 * (int)((found - units) / 2 + 1));
	if (!found || (*unit && strcmp(unit, "B") != 0 && strcmp(unit, "iB") != 0) ||
	    !(size >= 1 && size <= 0x1p34))
		cli_wrong("--buffer %s: give a size in bytes up to 16G, like 65536 or 64M", optarg);
	options.trace.buffer_bytes = (json_int_t)size;
}

static void read_config(void)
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
	json_decref(options.trace.config);
	options.trace.config = config;
}

/* pymobiledevice3 prints the address and the port as two words. */
static void read_address(struct address *address, const char *option)
{
	if (address_parse(address, optarg))
		return;
	const char *port = given.argv[optind++];
	char *joined = xprintf(optarg[0] == '[' ? "%s:%s" : "[%s]:%s", optarg, port ? port : "");
	if (!address_parse(address, joined))
		cli_wrong("--%s %s: give HOST:PORT, [IPV6]:PORT or HOST PORT", option, optarg);
	free(joined);
}

static void read_host(void)
{
	const char *host = checked_name("address"), *colon = strchr(host, ':');
	size_t size = strlen(host), brackets = size > 2 && host[0] == '[' && host[size - 1] == ']';
	if (!brackets && (host[0] == '[' || (colon && colon == strrchr(host, ':'))))
		cli_wrong("--address %s: give a name or an IP address, with no port", host);
	options.route.address = (struct address){ 0 };
	memcpy(options.route.address.host, host + brackets, size - 2 * brackets);
}

static void read_pair_record(void)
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
	plist_free(options.route.pair_record);
	options.route.pair_record = record;
}

/* It is checked now, since it may first be needed hours later. */
static void read_image(void)
{
	struct stat status;
	if (stat(optarg, &status) != 0)
		cli_wrong("--image %s: %s", optarg, strerror(errno));
	if (!S_ISDIR(status.st_mode))
		cli_wrong("--image %s: give the folder that holds the image", optarg);
	options.route.image_folder = optarg;
}

static void read_sign_url(void)
{
	if (!http_url_valid(optarg))
		cli_wrong("--sign-url %s: give http://HOST[:PORT][/PATH]", optarg);
	options.route.sign_url = optarg;
}

static void read_archive(bool tee)
{
	static const char *const packers[] = { ".gz",  ".tgz", ".bz2", ".xz", ".lzma",
		                               ".lz4", ".br",  ".zip", ".7z" };
	const char *suffix = strrchr(optarg, '.');
	bool is_stdout = strcmp(optarg, "-") == 0;
	if (options.archive)
		cli_wrong("give only one of -o and --tee, once");
	if (optarg[0] == '\0' || (tee && is_stdout))
		cli_wrong("%s needs the name of a file", tee ? "--tee" : "-o");
	for (size_t i = 0; suffix && i < COUNT_OF(packers); i++)
		if (strcasecmp(suffix, packers[i]) == 0)
			cli_wrong("%s: an archive is compressed only by zstd; end its name in .zst",
			          optarg);
	options.archive = is_stdout ? NULL : optarg;
	options.to_stdout = tee || is_stdout;
}

/* An option, with the one member that takes it. One with no key has no short form. */
static const struct setting {
	struct cli_option option;
	bool *flag;
	double *real, least, most;
	unsigned *count; /* from `least` to MAX_RUNS */
	const char **text;
	const char *noun; /* if set, the text is checked as such a name */
	struct address *address;
	enum task task;
	void (*item)(const char *item);
	void (*read)(void);
	bool needs_launch, tee;
} settings[] = {
	{ { 's', "source", "SOURCE,...", "any of" SOURCES(SOURCE_WORD) " (kdebug)" },
	  .item = add_source },
	{ { 'a', "app", "APP", "follow this app, by its bundle id or name, through its restarts" },
	  .text = &given.followed,
	  .noun = "bundle id" },
	{ { 'd', "duration", "SECONDS", "stop after this long" },
	  .real = &options.duration,
	  .least = 0.001,
	  .most = 1e9 },
	{ { 0, "label", "KEY=VALUE", "add a label to the capture; may repeat" },
	  .read = read_label },
	{ { 0, "poll", "SECONDS", "how often to ask for processes and their traffic (0.5)" },
	  .real = &options.poll_seconds,
	  .least = 0.001,
	  .most = DAY },
	{ { 0, "marks", "FILE", "make a mark of each line of this FIFO; - is stdin" },
	  .text = &given.marks },
	{ { 0, "until-eof", NULL, "finish when those marks end" }, .flag = &options.until_eof },
	{ { 0, "list", NULL, "list the phones" }, .task = TASK_LIST },
	{ { 0, "apps", NULL, "list the installed apps" }, .task = TASK_APPS },
	{ { 0, "check", NULL, "try each step and source, and say how to mend what fails" },
	  .task = TASK_CHECK },
	{ { 'v', "verbose", NULL, "log each step and message on stderr" },
	  .flag = &options.verbose },
	{ { 0, "launch", "APP", "end this app, launch it and record the launch; may repeat" },
	  .read = read_launch,
	  .needs_launch = true },
	{ { 'n', "runs", "RUNS", "how many launches of each app (1)" },
	  .count = &options.plan.runs,
	  .least = 1,
	  .needs_launch = true },
	{ { 0, "warmup", "N", "launches before those, marked as warm-ups (0)" },
	  .count = &options.plan.warmups,
	  .needs_launch = true },
	{ { 0, "cooldown", "SECONDS", "the pause before each launch (2)" },
	  .real = &options.plan.cooldown,
	  .most = DAY,
	  .needs_launch = true },
	{ { 0, "linger", "SECONDS", "how long the app must outlive its first frame (1)" },
	  .real = &options.plan.linger,
	  .most = DAY,
	  .needs_launch = true },
	{ { 0, "launch-timeout", "SECONDS", "how long a launch is waited for (15)" },
	  .real = &options.plan.timeout,
	  .least = 0.001,
	  .most = DAY,
	  .needs_launch = true },
	{ { 0, "suspended", NULL, "launch held, then resume; for debuggable apps" },
	  .flag = &options.suspended,
	  .needs_launch = true },
	{ { 0, "until", "NAME", "after the first frame, wait for the mark of this name" },
	  .text = &options.until,
	  .noun = "name of a mark",
	  .needs_launch = true },
	{ { 0, "stay", "SECONDS", "go on recording after the last launch (0)" },
	  .real = &options.stay,
	  .most = 1e9,
	  .needs_launch = true },
	{ { 0, "preset", "NAME", PRESETS " (light)" }, .read = read_preset },
	{ { 0, "stacks", NULL, "add timer samples of the app to the preset runtime" },
	  .flag = &options.trace.stacks },
	/* The kernel samples no faster. */
	{ { 0, "interval", "MS", "the time between timer samples (1; 10 with --stacks)" },
	  .real = &options.trace.interval_ms,
	  .least = 0.05,
	  .most = 1000 },
	{ { 0, "classes", "LIST|all", "kdebug classes and subclasses, like 0x1f,0x2b87" },
	  .item = add_class },
	{ { 0, "buffer", "SIZE", "the phone's trace buffer, like 64M" }, .read = read_buffer },
	{ { 0, "config", "FILE", "the whole kdebug configuration, as JSON" }, .read = read_config },
	{ { 'u', "udid", "UDID", "the phone, if there are several" },
	  .text = &options.route.udid,
	  .noun = "UDID" },
	{ { 0, "reconnect", NULL, "after a break, wait for the same phone and go on" },
	  .flag = &given.reconnect },
	{ { 0, "reconnect-for", "SECONDS", "the same, for a break of up to this long" },
	  .real = &options.patience,
	  .most = DAY },
	{ { 0, "network", NULL, "use Wi-Fi even if the phone is on USB too" },
	  .flag = &options.route.network },
	{ { 0, "rsd", "HOST:PORT", "use this outside tunnel; HOST PORT works too" },
	  .address = &options.route.rsd },
	{ { 0, "tunneld", "HOST:PORT", "ask this tunnel daemon for a tunnel" },
	  .address = &options.route.tunneld },
	{ { 0, "address", "HOST", "reach a paired phone over Wi-Fi at this address" },
	  .read = read_host },
	{ { 0, "pair-record", "FILE", "that phone's pair record, if there is no usbmuxd" },
	  .read = read_pair_record },
	{ { 0, "image", "DIR", "mount the developer image from here whenever it is lacking" },
	  .read = read_image },
	{ { 0, "sign-url", "URL", "ask this server, not Apple's, to sign that image" },
	  .read = read_sign_url },
	{ { 0, "cold", NULL, "restart the phone before each run" }, .flag = &options.cold },
	{ { 0, "settle", "SECONDS", "the pause after each restart (60)" },
	  .real = &options.settle,
	  .most = DAY },
	{ { 'o', "output", "FILE", "add the capture to FILE, not stdout; .zst is compressed" },
	  .tee = false },
	{ { 0, "tee", "FILE", "the same, and to stdout too" }, .tee = true },
};

static void take(const struct setting *setting)
{
	if (setting->task && options.task && setting->task != options.task)
		cli_wrong("give only one of --list, --apps and --check");
	if (setting->needs_launch)
		given.of_launch = &setting->option;

	if (setting->flag)
		*setting->flag = true;
	else if (setting->real)
		*setting->real = cli_real(setting->least, setting->most);
	else if (setting->count)
		*setting->count = (unsigned)cli_integer((int64_t)setting->least, MAX_RUNS);
	else if (setting->text)
		*setting->text = setting->noun ? checked_name(setting->noun) : optarg;
	else if (setting->address)
		read_address(setting->address, setting->option.name);
	else if (setting->task)
		options.task = setting->task;
	else if (setting->item)
		read_items(setting->item);
	else if (setting->read)
		setting->read();
	else
		read_archive(setting->tee);
}

static void refuse_if(bool wrong, const char *message)
{
	if (wrong)
		cli_wrong("%s", message);
}

static void complete_launches(void)
{
	if (!options.launch && given.of_launch->key == 'n')
		cli_wrong("-n needs --launch APP");
	if (!options.launch)
		cli_wrong("--%s needs --launch APP", given.of_launch->name);
	options.plan.app_count = (unsigned)json_array_size(options.apps);
	refuse_if(options.task == TASK_LIST || options.task == TASK_APPS,
	          "--launch goes with neither --list nor --apps");
	refuse_if(options.task == TASK_CHECK && options.plan.app_count > 1,
	          "--check launches only one app");
	refuse_if(!options_want(&options, SOURCE_KDEBUG),
	          "--launch needs the source kdebug; add it to -s");
	if (isnan(options.plan.linger))
		options.plan.linger = fmin(1, options.plan.cooldown);
	options.trace.launches = true;
	if (options.until && strncmp(options.until, "signpost-", strlen("signpost-")) == 0)
		options.trace.signposts = true;
	else if (options.until)
		options.sources |= 1u << SOURCE_LOG;
}

static void complete_apps(void)
{
	if (given.followed && !options.launch)
		json_array_append_new(options.apps, json_string(given.followed));
	size_t count = json_array_size(options.apps);
	const char *first = json_string_value(json_array_get(options.apps, 0));
	bool needs_pid = options_want(&options, SOURCE_PROCESS_NET);
	refuse_if(given.followed && (count > 1 || strcmp(given.followed, first) != 0),
	          "-a and --launch name different apps, or one app in two ways");
	refuse_if(needs_pid && count == 0 && options.task == TASK_CAPTURE,
	          "the source process-net needs an app: add -a BUNDLE");
	/* A launch tells its pid, and polls would only disturb it. */
	options.follows_app =
		count && (given.followed || needs_pid || options_want(&options, SOURCE_SYSMON));
}

static void complete_trace(struct trace_choice *trace)
{
	bool traces = options_want(&options, SOURCE_KDEBUG);
	if (trace->stacks && trace->preset == NULL)
		trace->preset = preset_named("runtime");
	refuse_if(trace->stacks && (trace->config || trace->preset != preset_named("runtime") ||
	                            json_array_size(options.apps) == 0 || !traces),
	          "--stacks needs an app, the source kdebug and the preset runtime");
	refuse_if(trace->config && (trace->preset || trace->classes),
	          "--config goes with neither --preset nor --classes");
	refuse_if((trace->config || trace->preset || trace->classes || trace->buffer_bytes) &&
	                  !traces,
	          "--preset, --classes, --buffer and --config need the source kdebug");
	refuse_if(trace->interval_ms > 0 && !trace->stacks &&
	                  !(trace->preset && trace->preset->timer),
	          "--interval needs --preset profile or --stacks");
	if (trace->interval_ms == 0)
		trace->interval_ms = trace->stacks ? 10 : 1;
	if (!trace->config && !trace->preset && (options.launch || !trace->classes))
		trace->preset = preset_named("light");
}

static void check_route(const struct route *route, bool captures)
{
	bool rsd = route->rsd.host[0], address = route->address.host[0];
	refuse_if(rsd && route->tunneld.host[0], "give only one of --rsd and --tunneld");
	refuse_if(options.cold && !(captures && options.launch),
	          "--cold needs --launch BUNDLE, and does not go with --check");
	refuse_if(options.cold && rsd,
	          "--cold does not go with --rsd, whose tunnel ends at a restart; use --tunneld");
	refuse_if(!isnan(options.settle) && !options.cold, "--settle needs --cold");
	refuse_if(address && rsd, "give only one of --address and --rsd");
	refuse_if(route->pair_record && !address, "--pair-record needs --address HOST");
	refuse_if(route->sign_url && !route->image_folder, "--sign-url needs --image DIR");
}

/* Checks the options against each other, and chooses the defaults that depend on others. */
static void complete(void)
{
	bool captures = options.task == TASK_CAPTURE;
	options.all_sources = options.sources == 0 && options.task == TASK_CHECK;
	if (options.sources == 0)
		options.sources =
			options.all_sources ? (1u << SOURCE_COUNT) - 1 : 1u << SOURCE_KDEBUG;
	if (given.of_launch)
		complete_launches();
	complete_apps();
	complete_trace(&options.trace);
	check_route(&options.route, captures);
	refuse_if(options.archive && !captures,
	          "-o and --tee hold a capture, and go with none of --list, --apps and --check");
	refuse_if(!captures && (given.marks || options.stay > 0),
	          "--marks and --stay go with none of --list, --apps and --check");
	refuse_if(options.until_eof && (!given.marks || options.launch),
	          "--until-eof needs --marks, and does not go with --launch");
	options.poll_given = !isnan(options.poll_seconds);
	options.poll_seconds = options.poll_given ? options.poll_seconds : 0.5;
	options.settle = isnan(options.settle) ? 60 : options.settle;
	options.patience = given.reconnect ? INFINITY : options.patience;
	options.shows_progress = captures && isatty(STDERR_FILENO);
}

static int open_marks(const char *path)
{
	struct stat file;
	bool is_stdin = strcmp(path, "-") == 0;
	if (!is_stdin && access(path, R_OK) != 0)
		cli_wrong("--marks %s: %s; `mkfifo` makes a FIFO", path, strerror(errno));
	if ((is_stdin ? fstat(STDIN_FILENO, &file) : stat(path, &file)) == 0 &&
	    S_ISDIR(file.st_mode))
		cli_wrong("--marks %s: that is a folder", path);
	/* A mere check must not open a FIFO: its waiting writer would lose its line. */
	cli_options_done();
	/* A real run opens it at once, so that neither side waits for the other. */
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		cli_wrong("--marks %s: %s", path, strerror(errno));
	return fd;
}

const struct options *options_parse(int argc, char *argv[])
{
	struct cli_option table[COUNT_OF(settings) + 1] = { 0 };
	const struct cli cli = {
		"kdt-tap", "[OPTION...] [--launch APP | --list | --apps | --check]",
		"Write what an iPhone's Instruments services send, as a capture for kdt-decode.",
		table
	};
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		table[i] = settings[i].option;
		table[i].key = table[i].key ? table[i].key : CLI_LONG + (int)i;
	}
	given.argv = argv;
	options.labels = json_object();
	options.apps = json_array();
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;)
		for (size_t i = 0; i < COUNT_OF(settings); i++)
			if (table[i].key == key)
				take(&settings[i]);
	if (optind < argc)
		cli_wrong("unexpected argument %s", argv[optind]);
	complete();
	if (given.marks)
		options.marks_fd = open_marks(given.marks);
	cli_options_done();
	return &options;
}
