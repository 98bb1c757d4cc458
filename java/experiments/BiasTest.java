import static idhash.LockState.BIASABLE;
import static idhash.LockState.BIASED;
import static idhash.LockState.STACK_LOCKED;
import static idhash.LockState.UNLOCKED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import idhash.Header;
import idhash.IdHash;
import java.lang.management.ManagementFactory;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;

/** The JVM counts revocations by class, so each experiment has a class of its own. */
@EnabledForJreRange(minVersion = 8, maxVersion = 17)
class BiasTest extends Experiment {
    /** The default of -XX:BiasedLockingBulkRebiasThreshold. */
    private static final int REVOCATIONS_TO_REBIAS = 20;

    @Test
    @Tag("biased")
    @DisplayName("6. Biasable, biased, and still biased after release")
    void bias() {
        Object object = new Object() {};
        show("new", object, BIASABLE);
        synchronized (object) {
            show("held", object, BIASED);
        }
        assertEquals(Optional.of(Thread.currentThread()), show("released", object, BIASED).owner());
    }

    @Test
    @Tag("delayed")
    @EnabledForJreRange(minVersion = 8, maxVersion = 8)
    @DisplayName("6. Objects are not biasable in the JVM's first four seconds")
    void startUpDelay() throws InterruptedException {
        Object early = new Object();
        say("new at " + uptime() + " ms", IdHash.header(early));
        while (IdHash.header(new Object()).state() == UNLOCKED && uptime() < 120_000) {
            Thread.sleep(10);
        }
        long uptime = uptime();
        show("new at " + uptime + " ms", new Object(), BIASABLE);
        // The JVM counts the delay in ticks, which can run a little fast.
        assertTrue(uptime > 3_500);
    }

    @Test
    @Tag("biased")
    @DisplayName("6. After twenty revocations, the rest of a class is rebiased to the new thread")
    void bulkRebias() throws InterruptedException {
        Object[] objects = new Object[REVOCATIONS_TO_REBIAS + 5];
        CountDownLatch biased = new CountDownLatch(1);
        Thread first = start("first", () -> {
            for (int index = 0; index < objects.length; index++) {
                objects[index] = new Object() {};
                lockOnce(objects[index]);
            }
            biased.countDown();
            while (!Thread.interrupted()) {
                LockSupport.park();
            }
        });
        biased.await();
        Object last = objects[objects.length - 1];
        Header before = show("the last of 25", last, BIASED);
        assertEquals(Optional.of(first), before.owner());

        for (Object object : objects) {
            lockOnce(object);
        }
        show("the 19th, locked here", objects[REVOCATIONS_TO_REBIAS - 2], UNLOCKED);
        show("the 21st, locked here", objects[REVOCATIONS_TO_REBIAS], BIASED);
        Header after = show("the last, locked here", last, BIASED);
        assertEquals(Optional.of(Thread.currentThread()), after.owner());
        assertEquals(before.epoch().getAsInt() + 1, after.epoch().getAsInt());
        first.interrupt();
    }

    @Test
    @Tag("biased")
    @DisplayName("7. Hashing revokes a bias, and a hashed object is never biased")
    void hashingABias() {
        Object object = new Object() {};
        lockOnce(object);
        show("locked once", object, BIASED);
        int hash = object.hashCode();
        show("after hashCode()", object, UNLOCKED);
        synchronized (object) {
            assertEquals(OptionalInt.of(hash), show("held again", object, STACK_LOCKED).hash());
        }
        show("released", object, UNLOCKED);
    }

    private static void lockOnce(Object object) {
        synchronized (object) {
            object.getClass();
        }
    }

    private static long uptime() {
        return ManagementFactory.getRuntimeMXBean().getUptime();
    }
}
