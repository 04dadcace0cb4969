#include "common/schema/phase.h"

#include <string.h>

#include "common/ndjson/field.h"
#include "common/schema/record.h"

static const struct {
	const char *name, *words;
} reasons[LAUNCH_REASON_COUNT] = {
#define ROW(symbol, name, words) [LAUNCH_##symbol] = { name, words },
	LAUNCH_REASONS(ROW)
#undef ROW
};

const char *launch_reason_name(enum launch_reason reason)
{
	return reasons[reason].name;
}

const char *launch_reason_words(enum launch_reason reason)
{
	return reasons[reason].words;
}

enum launch_reason launch_reason_of(const json_t *object)
{
	for (enum launch_reason reason = 1; reason < LAUNCH_REASON_COUNT; reason++)
		if (field_is(object, "reason", reasons[reason].name))
			return reason;
	return LAUNCH_REASON_NONE;
}

bool launch_total_is_usable(const json_t *total)
{
	enum quality quality = quality_of(total);
	return quality == QUALITY_CANDIDATE ||
	       (quality == QUALITY_PARTIAL && launch_reason_of(total) == LAUNCH_REQUIRED_MISSING);
}

const struct phase_info phase_info[PHASE_COUNT] = {
	[PHASE_SYSTEM_INTERFACE] = { "systemInterface", "System Interface Initialization",
	                             "System Interface Initialization", true, false },
	[PHASE_STATIC_RUNTIME] = { "staticRuntime", "Static Runtime Initialization",
	                           "Static Runtime Initialization", true, false },
	[PHASE_UIKIT_INIT] = { "uikitInit", "UIKit Initialization", "AppKit Initialization", true,
	                       false },
	[PHASE_SCENE_CREATION] = { "sceneCreation", "UIKit Scene Creation", "AppKit Scene Creation",
	                           true, false },
	[PHASE_WILL_FINISH] = { "willFinishLaunching", "willFinishLaunchingWithOptions()",
	                        "applicationWillFinishLaunching()", false, true },
	[PHASE_DID_FINISH] = { "didFinishLaunching", "didFinishLaunchingWithOptions()",
	                       "applicationDidFinishLaunching()", true, true },
	[PHASE_SCENE_CONNECT] = { "sceneWillConnect", "sceneWillConnectTo()", NULL, false, true },
	[PHASE_SCENE_FOREGROUND] = { "sceneWillEnterForeground", "sceneWillEnterForeground()", NULL,
	                             false, true },
	[PHASE_INITIAL_FRAME] = { "initialFrame", "Initial Frame Rendering",
	                          "Initial Frame Rendering", true, false },
};

const char *framework_name(enum framework framework)
{
	static const char *const names[] = {
		[FRAMEWORK_UIKIT] = "UIKit", [FRAMEWORK_APPKIT] = "AppKit"
	};
	return names[framework];
}

const char *phase_name(enum phase phase, const char *framework)
{
	const struct phase_info *info = &phase_info[phase];
	bool is_mac = framework && strcmp(framework, framework_name(FRAMEWORK_APPKIT)) == 0;
	return is_mac && info->appkit_name ? info->appkit_name : info->name;
}

enum phase phase_of_period(const char *name, enum framework *framework)
{
	const char *dash = name ? strstr(name, " - ") : NULL, *last = dash ? dash + 3 : name;
	for (enum phase phase = 0; name && phase < PHASE_COUNT; phase++) {
		const struct phase_info *info = &phase_info[phase];
		bool uikit = strcmp(last, info->name) == 0;
		bool appkit = info->appkit_name && strcmp(last, info->appkit_name) == 0;
		if (framework && uikit != appkit)
			*framework = uikit ? FRAMEWORK_UIKIT : FRAMEWORK_APPKIT;
		if (uikit || appkit)
			return phase;
	}
	return PHASE_COUNT;
}

enum phase phase_of_key(const char *key)
{
	for (enum phase phase = 0; key && phase < PHASE_COUNT; phase++)
		if (strcmp(key, phase_info[phase].key) == 0)
			return phase;
	return PHASE_COUNT;
}

enum phase phase_in(const json_t *object, const char *member)
{
	return phase_of_key(field_text(object, member));
}
