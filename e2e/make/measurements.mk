# The soak, the fuzzers, the simulator, the traces, and the benchmark beside Istio.
# The top-level Makefile includes this file, so paths are from the repository's root.

bench-istio: istio-images bins ## Time stops beside real Istio, and check their target
	$(CLUSTER) tool e2e/scripts/app-images $(STATIC)/lull-fixture prometheus
	@LULL_CLUSTER=bench LULL_IMAGES="istio istiod prometheus" $(CLUSTER) with e2e/scripts/deploy target/debug/bench istio

soak: istio-images bins ## End 1,000 pods at random, on three nodes and in a mesh, under mixed traffic; SEED=number repeats the choices
	@LULL_CLUSTER=soak LULL_NODES=3 LULL_IMAGES="istio istiod" $(CLUSTER) with e2e/scripts/deploy target/debug/soak $(or $(SEED),1)

simulate: ## Play ten stops each of 10,000 simulated workloads, and check their targets; SEED=number is the first of their seeds
	$(BUILD_STATIC) -p lull-simulator --bin lull-simulator
	$(STATIC)/lull-simulator 10000 $(or $(SEED),1)

traces: monitor-images bins ## Record what the kernel shows of real callers, into e2e/simulator/tests/traces
	@$(CLUSTER) with e2e/scripts/deploy target/debug/traces

fuzz: ## Put 300,000 generated inputs to each of our own parsers; SEED=number picks them
	LULL_FUZZ=300000,$(or $(SEED),1) cargo test --locked --workspace fuzz

COVERAGE := $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
fuzz-proxy: ## Fuzz the proxy's parsers with libFuzzer, guided by coverage; FOR=seconds sets how long
	cargo run --locked -p lull-framing-fuzz target/fuzz/corpus
	RUSTFLAGS="--cfg fuzzing -Copt-level=2 -Ccodegen-units=1 -Cpasses=sancov-module $(COVERAGE)" \
	  cargo run --locked -p lull-framing-fuzz --target $(TARGET) --target-dir target/fuzz -- target/fuzz/corpus \
	  -max_total_time=$(or $(FOR),300) -timeout=10 -artifact_prefix=target/fuzz/
