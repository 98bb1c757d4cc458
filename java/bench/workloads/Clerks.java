import java.io.IOException;
import java.util.Arrays;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * {@code Clerks THREADS} lets that many threads take turns at four monitors and four locks, while one more computes. A
 * line of input is answered with the figures since the line before: milliseconds passed, milliseconds waited, steps
 * computed, and the 99th percentile of the computing thread's gaps in microseconds.
 */
public final class Clerks {
    private static final long GAP_NANOS = 10_000;
    private static final LongAdder WAITED = new LongAdder();
    private static final long[] GAPS = new long[1 << 20];
    private static volatile int gaps;
    private static volatile long steps;

    private Clerks() {}

    public static void main(String[] arguments) throws IOException {
        Lock[] locks = new Lock[8];
        Arrays.setAll(locks, index -> new ReentrantLock());
        for (int index = 0; index < Integer.parseInt(arguments[0]); index++) {
            int desk = index % locks.length;
            start(() -> descend(30, locks[desk], desk < 4));
        }
        start(Clerks::compute);
        System.out.println("ready");
        for (long began = System.nanoTime(), before = 0; System.in.read() >= 0; began = System.nanoTime(), before = steps) {
            long[] sorted = Arrays.copyOf(GAPS, Math.max(1, gaps));
            Arrays.sort(sorted);
            long passed = System.nanoTime() - began;
            System.out.println(passed / 1e6 + " " + WAITED.sumThenReset() / 1e6 + " " + (steps - before) + " " + sorted[sorted.length * 99 / 100] / 1e3);
            gaps = 0;
        }
    }

    private static void start(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
    }

    private static void descend(int frames, Lock lock, boolean asMonitor) {
        if (frames > 0) {
            descend(frames - 1, lock, asMonitor);
            return;
        }
        for (; ; LockSupport.parkNanos(200_000_000)) {
            long asked = System.nanoTime();
            if (asMonitor) {
                synchronized (lock) {
                    serve(asked);
                }
            } else {
                lock.lock();
                serve(asked);
                lock.unlock();
            }
        }
    }

    private static void serve(long asked) {
        WAITED.add(System.nanoTime() - asked);
        LockSupport.parkNanos(10_000_000);
    }

    private static void compute() {
        for (long last = System.nanoTime(), now; ; last = now, steps++) {
            now = System.nanoTime();
            if (now - last > GAP_NANOS) {
                GAPS[gaps++ % GAPS.length] = now - last;
            }
        }
    }
}
