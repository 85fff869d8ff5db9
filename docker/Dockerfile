# Build from the root of the repository; see docs/launching.md.
# Both bases must be of one Debian release, so that their Open MPI is the same.
ARG BASE=docker.io/library/golang:1.26-bookworm
ARG RUNTIME_BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS source
RUN apt-get update -qq \
 && apt-get install -qq -y --no-install-recommends gcc libc6-dev make pkg-config libopenmpi-dev openmpi-bin \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 tutti \
 && install -d -o tutti -g tutti /src
USER 1000:1000
ENV HOME=/home/tutti GOPATH=/home/tutti/go
WORKDIR /src
COPY --chown=1000:1000 go.mod go.sum ./
RUN go mod download
COPY --chown=1000:1000 . .

# The whole suite, as an ordinary user. It needs no network.
FROM source AS test
CMD ["make", "test"]

FROM source AS build
ARG PROGRAM=./examples/kmeans
RUN go build -o bin/tutti ./cmd/tutti && go build -o bin/job "${PROGRAM}"

# What a job needs to run: its program and Open MPI, but no compiler.
FROM ${RUNTIME_BASE} AS runtime
RUN apt-get update -qq \
 && apt-get install -qq -y --no-install-recommends openmpi-bin \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 tutti
COPY --from=build /src/bin/ /usr/local/bin/
USER 1000:1000
WORKDIR /home/tutti
CMD ["tutti", "run", "-n", "4", "--", "job"]
