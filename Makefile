VERSION := $(shell sed -n 's/^appVersion: //p' charts/lull/Chart.yaml)
RELEASES := $(patsubst e2e/releases/%/commit,%,$(sort $(wildcard e2e/releases/*/commit)))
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
SCRIPTS := .ci/run images/oci-archive e2e/deploy e2e/install e2e/app-images e2e/release-images e2e/demo e2e/published $(CLUSTER) \
  release/build release/contents release/push e2e/docker/run e2e/docker/kind e2e/kernels/run \
  $(wildcard release/*.sh e2e/cluster/*.sh e2e/apps/*/*.sh e2e/docker/*.sh e2e/kernels/*.sh)

.PHONY: $(shell sed -nE 's/^([a-z0-9-]+):( .*)?$$/\1/p' Makefile)

help: ## List the targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/  \1\t\2/p' Makefile | expand -t 17

demo: ## Roll an app under load: as it is, with a sleep and with Lull. CONTEXT=name REGISTRY=host/path uses a cluster of yours
	@CONTEXT='$(if $(filter command line,$(origin CONTEXT)),$(CONTEXT))' e2e/demo

playground: ## Start a local cluster without Lull, and a shell for the tutorial
	@e2e/demo playground

# One build, neither optimised nor laid out, since the demo measures no speed and no memory.
demo-programs: LAYOUT_FLAGS :=
demo-programs:
	CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_STRIP=true $(STATIC_CARGO) build --locked --target $(TARGET) \
	  -p lull-operator -p lull-agent -p lull-fixture -p lull-e2e $(addprefix --bin ,lull-operator lull-agent lull-hook lull-fixture demo $(ALSO_BUILD))

demo-cluster: demo

test: test-unit ## Run the tests, but for the slow ones of test-full
	@if $(CLUSTER) check; then $(MAKE) --no-print-directory test-cluster; else \
	  echo "SKIPPED, as no cluster can start here: e2e/tests/scenarios and e2e/tests/outages.rs"; [ -z "$$CI" ]; fi

test-full: ## Run every test but test-cgroup2 and test-kind
test-full: test-unit test-cluster test-production test-advice test-alerts test-neighbours bench-istio test-nodes test-upgrade test-faults test-frameworks test-differential test-versions test-install \
  test-tutorial test-release test-platforms test-kernels test-docker

test-unit: ## Run the tests that need no cluster
	cargo test --locked --workspace

test-cluster: test-images bins ## Start a cluster and run the scenarios; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test scenarios --test outages
	@$(CLUSTER) with e2e/deploy $(MAKE) --no-print-directory scenarios

test-production: production-images bins ## Stop pods that are scraped, checked and subscribed to, or have helpers; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test production
	@$(CLUSTER) with e2e/deploy $(CARGO_TEST) --test production -- --test-threads 6 $(ONLY)

test-advice: monitor-images bins ## Hold the forecasts of kubectl lull advise against real rollouts; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test advice
	@LULL_IMAGES="node prometheus" $(CLUSTER) with e2e/deploy $(CARGO_TEST) --test advice -- --test-threads 4 --show-output $(ONLY)

test-alerts: ## Play series to the chart's alerts, with promtool
	@$(CLUSTER) install promtool
	$(CLUSTER) tool sh -c '"$$LULL_EXTRAS/usr/bin/promtool" test rules e2e/apps/alerts.yaml'

test-neighbours: neighbour-images bins ## Stop pods beside real Istio, Traefik and an autoscaler; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test neighbours
	@LULL_IMAGES="istio istiod consul prometheus traefik node gunicorn metrics-server" $(CLUSTER) with e2e/deploy \
	  $(CARGO_TEST) --test neighbours -- --test-threads 3 --show-output --skip nodes:: $(ONLY)

test-nodes: test-images ## Stop pods on three nodes, with kube-proxy in iptables and in nftables mode; ONLY=word picks by a name's start
	$(CARGO_TEST) --no-run --test neighbours
	for mode in iptables nftables; do LULL_NODES=3 LULL_PROXY_MODE=$$mode LULL_IMAGES= $(CLUSTER) with e2e/deploy \
	  $(CARGO_TEST) --test neighbours -- --test-threads 1 --show-output nodes::$(ONLY) || exit; \
	done

test-faults: test-images bins ## Restart and throttle the cluster's own parts under load; ONLY=word picks by name
	@$(CLUSTER) install cert-manager
	$(CARGO_TEST) --no-run --test faults
	@$(CLUSTER) with e2e/deploy $(CARGO_TEST) --test faults -- --test-threads 1 $(ONLY)

test-upgrade: test-images ## Upgrade from each release to this checkout, under load; RELEASES=version picks one
	for release in $(RELEASES); do e2e/release-images $$release || exit; done
	$(CARGO_TEST) --no-run --test upgrade
	for release in $(RELEASES); do \
	  LULL_RELEASE=target/releases/$$release $(CLUSTER) with e2e/deploy $(CARGO_TEST) --test upgrade || exit; \
	done

# Before 1.33 there is no proxy, which one scenario checks.
test-versions: test-images bins ## Run the scenarios on Kubernetes 1.30 and 1.33, and the chart's tests with Helm 3
	for run in "1.30.3 --skip proxy --skip proxies --skip example --skip sheds" 1.33.4; do set -- $$run; export LULL_K8S=$$1; shift; \
	  $(CLUSTER) install && $(CLUSTER) with e2e/deploy $(CARGO_TEST) --test scenarios -- --test-threads 8 "$$@" $(ONLY) || exit; \
	done
	@$(CLUSTER) install helm3
	LULL_HELM=3 LULL_IMAGES= $(CLUSTER) with e2e/deploy $(CARGO_TEST) --test faults --test outages -- \
	  --test-threads 1 managed:: helm_template chart_values

test-install: ## Install the programs with cargo, from a path and from git, and use them
	e2e/install

test-tutorial: ## Replay the tutorial, and compare what it prints
	$(CARGO_TEST) --no-run --test tutorial
	@e2e/demo playground $(CARGO_TEST) --test tutorial

test-release: tools roots demo-programs ## Publish a release to a local registry, and install and use it outside the checkout
	@$(CLUSTER) install registry
	$(MAKE) --no-print-directory release REGISTRY=localhost:5000/lull
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture
	@$(CLUSTER) with e2e/published

test-platforms: ## Check that kubectl-lull compiles for macOS and Windows
	@$(CLUSTER) install platforms
	$(CLUSTER) tool cargo-zigbuild check --locked -p lull-operator --bin kubectl-lull --target-dir target/platforms \
	  --target x86_64-apple-darwin --target aarch64-apple-darwin --target x86_64-pc-windows-gnu

test-kernels: release ## Drain an app on Debian's stock amd64 and arm64 kernels, under QEMU
	e2e/kernels/run drains amd64 && e2e/kernels/run drains arm64

test-cgroup2: tools static ## Run the demo's cluster on cgroup v2, under QEMU
	e2e/demo _build $(STATIC)
	e2e/kernels/run cluster

test-docker: roots ## Build images/Dockerfile, and stop a wrapped app, with a Docker engine of its own
	e2e/docker/run

test-kind: ## Run the demo through kind, on a stand-in for its node image
	e2e/docker/kind

test-frameworks: framework-images ## Run only the slow scenarios; ONLY=word picks by name
	@$(CLUSTER) install h2spec
	$(CARGO_TEST) --no-run --test frameworks
	@$(CLUSTER) with e2e/deploy $(CARGO_TEST) --test frameworks -- --test-threads 5 $(ONLY)

test-differential: framework-tools bins ## Send generated bytes to nginx, Go, Node and Tomcat, directly and through the proxy; SEED=number is the first case
	@$(CLUSTER) install go
	LULL_FUZZ=300,$(or $(SEED),1) $(CLUSTER) tool $(CARGO_TEST) --test differential -- --test-threads 5 --show-output $(ONLY)

# Scenarios run side by side. Outages stop or change the operator, so they run alone.
scenarios:
	$(CARGO_TEST) --test scenarios -- --test-threads 8 $(ONLY)
	$(CARGO_TEST) --test outages -- --test-threads 1 $(ONLY)

soak: istio-images bins ## End 1,000 pods at random, on three nodes and in a mesh, under mixed traffic; SEED=number repeats the choices
	@LULL_CLUSTER=soak LULL_NODES=3 LULL_IMAGES="istio istiod" $(CLUSTER) with e2e/deploy target/debug/soak $(or $(SEED),1)

fuzz: ## Put 300,000 generated inputs to each of our own parsers; SEED=number picks them
	LULL_FUZZ=300000,$(or $(SEED),1) cargo test --locked --workspace fuzz

COVERAGE := $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
fuzz-proxy: ## Fuzz the proxy's parsers with libFuzzer, guided by coverage; FOR=seconds sets how long
	cargo run --locked -p lull-framing-fuzz target/fuzz/corpus
	RUSTFLAGS="--cfg fuzzing -Copt-level=2 -Ccodegen-units=1 -Cpasses=sancov-module $(COVERAGE)" \
	  cargo run --locked -p lull-framing-fuzz --target $(TARGET) --target-dir target/fuzz -- target/fuzz/corpus \
	  -max_total_time=$(or $(FOR),300) -timeout=10 -artifact_prefix=target/fuzz/

bench: framework-images monitor-images bins ## Measure Lull beside fixed sleeps and other proxies, and check its targets; ONLY=word picks by name
	@LULL_CLUSTER=bench $(CLUSTER) with e2e/deploy target/debug/bench $(ONLY); measured=$$?; \
	  $(if $(ONLY),,$(MAKE) --no-print-directory simulate &&) exit $$measured

bench-istio: istio-images bins ## Time stops beside real Istio, and check their target
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture prometheus
	@LULL_CLUSTER=bench LULL_IMAGES="istio istiod prometheus" $(CLUSTER) with e2e/deploy target/debug/bench istio

simulate: ## Play 100,000 simulated stops, and check their targets; SEED=number is the first of their seeds
	$(BUILD_STATIC) -p lull-simulator --bin lull-simulator
	$(STATIC)/lull-simulator 100000 $(or $(SEED),1)

traces: monitor-images bins ## Record what the kernel shows of real callers, into e2e/simulator/tests/traces
	@$(CLUSTER) with e2e/deploy target/debug/traces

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

generate: ## Write the chart's CRD, the JSON schemas and the policy reference from the Rust types
	LULL_GENERATE=1 cargo test --workspace --test generated

release: ## Write a version's images, chart, manifests and archives into dist/release; REGISTRY=host/path is where the images will be
	@$(CLUSTER) install release && $(CLUSTER) install cross
	for target in $(LINUX); do $(MAKE) --no-print-directory shipped TARGET=$$target || exit; done
	BUILT=$(or $(CARGO_TARGET_DIR),target) $(CLUSTER) tool release/build

push: ## Make the release, and publish its images and chart to REGISTRY=host/path
	@[ "$(origin REGISTRY)" != file ] || { echo "Say where to publish, as in: make push REGISTRY=registry.example.com/lull" >&2; exit 2; }
	$(MAKE) --no-print-directory release
	$(CLUSTER) tool release/push

shipped:
	$(BUILD_STATIC) --bin lull-operator --bin lull-agent --bin lull-hook --bin lull-fixture --bin kubectl-lull

plugin: ## Build kubectl-lull on macOS or Windows, into dist/plugins; TARGET=triple names the system
	cargo install --locked --path operator --bin kubectl-lull --target $(TARGET) --root target/plugin --no-track --force
	mkdir -p dist/plugins/$(TARGET) && mv target/plugin/bin/* dist/plugins/$(TARGET)

images: roots ## Write dist/lull-operator.tar and dist/lull-agent.tar
	mkdir -p dist
	for image in lull-operator lull-agent; do \
	  MACHINE=$(firstword $(subst -, ,$(TARGET))) images/oci-archive localhost/$$image:$(VERSION) target/roots/$$image dist/$$image.tar /$$image || exit; \
	done

roots: static
	rm -rf target/roots
	install -D -t target/roots/lull-operator $(STATIC)/lull-operator
	install -D -t target/roots/lull-agent $(STATIC)/lull-agent $(STATIC)/lull-hook

static:
	$(BUILD_STATIC) --bin lull-operator --bin lull-agent --bin lull-hook --bin lull-fixture

bins:
	cargo build --locked --workspace --bins

tools:
	@$(CLUSTER) install

test-images: tools images
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture nginx node consul

monitor-images: test-images
	@$(CLUSTER) install peers
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture prometheus haproxy

production-images: monitor-images
	@$(CLUSTER) install servers
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture redis php

istio-images: test-images
	@$(CLUSTER) install istio
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture istio

neighbour-images: istio-images
	@$(CLUSTER) install ingress && $(CLUSTER) install autoscaler
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture prometheus traefik gunicorn metrics-server

framework-tools:
	@$(CLUSTER) install frameworks

framework-images: framework-tools test-images
	@$(CLUSTER) install servers && $(CLUSTER) install nacos
	$(CLUSTER) tool e2e/app-images $(STATIC)/lull-fixture java python php nacos
