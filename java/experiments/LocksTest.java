import static idhash.LockState.FAST_LOCKED;
import static idhash.LockState.INFLATED;
import static idhash.LockState.STACK_LOCKED;
import static idhash.LockState.UNLOCKED;
import static org.junit.jupiter.api.Assertions.assertEquals;

import idhash.Header;
import idhash.LockState;
import java.util.Optional;
import java.util.OptionalInt;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;

@Tag("any-header")
class LocksTest extends Experiment {
    @Test
    @EnabledForJreRange(minVersion = 8, maxVersion = 22)
    @DisplayName("5. Unlocked, thin (on the stack), unlocked; then contention or wait() inflates")
    void stackLocks() throws InterruptedException {
        thinThenInflated(STACK_LOCKED);
    }

    @Test
    @EnabledForJreRange(minVersion = 23)
    @DisplayName("5. Unlocked, thin (in place), unlocked; then contention or wait() inflates")
    void fastLocks() throws InterruptedException {
        thinThenInflated(FAST_LOCKED);
    }

    @Test
    @EnabledForJreRange(minVersion = 8, maxVersion = 22)
    @DisplayName("7. Hashing inflates a stack lock")
    void hashingAStackLock() {
        hashWhileLocked(STACK_LOCKED, INFLATED);
    }

    @Test
    @EnabledForJreRange(minVersion = 23)
    @DisplayName("7. Hashing leaves a fast lock in place")
    void hashingAFastLock() {
        hashWhileLocked(FAST_LOCKED, FAST_LOCKED);
    }

    private static void thinThenInflated(LockState thin) throws InterruptedException {
        Object object = new Object();
        show("new", object, UNLOCKED);
        synchronized (object) {
            assertEquals(Optional.of(Thread.currentThread()), show("held", object, thin).owner());
        }
        show("released", object, UNLOCKED);

        synchronized (object) {
            Thread contender = start("contender", () -> {
                synchronized (object) {
                    object.notify();
                }
            });
            while (contender.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
            Header contended = show("wanted by another thread", object, INFLATED);
            assertEquals(Optional.of(Thread.currentThread()), contended.owner());
            assertEquals(OptionalInt.of(1), contended.blocked());
        }

        Object other = new Object();
        synchronized (other) {
            show("another object, held", other, thin);
            other.wait(1);
            show("after wait()", other, INFLATED);
        }
    }

    private static void hashWhileLocked(LockState before, LockState after) {
        Object object = new Object();
        synchronized (object) {
            show("held", object, before);
            int hash = object.hashCode();
            assertEquals(OptionalInt.of(hash), show("after hashCode()", object, after).hash());
        }
    }
}
