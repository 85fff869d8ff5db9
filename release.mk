# Checks of how tutti is installed and deployed. None is part of "make test".

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := bin/apidiff-$(APIDIFF_VERSION)

.PHONY: test-install test-slurm docker-test docker-run docker-bases apidiff

test-install: tools ## install the last commit from git, from a module zip, vendored and by go install
	@scripts/need git
	scripts/check-install

test-slurm: tools ## requeue examples/slurm on a private two-node Slurm; needs root or sudo
	@scripts/need slurm
	go build -o bin/ ./examples/kmeans ./cmd/tutti
	scripts/check-slurm bin/kmeans bin/tutti

docker-test: ## the suite in a container; ENGINE and BASE are optional
	docker/run test make test

docker-run: ## k-means in the runtime image; ENGINE, BASE, RUNTIME_BASE and PROGRAM are optional
	docker/run runtime tutti run -n $(RANKS) -- job

docker-bases: ## base images for buildah and podman where no registry is in reach; needs root
	docker/bases

apidiff: tools $(APIDIFF) ## incompatible API changes since SINCE=commit
	@scripts/api-changes $(APIDIFF) "$(or $(SINCE),$(error name a commit or tag: make apidiff SINCE=v1.0.0))"

$(APIDIFF):
	@echo "Installing apidiff $(APIDIFF_VERSION) in bin/" >&2
	GOBIN=$(CURDIR)/bin go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv bin/apidiff $@
