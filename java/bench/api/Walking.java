package bench;

import idhash.IdHash;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jol.info.GraphStats;

/** The deep size of a large graph. */
@State(Scope.Thread)
public class Walking {
    @Param("list")
    public String shape;

    @Param("1000000")
    public int count;

    private Object graph;

    static List<Object> objects(int count) {
        List<Object> objects = new ArrayList<>(count);
        for (int index = 0; index < count; index++) {
            objects.add(index % 2 == 0 ? new Object() : new int[index % 8]);
        }
        return objects;
    }

    @Setup
    public void build() {
        if (shape.equals("list")) {
            graph = objects(count);
            return;
        }
        // An entry is a node, a key, a string and its bytes.
        Map<Long, String> map = new HashMap<>();
        for (long entry = 0; entry < count / 4; entry++) {
            map.put(entry * 0x9e3779b97f4a7c15L, Long.toString(entry));
        }
        graph = map;
    }

    @Benchmark
    public long idhashFootprint() {
        return IdHash.footprint(graph).bytes();
    }

    @Benchmark
    public long jolFootprint() {
        return GraphStats.parseInstance(graph).totalSize();
    }
}
