# `make PROFILE=dev` builds without optimisation, in seconds.
PROFILE ?= release
CARGO ?= cargo

ifeq ($(PROFILE),dev)
AGENT_PROFILE := dev
AGENT_FOLDER := debug
CLI_FOLDER := debug
else
AGENT_PROFILE := agent
AGENT_FOLDER := agent
CLI_FOLDER := release
endif

export IDHASH_AGENT := $(CURDIR)/build/libidhash.so

.PHONY: all agent cli test lint clean
all: agent cli

# Cargo knows what is out of date; `install -C` keeps the date of a file that did not change.
agent:
	$(CARGO) rustc --locked --lib --crate-type=cdylib --no-default-features --profile=$(AGENT_PROFILE)
	@install -C -D target/$(AGENT_FOLDER)/libidhash.so build/libidhash.so

cli: agent
	$(CARGO) build --locked --profile=$(PROFILE)
	@install -C target/$(CLI_FOLDER)/idhash build/idhash

# `make test ONLY=census` runs the Rust tests whose name holds that word.
test: all
	scripts/install-jdks
	$(CARGO) test --locked --workspace --no-fail-fast -- $(ONLY)

lint: agent
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --lib --no-default-features -- -D warnings
	tsc --noEmit --allowJs --checkJs --strict --target es2020 crates/report/src/render/html/*.js
	shellcheck .ci/run tests/arm64/check $$(grep -l '^#!.*sh' scripts/*)

# Rewrites the JSON Schema from the types in crates/report.
.PHONY: schema
schema: agent
	IDHASH_WRITE_SCHEMA=1 $(CARGO) test --locked --workspace --lib the_published_schema

include mk/bench.mk mk/java.mk mk/install.mk mk/soak.mk mk/bisect.mk mk/new-jdks.mk mk/machines.mk

clean:
	rm -rf build target
