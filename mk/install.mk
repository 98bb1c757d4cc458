# See docs/install.md.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SHARE = $(DESTDIR)$(PREFIX)/share

.PHONY: install uninstall install-maven dist check-install

# Under sudo there is often no cargo, and what `make` has built is installed.
install: $(if $(shell command -v $(CARGO)),all)
	install -D build/idhash "$(DESTDIR)$(PREFIX)/bin/idhash"
	install -D build/libidhash.so "$(DESTDIR)$(PREFIX)/lib/libidhash.so"
	install -D -m 644 -t "$(SHARE)/java" build/idhash.jar $(wildcard build/idhash-junit.jar)
	install -D -m 644 -t "$(SHARE)/doc/idhash" README.md LICENSE-MIT LICENSE-APACHE
	cp -R docs deploy "$(SHARE)/doc/idhash"
	build/idhash man | install -D -m 644 /dev/stdin "$(SHARE)/man/man1/idhash.1"
	build/idhash completions bash | install -D -m 644 /dev/stdin "$(SHARE)/bash-completion/completions/idhash"
	build/idhash completions zsh | install -D -m 644 /dev/stdin "$(SHARE)/zsh/site-functions/_idhash"
	build/idhash completions fish | install -D -m 644 /dev/stdin "$(SHARE)/fish/vendor_completions.d/idhash.fish"
	$(if $(filter /usr /usr/local,$(DESTDIR)$(PREFIX)),-ldconfig)

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/idhash lib/libidhash.so share/java/idhash.jar share/java/idhash-junit.jar \
	  share/doc/idhash share/man/man1/idhash.1 share/bash-completion/completions/idhash \
	  share/zsh/site-functions/_idhash share/fish/vendor_completions.d/idhash.fish

# MAVEN_REPOSITORY names another folder than Maven's own local repository.
install-maven: all junit
	scripts/install-maven $(VERSION) "$(MAVEN_REPOSITORY)"

dist:
	scripts/dist $(VERSION)

check-install:
	scripts/check-install $(VERSION) $(ONLY)
