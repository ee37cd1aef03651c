DEPS := $(CURDIR)/.deps
TOOLS := $(DEPS)/tools
PYTHON := $(DEPS)/python
PACKING := $(DEPS)/packing
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' python/vidinfer/__init__.py)
ARCHIVE := dist/vidinfer-linux-$(shell uname -m).tar.gz
COMPRESSION := 6

export CGO_ENABLED := 1
export PKG_CONFIG := $(DEPS)/bin/pkg-config
export PKG_CONFIG_PATH := $(DEPS)/lib/pkgconfig
# The run path lets a program find FFmpeg, PoCL and the engines without any environment variable.
# --enable-new-dtags lets LD_LIBRARY_PATH override the run path.
export CGO_LDFLAGS := -Wl,--enable-new-dtags -Wl,-rpath,$(DEPS)/lib -Wl,-rpath,$(DEPS)/pocl/lib \
	-Wl,-rpath,$(DEPS)/onnxruntime-cuda/lib -Wl,-rpath,$(DEPS)/onnxruntime/lib
# -trimpath keeps source paths out of the shipped programs. Every target uses it, because Go recompiles everything when
# the flags change.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
export PATH := $(DEPS)/bin:$(DEPS)/servers/bin:$(PATH)

.PHONY: race-build packing shipped test-arm64 test-vendors dist bench bench-random bench-datasets python wheel python-tools test-python build setup setup-cuda tools servers demo test test-install test-kernels test-intel test-oclgrind fuzz lint generate env clean

# FFmpeg loads about a hundred libraries, with OpenVINO and libstdc++ last. Linking those two first makes the command
# start sooner, because the dynamic loader then finds their many symbols early in its search.
build: setup
	go build -o bin/vidinfer -ldflags="-X main.release=$(VERSION) -extldflags '-Wl,--no-as-needed $$(ls $(DEPS)/lib/libopenvino.so.* | head -1) $(DEPS)/lib/libstdc++.so.6'" ./cmd/vidinfer

setup:
	@scripts/setup

setup-cuda: setup
	@scripts/setup-cuda

# Installs the tools that make the archive and the wheel, and the LGPL build of FFmpeg that both carry.
packing: setup
	@scripts/conda-prefix $(PACKING) python=3.12 patchelf=0.17.2 binutils_impl_linux-$(subst x86_,,$(shell uname -m)) pyelftools hatchling
	@scripts/conda-prefix $(DEPS)/lgpl 'ffmpeg=8.1.1=lgpl*'

# Builds the command as it is shipped: without debugging tables, and linked only to FFmpeg.
shipped: setup
	go build -o bin/shipped/vidinfer -ldflags='-s -X main.release=$(VERSION)' ./cmd/vidinfer

# Makes an archive that runs wherever it is unpacked.
dist: shipped packing
	$(PACKING)/bin/python scripts/bundle archive dist/vidinfer bin/shipped/vidinfer
	cp -r --parents README.md CHANGELOG.md LICENSE docs api/README.md python/README.md stages/kernel/kernels/vidinfer.h samples/*/*.cl samples/*/*.py dist/vidinfer/
	tar -I 'gzip -$(COMPRESSION)' -cf $(ARCHIVE) --owner=0 --group=0 -C dist vidinfer
	rm -r dist/vidinfer

# Puts the Python package's libraries into python/vidinfer, so that PYTHONPATH=python imports it from the checkout.
python: shipped packing
	go build -buildmode=c-shared -ldflags=-s -o bin/libvidinfer.so ./python/native
	$(PACKING)/bin/python scripts/bundle wheel python/vidinfer bin/shipped/vidinfer bin/libvidinfer.so

wheel: python
	rm -f dist/*.whl
	cd python && $(PACKING)/bin/hatchling build -t wheel -d ../dist

python-tools:
	@scripts/python-tools $(PYTHON)

# Tests the Python package, from the checkout and as a wheel. Many of the tests start processes, and without bytecode
# files each of those would compile PyTorch or Ray again.
test-python: build wheel python-tools
	PYTHONDONTWRITEBYTECODE= PYTHONPATH=python $(PYTHON)/bin/python -m pytest -q -rs python/tests

# Compares vidinfer with its peers. ARGS=--gpu compares on an NVIDIA GPU, and adds NVIDIA's own libraries to the peers.
bench: build python python-tools
	$(if $(findstring --gpu,$(ARGS)),$(PYTHON)/bin/python -m pip install --quiet PyNvVideoCodec==3.0.0 nvidia-dali-cuda130==2.4.0)
	PYTHONPATH=python LD_LIBRARY_PATH=$(DEPS)/lib:$$LD_LIBRARY_PATH $(PYTHON)/bin/python bench/compare.py $(ARGS)

# Compares reads of random frames with those of torchcodec.
bench-random: python python-tools
	PYTHONPATH=python LD_LIBRARY_PATH=$(DEPS)/lib:$$LD_LIBRARY_PATH $(PYTHON)/bin/python bench/random_access.py $(ARGS)

# Compares vidinfer with its peers on an NVIDIA GPU, on datasets whose clips all differ.
bench-datasets: python python-tools
	$(PYTHON)/bin/python -m pip install --quiet PyNvVideoCodec==3.0.0
	PYTHONPATH=python LD_LIBRARY_PATH=$(DEPS)/lib:$$LD_LIBRARY_PATH $(PYTHON)/bin/python bench/real_data.py $(ARGS)

demo: build
	bin/vidinfer demo

# Compiles what `test` links, so that CI can do that with the compiler's settings, which the tests should not inherit.
race-build: setup
	go build -race ./...

# The live tests play video in real time, so they run after the other tests, one package at a time.
# The comparisons of kernels with their references are arithmetic, which the race detector slows severalfold. Other tests
# launch the same kernels under it.
# `make lint` runs vet. The race detector would sleep for a second at the end of each test program. A tenth is kept, to
# let OpenVINO's threads leave their last task before C's exit handlers destroy what they use.
test: export GORACE := atexit_sleep_ms=100
test: servers
	go test -race -vet=off -timeout=20m -skip '^TestLive|KernelsAgreeWithTheReference' ./...
	go test -vet=off -run KernelsAgreeWithTheReference ./convert ./stages/motion
	go test -race -vet=off -run '^TestLive' -p 1 -parallel 6 ./internal/e2e ./internal/output/atomicfile ./internal/output/mqtt \
		./internal/output/video ./source ./cmd/vidinfer

# Tests the archive, go install and go get, as a user would run them.
test-install: dist
	VIDINFER_TEST_ARCHIVE=$(abspath $(ARCHIVE)) go test -count=1 ./internal/testutil/testinstall

# Installs the media server that the live tests stream from.
servers: setup
	@scripts/conda-prefix $(DEPS)/servers mediamtx=1.17.1

# `make test` runs the kernels on this processor and on PoCL. test-kernels also runs them with Intel's OpenCL compiler,
# under Oclgrind (which checks for invalid accesses and races) and on an emulated arm64. It then builds them for Intel's
# and AMD's GPUs.
test-kernels: test-intel test-oclgrind test-arm64 test-vendors

test-intel test-oclgrind test-arm64: setup
	scripts/$@

test-vendors: tools
	VIDINFER_TEST_CLANG=$(TOOLS)/bin/clang-19 go test -count=1 -run BuildForOtherVendors ./convert ./stages/motion ./stages/infer/internal/scan ./internal/surface/planes

# Fuzzes each target for FUZZTIME. FUZZ picks targets by name. `make test` runs only the targets' seeds.
fuzz: setup
	scripts/fuzz '$(FUZZTIME)' '$(FUZZ)'

tools: setup
	@scripts/conda-prefix $(TOOLS) clang-19=19.1.7 golangci-lint=2.12.2 ruff=0.16.9

lint: tools python-tools
	$(TOOLS)/bin/golangci-lint run
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	$(PYTHON)/bin/mypy

generate: tools
	CLANG=$(TOOLS)/bin/clang-19 go generate ./...

# Prints the environment that plain go commands need, in this checkout or in a program that imports vidinfer.
# Usage: eval "$(make -s env)"
env: setup
	@echo "export CGO_ENABLED=1 PKG_CONFIG='$(PKG_CONFIG)' PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)' CGO_LDFLAGS='$(CGO_LDFLAGS)' PATH='$(DEPS)/bin:$(DEPS)/servers/bin':\"\$$PATH\""

clean:
	rm -rf bin demo bench/work
