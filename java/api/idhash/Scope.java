package idhash;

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
