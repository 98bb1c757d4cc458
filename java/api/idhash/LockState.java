package idhash;

import java.util.Locale;

/** What the lock bits of a header say. */
public enum LockState {
    // The agent gives a state by its position here.

    /** Not held, and without a monitor. */
    UNLOCKED,
    /** The first thread to lock it will get a bias. Up to JDK 17, with biased locking. */
    BIASABLE,
    /** Reserved for one thread. The word is the same whether that thread holds the lock or not. */
    BIASED,
    /** Held, with the header moved to the owner's stack. The default thin lock up to JDK 22. */
    STACK_LOCKED,
    /** Held, with the header in place. The default thin lock since JDK 23. */
    FAST_LOCKED,
    /** It has a monitor, which stays for a while after it is released. */
    INFLATED,
    /** A stack lock is being turned into a monitor. */
    INFLATING,
    /** The collector is using the word. */
    MARKED,
    /** The collector failed to move the object. Since JDK 24. */
    SELF_FORWARDED;

    /** As reports spell it. */
    String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
