package idhash.junit;

import idhash.Scope;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * The hashes that the seeds of one test could not choose. Seeds can run in parallel, so this is said once, when JUnit
 * closes it after the last of them. Before 5.13, JUnit closes only a {@code CloseableResource}.
 */
@SuppressWarnings("deprecation")
final class Unreached implements AutoCloseable, ExtensionContext.Store.CloseableResource {
    private final ExtensionContext test;
    private final boolean isRepeated;
    private final Set<String> lasting = new TreeSet<>();
    private boolean wasOnAnotherThread;

    Unreached(ExtensionContext test, boolean isRepeated) {
        this.test = test;
        this.isRepeated = isRepeated;
    }

    /** Takes the open scope of the test itself, or of a step before or after it. */
    synchronized void add(Scope scope, boolean isTest) {
        List<String> names = scope.lastingHashes();
        lasting.addAll(names);
        if (isTest && names.isEmpty() && scope.covered() == 0 && scope.missed() > 0) {
            wasOnAnotherThread = true;
        }
    }

    @Override
    public synchronized void close() {
        if (isRepeated && !lasting.isEmpty()) {
            ScopedExtension.say(test, "the hashes of " + String.join(", ", lasting) + " are fixed for the life of the"
                    + " JVM, so all seeds try the same order of them. To try others, run: " + bisectCommand());
        }
        if (wasOnAnotherThread) {
            ScopedExtension.say(test, "the seed chose no hash of the application's objects, but another thread hashed"
                    + " some. To cover every thread, run: " + bisectCommand());
        }
    }

    private String bisectCommand() {
        String tests = System.getProperty("org.gradle.test.worker") != null
                ? "./gradlew test --tests '" + ScopedExtension.nameOf(test, ".") + "'"
                : "mvn test -Dtest='" + ScopedExtension.nameOf(test, "#") + "'";
        return "idhash bisect --compare tests -- " + tests;
    }
}
