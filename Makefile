# "make help" lists the targets. Programs beyond Go are installed on first use: see hack/tools.sh.

CHART    := deploy/helm/listener-csi
VERSION  := $(shell sed -n 's/^var Number = "\(.*\)"/\1/p' internal/version/version.go)
IMAGE    ?= localhost/listener-csi
ARCH     ?= $(shell go env GOARCH)
ARCHS    ?= amd64 arm64
JOBS     ?= 4
TIMEOUT  ?= 60m
FUZZTIME ?= 3m

# IMAGE without stray spaces or a final slash, and with the version as its tag unless it has one.
IMAGE_NAME   := $(patsubst %/,%,$(strip $(IMAGE)))
TAGGED_IMAGE := $(IMAGE_NAME)$(if $(findstring :,$(notdir $(IMAGE_NAME))),,:$(VERSION))

# The same flags everywhere, so that all targets share one build cache.
export CGO_ENABLED := 0
export GOFLAGS     := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

# gRPC's trace pages bring in text/template, which keeps the linker from dropping unused methods.
BUILD      := go build -buildvcs=false -tags grpcnotrace -ldflags '-s -w -X $(shell go list -m)/internal/version.Number=$(VERSION)'
IN_IMAGE   := ./cmd/controller ./cmd/csi-node ./cmd/launcher ./cmd/responder
GENERATOR  := go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

# The oldest Kubernetes has no MutatingAdmissionPolicy. What an annotated pod is told there is tested under other names.
ifeq ($(KUBERNETES),oldest)
override TESTFLAGS += -skip '^TestInjection'
endif

FRUGAL     := $(CURDIR)/hack/frugal.sh
IN_CLUSTER := go test -tags cluster -count=1 -timeout $(TIMEOUT) -exec '$(FRUGAL) $(CURDIR)/hack/cluster.sh with' $(TESTFLAGS)

# What "make test" and "make test-slow" run, longest first.
SUITES      := test-integration test-lifecycle test-e2e test-plugin test-unit test-compat test-chart
SLOW_SUITES := test-upgrade test-faults test-edits test-takeover

# Suites wait much, so JOBS of them run at a time. Their caller has built all that they need: make would otherwise start
# the suites in the order in which their builds end.
SIDE_BY_SIDE := --jobs=$(JOBS) --output-sync=target --keep-going --no-print-directory $(addprefix --assume-old=,build image release-for-tests)

# The directory of the module that holds the Gateway API's CRDs.
GATEWAY_API = $(shell go mod download sigs.k8s.io/gateway-api && go list -m -f '{{.Dir}}' sigs.k8s.io/gateway-api)

.PHONY: help build image push release destination chart generate lint demo down bench bench-all FORCE
.PHONY: test test-slow $(SUITES) $(SLOW_SUITES) test-workloads test-long test-release test-oldest test-memory test-fuzz release-for-tests

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 18

build: ## every program, into bin
	$(BUILD) -o bin/ ./cmd/...

dist/linux/%: FORCE
	GOOS=linux GOARCH=$* $(BUILD) -o $@/ $(IN_IMAGE)
	hack/notices.sh linux/$* $(IN_IMAGE) >$@/NOTICES.txt

image: dist/linux/$(ARCH) ## dist/image.tar, for ARCH=amd64 or arm64
	go run ./hack/image -name '$(TAGGED_IMAGE)' -save dist/image.tar $<

push: destination $(ARCHS:%=dist/linux/%) ## send the image, for both architectures, to IMAGE=registry/name
	go run ./hack/image -name '$(TAGGED_IMAGE)' -push $(filter dist/%,$^)

release: destination $(ARCHS:%=dist/linux/%) ## dist/release, whose files name IMAGE=registry/name; it sends nothing
	hack/release.sh dist/release '$(VERSION)' '$(TAGGED_IMAGE)' '$(foreach os,linux darwin windows,$(ARCHS:%=$(os)/%))'

# To compile for five more platforms takes long, so the tests install from a release for this machine alone.
release-for-tests: dist/linux/$(ARCH)
	hack/release.sh dist/release-for-tests '$(VERSION)' registry.test/team/listener-csi:$(VERSION) linux/$(ARCH)

destination:
	$(if $(filter file,$(origin IMAGE)),$(error name the image: make $(MAKECMDGOALS) IMAGE=registry.example.com/listener-csi))

chart: ## dist/listener-csi-VERSION.tgz
	"$$(hack/tools.sh helm)/helm" package $(CHART) --destination dist

generate: ## deep copies, CRDs, the chart's version and schema, deploy/manifests and docs/reference.md
	$(GENERATOR) object paths=./pkg/listener/v1alpha1 paths=./internal/route paths=./internal/certmanager
	$(GENERATOR) crd paths=./pkg/listener/v1alpha1 output:crd:dir=$(CHART)/files
	go run ./hack/classschema $(CHART)
	perl -pi -e 's/^version: .*/version: $(VERSION)/; s/^appVersion: .*/appVersion: "$(VERSION)"/' $(CHART)/Chart.yaml
	hack/manifests.sh
	hack/reference.sh

# A shared cache replays findings under the paths of another checkout, which our exclusions do not match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

lint: ## go vet, golangci-lint and ShellCheck
	go vet -tags cluster,integration ./...
	tools=$$(hack/tools.sh lint) && "$$tools/golangci-lint" run ./... && "$$tools/shellcheck" -x $$(git ls-files '*.sh' .ci/run)

demo: build image ## start a local cluster and show the product; DEMO=hdfs, hbase, trino or valkey runs that server
	hack/demo.sh $(DEMO)

down: ## remove the demo's cluster
	hack/cluster.sh down
	rm -rf .cluster

test: build image release-for-tests ## the tests to run before a commit; .ci/run adds test-slow and test-workloads
	for tool in cluster metallb cert-manager traefik helm promtool; do hack/tools.sh $$tool >/dev/null || exit; done
	$(MAKE) $(SIDE_BY_SIDE) $(SUITES)

test-slow: build image release-for-tests ## test-upgrade, test-faults, test-edits and test-takeover
	$(MAKE) $(SIDE_BY_SIDE) $(SLOW_SUITES)

test-unit: ## tests that need only Go and a C compiler
	CGO_ENABLED=1 go test -race $(TESTFLAGS) ./...

test-compat: build ## nothing of the last release's CRDs, flags and Helm values is gone or narrower
	release=$$(hack/last-release.sh) && helm=$$(hack/tools.sh helm) && LAST_RELEASE=$$release HELM=$$helm/helm \
	go test -tags integration -count=1 $(TESTFLAGS) ./test/compat

test-chart: ## the chart's values, and its alert rules with promtool
	helm=$$(hack/tools.sh helm) && promtool=$$(hack/tools.sh promtool) && HELM=$$helm/helm PROMTOOL=$$promtool/promtool \
	go test -tags integration -count=1 $(TESTFLAGS) ./test/chart

test-integration: build ## the controller against a real API server
	tools=$$(hack/tools.sh cluster) && certs=$$(hack/tools.sh cert-manager) && KUBEBUILDER_ASSETS=$$tools CERT_MANAGER=$$certs GATEWAY_API='$(GATEWAY_API)' \
	go test -tags integration -count=1 -timeout $(TIMEOUT) -parallel 8 -exec '$(FRUGAL)' $(TESTFLAGS) ./test/integration

test-e2e: build image ## users' stories, through real kubelets with real traffic
	traefik=$$(hack/tools.sh traefik) && certs=$$(hack/tools.sh cert-manager) && TRAEFIK=$$traefik/traefik CERT_MANAGER=$$certs GATEWAY_API='$(GATEWAY_API)' \
	$(IN_CLUSTER) -parallel 6 ./test/e2e

test-plugin: build image ## kubectl listener, and the tutorial
	$(IN_CLUSTER) -parallel 6 ./test/e2e/plugin

test-lifecycle: build image release-for-tests ## install, uninstall, reboot a node and lose one
	$(IN_CLUSTER) ./test/e2e/lifecycle

test-takeover: build image release-for-tests ## take over from Stackable's operator, under traffic
	$(IN_CLUSTER) ./test/e2e/takeover

test-upgrade: build image ## upgrade from the last release, or from FROM=commit, under traffic
	release=$$(hack/last-release.sh $(FROM)) && LAST_RELEASE=$$release $(IN_CLUSTER) ./test/e2e/upgrade

test-faults: image ## kill things at random; FAULTS=200 for a long run, SEED=n to repeat one
	$(IN_CLUSTER) -v -run TestRandomFaults ./test/e2e/faults

test-edits: build image ## edit things at random among the kills, and judge from outside; STEPS=200 for a long run, SEED=n for other steps
	$(IN_CLUSTER) -v -run TestRandomEdits ./test/e2e/faults

test-workloads: build image ## real HDFS, HBase, Trino, Valkey, MongoDB, NATS, etcd and nginx
	test/e2e/workloads/servers.sh
	for tool in valkey mongodb nats etcdctl nginx; do hack/tools.sh $$tool >/dev/null || exit; done
	$(IN_CLUSTER) -v ./test/e2e/workloads

test-release: ## the whole release: that two builds are equal, and that the programs of both architectures run
	hack/tools.sh qemu >/dev/null
	go test -tags integration -count=1 -timeout 2h $(TESTFLAGS) ./test/release

test-oldest: ## the integration and end-to-end tests, on the oldest Kubernetes that the chart admits
	KUBERNETES=oldest $(MAKE) test-integration test-e2e test-plugin

test-memory: image ## one namespace asks for more memory than the chart gives
	$(IN_CLUSTER) -v ./test/e2e/memory

test-fuzz: ## each fuzzer for FUZZTIME; it leaves a failing input in testdata, where the unit tests run it
	git grep '^func Fuzz' -- '*_test.go' | sed -E 's|(.*)/[^/]*:func (Fuzz[A-Za-z]*).*|./\1 -fuzz ^\2$$|' | xargs -L 1 go test -run '^$$' -fuzzminimizetime 2s -fuzztime $(FUZZTIME) $(TESTFLAGS)

test-long: ## what does not fit CI's time: the release, the limits on memory, the oldest Kubernetes, every order of an upgrade, one from the first release, 200 faults, 1,000 edits, and the fuzzers
	$(MAKE) test-release
	$(MAKE) test-memory
	$(MAKE) test-oldest
	$(MAKE) test-upgrade EVERY_ORDER=1
	$(MAKE) test-upgrade FROM=658c2cc
	$(MAKE) test-faults FAULTS=200 TIMEOUT=3h
	for seed in 2 3 4 5 6; do $(MAKE) test-edits SEED=$$seed STEPS=200 || exit; done
	$(MAKE) test-fuzz

bench: build image ## the headline ratios, in at most 25 minutes
	test/bench/run.sh

bench-all: build image ## every part of the benchmark, into dist/bench
	test/bench/run.sh all
