# The jars, compiled to Java 8 class files by whichever JDK is at hand.
JDK_BIN ?= $(if $(JAVA_HOME),$(JAVA_HOME)/bin/)
JAVA_8 = $(if $(filter 1.8%,$(shell $(JDK_BIN)javac -version 2>&1)),,--release 8)
# Newer compilers warn that they will drop release 8.
COMPILE = $(JDK_BIN)javac $(JAVA_8) -Xlint:all,-options -Werror -g -encoding UTF-8
# The agents in idhash.jar, each as PLATFORM=FILE.
AGENTS ?= $(shell uname -s)-$(shell uname -m)=build/libidhash.so
# Any class path that holds JUnit Jupiter 5.8 or later will do.
JUNIT ?= $$(scripts/maven-jar org.junit.platform:junit-platform-console-standalone:1.13.4)

API_SOURCES := $(wildcard java/api/idhash/*.java)
JUNIT_SOURCES := $(wildcard java/junit/idhash/junit/*.java)

.PHONY: jar junit javadoc demo tour oracles
all: jar
test: junit
jar: build/idhash.jar
junit: build/idhash-junit.jar

build/libidhash.so: agent ;

# $(call pack,MODULE) makes the target from the classes in build/classes/MODULE.
pack = scripts/describe-jar $(1) $(VERSION) && $(JDK_BIN)jar cfm $@ build/classes/$(1).mf -C build/classes/$(1) .

build/idhash.jar: $(API_SOURCES) build/libidhash.so scripts/describe-jar
	@rm -rf build/classes/idhash
	@for agent in $(AGENTS); do install -D -m 644 "$${agent#*=}" "build/classes/idhash/idhash/$${agent%=*}/libidhash.so" || exit; done
	$(COMPILE) -d build/classes/idhash $(API_SOURCES)
	@$(call pack,idhash)

build/idhash-junit.jar: $(JUNIT_SOURCES) build/idhash.jar
	@rm -rf build/classes/idhash.junit && mkdir build/classes/idhash.junit
	junit=$(JUNIT) && $(COMPILE) -cp "build/idhash.jar:$$junit" -d build/classes/idhash.junit $(JUNIT_SOURCES)
	@$(call pack,idhash.junit)

javadoc:
	junit=$(JUNIT) && $(JDK_BIN)javadoc -quiet -Xdoclint:all,-missing -encoding UTF-8 -cp "$$junit" -d build/javadoc $(API_SOURCES) $(JUNIT_SOURCES)

demo: agent
	@mkdir -p build/demo
	$(COMPILE) -d build/demo java/fixtures/demo/Demo.java
	$(JDK_BIN)java -agentpath:build/libidhash.so -cp build/demo Demo

# The classic experiments, header by header, on the JDK at hand. `make tour JDKS="8 25"` installs and uses those.
tour: jar
	@$(if $(JDKS),IDHASH_JDKS="$(JDKS)" scripts/install-jdks)
	@scripts/experiments --tour $(addprefix .cache/jdk/,$(JDKS))

# The comparisons with JOL, Unsafe and the JVM's own sizes, at full length.
oracles: all
	scripts/install-jdks
	IDHASH_FULL=1 $(CARGO) test --locked --no-fail-fast --test live -- --nocapture $(if $(ONLY),oracles::$(ONLY),oracles:: heap_dumps::)
