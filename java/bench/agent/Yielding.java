package bench;

import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;

/** Virtual threads that do nothing but take turns. */
@State(Scope.Thread)
public class Yielding {
    private static final int THREADS = 20;
    private static final int YIELDS = 2000;

    @Benchmark
    @OperationsPerInvocation(THREADS * YIELDS)
    public void switches() throws Exception {
        // The benchmarks are compiled for Java 8.
        ExecutorService threads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        Callable<Void> task = () -> {
            for (int turn = 0; turn < YIELDS; turn++) {
                Thread.yield();
            }
            return null;
        };
        threads.invokeAll(Collections.nCopies(THREADS, task));
        threads.shutdown();
    }
}
