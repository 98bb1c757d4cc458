package bench;

import idhash.IdHash;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jol.info.ClassLayout;
import org.openjdk.jol.vm.VM;

/** Calls about one object, on plain objects and short arrays in turn. */
@State(Scope.Thread)
@OperationsPerInvocation(Inspecting.BATCH)
public class Inspecting {
    static final int BATCH = 256;

    private final Object[] objects = Walking.objects(BATCH).toArray();

    @Benchmark
    public long idhashSizeOf() {
        long sum = 0;
        for (Object object : objects) {
            sum += IdHash.sizeOf(object);
        }
        return sum;
    }

    @Benchmark
    public long jolSizeOf() {
        long sum = 0;
        for (Object object : objects) {
            sum += VM.current().sizeOf(object);
        }
        return sum;
    }

    @Benchmark
    public long idhashHeader() {
        long sum = 0;
        for (Object object : objects) {
            sum += IdHash.header(object).toString().length();
        }
        return sum;
    }

    /** JOL decodes a header only while it prints one. */
    @Benchmark
    public long jolHeader() {
        long sum = 0;
        for (Object object : objects) {
            sum += ClassLayout.parseInstance(object).toPrintable().length();
        }
        return sum;
    }
}
