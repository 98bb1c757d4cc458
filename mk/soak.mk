# The long runs of docs/testing.md.
.PHONY: soak
soak: all
	scripts/install-jdks
	IDHASH_FULL=1 $(CARGO) test --locked --no-fail-fast --test live -- --nocapture --test-threads=1 \
		soak:: changed_generators:: server:: harm:: outside:: core_files:: holders:: moving:: hangs:: contention::

# Needs `cargo install cargo-fuzz`. The reader has no unsafe code, so it needs no sanitizer, and no nightly Rust.
# The folder is hidden, since `cargo install --git` refuses a repository in which it sees two packages with programs.
FUZZ_SECONDS ?= 3600
.PHONY: fuzz
fuzz:
	$(CARGO) run --locked --manifest-path .fuzz/Cargo.toml --bin seeds -- .fuzz/corpus/dump
	$(CARGO) fuzz run --fuzz-dir .fuzz --sanitizer none --debug-assertions dump -- \
		-max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 -rss_limit_mb=1024
