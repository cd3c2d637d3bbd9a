# The everyday commands. CMake does the building, and all that is made goes under build/ and dist/.
#
#   make             the libraries and the command, in build/release
#   make wasm        the WebAssembly modules, in dist/; needs clang 19 and wasi-libc
#   make windows     the same as `make`, for Windows, in build/windows; needs MinGW-w64
#   make js          the whole npm package, in dist/
#   make demo        classify some handwritten digits
#   make example-web serve a page that runs models in the browser
#   make install     into PREFIX
#   make test        the C, Python and JavaScript tests
#   make test-js     only the JavaScript tests
#   make test-windows  the C tests and the demo for Windows, under Wine
#   make check-full  those, and the tests that need large models
#   make check-isa   the NEON and AVX-512 kernels under emulation; part of check-full
#   make check-threads  sessions on many threads, under TSan; part of check-full
#   make check-cuda  the CUDA provider on a stand-in for the driver; part of check-full
#   make check-webgpu  the WebGPU provider on any adapter, software ones too; part of check-full
#   make check-browser-gpu  the browser's GPU providers, or PROVIDER, in Chromium; part of check-full
#   make check-windows  the backend suite, Python and Node.js under Wine; part of check-full
#   make check-dml   the DirectML provider on the real DirectML, under Wine; part of check-full
#   make check-gpu   build, check and benchmark on an NVIDIA GPU, offline; see docs/gpu.md
#   make sanitize    the tests under ASan and UBSan
#   make fuzz        each of FUZZ_TARGETS for FUZZ_SECONDS, with libFuzzer; needs clang 19
#   make coverage    the lines of src/ that the tests run, which must be 90%; needs GCC
#   make lint        formatting, static analysis, types and the order of includes
#   make bench       Ferrule beside onnxruntime and OpenVINO
#   make bench-node  the Node.js addon beside the C library and onnxruntime-node
#   make bench-web   the WebAssembly build beside onnxruntime-web, in Chromium
#   make bench-windows  the Windows build under Wine beside the Linux build
#   make operator-table  rewrite the tables in docs/operators.md
#   make option-table    rewrite the table in docs/options.md
#   make ort-abi-table   rewrite the lists in docs/ort-abi.md
#
# ARGS goes to pytest or the benchmark, and CMAKE_ARGS to CMake.

PYTHON ?= python3
PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
MAKEFLAGS += --no-print-directory

VENV := build/venv
BIN := $(VENV)/bin
WITH_TESTS := -DFERRULE_TESTS=ON -DFERRULE_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
C_FILES = $(shell find bench bindings cli compat examples include src tests tools -name '*.[ch]' -o -name '*.cc')
WASM_FILES = $(wildcard bindings/js/wasm/*.c src/base/wasm/*.c src/providers/*/wasm/*.c src/providers/webgl/*.c)
WASM_FLAGS := --target=wasm32-wasi -matomics -msimd128 -std=c11 -D_GNU_SOURCE -DFR_ISA_SIMD128 \
	-Iinclude -Isrc -isystem /usr/include/wasm32-wasi
WINDOWS_FILES = $(shell find bindings cli compat src tests -path '*/windows/*.c')
WINDOWS_FLAGS := --target=x86_64-w64-mingw32 -std=c11 -D_UCRT -DWIN32_LEAN_AND_MEAN -Iinclude -Isrc \
	-idirafter /usr/include
FOR_WINDOWS := -DCMAKE_TOOLCHAIN_FILE="$(CURDIR)/cmake/WindowsToolchain.cmake"
WINDOWS_TESTS := -DFERRULE_TESTS=ON -DFERRULE_CMOCKA_DIR="$(CURDIR)/build/cmocka"
WINDOWS_HOSTS := build/windows-hosts
# Tests that are compiled against ONNX Runtime's own header.
ORT_FILES = $(filter tests/ort_abi/%.c,$(C_FILES))
ORT_HEADERS = $(shell PYTHONPATH=.:tests/ort_abi $(BIN)/python -c \
	'import ort_packages; print(ort_packages.go_module())')
SELECTION := -m "not full"
CUDA_SELECTION := $(SELECTION)
JS_TESTS = $(wildcard bindings/js/test/*.test.js)
NODE_MODULES := node_modules/.package-lock.json
HAS_NODE := $(shell command -v npm >/dev/null && node -p 'parseInt(process.versions.node) < 20 ? "" : 1')

# $(call build,FOLDER,CMAKE OPTIONS)
define build
cmake -S . -B $1 --log-level=WARNING $2 $(CMAKE_ARGS)
cmake --build $1 --parallel $(JOBS)
endef

# $(call run_tests,FOLDER,PYTHON'S ENVIRONMENT,PYTEST OPTIONS)
define run_tests
cd $1 && ctest --output-on-failure --parallel $(JOBS)
PYTHONPATH="$(CURDIR)/$1/python" $2 $(BIN)/python -m pytest -q --numprocesses=$(JOBS) \
	--dist=loadfile --junitxml=$1/pytest.xml $3 $(ARGS)
@$(BIN)/python tools/count_tests.py $1
endef

.PHONY: all wasm js demo install test test-js check-full check-isa sanitize lint bench clean
.PHONY: bench-node bench-web example-web operator-table option-table ort-abi-table
.PHONY: check-cuda check-webgpu check-browser-gpu check-gpu fuzz
.PHONY: windows windows-bindings test-windows check-windows check-dml bench-windows
.PHONY: check-threads coverage
.NOTPARALLEL:

all:
	$(call build,build/release)

wasm:
	node bindings/js/scripts/build-wasm.js $(CMAKE_ARGS)

windows:
	$(call build,build/windows,$(FOR_WINDOWS))

js: wasm $(NODE_MODULES)
	npm run --silent build
	node bindings/js/scripts/build-addon.js build/release $(CMAKE_ARGS)

demo: all
	build/release/classify_digits examples/digits/digits.onnx examples/digits/samples.txt

example-web: js
	node examples/web/serve.js $(ARGS)

install: all
	cmake --install build/release --strip --prefix "$(PREFIX)"

test-js: js
	node --test --test-concurrency=$(JOBS) --test-reporter=spec --test-reporter-destination=stdout \
		--test-reporter=junit --test-reporter-destination=build/release/node.xml $(JS_TESTS)

check-full: SELECTION := --ignore=tests/isa
check-full: JS_TESTS += $(wildcard bindings/js/test/full/*.test.js)
check-full: CUDA_SELECTION :=
check-full: check-isa check-threads check-cuda check-webgpu check-browser-gpu check-windows check-dml
test check-full: $(VENV)/has-test
	$(call build,build/release,$(WITH_TESTS))
	$(if $(HAS_NODE),$(MAKE) test-js JS_TESTS="$(JS_TESTS)",rm -f build/release/node.xml)
	$(call run_tests,build/release,,$(SELECTION))

# Says what it skips for want of a tool: a cross compiler, qemu, SIMDe, or cmocka for Arm.
check-isa: $(VENV)/has-test
	$(call build,build/release,$(WITH_TESTS))
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m pytest -q -rfEs tests/isa $(ARGS)

# Python writes the cases with the ordinary build, and only C programs run under TSan.
check-threads: $(VENV)/has-test
	$(call build,build/release,$(WITH_TESTS))
	$(call build,build/threads,-DFERRULE_TESTS=ON -DFERRULE_SANITIZE=thread \
		-DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_C_FLAGS_SANITIZE="-O1 -g1")
	cd build/threads && TSAN_OPTIONS=halt_on_error=1:die_after_fork=0 \
		ctest --output-on-failure --tests-regex 'test_(pool|threads)'
	FERRULE_TORTURE_BUILD="$(CURDIR)/build/threads" PYTHONPATH="$(CURDIR)/build/release/python" \
		$(BIN)/python -m pytest -q tests/faults -k threads_share $(ARGS)

# Installs 0.6 GB of NVIDIA's packages, and so is no part of `make test`.
check-cuda: $(VENV)/has-cuda-test
	$(call build,build/release,$(WITH_TESTS))
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m pytest -q --numprocesses=$(JOBS) \
		--junitxml=build/release/cuda.xml tests/gpu $(CUDA_SELECTION) $(ARGS)

# Gets wgpu-native if micromamba is at hand. Without that or an adapter, it says what to install.
ifeq ($(FERRULE_WGPU_LIBRARY)$(if $(shell command -v micromamba),,absent),)
check-webgpu: export FERRULE_WGPU_LIBRARY := $(CURDIR)/build/wgpu/lib/libwgpu_native.so
check-webgpu: build/wgpu
endif
check-webgpu: $(VENV)/has-test
	$(call build,build/release,$(WITH_TESTS))
	FERRULE_TEST_PROVIDER=webgpu PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m pytest \
		-q -rfEs --numprocesses=$(JOBS) tests/gpu $(ARGS)

check-browser-gpu: PROVIDER ?= webgpu webgl
check-browser-gpu: js $(VENV)/has-test
	$(call build,build/release,$(WITH_TESTS))
	for provider in $(PROVIDER); do \
		FERRULE_TEST_PROVIDER=$$provider FERRULE_TEST_HOST=chromium \
		PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m pytest \
			-q --numprocesses=$(JOBS) tests/gpu $(ARGS) || exit; \
	done

# Not optimised, and without AVX-512, so that it compiles quickly.
test-windows: build/cmocka build/wine
	$(call build,build/windows-quick,$(FOR_WINDOWS) $(WINDOWS_TESTS) -DFERRULE_AVX512=OFF \
		-DCMAKE_BUILD_TYPE=Quick)
	cd build/windows-quick && ctest --output-on-failure --parallel $(JOBS)

windows-bindings: build/cmocka $(WINDOWS_HOSTS) $(NODE_MODULES)
	$(call build,build/windows,$(FOR_WINDOWS) $(WINDOWS_TESTS) -DFERRULE_PYTHON=ON \
		-DPython_ROOT_DIR="$(CURDIR)/$(WINDOWS_HOSTS)" \
		-DFERRULE_NODE_API_DIR="$(CURDIR)/node_modules/node-api-headers/include")
	npm run --silent build

# Python brings Microsoft's own C runtime, which Wine is told to prefer.
check-windows: windows-bindings build/wine
	cd build/windows && ctest --output-on-failure --parallel $(JOBS)
	WINEDLLOVERRIDES=ucrtbase=n,b PYTHONPATH=build/windows/python tools/wine \
		$(WINDOWS_HOSTS)/python.exe -X utf8 -m pytest -q -rfEs --color=no \
		tests/windows tests/conformance/test_backend_suite.py $(ARGS)

# Says that it is skipped unless it has root, debootstrap and npm.
check-dml: windows-bindings build/dml-packages
	$(call build,build/release,$(WITH_TESTS))
	PYTHON=$(BIN)/python tests/dml/check $(ARGS)

# Installs nothing: PYTHON has what docs/gpu.md lists. The benchmark runs even if a test fails.
check-gpu: export PYTHONPATH := $(CURDIR)/build/gpu/python:$(PYTHONPATH)
check-gpu:
	$(call build,build/gpu,-DFERRULE_TESTS=ON -DFERRULE_PYTHON=ON \
		-DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')")
	workers=$$($(PYTHON) -c 'import xdist' 2>/dev/null && echo --numprocesses=6); \
	$(PYTHON) -m pytest -q $$workers --tb=short --maxfail=30 tests/gpu --real-gpu; tests=$$?; \
	$(PYTHON) -m bench.gpu $(ARGS) && exit $$tests

# Python is not built with ASan, so the runtime is preloaded, with the C++ library whose exceptions
# it intercepts. Python never frees all that it has; leaks are sought in the C tests and the command.
sanitize fuzz: SANITIZERS := address,undefined
sanitize fuzz: export ASAN_OPTIONS := allocator_may_return_null=1
sanitize fuzz: export UBSAN_OPTIONS := print_stacktrace=1
sanitize: PRELOAD = $(foreach name,libasan.so libstdc++.so.6,$(shell $(CC) -print-file-name=$(name)))
sanitize: $(VENV)/has-test
	$(call build,build/sanitize,$(WITH_TESTS) -DFERRULE_SANITIZE=$(SANITIZERS) \
		-DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_C_FLAGS_SANITIZE="-O1 -g1")
	$(call run_tests,build/sanitize,LD_PRELOAD="$(PRELOAD)" LSAN_OPTIONS=detect_leaks=0, \
		$(SELECTION) --ignore=tests/packaging --ignore=tests/wasm --ignore-glob='*_bench.py' \
		--capture=sys)

# The corpus grows from one call to the next. The targets time their cases themselves.
FUZZ_TARGETS ?= npy adapter options onnx ort graph
FUZZ_SECONDS ?= 1200
fuzz: $(VENV)/has-test
	$(call build,build/release,$(WITH_TESTS))
	cmake -S . -B build/fuzz --log-level=WARNING -DCMAKE_C_COMPILER=clang-19 -DFERRULE_FUZZ=ON \
		-DFERRULE_GPUS=OFF -DFERRULE_SANITIZE=$(SANITIZERS) -DCMAKE_BUILD_TYPE=Sanitize \
		-DCMAKE_C_FLAGS_SANITIZE="-O1 -g1" $(CMAKE_ARGS)
	cmake --build build/fuzz --parallel $(JOBS) --target $(FUZZ_TARGETS:%=fuzz_%)
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m tests.fuzz.seeds build/fuzz/seeds
	cd build/fuzz && for target in $(FUZZ_TARGETS); do \
		mkdir -p corpus/$$target findings && \
		tests/fuzz/fuzz_$$target -max_total_time=$(FUZZ_SECONDS) -timeout=0 -max_len=30000 \
			-print_final_stats=1 -artifact_prefix=findings/$$target- $(ARGS) corpus/$$target \
			seeds/$$(echo $$target | sed -E 's/graph|session/onnx/') || exit; \
	done

coverage: $(VENV)/has-test
	$(call build,build/coverage,$(WITH_TESTS) \
		-DCMAKE_BUILD_TYPE=Coverage -DCMAKE_C_FLAGS_COVERAGE="-O1 --coverage")
	find build/coverage -name '*.gcda' -delete
	$(call run_tests,build/coverage,,$(SELECTION) --ignore=tests/packaging --ignore=tests/wasm)
	$(BIN)/python tools/line_coverage.py build/coverage

lint: $(VENV)/has-lint $(NODE_MODULES)
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	MYPYPATH=bindings/python/dropin $(BIN)/mypy --package onnxruntime
	$(BIN)/python tools/check_includes.py
	npm run --silent lint
	cmake -S . -B build/release --log-level=WARNING $(WITH_TESTS) $(CMAKE_ARGS) \
		-DFERRULE_NODE_API_DIR="$(CURDIR)/node_modules/node-api-headers/include"
	@echo $(filter-out $(WASM_FILES) $(WINDOWS_FILES) $(ORT_FILES),$(filter %.c,$(C_FILES))) | \
		xargs -n 8 -P $(JOBS) $(BIN)/clang-tidy -p build/release --quiet
	@$(BIN)/clang-tidy --quiet $(WASM_FILES) src/kernels/activation.c -- $(WASM_FLAGS)
	@$(BIN)/clang-tidy --quiet $(WINDOWS_FILES) -- $(WINDOWS_FLAGS)
	@$(BIN)/clang-tidy --quiet $(ORT_FILES) -- -isystem "$(ORT_HEADERS)"

bench: $(VENV)/has-bench
	$(call build,build/release,$(WITH_TESTS))
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m bench $(ARGS)
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m bench.sessions
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m bench.trees
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m bench --deployed \
		--engines ferrule onnxruntime
	PYTHONPATH="$(CURDIR)/build/release/python" $(BIN)/python -m bench.decoders

bench-windows: all windows build/wine $(VENV)/has-test
	$(BIN)/python -m bench.windows $(ARGS)

bench-node: all
bench-node bench-web: bench-%: js $(VENV)/has-test
	$(BIN)/python -m bench.$* $(ARGS)

operator-table option-table: %-table:
	$(call build,build/release,-DFERRULE_TESTS=ON)
	{ sed '/-->$$/q' docs/$*s.md && build/release/$*_table; } > build/$*s.md
	mv build/$*s.md docs/$*s.md

ort-abi-table:
	{ sed '/-->$$/q' docs/ort-abi.md && $(PYTHON) tools/ort_abi_table.py; } > docs/ort-abi.new
	mv docs/ort-abi.new docs/ort-abi.md

clean:
	rm -rf build dist

build/cmocka:
	tests/windows/fetch_cmocka $@

# Python and Node.js refuse to start on the Windows 7 that Wine 8 reports.
build/wine:
	mkdir -p build
	tools/wine winecfg -v win10 >/dev/null 2>&1 || { echo "Wine does not start"; exit 1; }

# Python, Node.js and the optional libraries, all for Windows.
$(WINDOWS_HOSTS): | $(VENV)/has-test
	rm -rf $@.new
	CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$(CURDIR)/$@.new" \
		--platform win-64 --channel conda-forge python=3.11 nodejs=20 libjpeg-turbo libpng pcre2
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --group windows-test \
		--target $@.new/Lib/site-packages --platform win_amd64 --python-version 3.11 \
		--only-binary :all: --no-compile
	mv $@.new $@

build/dml-packages: | $(VENV)/has-test
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --group dml-test --no-deps \
		--target $@ --platform win_amd64 --python-version 3.11 --only-binary :all: --no-compile

build/wgpu:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge wgpu-native=27

$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

# pip reads dependency groups from version 25.1.
$(VENV)/has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --group $*
	@touch $@
