package bench;

import org.openjdk.jmh.annotations.Benchmark;

/** Every operation takes the identity hash of a new object. */
public class FirstHash {
    @Benchmark
    public int hash() {
        return new Object().hashCode();
    }
}
