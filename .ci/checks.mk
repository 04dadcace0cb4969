# Fuzzers, the soak test, sanitizers and coverage. Each special build has a folder inside BUILD.
.PHONY: fuzz fuzz-short fuzz-build fuzzers soak sanitize coverage

CLANG ?= clang
FUZZ_SECONDS ?= 600
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*_*.c))) $(filter kdt-%,$(FILTERS))
CORES = $(shell getconf _NPROCESSORS_ONLN)
SANITIZERS = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

## fuzz: each of FUZZERS for FUZZ_SECONDS (600), under the sanitizers
fuzz: fuzz-build
	@python3 -B tests/fuzz/run.py $(BUILD)/fuzz --seconds $(FUZZ_SECONDS) $(FUZZERS)

## fuzz-short: a seeded pass of every fuzzer
fuzz-short: fuzz-build
	@python3 -B tests/fuzz/run.py $(BUILD)/fuzz $(FUZZERS)

fuzz-build: | $(after_deps)
	@$(MAKE) -s -j$(CORES) BUILD=$(BUILD)/fuzz CC=$(CLANG) LDFLAGS=-fsanitize=fuzzer \
		CFLAGS='-O1 -g1 -fsanitize=fuzzer-no-link $(SANITIZERS)' fuzzers

fuzzers: $(FUZZERS:%=$(BUILD)/tests/fuzz/%)

# A whole filter, whose main() the fuzzer calls.
$(BUILD)/obj/%/fuzzed.o: $(BUILD)/obj/%/main.o
	objcopy --redefine-sym main=program_main $< $@

$(FILTERS:%=$(BUILD)/tests/fuzz/%): $(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/program.o \
		$(BUILD)/obj/tests/fuzz/mutator.o $(BUILD)/obj/$$(call home,$$*)/fuzzed.o $(BUILD)/lib/%.a \
		$(BUILD)/lib/common.a
	@mkdir -p $(@D)
	$(call link,$*)

## soak: a simulated day through every filter; memory and descriptors must level off
soak: filters $(BUILD)/tests/bench/common_usage
	@PATH="$$KDT_BUILD/bin:$$PATH" python3 -B tests/soak/run.py

# With gcc's two libraries, UBSan's reports would miss the log.
## sanitize: the test suite under ASan and UBSan
sanitize: | $(after_deps)
	@.ci/sanitized $(BUILD)/sanitize $(MAKE) -s -j$(CORES) BUILD=$(BUILD)/sanitize \
		CC=$(CLANG) CFLAGS='-O1 -g $(SANITIZERS)' test

## coverage: the lines of the product that the test suite runs
coverage: | $(after_deps)
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) -s -j$(CORES) BUILD=$(BUILD)/coverage CFLAGS='-O0 --coverage' test
	@.ci/coverage $(BUILD)/coverage/obj

# kdt-tap is the only program with threads, so only its tests run.
.PHONY: tsan

TSAN_TESTS ?= $(wildcard tests/tap/*.bats)

## tsan: kdt-tap's tests, or TSAN_TESTS, under ThreadSanitizer
tsan: all $(call test_programs,unit)
	@mkdir -p $(BUILD)/tsan/bin $(BUILD)/tsan/tests
	@$(MAKE) -s -j$(CORES) BUILD=$(BUILD)/tsan CC=$(CLANG) CFLAGS='-O1 -g -fsanitize=thread' \
		$(BUILD)/tsan/bin/kdt-tap
	@ln -sf $(abspath $(FILTERS:%=$(BUILD)/bin/%)) $(BUILD)/tsan/bin
	@ln -sf $(abspath $(BUILD)/tests/unit) $(BUILD)/tsan/tests
	@KDT_BUILD=$(abspath $(BUILD)/tsan) TSAN_OPTIONS=log_path=$(abspath $(BUILD)/tsan)/report \
		.ci/sanitized $(BUILD)/tsan tests/helpers/run-bats $(TSAN_TESTS)
