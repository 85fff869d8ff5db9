# "make help" lists the targets. Each installs what it lacks, and says so first.

RANKS ?= 4
K ?= 10
DATA ?=

GOLANGCI_VERSION := v2.15.0
GOLANGCI := bin/golangci-lint-$(GOLANGCI_VERSION)
OPENMPI5 ?= $(CURDIR)/.cache/openmpi5

# The packages whose tests depend on which MPI is linked.
MPI_PACKAGES := ./mpi/... ./csrc ./collectives ./collectives/grouptest ./collectives/checkpoint ./collectives/command \
	./collectives/matrix ./collectives/grid ./examples/... ./cmd/tutti

.PHONY: help run test test-nompi test-arm64 test-mpich test-openmpi5 test-networks test-ucx test-ofi test-large test-scale test-mutants soak lint bench tools

help:
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tools:
	@scripts/need go openmpi

run: tools ## k-means under mpirun; DATA=file.csv, K and RANKS are optional
	go build -o bin/ ./cmd/tutti ./examples/kmeans
	bin/tutti run -n $(RANKS) -- bin/kmeans -k $(K) $(if $(DATA),"$(DATA)")

test: tools ## the suite on Open MPI, then collectives and mpi under the race detector
	go test -count 1 -timeout 30m ./...
	go test -count 1 -timeout 30m -race -short ./collectives/... ./mpi/...

test-nompi: ## build without cgo, also for arm64 and macOS, and test without MPI
	@scripts/need go
	CGO_ENABLED=0 GOARCH=arm64 go vet ./...
	CGO_ENABLED=0 GOOS=darwin go build ./...
	CGO_ENABLED=0 go test -timeout 30m ./collectives ./examples/... ./cmd/tutti

# qemu keeps the memory order of the machine that it runs on, so this checks the code and not that.
test-arm64: ## the shared-memory tests for arm64, under qemu
	@scripts/need go qemu
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec qemu-aarch64 $(addprefix ./collectives/internal/,shm shmalgo kernel transport/overshm)
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec qemu-aarch64 -run 'ConformanceInProcess/3_ranks$$|CrowdedHosts/(one|small)' ./collectives

test-mpich: tools ## the MPI tests on MPICH
	@scripts/need mpich
	go test -timeout 30m -tags mpich $(MPI_PACKAGES)

test-networks: test-ucx test-ofi ## the MPI tests on Open MPI over UCX and over libfabric

test-ucx test-ofi: test-%: tools
	@scripts/need ip
	go mod download
	scripts/on-network $* go test -count 1 ./mpi/...
	scripts/on-network $* go test -count 1 ./collectives -run 'OnMPI/^[235]_'
	scripts/on-network $* go test -count 1 ./collectives -run 'Communicator|UsersMPI|Native|FailureOfOneRank|ReturnsEarly'

# The define gives this library its own entries in Go's build cache.
test-openmpi5: tools $(OPENMPI5) ## the MPI tests on Open MPI 5, built with CC=mpicc; needs micromamba
	PATH="$(OPENMPI5)/bin:$$PATH" CC=mpicc OMPI_CC=gcc CGO_CFLAGS="-O2 -g -DOMPI5" go test -timeout 30m -tags mpicc $(MPI_PACKAGES)

$(OPENMPI5):
	@echo "Installing Open MPI 5 from conda-forge in $@" >&2
	micromamba create -q -y -p $@ -c conda-forge 'openmpi=5'

test-large: tools ## buffers past 2 GiB; needs 16 GB of memory
	TUTTI_TEST_TIMEOUT=10m go test -p 1 -timeout 30m -tags large -run Large ./mpi ./collectives

test-scale: tools ## count the work of 10,000 goroutine ranks; needs 16 GB of memory
	GOGC=20 TUTTI_TEST_TIMEOUT=20m go test -count 1 -timeout 30m -tags large -run TenThousand -v ./collectives

test-mutants: tools ## remove each mechanism of the engine, and see that a test fails
	go test -count 1 -timeout 30m -tags mutants -run Mutant ./collectives

soak: tools ## kill, resize and pre-empt checkpointing jobs at random moments
	go test -count 1 -timeout 30m -tags soak -run Soak -v ./collectives/checkpoint

lint: tools $(GOLANGCI) ## gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...) | sort -u); test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go vet ./...
	go vet -tags nompi ./...
	$(GOLANGCI) run --build-tags large,soak,mutants ./...

$(GOLANGCI):
	@echo "Installing golangci-lint $(GOLANGCI_VERSION) in bin/" >&2
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
	cp bin/golangci-lint $@

bench: tools ## every table of docs/performance.md; run it on an idle machine
	OPENMPI5="$(OPENMPI5)" scripts/bench

include release.mk
