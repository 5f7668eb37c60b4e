VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
COMMIT ?= $(shell git rev-parse --verify -q HEAD 2>/dev/null)
DATE ?= $(shell git log -1 --format=%cI 2>/dev/null)
STAMP := github.com/zonal-csi/zonal/internal/version
LDFLAGS := -X $(STAMP).version=$(VERSION) -X $(STAMP).commit=$(COMMIT) -X $(STAMP).buildDate=$(DATE)

# gRPC's debug pages use text/template, with which the linker keeps every exported method of the program.
TAGS := grpcnotrace

# The modules that hold code. tools/pinned only pins the versions of third-party tools.
MODULES := . tests/sanity tests/oldspec tests/deploy tests/e2e tools/bundle tools/pack
TOOLS := $(CURDIR)/bin/tools
DEPS := $(CURDIR)/bin/deps

# One set of settings for every target, because each other set compiles the EC2 SDK again.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
export ZONAL_BIN := $(CURDIR)/bin
# The filesystem tools live in sbin, which many users' PATH lacks.
export PATH := $(TOOLS):$(DEPS)/helm/bin:$(DEPS)/promtool/usr/bin:$(PATH):/usr/sbin:/sbin

.PHONY: help build driver demo test lint generate check-generated deps clean

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## /{printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: driver ## Build every program into bin/
	go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

driver: ## Build only zonal-driver and zonal-sim
	go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o bin/ ./cmd/zonal-driver ./cmd/zonal-sim
	@hack/licences.sh bin/zonal-driver >bin/THIRD-PARTY

demo: driver ## Take a volume through its life on the simulator (all of it as root)
	@go build -o bin/demo ./tests/demo
	@bin/demo

test: build $(if $(shell command -v micromamba),$(DEPS)/helm) $(if $(shell command -v apt-get),$(DEPS)/promtool) ## Run the tests that need no cluster (all of them as root)
	@hack/test.sh $(filter-out tests/e2e,$(MODULES))

lint: $(TOOLS)/golangci-lint ## Run go vet and golangci-lint on all code
	@for module in $(MODULES); do \
		echo "lint $$module"; \
		(cd $$module && go vet -tags=vm,moto,nomad,move,manager,recovery,upgrade ./... && golangci-lint run --config $(CURDIR)/.golangci.yaml ./...) || exit 1; \
	done

# Neither kustomize nor Helm reads a file outside its own folder.
CRD_COPIES := $(addsuffix /zonal-csi.github.io_volumemoves.yaml,deploy/kubernetes/components/volume-moves deploy/helm/zonal/files) \
	$(addsuffix /zonal-csi.github.io_volumepolicies.yaml,deploy/kubernetes/components/volume-policies/add deploy/helm/zonal/files)
GENERATED := pkg/cloud/mock pkg/apis deploy/operator deploy/olm deploy/helm/zonal/files $(CRD_COPIES)

generate: $(TOOLS)/mockgen $(TOOLS)/controller-gen ## Regenerate the mocks, the CRDs, their Go code, the OLM bundle and the chart's defaults
	go generate ./...
	$(TOOLS)/controller-gen object crd paths=./pkg/apis/... output:crd:dir=deploy/operator
	for copy in $(CRD_COPIES); do cp deploy/operator/$${copy##*/} $$copy || exit 1; done
	$(BUNDLE) --output $(CURDIR)/deploy/olm --version $(OLM_VERSION)
	{ echo '# Generated from values.yaml by `make generate`. DO NOT EDIT.'; sed '/^ *#/d' deploy/helm/zonal/values.yaml; } \
		>deploy/helm/zonal/files/defaults.yaml

check-generated: generate ## Fail if that changes what git has
	@git diff --exit-code -- $(GENERATED) && ! git ls-files --others --exclude-standard -- $(GENERATED) | grep . || \
		{ echo "Generated files were out of date: commit what make generate wrote" >&2; exit 1; }

deps: $(addprefix $(DEPS)/,helm promtool kubernetes runtime busybox postgresql qemu kernel moto) ## Fetch now what other targets would fetch later
	@for module in $(MODULES); do go -C $$module mod download || exit 1; done

clean: ## Remove what was built and fetched
	@[ ! -d bin/cluster-state ] || { echo "Run make cluster-down first" >&2; exit 1; }
	rm -rf bin

$(TOOLS)/golangci-lint: tools/pinned/go.mod
	go -C tools/pinned build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(TOOLS)/mockgen: tools/pinned/go.mod
	go -C tools/pinned build -o $@ github.com/golang/mock/mockgen

# A module of its own, whose versions follow the driver's so that the two share compiled packages.
$(TOOLS)/controller-gen: tools/pinned/controller-gen/go.mod
	go -C tools/pinned/controller-gen build -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen

$(DEPS)/helm:
	hack/fetch.sh conda $@ kubernetes-helm=4.2.0

# Debian 12 has no package of that name, and conda-forge's prometheus lacks the program.
$(DEPS)/promtool:
	hack/fetch.sh deb-only $@ promtool 2>/dev/null || hack/fetch.sh deb-only $@ prometheus

$(DEPS)/busybox:
	hack/fetch.sh deb $@ busybox-static

include $(wildcard hack/make/*.mk)
