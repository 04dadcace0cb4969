# Works with GNU make 3.81, which macOS ships. `make help` lists the targets.
VERSION = 1.2.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

CORE := $(patsubst %/main.c,%,$(wildcard kdt-*/main.c))
EXTRAS := $(patsubst extras/%/main.c,%,$(wildcard extras/*/main.c))
PROGRAMS := $(CORE) $(EXTRAS)
FILTERS := $(filter-out kdt-tap,$(PROGRAMS))
home = $(if $(filter $(EXTRAS),$1),extras/$1,$1)

# What each program needs, by pkg-config name, beyond jansson: see packages.mk in its folder.
packages = jansson $(packages_$1)
include $(wildcard kdt-*/packages.mk extras/*/packages.mk)

WARNINGS = -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wformat=2 -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings $(if $(WERROR),-Werror)
# No fused multiply-add: results must be the same bytes on every processor.
BASE_CFLAGS = -std=c11 -I. -D_DEFAULT_SOURCE -D_DARWIN_C_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DKDT_VERSION='"$(VERSION)"' -ffp-contract=off -ffunction-sections -fdata-sections

ifeq ($(shell uname -s),Darwin)
BASE_LDFLAGS = -Wl,-dead_strip,-dead_strip_dylibs
# Homebrew keeps these out of pkg-config's sight.
BREW := $(shell brew --prefix 2>/dev/null)
KEGS = $(BREW)/opt/openssl@3/lib/pkgconfig:$(BREW)/opt/zlib/lib/pkgconfig:$(BREW)/opt/libarchive/lib/pkgconfig
# The scripts use GNU's coreutils, and LLVM's tools, which it keeps off the PATH.
export PATH := $(BREW)/opt/coreutils/libexec/gnubin:$(PATH):$(BREW)/opt/llvm/bin:$(BREW)/opt/lld/bin
pkg_config = PKG_CONFIG_PATH='$(PKG_CONFIG_PATH):$(KEGS)' $(PKG_CONFIG)
else
BASE_LDFLAGS = -Wl,--gc-sections,--as-needed
pkg_config = $(PKG_CONFIG)
endif

# Asked only inside recipes: after `deps` has run, and never about a program that is not built.
ask = $(call answer,$(shell $(pkg_config) $1 $(call packages,$2) && echo found),$2)
answer = $(if $(filter found,$1),$(filter-out found,$1),$(error $2 needs $(PKG_CONFIG) and \
	$(strip $(call packages,$2)). `make deps` installs them))
includes = $(patsubst -I%,-isystem %,$(call ask,--cflags,$1))
static = $(if $(STATIC),$(filter-out kdt-tap,$1))
libraries = $(call ask,$(if $(static),--static) --libs,$1) -lm $(if $(static),-static) \
	$(if $(filter kdt-tap,$1),-pthread)
sources = $(filter-out %/main.c,$(wildcard $(addprefix $(call home,$1),/*.c /*/*.c)))
embedded = $(wildcard $(addprefix $(call home,$1)/web/,*.html *.css *.js))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$1)) $(embedded:%=$(BUILD)/embedded/%.o)
# The folder that a file belongs to. A test program is named after it: tests/unit/tap_tcp.c.
prefix = $(firstword $(subst _, ,$(notdir $1)))
tested = $(or $(filter $(PROGRAMS),kdt-$(call prefix,$1)),common)
folder = $(if $(filter tests/%,$1),$(call tested,$1),$(firstword $(subst /, ,$(1:extras/%=%))))
link = $(CC) $(CFLAGS) $(BASE_LDFLAGS) $(LDFLAGS) -o $@ $(filter-out always,$^) \
	$(call libraries,$1) $(LDLIBS)

.PHONY: all core macos filters always help clean deps demo test interop test-slow cross bench lint
.SECONDEXPANSION:
.SECONDARY:
.DELETE_ON_ERROR:

## all: the programs, in build/bin; WERROR=1 makes warnings errors
all: $(PROGRAMS:%=$(BUILD)/bin/%)
## core: the seven core programs, which need nothing in extras/
core: $(CORE:%=$(BUILD)/bin/%)
## filters: all but kdt-tap, with no libimobiledevice; STATIC=1, after DEPS=static, links statically
filters: $(FILTERS:%=$(BUILD)/bin/%)

# With `make deps test`, nothing is compiled before the packages are there.
after_deps = $(filter deps,$(MAKECMDGOALS))
$(BUILD)/obj/%.o: %.c | $(after_deps)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(call includes,$(call folder,$*)) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

# A file of a web page as a C string: style.css is `style_css_file`.
$(BUILD)/embedded/%.o: % | $(after_deps)
	@mkdir -p $(@D)
	{ echo 'const char $(subst .,_,$(<F))_file[] = {'; \
		od -An -v -to1 $< | sed "s/[0-7][0-7]*/'\\\\&',/g"; echo '0 };'; } >$(@:.o=.c)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $(@:.o=.c)

# Archives, so that a program takes only the objects that it uses.
$(BUILD)/lib/%.a: $$(call objects,$$*)
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $^

ifneq ($(STATIC),)
# Programs that were linked before may not be static ones.
$(FILTERS:%=$(BUILD)/bin/%): always
endif

$(BUILD)/bin/%: $(BUILD)/obj/$$(call home,$$*)/main.o $(BUILD)/lib/%.a $(BUILD)/lib/common.a
	@mkdir -p $(@D)
	$(call link,$*)

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/lib/$$(call tested,$$*).a $(BUILD)/lib/common.a
	@mkdir -p $(@D)
	$(call link,$(call tested,$*))

## deps: install what demo and test need; DEPS=all for every target, DEPS=filters for the least
deps:
	@.dist/install-deps $(DEPS)

export KDT_BUILD = $(abspath $(BUILD))
test_programs = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/$1/*.c))

## demo: the real pipeline on the simulated phone
demo: all
	@tests/demo

## test: the test suite
test: all $(call test_programs,unit)
	@tests/helpers/run-bats $(filter-out tests/slow/% tests/interop/%,$(wildcard tests/*/*.bats))

## interop: other people's clients against the simulated phone
interop: all
	@.ci/install-go-ios
	@.ci/install-pprof-format
	@.ci/install-swift-demangle
	@.ci/install-promtool
	@tests/helpers/run-bats tests/interop/*.bats

## test-slow: the tests that take minutes
test-slow: all $(call test_programs,unit)
	@tests/helpers/run-bats tests/slow/*.bats

## cross: build and test for ARCH=armhf, arm64 or musl; CROSS_TESTS=all for more than the quick set
cross: | $(after_deps)
	@+.ci/cross '$(ARCH)' $(CROSS_TESTS)

## macos: compile every source file for arm64 macOS, with zig's headers; nothing is linked or run
macos: | $(after_deps)
	@+.ci/macos

## bench: speed and memory, as ratios
bench: all $(call test_programs,unit) $(call test_programs,bench)
	@python3 -B tests/bench $(BENCH)

# The compiler is the type checker. Each file has a target, so that `make -j` spreads the work.
C_FOLDERS := common/* kdt-* kdt-*/* extras/* extras/*/* tests/*
C_FILES := $(wildcard $(C_FOLDERS:%=%/*.c))
## lint: formatting and static checks
lint: $(C_FILES:%.c=$(BUILD)/lint/%.ok)
	clang-format --dry-run --Werror $(C_FILES) $(wildcard $(C_FOLDERS:%=%/*.h))
	@python3 -B .ci/layers.py
	@.ci/lint-scripts

$(BUILD)/lint/%.ok: $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $*.c -- $(BASE_CFLAGS) $(WARNINGS) -Werror -fno-caret-diagnostics \
		$(call includes,$(call folder,$*))
	@touch $@

## clean: remove the build folder
clean:
	rm -rf $(BUILD)

## help: this list
help:
	@sed -n 's/^## //p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk '{ target = $$1; sub(/[^ ]* /, ""); printf "%-17s%s\n", target, $$0 }'

include .dist/package.mk $(wildcard .ci/*.mk)
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
