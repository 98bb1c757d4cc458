package bench;

import java.util.Arrays;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;

/** Hashes come in batches, so that JMH's own work cannot hide the agent's. */
@State(Scope.Thread)
@OperationsPerInvocation(Hashing.BATCH)
public class Hashing {
    static final int BATCH = 4096;

    private final Object[] old = new Object[BATCH];

    public Hashing() {
        Arrays.setAll(old, index -> new Object());
    }

    @Benchmark
    public long first() {
        long sum = 0;
        for (int index = 0; index < BATCH; index++) {
            sum += new Object().hashCode();
        }
        return sum;
    }

    @Benchmark
    public long again() {
        long sum = 0;
        for (Object object : old) {
            sum += System.identityHashCode(object);
        }
        return sum;
    }
}
