package idhash;

/** The weakest kind of reference that a {@link Footprint} follows. It never follows a phantom reference. */
public enum Reachability {
    // The agent takes one by its position here.

    /** Only fields and array elements: what the roots keep alive. */
    STRONG,
    /** Soft references too: what the roots keep alive until the heap runs short. */
    SOFT,
    /** Soft and weak references too, such as the keys of a {@code WeakHashMap}. */
    WEAK
}
