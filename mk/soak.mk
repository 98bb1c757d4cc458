# The long runs of docs/testing.md.
.PHONY: soak
soak: all
	scripts/install-jdks
	IDHASH_FULL=1 $(CARGO) test --locked --no-fail-fast --test live -- --nocapture --test-threads=1 \
		soak:: server:: harm:: outside:: core_files:: holders::
