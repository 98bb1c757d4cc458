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

.PHONY: all agent cli static check test lint clean
all: agent cli

# Cargo knows what is out of date; `install -C` keeps the date of a file that did not change.
agent:
	$(CARGO) rustc --locked --lib --crate-type=cdylib --no-default-features --profile=$(AGENT_PROFILE)
	@install -C -D target/$(AGENT_FOLDER)/libidhash.so build/libidhash.so

cli: agent
	$(CARGO) build --locked --profile=$(PROFILE)
	@install -C target/$(CLI_FOLDER)/idhash build/idhash

# The command line as one file that needs no library. It takes glibc's static libraries to build.
static: agent
	$(CARGO) rustc --locked --profile=$(PROFILE) --bin idhash -- -C target-feature=+crt-static
	@install -C -D target/$(CLI_FOLDER)/idhash build/static/idhash

# The quick loop: see CONTRIBUTING.md.
check:
	$(MAKE) PROFILE=dev lint all
	$(CARGO) test --locked --workspace --lib --bins --test architecture
	IDHASH_JDKS=$${IDHASH_JDKS:-25} scripts/install-jdks
	IDHASH_JDKS=$${IDHASH_JDKS:-25} $(CARGO) test --locked --workspace --test live -- smoke::

# `make test ONLY=census` runs the Rust tests whose name holds that word.
test: all static
	scripts/install-jdks
	$(CARGO) test --locked --workspace --no-fail-fast -- $(ONLY)

lint: agent
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --lib --no-default-features -- -D warnings
	@scripts/if-installed tsc --noEmit --allowJs --checkJs --strict --target es2020 crates/report/src/render/html/*.js
	@scripts/if-installed shellcheck .ci/run tests/arm64/check $$(grep -l '^#!.*sh' scripts/*)
	@scripts/if-installed actionlint .github/workflows/*.yml
	@scripts/if-installed cargo-deny --locked check licenses

# Rewrites the JSON Schema from the types in crates/report.
.PHONY: schema
schema: agent
	IDHASH_WRITE_SCHEMA=1 $(CARGO) test --locked --workspace --lib the_published_schema

include mk/bench.mk mk/java.mk mk/install.mk mk/soak.mk mk/bisect.mk mk/new-jdks.mk mk/machines.mk

clean:
	rm -rf build target
