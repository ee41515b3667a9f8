PREFIX ?= /usr/local
BIN ?= bin
SHARE ?= $(BIN)/share
FUZZ ?= .
FUZZTIME ?= 20s
BENCH ?= .
GUEST_USER ?= tester
CUTS ?= $(if $(SHORT),1,12)
PARTS ?= .
DAYS ?= .
RUN ?= $(if $(SHORT),^TestScripts$$/^demo$$,^TestScripts$$/^(demo|main_job)$$|^TestRealAgents$$/^codex$$)
ARCHES ?= amd64 arm64
IMAGE ?= localhost/clawrun:latest
IMAGE_FILE ?= dist/clawrun-image.tar
# go build records no commit in a linked git worktree, so --version is told of it here.
STAMP = -X clawrun/internal/cli/verbs.checkout=$(shell git log -1 --format=%ct 2>/dev/null)-$(shell git describe --always --dirty --exclude='*' 2>/dev/null)
VERSION ?= $(lastword $(shell CGO_ENABLED=0 go run -trimpath -ldflags='$(STAMP)' ./cmd/rollback --version))
TOOLS := $(CURDIR)/.tools
PROGRAMS := clawrun rollback clawrund clawrun-helper clawrun-runc

RELEASED := 4029dcf
RUNC_VERSION := v1.5.3
LINT_VERSION := 2.12.2
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
HUSKY_VERSION := 9.1.7
WEB_PACKAGES := vite@6.3.5 playwright-core@1.64.1 puppeteer-core@24.9.0 pnpm@10.34.10
DAY_PACKAGES := vite@6.3.5 vitest@3.2.4 husky@$(HUSKY_VERSION) prettier@3.5.3 nanoid@5.1.5 ms@2.1.3 dayjs@1.11.13
BUILD_PACKAGES := react@18.3.1 react-dom@18.3.1 typescript@5.8.3 eslint@9.27.0 jest@29.7.0 webpack@5.99.9 date-fns@4.1.0 rxjs@7.8.2 lodash@4.17.21 express@5.1.0 core-js@3.42.0
GIT_VERSION := 2.56.0
# 4.18 takes no writes for its first 15 seconds.
SEAWEEDFS_VERSION := 4.09
KUBERNETES_VERSION := 1.34.3
NODE_VERSION := 24.16.0
OPENAI_AGENTS_VERSION := 0.10.5
LANGGRAPH_VERSION := 1.1.3
AGENT_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 $(if $(SHORT),,openclaw@2026.9.6 @google/gemini-cli@0.72.0 opencode-ai@1.19.5)
PEER_PACKAGES := @anthropic-ai/sandbox-runtime@0.0.84
PYTHON_PACKAGES := ruff==0.16.9 mypy==1.20.0 pytest==9.1.1 flit-core==4.0.2 pip
RUNC := $(TOOLS)/runc-$(RUNC_VERSION)/runc
HUSKY := $(TOOLS)/husky-$(HUSKY_VERSION).tgz
WEB := $(TOOLS)/web-$(firstword $(shell echo $(WEB_PACKAGES) | cksum))/node_modules
REGISTRY := $(TOOLS)/days-$(firstword $(shell echo $(DAY_PACKAGES) | cat - testdata/days/registry.py | cksum))/registry
AGENTS := $(TOOLS)/$(if $(SHORT),few-)agents-$(firstword $(shell echo $(NODE_VERSION) $(AGENT_PACKAGES) | cksum))
NEWEST_GIT := $(TOOLS)/git-$(GIT_VERSION)
SEAWEEDFS := $(TOOLS)/seaweedfs-$(SEAWEEDFS_VERSION)
GUEST_PACKAGES := $(if $(SHORT),,$(shell sh testdata/packages.sh --list mkfs.btrfs:btrfs-progs mkfs.xfs:xfsprogs) docker.io docker-compose busybox-static)
GUEST := $(TOOLS)/$(if $(SHORT),small-)guest-$(firstword $(shell echo $(GUEST_PACKAGES) | cat - internal/test/guest/image.sh | cksum))
DEBIAN_BASE := $(TOOLS)/base-$(firstword $(shell echo $(IMAGE_PACKAGES) | cat - internal/release/image/base.sh | cksum)).tar
BASE ?= $(DEBIAN_BASE)
KUBERNETES := $(TOOLS)/kubernetes-$(KUBERNETES_VERSION)
NODE_PACKAGES := containerd runc containernetworking-plugins iptables passwd
NODE := $(TOOLS)/node-$(firstword $(shell echo $(NODE_PACKAGES) | cat - internal/test/guest/image.sh | cksum))
LINT := $(TOOLS)/lint-$(LINT_VERSION)/bin/golangci-lint
PYTHON := $(TOOLS)/python-$(firstword $(shell echo $(PYTHON_PACKAGES) | cksum))
OPENAI_AGENTS := $(TOOLS)/openai-agents-$(OPENAI_AGENTS_VERSION)
LANGGRAPH := $(TOOLS)/langgraph-$(LANGGRAPH_VERSION)
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff
# The end-to-end tests run in their own directory, where go test shows what they skip.
E2E := CGO_ENABLED=0 go test -C internal/test/e2e -trimpath -count=1
# The slowest package starts first, so that it does not run alone at the end.
PACKAGE_TESTS = $$(go list ./snapshot ./... | grep -v /internal/test/e2e)

.PHONY: build agents manual install uninstall dist image demo check test soak test-agents test-days day-packages test-race test-compat baseline counts test-guest guest-image test-kubernetes test-packages test-tools fuzz bench lint lint-python python-tools test-python clean

# Static, since clawrund and clawrun-helper also run inside a task. Go renames each binary into
# place, so a running daemon does not stop a rebuild.
build: $(RUNC)
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w $(STAMP)' -o $(BIN)/ ./cmd/...
	install -m 755 $(RUNC) $(BIN)/clawrun-runc

# Built with its own module's dependencies, and without libseccomp.
$(RUNC):
	CGO_ENABLED=1 GOBIN=$(@D) go install -trimpath -ldflags='-s -w' -tags 'netgo osusergo' github.com/opencontainers/runc@$(RUNC_VERSION)

# conda-forge's build saves minutes of compiling, where micromamba can fetch it.
$(LINT):
	micromamba create -qy -p $(dir $(@D)) -c conda-forge golangci-lint=$(LINT_VERSION) 2>/dev/null || \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

$(APIDIFF):
	CGO_ENABLED=0 GOBIN=$(@D) go install -trimpath golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(HUSKY):
	mkdir -p $(@D) && cd $(@D) && npm pack --silent husky@$(HUSKY_VERSION)

$(WEB):
	rm -rf $(TOOLS)/web-*
	npm install --silent --no-audit --no-fund --prefix $(@D) $(WEB_PACKAGES)

$(REGISTRY):
	rm -rf $(TOOLS)/days-*
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(@D) $(DAY_PACKAGES)
	python3 testdata/days/registry.py $(@D) $@.new && mv $@.new $@

# OpenClaw needs a newer Node.js than Debian has. Without micromamba, the one on PATH must do.
$(AGENTS)/installed:
	rm -rf $(TOOLS)/$(if $(SHORT),few-)agents-* && mkdir -p $(@D)
	if command -v micromamba >/dev/null; then micromamba create -qy -p $(@D)/node -c conda-forge nodejs=$(NODE_VERSION); \
	else install -D "$$(node -p process.execPath)" $(@D)/node/bin/node; fi
	PATH="$(@D)/node/bin:$$PATH" npm install --loglevel error --engine-strict --no-audit --no-fund --prefix $(@D) $(AGENT_PACKAGES)
	touch $@

# Debian's git has no reftable. Without micromamba, the tests that need this one fail in CI, and are skipped elsewhere.
$(NEWEST_GIT)/bin/git:
	if command -v micromamba >/dev/null; then micromamba create -qy -p $(NEWEST_GIT) -c conda-forge git=$(GIT_VERSION); fi

# The tests' S3 server. Without micromamba, they too fail in CI, and are skipped elsewhere.
$(SEAWEEDFS)/bin/weed:
	if command -v micromamba >/dev/null; then micromamba create -qy -p $(SEAWEEDFS) -c conda-forge seaweedfs=$(SEAWEEDFS_VERSION); fi

# $(call python-env,PACKAGES,PYTHON) makes the target's environment. Without micromamba, the Python on PATH must do.
python-env = if command -v micromamba >/dev/null; then micromamba create -qy -p $(dir $(@D)) -c conda-forge $(1) $(2); \
	else python3 -m venv $(dir $(@D)) && $(@D)/pip install -q $(1); fi

# The package is checked on the oldest Python that it supports. Each framework has its own environment.
$(PYTHON)/bin/pytest:
	$(call python-env,$(PYTHON_PACKAGES),python=3.10)

$(OPENAI_AGENTS)/bin/pytest:
	$(call python-env,openai-agents==$(OPENAI_AGENTS_VERSION) pytest)

$(LANGGRAPH)/bin/pytest:
	$(call python-env,langgraph==$(LANGGRAPH_VERSION) pytest)

python-tools: $(PYTHON)/bin/pytest $(OPENAI_AGENTS)/bin/pytest $(LANGGRAPH)/bin/pytest

agents: $(AGENTS)/installed

manual:
	CGO_ENABLED=0 go run -trimpath ./internal/release/manual $(SHARE)

install: build manual
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 $(addprefix $(BIN)/,$(PROGRAMS)) '$(DESTDIR)$(PREFIX)/bin/'
	cd $(SHARE) && find . -type f -exec install -Dm 644 {} '$(abspath $(DESTDIR)$(PREFIX))/share/{}' \;

uninstall:
	rm -f $(foreach program,$(PROGRAMS),'$(DESTDIR)$(PREFIX)/bin/$(program)')
	[ ! -d '$(DESTDIR)$(PREFIX)' ] || { cd '$(DESTDIR)$(PREFIX)' && rm -f $(foreach name,clawrun rollback,share/man/man1/$(name).1 share/bash-completion/completions/$(name) \
		share/zsh/site-functions/_$(name) share/fish/vendor_completions.d/$(name).fish) share/man/man1/clawrun-*.1; }

# runc has C in it, so another architecture needs its gcc. Go puts a cross build in a directory of its own.
$(TOOLS)/runc-$(RUNC_VERSION)/%/runc:
	CGO_ENABLED=1 GOARCH=$* CC=$(subst amd64,x86_64,$(subst arm64,aarch64,$*))-linux-gnu-gcc GOMODCACHE=$$(go env GOMODCACHE) GOPATH=$(@D) GOBIN= \
		go install -trimpath -ldflags='-s -w -extldflags=-static' -tags 'netgo osusergo' github.com/opencontainers/runc@$(RUNC_VERSION)
	mv $$(find $(@D)/bin -name runc) $@

dist: manual $(ARCHES:%=$(TOOLS)/runc-$(RUNC_VERSION)/%/runc)
	for arch in $(ARCHES); do STAMP='$(STAMP)' sh internal/release/dist/dist.sh $$arch $(VERSION) $(TOOLS)/runc-$(RUNC_VERSION)/$$arch/runc $(SHARE) dist || exit; done

$(DEBIAN_BASE):
	sh internal/release/image/base.sh $@ $(IMAGE_PACKAGES)

image: build $(BASE)
	mkdir -p $(dir $(IMAGE_FILE))
	CGO_ENABLED=0 go run -trimpath ./internal/release/image -base $(BASE) -name $(IMAGE) -out $(IMAGE_FILE) internal/release/image/clawrun-job $(addprefix $(BIN)/,$(PROGRAMS))

demo: build
	@sh testdata/demo.sh $(BIN)

# The end-to-end tests call this, with BIN set to a directory of their own. The
# programs in older/ imitate a release that speaks an earlier protocol.
test-tools: build manual $(if $(WITH_AGENTS),agents) $(if $(WITH_DAYS),$(REGISTRY)) $(HUSKY) $(WEB) $(NEWEST_GIT)/bin/git $(SEAWEEDFS)/bin/weed
	sh testdata/newest-git.sh $(NEWEST_GIT) $(BIN)/newest-git
	[ ! -e $(SEAWEEDFS)/bin/weed ] || ln -f $(SEAWEEDFS)/bin/weed $(BIN)/ 2>/dev/null || cp $(SEAWEEDFS)/bin/weed $(BIN)/
ifdef WITH_AGENTS
	cp -PRl $(AGENTS) $(BIN)/agents 2>/dev/null || { rm -rf $(BIN)/agents; cp -PR $(AGENTS) $(BIN)/agents; }
endif
ifdef WITH_DAYS
	cp -R $(REGISTRY) $(BIN)/
endif
ifdef WITH_RACE
	CGO_ENABLED=1 go build -race -trimpath -tags 'netgo osusergo' -ldflags='$(STAMP) -linkmode=external -extldflags=-static' -o $(BIN)/ ./cmd/clawrund
endif
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o $(BIN)/ github.com/containerd/containerd/v2/cmd/ctr
	sed 's/^const Version = .*/const Version = 1/' internal/api/api.go >$(BIN)/wire.older
	echo '{"Replace": {"internal/api/api.go": "$(BIN)/wire.older"}}' >$(BIN)/older.json
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -overlay $(BIN)/older.json -o $(BIN)/older/ ./cmd/clawrun ./cmd/clawrund

# The race detector needs cgo. The sweeps of faults are slow, and rollbacktest's tests start a daemon.
check: lint
	CGO_ENABLED=1 go test -race -trimpath -count=1 -short -skip '^TestSweep' $$(go list ./... | grep -Ev '/(e2e|rollbacktest)$$')

# Only root can mount the images that these two programs make.
test-packages:
	@sh testdata/packages.sh $(if $(filter 0,$(shell id -u)),mkfs.btrfs:btrfs-progs mkfs.xfs:xfsprogs)

test: TESTFLAGS := -short -parallel 3 -timeout 20m
soak: TESTFLAGS := -tags agents -timeout 90m
test soak: test-packages $(SEAWEEDFS)/bin/weed
	CGO_ENABLED=0 go test -trimpath -count=1 $(TESTFLAGS) $(PACKAGE_TESTS)
	$(E2E) $(TESTFLAGS)

# Root runs them as an ordinary user, as people run their agents.
test-agents: test-packages
	$(E2E) -tags agents $(if $(SHORT),-short) -timeout 30m -run '$(if $(filter 0,$(shell id -u)),^TestAsOrdinaryUser$$/)^Test(Real|Whole|AnswersInReal|TurnsInReal)Agents$$'

day-packages: test-packages
	@sh testdata/packages.sh pytest:python3-pytest flask:python3-flask black:black cargo-fmt:rustfmt cargo-clippy:rust-clippy jq:jq

test-days: day-packages
	$(E2E) -tags days -v $(if $(SHORT),-short) -parallel 3 -timeout 30m -run '$(if $(filter 0,$(shell id -u)),^TestAsOrdinaryUser$$/)^TestWorkingDays$$/$(DAYS)'

test-python: build python-tools
	sdk/python/test.sh $(BIN) $(PYTHON) $(OPENAI_AGENTS) $(LANGGRAPH)

test-race: test-packages
	$(E2E) -short -parallel 2 -timeout 90m -race-daemon $(if $(ONLY),-run '$(ONLY)')

test-compat: $(APIDIFF)
	sh internal/test/compat/apidiff.sh $(APIDIFF)
	CGO_ENABLED=0 go test -trimpath -count=1 ./internal/test/compat

baseline: $(APIDIFF)
	sh internal/test/compat/apidiff.sh $(APIDIFF) --record
	CGO_ENABLED=0 go test -trimpath -count=1 ./internal/test/compat -record

counts: test-packages
	$(E2E) -v -run '^TestWarmTrueCounts$$' -record-counts

guest-image:
	sh testdata/packages.sh mmdebstrap:mmdebstrap mke2fs:e2fsprogs qemu-img:qemu-utils qemu-system-x86_64:qemu-system-x86
	[ -e $(GUEST)/disk ] || { rm -rf $(TOOLS)/$(if $(SHORT),small-)guest-* && sh internal/test/guest/image.sh $(GUEST) $(GUEST_PACKAGES); }

# PARTS picks among scripts, suite and power, and RUN picks the tests of the suite.
test-guest: guest-image
	CGO_ENABLED=0 go test -trimpath -count=1 -v $(if $(SHORT),-tags guest -short -timeout 15m,-tags 'guest agents' -timeout 0) ./internal/test/e2e -run '^TestGuest$$/($(PARTS))' \
		-guest.image $(GUEST) -guest.user $(GUEST_USER) -guest.cuts $(CUTS) -guest.run '$(RUN)'

$(KUBERNETES)/bin/kubelet:
	micromamba create -qy -p $(KUBERNETES) -c conda-forge kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd

# A pod's user namespace needs containerd 2, which no release of Debian before forky has.
test-kubernetes: $(KUBERNETES)/bin/kubelet
	sh testdata/packages.sh mmdebstrap:mmdebstrap mke2fs:e2fsprogs qemu-img:qemu-utils qemu-system-x86_64:qemu-system-x86 openssl:openssl
	[ -e $(NODE)/disk ] || { rm -rf $(TOOLS)/node-* && SUITE=forky sh internal/test/guest/image.sh $(NODE) $(NODE_PACKAGES); }
	$(MAKE) image BIN=$(NODE)/files/bin IMAGE_FILE=$(NODE)/files/image.tar
	CGO_ENABLED=0 go run -trimpath ./internal/release/image -base $(BASE) -name localhost/pause:latest -out $(NODE)/files/pause.tar testdata/kubernetes/pause
	PATH="$(KUBERNETES)/bin:$$PATH" CGO_ENABLED=0 go test -trimpath -count=1 -v -tags guest -timeout 90m ./internal/test/kubernetes \
		-run '^TestKubernetes$$/($(PARTS))' -guest.image $(NODE) -files $(NODE)/files

fuzz:
	grep -rE --include='*_test.go' '^func Fuzz' cmd internal browser profiles rollback sandbox snapshot | \
		sed -E 's|^(.*)/[^/]*:func (Fuzz\w*).*|./\1 -fuzz=^\2$$|' | grep -E '$(FUZZ)' | sort | \
		CGO_ENABLED=0 xargs -rtL1 go test -trimpath -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 20x

$(TOOLS)/peers/node_modules:
	npm install --silent --no-audit --no-fund --prefix $(@D) $(PEER_PACKAGES)

# A project's lock file, and a cache from which `npm ci` can install it offline.
$(TOOLS)/npm-ci:
	rm -rf $@.new && mkdir -p $@.new && echo {} >$@.new/package.json
	cd $@.new && npm install --silent --no-audit --no-fund --package-lock-only --save-exact --omit-lockfile-registry-resolved=false $(BUILD_PACKAGES)
	cd $@.new && npm ci --silent --no-audit --no-fund --ignore-scripts --cache cache && rm -rf node_modules
	mv $@.new $@

# The first command is timed beside the last release, which is built from git's history.
$(TOOLS)/released/$(RELEASED): $(RUNC)
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive $(RELEASED) | tar -x -C $(@D)/source
	CGO_ENABLED=0 go build -C $(@D)/source -trimpath -buildvcs=false -ldflags='-s -w' -o $(@D)/ ./cmd/...
	install -m 755 $(RUNC) $(@D)/clawrun-runc
	rm -rf $(@D)/source && touch $@

bench:
	sh testdata/packages.sh restic:restic rg:ripgrep socat:socat time:time \
		'/usr/share/cargo/registry/aho-corasick-*:librust-regex+default-dev' '/usr/share/cargo/registry/serde_json-*:librust-serde-json-dev'
	$(MAKE) $(TOOLS)/peers/node_modules $(TOOLS)/npm-ci
	@if git cat-file -e '$(RELEASED)^{commit}' 2>/dev/null; then $(MAKE) $(TOOLS)/released/$(RELEASED); \
	else echo 'The last release, commit $(RELEASED), is not in this clone, so BenchmarkFirstCommand is skipped. `git fetch --unshallow` gets it.'; fi
	CGO_ENABLED=0 go test -trimpath -v -tags agents -run '^$$' -bench '$(if $(filter 0,$(shell id -u)),AsOrdinaryUser/)$(if $(findstring |,$(BENCH)),($(BENCH)),$(BENCH))' -benchtime 1x -timeout 60m ./internal/test/e2e
	CGO_ENABLED=0 go test -trimpath -run '^$$' -bench . ./internal/daemon/operation

# With the flags of the build, so that the two share what they compile. The
# linter's cache holds absolute paths, so each checkout has its own.
lint: $(LINT) lint-python
	CGO_ENABLED=0 GOFLAGS=-trimpath GOLANGCI_LINT_CACHE=$(TOOLS)/lint-cache $(LINT) run ./...
	CGO_ENABLED=0 go vet -trimpath -tags guest,agents,days ./...

# The adapters' types need their frameworks, so test-python checks those.
lint-python: $(PYTHON)/bin/pytest
	cd sdk/python && $(PYTHON)/bin/ruff check -q && $(PYTHON)/bin/ruff format -q --check && \
		$(PYTHON)/bin/mypy --exclude '/(openai_agents|langgraph)\.py$$' src

clean:
	rm -rf bin dist .tools
