package idhash;

import java.lang.ref.WeakReference;
import java.lang.reflect.Array;

/** The size of an object from its class, which compiled code finds far sooner than it can call the agent. */
final class Sizes {
    /** The agent's rule for each class. A {@code Long} keeps no class loader alive. */
    private static final ClassValue<Long> RULES = new ClassValue<Long>() {
        @Override
        protected Long computeValue(Class<?> type) {
            Native.require();
            return Native.sizeRule(type);
        }
    };

    /** The rules last used, by the hash of the class's name, since the class itself must not be hashed. */
    private static final Recent[] RECENT = new Recent[1024];

    private static final class Recent extends WeakReference<Class<?>> {
        final long rule;

        Recent(Class<?> type, long rule) {
            super(type);
            this.rule = rule;
        }
    }

    private Sizes() {}

    private static long ruleOf(Class<?> type) {
        int slot = type.getName().hashCode() & RECENT.length - 1;
        Recent recent = RECENT[slot];
        Object known = recent == null ? null : recent.get();
        if (known == type) {
            return recent.rule;
        }
        long rule = RULES.get(type);
        // A slot stays with its class while that lives, so two classes cannot make garbage by taking turns.
        if (known == null) {
            RECENT[slot] = new Recent(type, rule);
        }
        return rule;
    }

    static long of(Object object) {
        long rule = ruleOf(object.getClass());
        if (rule > 0) {
            return rule;
        } else if (rule == 0) {
            return Native.sizeOf(object, object instanceof Class);
        }
        // From the lowest byte up: log2 of an element's size, the alignment less one, and the offset of the elements.
        long slack = rule >> 8 & 0xff;
        return ((long) Array.getLength(object) << rule) + (rule >> 16 & 0xff) + slack & ~slack;
    }
}
