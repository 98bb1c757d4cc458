# Other processors than this machine's: see docs/testing.md.
.PHONY: test-arm64 test-i386
test-arm64:
	scripts/test-arm64

test-i386: all
	IDHASH_JDKS=17 scripts/install-jdks
	[ -d .cache/jdk/i386 ] || scripts/install-debian-jdk 17 "$$(realpath .cache/jdk)/i386" i386
	IDHASH_JDKS=17 $(CARGO) test --locked --test live -- --ignored --nocapture oracles::i386
