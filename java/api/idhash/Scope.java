package idhash;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * A stretch of one thread's life in which identity hashes are chosen. Other threads are not touched. Scopes nest: a
 * collision wins over a seed, and an inner seed over an outer one.
 */
public final class Scope implements AutoCloseable {
    private final long id;
    private final String description;

    Scope(long id, String description) {
        this.id = id;
        this.description = description;
    }

    /**
     * Counts the objects that have got their hashes from this scope. A seed's scope leaves out those of the JDK's
     * classes.
     *
     * @return the count so far; 0 once the scope is closed
     */
    public long covered() {
        return Long.parseLong(seen()[0]);
    }

    /**
     * Counts the objects that this scope would have covered, but that were first hashed on a thread without a scope.
     *
     * @return the count so far; 0 once the scope is closed
     */
    public long missed() {
        return Long.parseLong(seen()[1]);
    }

    /**
     * Names the enums and {@code Class} objects whose hashes the application has taken in this scope. They keep those
     * hashes until the JVM exits, whatever a later scope asks for. A read by optimised code can go unseen.
     *
     * @return names such as {@code com.acme.Role} and {@code com.acme.Key.class}; none once the scope is closed
     */
    public List<String> lastingHashes() {
        List<String> seen = Arrays.asList(seen());
        return Collections.unmodifiableList(seen.subList(2, seen.size()));
    }

    private String[] seen() {
        String[] seen = Native.seen(id);
        return seen.length > 0 ? seen : new String[] {"0", "0"};
    }

    /** Ends the scope, from any thread and any number of times. Objects keep the hashes that they got in it. */
    @Override
    public void close() {
        Native.close(id);
    }

    @Override
    public String toString() {
        return description;
    }
}
