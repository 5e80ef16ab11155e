# Programs and builds both go in bin/, so one entry on PATH gives them all.
export PATH := $(CURDIR)/bin:$(PATH)

LAB_PROGRAMS  := kube-apiserver kube-controller-manager kube-scheduler kubectl talosctl
TEST_PROGRAMS := $(LAB_PROGRAMS) kubelet kubeadm sops helm

.PHONY: build tools demo bench test sweep soak real lint generate race mutate dist images clean

build: ## Build the four programs into bin/
	go build -o bin/ ./cmd/...

tools: ## Get the pinned programs that the lab and the tests need
	@scripts/tools.sh $(TEST_PROGRAMS)

demo: build ## Turn five blank lab machines into a cluster, and clean up
	@scripts/tools.sh $(LAB_PROGRAMS)
	@scripts/demo.sh

# The end-to-end tests mostly wait, so more of them run at once than there are cores.
# go vet is part of lint.
test: tools ## Run every test
	TALWARD_REQUIRE_PROGRAMS=1 go test -vet=off -timeout 28m -parallel 6 ./...

# The detector makes everything several times slower, so fewer labs run at once. By default
# it would also hold up the end of each of some thousand processes for a second.
race: tools ## Run every test under the race detector
	GORACE="atexit_sleep_ms=0 $(GORACE)" TALWARD_REQUIRE_PROGRAMS=1 go test -race -vet=off -timeout 2h -parallel 3 ./...

mutate: tools ## Take each safety gate out in turn, and see a test fail
	go run ./scripts/mutate $(GATES)

bench: build ## Measure against the targets in docs/contributing/figures.md
	@scripts/tools.sh $(LAB_PROGRAMS)
	go run ./bench $(PARTS)

SWEEP ?= all
SOAK  ?= 30m

sweep: tools ## Crash a fresh operation at each step and each write; see docs/contributing/testing.md
	TALWARD_REQUIRE_PROGRAMS=1 TALWARD_SWEEP='$(SWEEP)' go test -vet=off -count=1 -v -timeout 0 -parallel 5 -run '^TestSweep$$' ./e2e

soak: tools ## Play random histories of faults for SOAK, 30 minutes by default
	TALWARD_REQUIRE_PROGRAMS=1 TALWARD_SOAK='$(SOAK)' go test -vet=off -count=1 -v -timeout 0 -run '^TestSoak$$' ./e2e

REAL_VARIABLES := MEDIA TALOS UPGRADE_TO KUBERNETES KUBERNETES_TO MIRROR UPLINK INSTALLER FAILING_INSTALLER POD_IMAGE \
	PATCHES CONTROL_PLANE_PATCHES STORIES RECORD CPUS MEMORY TIMEOUT LOGS
LOGS ?= .real/$(shell date -u +%Y%m%dT%H%M%SZ)

# Each variable is the flag of that name in lower case. With exec the test is make's own
# child, and so ends with it however make ends.
real: ## Run the stories on real Talos under QEMU, as root; see docs/contributing/real-talos.md
	@scripts/tools.sh talosctl kubectl
	go build -o bin/ ./cmd/talward
	go test -vet=off -c -o bin/stories.test ./stories
	@exec bin/stories.test -test.v -test.run '^TestStories$$' -real -talward bin/talward \
		$(foreach name,$(REAL_VARIABLES),$(if $($(name)),'-$(shell echo $(name) | tr A-Z a-z)=$($(name))'))

# The linter's cache holds absolute paths, so one shared between checkouts replays another's findings.
lint: ## Run go vet and golangci-lint
	@scripts/tools.sh golangci-lint
	go vet ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache golangci-lint run ./...

CONTROLLER_GEN ?= go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0

generate: ## Rewrite the CRDs, the pages and the schema that are made from the code
	$(CONTROLLER_GEN) object crd paths=./api/v1alpha1 output:crd:dir=charts/talward-controller/crds
	$(CONTROLLER_GEN) object crd paths=./api/hetzner/... output:crd:dir=charts/talward-karpenter/crds
	go test ./docs -update

VERSION  ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || echo v0.0.0-dev)
REGISTRY ?= ghcr.io/talward

dist: ## Build static programs and the charts into dist/, with checksums
	@scripts/tools.sh helm
	@VERSION=$(VERSION) scripts/dist.sh

images: dist ## Build the controllers' container images; PUSH=--push publishes them
	for program in talward-controller talward-karpenter; do \
		docker buildx build --platform linux/amd64,linux/arm64 --build-arg PROGRAM=$$program \
			--tag $(REGISTRY)/$$program:$(VERSION) $(PUSH) . || exit; \
	done

clean:
	rm -rf bin .tools dist
