# The runs on other people's code that docs/flaky-tests.md reports.
.PHONY: real-cases library-tests
real-cases library-tests: all
	scripts/install-jdks
	scripts/$@
