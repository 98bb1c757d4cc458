import java.util.Arrays;
import java.util.function.LongSupplier;

/** {@code Hashing first|again THREADS MILLIS} prints the nanoseconds that a thread takes for one hash. */
public final class Hashing {
    private static final int BATCH = 4096;
    private static final Object[] OLD = new Object[BATCH];

    private Hashing() {}

    public static void main(String[] arguments) throws InterruptedException {
        Arrays.setAll(OLD, index -> new Object());
        LongSupplier batch = arguments[0].equals("first") ? Hashing::first : Hashing::again;
        Thread[] threads = new Thread[Integer.parseInt(arguments[1])];
        double[] nanos = new double[threads.length];
        for (int index = 0; index < threads.length; index++) {
            int slot = index;
            threads[index] = new Thread(() -> nanos[slot] = Timer.nanosPerBatch(batch, Long.parseLong(arguments[2])));
            threads[index].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println(Arrays.stream(nanos).sum() / threads.length / BATCH);
    }

    private static long first() {
        long sum = 0;
        for (int index = 0; index < BATCH; index++) {
            sum += new Object().hashCode();
        }
        return sum;
    }

    private static long again() {
        long sum = 0;
        for (Object object : OLD) {
            sum += System.identityHashCode(object);
        }
        return sum;
    }
}
