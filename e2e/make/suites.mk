# The test suites that `make test` leaves out, and the scenarios for a cluster that is already up.
# The top-level Makefile includes this file, so paths are from the repository's root.

SUITES := test-unit test-cluster test-never-worse test-history test-verdicts test-redirect test-production test-advice test-alerts \
  test-neighbours bench-istio test-nodes test-upgrade test-faults test-frameworks test-differential test-versions test-runtimes \
  test-install test-tutorial test-release test-platforms test-kernels test-docker
test-full: ## Run every test but test-cgroup2 and test-kind. A suite that fails doesn't stop the rest
	@$(MAKE) --no-print-directory --keep-going $(SUITES)

test-production: production-images bins ## Stop pods that are scraped, checked and subscribed to, or have helpers; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test production
	@$(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test production -- --test-threads 6 --skip never_worse:: $(ONLY)

test-never-worse: production-images bins ## Run each pod that opting in could make worse beside the same pod without Lull, and print the times
	$(CARGO_TEST) --no-run --test scenarios --test production
	@$(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --no-fail-fast --test scenarios --test production -- \
	  --test-threads 2 --show-output never_worse::$(ONLY)

test-history: go-images bins ## Stop each workload's pods one after another, and check what the later stops have learned; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test history
	@LULL_IMAGES="go node" $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test history -- --test-threads 5 --show-output $(ONLY)

test-verdicts: verdict-images ## Hold the verdicts of over 200 stops of Go, Node, grpc-go and Spring against their clients' counts
	$(CARGO_TEST) --no-run --test verdicts
	@LULL_IMAGES="go node java" $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test verdicts -- --nocapture

test-redirect: go-images bins ## Test the redirected proxy on a dual-stack node that enforces NetworkPolicies; ONLY=word picks by name
	@$(CLUSTER) install firewall
	$(CARGO_TEST) --no-run --test redirect
	@LULL_DUAL_STACK=1 LULL_FIREWALL=1 LULL_VALUES=agent.redirect=true LULL_IMAGES="go node" $(CLUSTER) with e2e/scripts/deploy \
	  $(CARGO_TEST) --test redirect -- --test-threads 5 --show-output $(ONLY)

test-advice: production-images go-images bins ## Hold the forecasts of kubectl lull advise against real rollouts; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test advice
	@LULL_IMAGES="node prometheus go redis" $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test advice -- --test-threads 4 --show-output $(ONLY)

test-alerts: ## Play series to the chart's alerts, with promtool
	@$(CLUSTER) install promtool
	$(CLUSTER) tool sh -c '"$$LULL_EXTRAS/usr/bin/promtool" test rules e2e/tests/alerts.yaml'

test-neighbours: neighbour-images bins ## Stop pods beside real Istio, Traefik, Argo Rollouts and an autoscaler; ONLY=word picks by name
	$(CARGO_TEST) --no-run --test neighbours
	@LULL_IMAGES="istio istiod consul prometheus traefik node gunicorn metrics-server" $(CLUSTER) with e2e/scripts/deploy \
	  $(CARGO_TEST) --test neighbours -- --test-threads 3 --show-output --skip nodes:: --skip gvisor:: $(ONLY)

test-nodes: test-images ## Stop pods on three nodes, with kube-proxy in iptables and in nftables mode; ONLY=word picks by a name's start
	$(CARGO_TEST) --no-run --test neighbours
	for mode in iptables nftables; do LULL_NODES=3 LULL_PROXY_MODE=$$mode LULL_IMAGES= $(CLUSTER) with e2e/scripts/deploy \
	  $(CARGO_TEST) --test neighbours -- --test-threads 1 --show-output nodes::$(ONLY) || exit; \
	done

test-faults: test-images bins ## Restart and throttle the cluster's own parts under load; ONLY=word picks by name
	@$(CLUSTER) install cert-manager
	$(CARGO_TEST) --no-run --test faults
	@$(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test faults -- --test-threads 1 $(ONLY)

RELEASES := $(patsubst e2e/releases/%/commit,%,$(sort $(wildcard e2e/releases/*/commit)))
test-upgrade: test-images ## Upgrade from each release to this checkout, under load; RELEASES=version picks one
	for release in $(RELEASES); do e2e/scripts/release-images $$release || exit; done
	$(CARGO_TEST) --no-run --test upgrade
	for release in $(RELEASES); do \
	  LULL_RELEASE=target/releases/$$release $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test upgrade || exit; \
	done

# Before 1.33 the proxy can't take a port by name, which one scenario checks.
test-versions: test-images bins ## Run the scenarios on Kubernetes 1.30 and 1.33, the redirect on 1.30, and the chart's tests with Helm 3
	for run in "1.30.3 --skip proxy --skip proxies --skip example --skip sheds" 1.33.4; do set -- $$run; export LULL_K8S=$$1; shift; \
	  $(CLUSTER) install && $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test scenarios -- --test-threads 8 "$$@" $(ONLY) || exit; \
	done
	LULL_K8S=1.30.3 $(MAKE) --no-print-directory test-redirect ONLY="--skip taken_by_name_again $(ONLY)"
	@$(CLUSTER) install helm3
	LULL_HELM=3 LULL_IMAGES= $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test faults --test outages -- \
	  --test-threads 1 managed:: helm_template chart_values

test-runtimes: test-images bins ## Run the scenarios on dual-stack pods under containerd 2, and stop a pod under gVisor
	@$(CLUSTER) install containerd2 && $(CLUSTER) install gvisor
	$(CARGO_TEST) --no-run --test scenarios --test neighbours
	@LULL_DUAL_STACK=1 LULL_CONTAINERD=2 $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test scenarios -- --test-threads 8 $(ONLY)
	@LULL_CONTAINERD=2 LULL_IMAGES= $(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test neighbours -- --show-output gvisor::

test-install: ## Install the programs with cargo, from a path and from git, and use them
	e2e/scripts/install

test-tutorial: ## Replay the tutorial, and the way from the README to a protected namespace and back; ONLY=word picks one
	$(CARGO_TEST) --no-run --test tutorial
	for path in $(or $(ONLY),tutorial newcomer); do e2e/scripts/demo playground $(CARGO_TEST) --test tutorial -- --show-output $$path || exit; done

test-release: tools roots demo-programs ## Publish a release to a local registry, and install and use it outside the checkout
	@$(CLUSTER) install registry
	$(MAKE) --no-print-directory release REGISTRY=localhost:5000/lull
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture
	@$(CLUSTER) with e2e/scripts/published

test-platforms: ## Check that kubectl-lull compiles for macOS and Windows
	@$(CLUSTER) install platforms
	$(CLUSTER) tool cargo-zigbuild check --locked -p lull-operator --bin kubectl-lull --target-dir target/platforms \
	  --target x86_64-apple-darwin --target aarch64-apple-darwin --target x86_64-pc-windows-gnu

test-kernels: release ## Drain an app on Debian's stock amd64 and arm64 kernels, under QEMU
	e2e/kernels/run drains amd64 && e2e/kernels/run drains arm64

test-cgroup2: tools static ## Run the demo's cluster on cgroup v2, under QEMU
	e2e/scripts/demo _build $(STATIC)
	e2e/kernels/run cluster

test-docker: roots ## Build images/Dockerfile, and stop a wrapped app, with a Docker engine of its own
	e2e/docker/run

test-kind: ## Run the demo through kind, on a stand-in for its node image
	e2e/docker/kind

test-frameworks: framework-images ## Run only the slow scenarios; ONLY=word picks by name
	@$(CLUSTER) install h2spec
	$(CARGO_TEST) --no-run --test frameworks
	@$(CLUSTER) with e2e/scripts/deploy $(CARGO_TEST) --test frameworks -- --test-threads 5 $(ONLY)

test-differential: framework-tools bins ## Send generated bytes to nginx, Go, Node and Tomcat, directly and through the proxy; SEED=number is the first case
	@$(CLUSTER) install go
	LULL_FUZZ=300,$(or $(SEED),1) $(CLUSTER) tool $(CARGO_TEST) --test differential -- --test-threads 5 --show-output $(ONLY)

# Scenarios run side by side. Outages stop or change the operator, so they run alone.
scenarios:
	$(CARGO_TEST) --test scenarios -- --test-threads 8 $(ONLY)
	$(CARGO_TEST) --test outages -- --test-threads 1 $(ONLY)
