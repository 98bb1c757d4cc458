package idhash;

import java.util.Optional;
import java.util.OptionalInt;

/** An object's header at one moment. It does not keep the object alive. */
public final class Header {
    static final int NUMBERS = 9;
    private static final LockState[] STATES = LockState.values();

    private final long word;
    private final long classWord;
    private final LockState state;
    // The rest are negative if absent or unknown, and a hash is 0 if there is none yet.
    private final int hash;
    private final int age;
    private final int epoch;
    private final int recursions;
    private final int waiters;
    private final int blocked;
    /** The owner, or the reason why it is unknown, or null. */
    private final Object owner;

    Header(long[] numbers, Object owner) {
        word = numbers[0];
        classWord = numbers[1];
        state = STATES[(int) numbers[2]];
        hash = (int) numbers[3];
        age = (int) numbers[4];
        epoch = (int) numbers[5];
        recursions = (int) numbers[6];
        waiters = (int) numbers[7];
        blocked = (int) numbers[8];
        this.owner = owner;
    }

    /** @return the mark word, which is the first 8 bytes of the object */
    public long word() {
        return word;
    }

    /** @return the class pointer as the header holds it: narrow, or a whole address */
    public long classWord() {
        return classWord;
    }

    /** @return what the lock bits say */
    public LockState state() {
        return state;
    }

    /** @return the identity hash, also if a lock has displaced it; empty if there is none yet, or it is {@link #unknown} */
    public OptionalInt hash() {
        return hash == 0 ? OptionalInt.empty() : known(hash);
    }

    /** @return the young collections survived, as far as the collector counts them here */
    public OptionalInt age() {
        return known(age);
    }

    /** @return the epoch of a bias, which a bulk rebias advances; empty unless biasable or biased */
    public OptionalInt epoch() {
        return known(epoch);
    }

    /** @return the thread, platform or virtual, that holds the lock or that the object is biased to */
    public Optional<Thread> owner() {
        return owner instanceof Thread ? Optional.of((Thread) owner) : Optional.<Thread>empty();
    }

    /** @return how often the owner has entered again, so 0 for a lock held once; empty for a bias, or if not known */
    public OptionalInt recursions() {
        return known(recursions);
    }

    /** @return the number of threads in {@code wait()} that have not been notified, interrupted or timed out */
    public OptionalInt waiters() {
        return known(waiters);
    }

    /** @return the number of threads that are {@code BLOCKED} on this lock, on entering or on coming back from {@code wait()} */
    public OptionalInt blocked() {
        return known(blocked);
    }

    /** @return why the hash, the age or the owner could not be told, if that is so */
    public Optional<String> unknown() {
        if (hash < 0) {
            return Optional.of("the hash and age were on the move while they were read");
        }
        return owner instanceof String ? Optional.of((String) owner) : Optional.<String>empty();
    }

    private static OptionalInt known(int number) {
        return number < 0 ? OptionalInt.empty() : OptionalInt.of(number);
    }

    /** @return one line, such as {@code 0x0000001b6d358601 unlocked, hash 0x1b6d3586, age 0} */
    @Override
    public String toString() {
        String digits = Long.toHexString(word);
        StringBuilder text = new StringBuilder("0x0000000000000000").replace(18 - digits.length(), 18, digits);
        text.append(' ').append(state.label());
        if (hash >= 0) {
            text.append(hash == 0 ? ", no hash" : ", hash 0x" + Integer.toHexString(hash)).append(", age ").append(age);
        }
        if (epoch >= 0) {
            text.append(", epoch ").append(epoch);
        }
        if (owner instanceof Thread) {
            Thread thread = (Thread) owner;
            text.append(", owner \"").append(Text.printable(thread.getName())).append("\" #").append(id(thread));
        }
        appendCount(text, "recursions", recursions);
        appendCount(text, "blocked", blocked);
        appendCount(text, "waiting", waiters);
        Optional<String> unknown = unknown();
        return (unknown.isPresent() ? text.append("; unknown: ").append(unknown.get()) : text).toString();
    }

    private static void appendCount(StringBuilder text, String label, int count) {
        if (count > 0) {
            text.append(", ").append(label).append(' ').append(count);
        }
    }

    @SuppressWarnings("deprecation") // Its successor needs JDK 19.
    private static long id(Thread thread) {
        return thread.getId();
    }
}
