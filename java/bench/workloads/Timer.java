import java.util.function.LongSupplier;

/** Times work that comes in batches. */
final class Timer {
    /** Results go here, so that the compiler cannot drop the work. */
    static volatile long sink;

    private Timer() {}

    /** Warms up for so long, then measures for as long again. */
    static double nanosPerBatch(LongSupplier batch, long millis) {
        repeat(batch, millis);
        return repeat(batch, millis);
    }

    private static double repeat(LongSupplier batch, long millis) {
        long start = System.nanoTime();
        long batches = 0;
        long results = 0;
        long elapsed;
        do {
            results += batch.getAsLong();
            batches++;
            elapsed = System.nanoTime() - start;
        } while (elapsed < millis * 1_000_000);
        sink = results;
        return (double) elapsed / batches;
    }
}
