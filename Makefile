# Every target installs what it lacks. Programs go to QUAYSTORE_TOOLS, or come from the system's packages.

export QUAYSTORE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/quaystore
export PATH := $(QUAYSTORE_TOOLS)/bin:$(QUAYSTORE_TOOLS)/rust/bin:$(PATH)
# make would look commands up on the PATH that it started with.
SHELL := /usr/bin/env bash

# SQLite extensions that would add a fifth to the download.
export SQLITE_WASM_RS_FLAGS := $(addprefix -USQLITE_ENABLE_,FTS5 RTREE SESSION PREUPDATE_HOOK DBSTAT_VTAB \
	COLUMN_METADATA UNLOCK_NOTIFY API_ARMOR) -DSQLITE_DEFAULT_MEMSTATUS=0

VERSION := $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' package.json)
TARBALL := target/npm/quaystore-$(VERSION).tgz
INSTALL := tests/tools/install
TOOLS := tests/tools/node_modules/.bin
WASM_FEATURES := $(addprefix --enable-,bulk-memory multivalue nontrapping-float-to-int reference-types sign-ext)

.PHONY: package toolchain
.DELETE_ON_ERROR:

package: $(TARBALL)

toolchain:
	@$(INSTALL) rust clang node

%/node_modules: %/package-lock.json | toolchain
	cd $* && npm ci --silent --include=dev
	@touch $@

wasm/js/generated: Cargo.toml Cargo.lock $(shell find core/src wasm/src -type f) | toolchain tests/tools/node_modules
	cargo build --quiet --locked --target-dir target -p quaystore-wasm --target wasm32-unknown-unknown --profile wasm
	cargo run --quiet --locked --target-dir target -p quaystore-bindgen -- target/wasm32-unknown-unknown/wasm/quaystore_wasm.wasm $@.new
	$(TOOLS)/wasm-opt -O1 --strip-debug $(WASM_FEATURES) $@.new/quaystore_bg.wasm -o $@.new/quaystore_bg.wasm
	rm -rf $@ && mv $@.new $@

wasm/dist: wasm/js/generated wasm/tsconfig.json $(shell find wasm/js -name '*.ts' -not -path '*/generated/*')
	rm -rf $@ $@.new
	$(TOOLS)/tsc -p wasm --outDir $@.new
	cp -R wasm/js/generated $@.new/generated
	mv $@.new $@

$(TARBALL): wasm/dist package.json README.md
	mkdir -p $(@D)
	npm pack --silent --ignore-scripts --pack-destination $(@D)
