# The programs, tools and images that tests, benchmarks and the demo need.
# The top-level Makefile includes this file, so paths are from the repository's root.

# With any test among the targets, Cargo picks the features that the tests have, and so reuses their build.
bins:
	cargo build --locked --workspace --bins --test manual

# One build, neither optimised nor laid out, since the demo measures no speed and no memory.
demo-programs: LAYOUT_FLAGS :=
demo-programs:
	CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_STRIP=true $(STATIC_CARGO) build --locked --target $(TARGET) \
	  -p lull-operator -p lull-agent -p lull-fixture -p lull-e2e $(addprefix --bin ,lull-operator lull-agent lull-hook lull-fixture demo $(ALSO_BUILD))

tools:
	@$(CLUSTER) install

test-images: tools images
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture nginx node consul

monitor-images: test-images
	@$(CLUSTER) install peers
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture prometheus haproxy

go-images: test-images
	@$(CLUSTER) install go
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture go

verdict-images: framework-tools go-images
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture java

production-images: monitor-images
	@$(CLUSTER) install servers
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture redis php

istio-images: test-images
	@$(CLUSTER) install istio
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture istio

neighbour-images: istio-images
	@$(CLUSTER) install ingress && $(CLUSTER) install autoscaler && $(CLUSTER) install argo
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture prometheus traefik gunicorn metrics-server

framework-tools:
	@$(CLUSTER) install frameworks

framework-images: framework-tools test-images
	@$(CLUSTER) install servers && $(CLUSTER) install nacos
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture java python php nacos
