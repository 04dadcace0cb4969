VERSION = 1.0.0
PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

PROGRAMS := $(patsubst %/main.c,%,$(wildcard kdt-*/main.c))
FILTERS := $(filter-out kdt-tap,$(PROGRAMS))

# What each folder needs, by pkg-config name.
packages = jansson $(packages_$1)
packages_common = libplist-2.0
packages_kdt-decode = libplist-2.0 zlib liblz4
packages_kdt-tap = libimobiledevice-1.0 libusbmuxd-2.0 libplist-2.0 openssl

WARNINGS = -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wformat=2 -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings $(if $(WERROR),-Werror)
# No fused multiply-add: results must be the same bytes on every processor.
BASE_CFLAGS = -std=c11 -I. -D_DEFAULT_SOURCE -D_DARWIN_C_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DKDT_VERSION='"$(VERSION)"' -ffp-contract=off -ffunction-sections -fdata-sections
BASE_LDFLAGS := $(if $(STATIC),-static) \
	$(if $(filter Darwin,$(shell uname -s)),-Xlinker -dead_strip,-Xlinker --gc-sections)

includes = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(call packages,$1)))
libraries = $(shell $(PKG_CONFIG) $(if $(STATIC),--static) --libs $(call packages,$1)) -lm \
	$(if $(filter kdt-tap,$1),-pthread)
sources = $(filter-out $1/main.c,$(wildcard $1/*.c $1/*/*.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$1))
# The folder that a file belongs to. A test program is named after it: tests/unit/tap_tcp.c.
prefix = $(firstword $(subst _, ,$(notdir $1)))
tested = $(or $(filter $(PROGRAMS),kdt-$(call prefix,$1)),common)
folder = $(if $(filter tests/%,$1),$(call tested,$1),$(firstword $(subst /, ,$1)))
link = $(CC) $(CFLAGS) $(BASE_LDFLAGS) $(LDFLAGS) -o $@ $^ $(call libraries,$1) $(LDLIBS)

.PHONY: all filters clean deps demo test interop test-slow bench lint
.SECONDEXPANSION:
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS:%=$(BUILD)/bin/%)
filters: $(FILTERS:%=$(BUILD)/bin/%)

# With `make deps test`, nothing is compiled before the packages are there.
$(BUILD)/obj/%.o: %.c | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(call includes,$(call folder,$*)) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

# Archives, so that a program takes only the objects that it uses.
$(BUILD)/lib/%.a: $$(call objects,$$*)
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/%/main.o $(BUILD)/lib/%.a $(BUILD)/lib/common.a
	@mkdir -p $(@D)
	$(call link,$*)

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/lib/$$(call tested,$$*).a $(BUILD)/lib/common.a
	@mkdir -p $(@D)
	$(call link,$(call tested,$*))

deps:
	@tests/scripts/install-deps $(DEPS)

export KDT_BUILD = $(abspath $(BUILD))
test_programs = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/$1/*.c))

demo: all
	@tests/scripts/demo

test: all $(call test_programs,unit)
	@tests/scripts/run-bats tests/*.bats

interop: all
	@tests/interop/install-go-ios
	@tests/scripts/run-bats tests/interop/*.bats

test-slow: all $(call test_programs,unit)
	@tests/scripts/run-bats tests/slow/*.bats

bench: all $(call test_programs,unit) $(call test_programs,bench)
	@python3 -B tests/bench $(BENCH)

# The compiler is the type checker. Each file has a target, so that `make -j` spreads the work.
C_FILES := $(wildcard $(foreach d,common kdt-* kdt-*/* tests/*,$d/*.c))
lint: $(C_FILES:%.c=$(BUILD)/lint/%.ok)
	clang-format --dry-run --Werror $(C_FILES) $(wildcard common/*.h kdt-*/*.h kdt-*/*/*.h tests/*/*.h)
	@tests/scripts/lint-scripts

$(BUILD)/lint/%.ok: $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $*.c -- $(BASE_CFLAGS) $(WARNINGS) -Werror -fno-caret-diagnostics \
		$(call includes,$(call folder,$*))
	@touch $@

clean:
	rm -rf $(BUILD)

include $(wildcard tests/*.mk)
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
