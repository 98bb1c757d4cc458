# The runs of bisect that docs/performance.md reports. `make real-suites ONLY=gradle` picks one.
.PHONY: real-cases real-suites published-faults library-tests
real-cases: real-suites published-faults library-tests

real-suites: all
	scripts/install-jdks
	[ -d .cache/gradle ] || micromamba create --quiet --yes --prefix "$$(realpath .cache)/gradle" --channel conda-forge --no-deps gradle=9.3.1
	$(CARGO) test --locked --test live -- --ignored --nocapture --test-threads 1 real_suites::$(ONLY) remedies::$(ONLY)

published-faults library-tests: all
	scripts/install-jdks
	scripts/$@
