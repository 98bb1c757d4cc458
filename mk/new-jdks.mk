# What is too slow for every run: see docs/testing.md.
.PHONY: test-new-jdks

# The live tests on the JDKs that came after the matrix.
test-new-jdks:
	IDHASH_JDKS="26 27 28" $(MAKE) test
