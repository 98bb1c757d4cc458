# What is too slow for every run: see docs/testing.md.
RELEASED := 46467d4
.PHONY: test-new-jdks test-released

# The live tests on the JDKs that came after the matrix.
test-new-jdks:
	IDHASH_JDKS="26 27 28" $(MAKE) test

# Builds the released agent and jar from the history, and mixes them with today's.
test-released: all
	scripts/install-jdks
	mkdir -p build/released && git archive $(RELEASED) | tar -x -C build/released
	$(MAKE) -C build/released PROFILE=dev jar
	IDHASH_RELEASED=$(CURDIR)/build/released/build $(CARGO) test --locked --test live -- --include-ignored released::
