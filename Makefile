# Every target installs what it lacks. Programs go to QUAYSTORE_TOOLS, or come from the system's packages.

export QUAYSTORE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/quaystore
export PATH := $(QUAYSTORE_TOOLS)/bin:$(QUAYSTORE_TOOLS)/rust/bin:$(PATH)
# make would look commands up on the PATH that it started with.
SHELL := /usr/bin/env bash
# Started by a program such as npm, whose pipes are sockets, bash would read ~/.bashrc and so reorder the PATH.
.SHELLFLAGS := --norc -c

# SQLite extensions that would add a fifth to the download.
export SQLITE_WASM_RS_FLAGS := $(addprefix -USQLITE_ENABLE_,FTS5 RTREE SESSION PREUPDATE_HOOK DBSTAT_VTAB \
	COLUMN_METADATA UNLOCK_NOTIFY API_ARMOR) -DSQLITE_DEFAULT_MEMSTATUS=0

VERSION := $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' package.json)
TARBALL := target/npm/quaystore-$(VERSION).tgz
# Version 0.1, which the tests and the benchmark compare today's code with. It is built once, from git history.
RELEASE_COMMIT := b7e9e140e849b9b317f9e8dbfcd48e255fa00b38
export QUAYSTORE_RELEASE := $(QUAYSTORE_TOOLS)/release/$(RELEASE_COMMIT)
RELEASE_PACKAGE := $(QUAYSTORE_RELEASE)/source/tests/js/node_modules/quaystore
INSTALL := tests/tools/install
BUILD := $(or $(CARGO_TARGET_DIR),target)
TOOLS := tests/tools/node_modules/.bin
NPM := npm
CLIPPY := cargo clippy --quiet --locked
NATIVE := -p quaystore-core -p quaystore -p quaystore-tests --all-features
NODE_TEST := node24 --no-warnings --test --test-reporter=spec --test-force-exit
WITH_POSTGRES := $(CURDIR)/tests/tools/postgres with
CORE_SQL := $(filter-out core/sql/rendered/%,$(shell find core -path 'core/sql/*' -type f))
# These give most of what -Os saves once gzipped, in a tenth of its time. Gzip gains from like functions side by side.
WASM_PASSES := --code-folding --merge-blocks --rse --optimize-instructions --dae --vacuum --reorder-functions-by-name
WASM_FEATURES := $(addprefix --enable-,bulk-memory multivalue nontrapping-float-to-int reference-types sign-ext)

.PHONY: demo package check test lint test-source test-rust test-js test-release test-neighbours test-toolchains \
	test-firefox test-postgres-versions soak soak-simulator soak-crashes soak-resources mutants fixture bench toolchain hosts actor
.DELETE_ON_ERROR:
.SECONDARY:

demo: wasm/examples/node_modules/quaystore
	@node wasm/examples/orders.js

package: $(TARBALL)

# For everyday work. It leaves out most tests on Postgres, other runtimes, browsers, crashes and packaging.
NOT_QUICK := Postgres PgBouncer Sqlx postgres_ bounded_memory no_commit_grows
check: lint test-source tests/js/node_modules/quaystore actor | hosts
	$(WITH_POSTGRES) cargo test --locked $(NATIVE) --lib --tests --no-fail-fast -- \
		--quiet --test-threads 4 $(addprefix --skip ,$(NOT_QUICK))
	cd tests/js && $(WITH_POSTGRES) $(NODE_TEST) runtimes/*.test.js hosts/formats.test.js hosts/manual.test.js

# The release's source comes first, so that a shallow clone is told at once.
test: $(QUAYSTORE_RELEASE)/source lint test-source test-rust test-js test-release

# The WASM is linted in the profile that it is built in, so that SQLite's C is not compiled again.
lint: wasm/dist www/dist
	cargo fmt --all --check
	cargo fmt --manifest-path tests/bench/peers/Cargo.toml --check
	$(CLIPPY) --workspace --all-targets --all-features -- -D warnings
	$(CLIPPY) -p quaystore -- -D warnings
	$(CLIPPY) -p quaystore --no-default-features --features postgres -- -D warnings
	$(CLIPPY) -p quaystore --no-default-features --features sqlx,dashboard -- -D warnings
	$(CLIPPY) -p quaystore-wasm --target wasm32-unknown-unknown --profile wasm -- -D warnings
	$(CLIPPY) -p quaystore-wasm --target wasm32-unknown-unknown --profile wasm --no-default-features --features postgres -- -D warnings
	$(CLIPPY) --manifest-path tests/bench/peers/Cargo.toml --target-dir target/bench -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --quiet --locked --no-deps --all-features --lib -p quaystore -p quaystore-core
	$(TOOLS)/biome ci --error-on-warnings

# These read the source, and need no build.
test-source: | hosts
	$(NODE_TEST) tests/js/source/*.test.js

test-rust: tests/js/node_modules/quaystore | hosts
	$(WITH_POSTGRES) cargo test --locked $(NATIVE) --no-fail-fast -- --quiet --test-threads 4

# More files run at once than two cores would suggest, since several mostly wait.
test-js: tests/js/node_modules/quaystore wasm/examples/node_modules/quaystore www/dist actor | hosts
	cd tests/js && node20 --test --test-reporter=spec runtimes/*.test.js
	cd tests/js && node_modules/deno/deno test --allow-all --no-lock --no-check runtimes/
	cd tests/js && node_modules/.bin/bun test runtimes/
	cd tests/js && $(WITH_POSTGRES) node20 --test --test-reporter=spec postgres/suite.test.js
	cd tests/js && $(WITH_POSTGRES) node_modules/deno/deno test --allow-all --no-lock --no-check postgres/suite.test.js
	cd tests/js && $(WITH_POSTGRES) node_modules/.bin/bun test ./postgres/suite.test.js
	cd tests/js && $(WITH_POSTGRES) $(NODE_TEST) --test-concurrency=3 {runtimes,hosts,postgres,dashboard,simulator}/*.test.js

# Its files can be chosen by name: make test-release ONLY=api
test-release: $(RELEASE_PACKAGE) $(QUAYSTORE_RELEASE)/bin tests/js/node_modules/quaystore actor | hosts
	cd tests/js && $(WITH_POSTGRES) $(NODE_TEST) --test-concurrency=2 release/$(or $(ONLY),*).test.js

# It compiles quaystore again, several SQLites and the newest of other people's crates, so it is no part of `make test`.
test-neighbours: tests/js/node_modules/quaystore | hosts
	cd tests/js && $(WITH_POSTGRES) $(NODE_TEST) neighbours/*.test.js

# Bundlers, frameworks and test runners, each with a project of its own.
test-toolchains: tests/js/toolchains/node_modules/quaystore tests/js/node_modules/quaystore | hosts
	cd tests/js && $(WITH_POSTGRES) $(NODE_TEST) toolchains/*.test.js

test-firefox: tests/js/node_modules/quaystore | hosts
	@$(INSTALL) firefox
	cd tests/js && QUAYSTORE_BROWSER=firefox $(NODE_TEST) hosts/browser.test.js

# The tests that need Postgres, on the oldest and the newest version that is supported.
test-postgres-versions: test-postgres-13 test-postgres-18

# It is installed in a folder of its own, since the server does not run as root, and may not be let into root's home.
test-postgres-%:
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && chmod 755 "$$folder" && \
		QUAYSTORE_TOOLS="$$folder" $(INSTALL) postgres-$* && \
		QUAYSTORE_POSTGRES_BIN="$$folder/postgres-$*/bin" $(MAKE) test-on-postgres

# On the version whose programs are in the folder QUAYSTORE_POSTGRES_BIN.
test-on-postgres: tests/js/node_modules/quaystore actor | hosts
	$(WITH_POSTGRES) cargo test --locked $(NATIVE) --no-fail-fast --test native --test cli -- \
		--quiet --test-threads 4 --skip ::Memory --skip ::File
	cd tests/js && $(WITH_POSTGRES) $(NODE_TEST) --test-concurrency=3 postgres/*.test.js

# Its parts can be run alone, and made shorter: make soak-crashes KILLS=20
soak: soak-simulator soak-crashes soak-resources

soak-simulator: tests/js/node_modules/quaystore actor | hosts
	cd tests/js && QUAYSTORE_OPERATIONS=$(or $(OPERATIONS),30000000) $(WITH_POSTGRES) $(NODE_TEST) simulator/simulator.test.js
	QUAYSTORE_WORKER_SEEDS=$(or $(SEEDS),3000) cargo test --locked $(NATIVE) --test simulator
	QUAYSTORE_WORKFLOW_SEEDS=$(or $(SEEDS),3000) cargo test --locked $(NATIVE) --test workflows

soak-crashes: tests/js/node_modules/quaystore actor | hosts
	cd tests/js && QUAYSTORE_KILLS=$(or $(KILLS),320) QUAYSTORE_CUTS=$(or $(CUTS),2000) \
		$(WITH_POSTGRES) $(NODE_TEST) hosts/crashes.test.js hosts/storage.test.js postgres/workflows.test.js

soak-resources: tests/js/node_modules/quaystore actor | hosts
	cd tests/js && QUAYSTORE_MINUTES=$(or $(MINUTES),10) QUAYSTORE_JOBS=$(or $(JOBS),10000000) \
		$(NODE_TEST) soak/resources.test.js

# A pattern chooses among them: make mutants MUTANTS=planner
mutants: tests/js/node_modules/quaystore | hosts
	@$(INSTALL) mutants
	$(WITH_POSTGRES) node24 tests/mutants/run.js

fixture: actor | hosts
	$(WITH_POSTGRES) $(BUILD)/debug/fixture tests/formats/$(FORMAT)

# Rows can be chosen by a pattern, and rounds cut for a quick look: make bench ROWS=drain ROUNDS=1
# Today's code always runs, and SUBJECTS chooses what runs beside it: make bench SUBJECTS="release honker"
# A subject is built only if it is chosen.
if_chosen = $(if $(filter $(1),$(or $(SUBJECTS),$(1))),$(2))
BUILD_PEERS := cargo build --quiet --locked --release --manifest-path tests/bench/peers/Cargo.toml --target-dir target/bench

bench: tests/bench/js/node_modules/quaystore $(call if_chosen,release,$(RELEASE_PACKAGE)) | hosts
	cargo build --quiet --locked --release -p quaystore-bench
	$(call if_chosen,release,tests/tools/release bench)
	$(call if_chosen,honker alkstore,$(BUILD_PEERS))
	node24 --no-warnings tests/bench/js/run.js

# The programs that tests start. Naming the examples turns on the features that `cargo test` has, so that the two
# commands share one build.
actor: | toolchain
	cargo build --quiet --locked --profile test $(NATIVE) --bins --examples

$(QUAYSTORE_RELEASE)/source:
	@tests/tools/release source $(RELEASE_COMMIT)

# Each part waits for today's, whose compiled dependencies it reuses.
$(RELEASE_PACKAGE): | $(QUAYSTORE_RELEASE)/source wasm/js/generated
	tests/tools/release package

$(QUAYSTORE_RELEASE)/bin: | $(QUAYSTORE_RELEASE)/source actor
	tests/tools/release programs

toolchain:
	@$(INSTALL) rust clang node

hosts: toolchain
	@$(INSTALL) node20 node24 postgres chromium sqlite3 faketime

%/node_modules/.installed: %/package-lock.json | toolchain
	cd $* && $(NPM) ci --silent --include=dev
	@touch $@

# Builds the module $(2) with the feature $(1).
define wasm_module
cargo build --quiet --locked -p quaystore-wasm --target wasm32-unknown-unknown --profile wasm --no-default-features --features $(1)
cargo run --quiet --locked -p quaystore-bindgen -- $(BUILD)/wasm32-unknown-unknown/wasm/quaystore_wasm.wasm $@.new $(2)
$(TOOLS)/wasm-opt -O1 $(WASM_PASSES) --strip-debug $(WASM_FEATURES) $@.new/$(2)_bg.wasm -o $@.new/$(2)_bg.wasm
node -p '`export default "$${fs.readFileSync("$@.new/$(2)_bg.wasm", "base64")}";`' >$@.new/$(2)-inlined.js
echo 'declare const base64: string; export default base64;' >$@.new/$(2)-inlined.d.ts
endef

wasm/js/generated: Cargo.toml Cargo.lock $(shell find core/src wasm/src -type f) $(CORE_SQL) \
		| toolchain tests/tools/node_modules/.installed
	$(call wasm_module,sqlite,quaystore)
	$(call wasm_module,postgres,postgres)
	rm -rf $@ && mv $@.new $@

BUNDLE := NODE_PATH=tests/tools/node_modules $(TOOLS)/esbuild --bundle --platform=node --external:pg '--external:*.wasm' --log-level=warning --allow-overwrite
# Jest has no `import()` unless it is asked to.
AS_COMMONJS := --format=cjs --supported:dynamic-import=false

PAGE := native/src/api/dashboard
# The dashboard's entry has lossless-json inside it.
CREDIT := '--banner:js=/*! Includes lossless-json, MIT licence, (c) Jos de Jong */'

wasm/dist: wasm/js/generated wasm/tsconfig.json $(PAGE)/page.html tests/tools/node_modules/.installed \
		$(shell find wasm/js -name '*.ts' -not -path '*/generated/*')
	rm -rf $@ $@.new $@.cjs
	$(TOOLS)/tsc -p wasm --outDir $@.new
	cp -R wasm/js/generated $@.new/generated
	@# CommonJS has types of its own, which differ only in the package.json above them.
	cd $@.new && mkdir ../dist.cjs && find . -name '*.d.ts' | tar -cT - | tar -xC ../dist.cjs && mv ../dist.cjs cjs
	echo '{ "type": "commonjs" }' >$@.new/cjs/package.json
	@# The entries for Postgres are bundles in which the shared code calls their module, and not SQLite's.
	echo 'export * from "./postgres.js";' >$@.new/generated/quaystore.js
	$(BUNDLE) $@.new/hosts/postgres-node.js $(AS_COMMONJS) --outfile=$@.new/cjs/postgres.js
	$(BUNDLE) $(patsubst %,$@.new/hosts/postgres-%.js,node web workerd) --format=esm --outdir=$@.new/hosts
	cp wasm/js/generated/quaystore.js $@.new/generated
	@# Node loads one file in a third of the time that it takes for forty.
	$(BUNDLE) $@.new/hosts/node.js $(AS_COMMONJS) --outfile=$@.new/cjs/index.js
	$(BUNDLE) $@.new/hosts/node.js --format=esm --outfile=$@.new/hosts/node.js
	node -p '`export const html = $${JSON.stringify(fs.readFileSync("$(PAGE)/page.html", "utf8"))};`' >$@.new/dashboard/page.js
	echo "export const policy = \"$$(cat $(PAGE)/policy.txt)\";" >>$@.new/dashboard/page.js
	$(BUNDLE) $@.new/command/main.js $(CREDIT) '--external:../hosts/*' --format=esm --outfile=$@.new/command/main.js
	$(BUNDLE) $@.new/dashboard.js $(CREDIT) $(AS_COMMONJS) --outfile=$@.new/cjs/dashboard.js
	$(BUNDLE) $@.new/dashboard.js $(CREDIT) --format=esm --outfile=$@.new/dashboard.js
	rm $@.new/generated/*-inlined.* $@.new/dashboard/*.js $@.new/command/database.*
	mv $@.new $@

# The JavaScript tests, the examples and the demo page all use the package as users get it.
%/node_modules/quaystore: $(TARBALL)
	rm -rf $@ && mkdir -p $@
	tar -xzf $(TARBALL) -C $@ --strip-components 1 --touch

tests/js/node_modules/quaystore: tests/js/node_modules/.installed
tests/js/toolchains/node_modules/quaystore: tests/js/toolchains/node_modules/.installed
tests/bench/js/node_modules/quaystore: tests/bench/js/node_modules/.installed tests/js/node_modules/quaystore

# better-sqlite3 must be installed by the Node that will load it.
ON_NODE_24 := tests/js/node_modules/.installed tests/js/toolchains/node_modules/.installed tests/bench/js/node_modules/.installed
$(ON_NODE_24): private NPM := PATH="$$(dirname "$$(node24 -p process.execPath)"):$$PATH" npm
$(ON_NODE_24): | hosts

# Without `prepare`, which only an install from git needs.
$(TARBALL): wasm/dist package.json README.md
	rm -rf $(@D) && mkdir -p $(@D)/package/wasm
	cp -R wasm/dist $(@D)/package/wasm && cp package.json README.md LICENSE-* $(@D)/package
	cd $(@D)/package && npm pkg delete scripts && npm pack --silent --pack-destination ..

include www/www.mk
