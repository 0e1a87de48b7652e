VERSION := $(shell sed -n 's/^appVersion: //p' charts/lull/Chart.yaml)
HOST := $(shell rustc -vV | sed -n 's/^host: //p')
TARGET := $(HOST)
STATIC := target/$(TARGET)/release
CLUSTER := e2e/cluster/cluster
CARGO_TEST := cargo test --locked --workspace --features lull-e2e/cluster
LINUX := x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
REGISTRY ?= localhost
DOWNLOADS ?= https://example.com/lull/v$(VERSION)
export REGISTRY DOWNLOADS
# With --target, build scripts and macros stay dynamic, as they must. Relocating the agent at each
# start would keep 2 MiB more resident in every pod. AWS-LC takes its seed from the kernel, and not
# from CPU jitter, whose buffer would stay in every pod that uses TLS. No path of the machine gets into a program.
STATIC_FLAGS = -C target-feature=+crt-static -C relocation-model=static $(LAYOUT_FLAGS)
LAYOUT_FLAGS := -C symbol-mangling-version=v0 -C link-arg=-Wl,-T,images/layout.ld
# The flags are joined by Cargo's own separator, since a path may hold a space.
STATIC_CARGO = AWS_LC_SYS_NO_JITTER_ENTROPY=1 \
  CARGO_ENCODED_RUSTFLAGS="$$(printf '%s\037' $(STATIC_FLAGS) "--remap-path-prefix=$$(pwd -P)=.")--remap-path-prefix=$${CARGO_HOME:-$$HOME/.cargo}=cargo" \
  $(if $(filter $(HOST),$(TARGET)),,CARGO_TARGET_$(shell echo $(TARGET) | tr a-z- A-Z_)_LINKER=$(subst -unknown,,$(TARGET))-gcc) cargo
BUILD_STATIC := $(STATIC_CARGO) build --locked --release --target $(TARGET) -p lull-operator -p lull-agent -p lull-fixture
MORE_TARGETS := e2e/make/suites.mk e2e/make/measurements.mk e2e/make/prerequisites.mk
LIST_TARGETS := sed -nE 's/^([a-z0-9-]+):.*\#\# (.*)/  \1\t\2/p'

help:
	@$(LIST_TARGETS) Makefile | expand -t 17
	@echo "make help-all also lists the slow suites, the fuzzers and the other measurements."

help-all:
	@$(LIST_TARGETS) Makefile $(MORE_TARGETS) | expand -t 21

demo: ## Roll an app under load: as it is, with a sleep and with Lull. CONTEXT=name REGISTRY=host/path uses a cluster of yours
	@CONTEXT='$(if $(filter command line,$(origin CONTEXT)),$(CONTEXT))' e2e/scripts/demo

playground: ## Start a local cluster without Lull, and a shell for the tutorial
	@e2e/scripts/demo playground

test: test-unit ## Run the tests, but for the slow suites
	@if $(CLUSTER) check; then $(MAKE) --no-print-directory test-cluster; else \
	  echo "SKIPPED, as no cluster can start here: e2e/tests/scenarios and e2e/tests/outages.rs"; [ -z "$$CI" ]; fi

test-unit: ## Run the tests that need no cluster
	cargo test --locked --workspace

test-cluster: test-images bins ## Start a cluster and run the scenarios; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test scenarios --test outages
	@$(CLUSTER) with e2e/scripts/deploy $(MAKE) --no-print-directory scenarios

SCRIPTS := .ci/run images/oci-archive $(CLUSTER) release/build release/contents release/push e2e/docker/run e2e/docker/kind e2e/kernels/run \
  $(wildcard e2e/scripts/* release/*.sh e2e/cluster/*.sh e2e/apps/*/*.sh e2e/docker/*.sh e2e/kernels/*.sh)
lint: framework-tools ## Run rustfmt, clippy, shellcheck, ruff, mypy, gofmt, helm lint, actionlint and cargo deny
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(CLUSTER) tool shellcheck -x $(SCRIPTS)
	$(CLUSTER) tool ruff check --no-cache e2e/apps
	$(CLUSTER) tool sh -c '"$$LULL_FRAMEWORKS/bin/mypy" --strict --cache-dir target/mypy e2e/apps/*.py'
	@$(CLUSTER) install go
	$(CLUSTER) tool sh -c '! gofmt -d -e e2e/apps 2>&1 | grep .'
	$(CLUSTER) tool helm lint --strict charts/lull
	@$(CLUSTER) install linters
	$(CLUSTER) tool actionlint .github/workflows/*.yaml
	$(CLUSTER) tool cargo deny --locked check licenses sources

generate: ## Write the chart's CRDs, the JSON schemas and the policy reference from the Rust types, and the test fleet's table
	LULL_GENERATE=1 cargo test --workspace --test generated --test explain

bench: framework-images monitor-images go-images bins ## Measure Lull beside fixed sleeps and other proxies, and check its targets; ONLY=word picks by name
	@LULL_CLUSTER=bench $(CLUSTER) with e2e/scripts/deploy target/debug/bench $(ONLY); measured=$$?; \
	  $(if $(ONLY),,$(MAKE) --no-print-directory simulate &&) exit $$measured

images: roots ## Write dist/lull-operator.tar and dist/lull-agent.tar
	mkdir -p dist
	for image in lull-operator lull-agent; do \
	  MACHINE=$(firstword $(subst -, ,$(TARGET))) images/oci-archive localhost/$$image:$(VERSION) target/roots/$$image dist/$$image.tar /$$image || exit; \
	done

release: ## Write a version's images, chart, manifests and archives into dist/release; REGISTRY=host/path is where the images will be
	@$(CLUSTER) install release && $(CLUSTER) install cross
	for target in $(LINUX); do $(MAKE) --no-print-directory shipped TARGET=$$target || exit; done
	BUILT=$(or $(CARGO_TARGET_DIR),target) $(CLUSTER) tool release/build

push: ## Make the release, and publish its images and chart to REGISTRY=host/path
	@[ "$(origin REGISTRY)" != file ] || { echo "Say where to publish, as in: make push REGISTRY=registry.example.com/lull" >&2; exit 2; }
	$(MAKE) --no-print-directory release
	$(CLUSTER) tool release/push

plugin: ## Build kubectl-lull on macOS or Windows, into dist/plugins; TARGET=triple names the system
	cargo install --locked --path operator --bin kubectl-lull --target $(TARGET) --root target/plugin --no-track --force
	mkdir -p dist/plugins/$(TARGET) && mv target/plugin/bin/* dist/plugins/$(TARGET)

roots: static
	rm -rf target/roots
	install -D -t target/roots/lull-operator $(STATIC)/lull-operator
	install -D -t target/roots/lull-agent $(STATIC)/lull-agent $(STATIC)/lull-hook

static:
	$(BUILD_STATIC) --bin lull-operator --bin lull-agent --bin lull-hook --bin lull-fixture

shipped:
	$(BUILD_STATIC) --bin lull-operator --bin lull-agent --bin lull-hook --bin lull-fixture --bin kubectl-lull

include $(MORE_TARGETS)

.PHONY: $(shell sed -nE 's/^([a-z0-9-]+):( .*)?$$/\1/p' $(MAKEFILE_LIST))
