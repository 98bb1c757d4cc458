import java.util.function.LongSupplier;

/** Times work that comes in batches. */
final class Timer {
    /** Results go here, so that the compiler cannot drop the work. */
    static volatile long sink;

    private Timer() {}

    /** Warms up for so long, and measures for as long again. The best tenth counts, since a shared host has slow spells. */
    static double nanosPerBatch(LongSupplier batch, long millis) {
        repeat(batch, millis);
        double best = Double.MAX_VALUE;
        for (int tenth = 0; tenth < 10; tenth++) {
            best = Math.min(best, repeat(batch, millis / 10));
        }
        return best;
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
