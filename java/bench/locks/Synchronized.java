package bench;

import idhash.IdHash;
import idhash.LockState;
import java.util.concurrent.CountDownLatch;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.CompilerControl;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.runner.IterationType;

/** One thread calls a synchronized method, whose lock is kept in one state. */
@State(Scope.Thread)
public class Synchronized {
    @Param("STACK_LOCKED")
    public String state;

    private Counter counter;

    static final class Counter {
        private final LockState expected;
        private long calls;
        /** The first unexpected state, if there was one. */
        private LockState seen;

        Counter(LockState expected) {
            this.expected = expected;
        }

        /** Looks at its own header now and then, from the compiled code that is timed: an elided lock would show. */
        @CompilerControl(CompilerControl.Mode.DONT_INLINE)
        synchronized long increment() {
            if ((++calls & 0xffff) == 0) {
                confirm();
            }
            return calls;
        }

        @CompilerControl(CompilerControl.Mode.DONT_INLINE)
        private void confirm() {
            LockState found = IdHash.header(this).state();
            seen = seen == null || seen == expected ? found : seen;
        }

        /** A monitor that a thread waits on is never deflated. */
        synchronized void waitForever(CountDownLatch entered) {
            entered.countDown();
            try {
                while (true) {
                    wait();
                }
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** A new lock each time, since deoptimising a method inflates the stack lock that it holds. */
    @Setup(Level.Iteration)
    public void prepare() throws InterruptedException {
        IdHash.header(this);
        counter = new Counter(LockState.valueOf(state));
        if (counter.expected == LockState.INFLATED) {
            CountDownLatch entered = new CountDownLatch(1);
            Thread waiter = new Thread(() -> counter.waitForever(entered));
            waiter.setDaemon(true);
            waiter.start();
            entered.await();
        }
    }

    @Benchmark
    public long call() {
        return counter.increment();
    }

    @TearDown(Level.Iteration)
    public void check(IterationParams iteration) {
        if (iteration.getType() == IterationType.MEASUREMENT && counter.seen != counter.expected) {
            throw new IllegalStateException("the lock was " + counter.seen + ", not " + counter.expected);
        }
    }
}
