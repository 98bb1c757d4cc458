import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** {@code retained} of a heap dump and of its running JVM, beside another program that computes dominators. */
final class Retained {
    private static final String PEER_VERSION = "0.3.2";
    private static final int MILLION = 1_000_000;

    private final Lab lab;

    Retained(Lab lab) {
        this.lab = lab;
    }

    private record Heap(String shape, int objects) {}

    String compare() throws Exception {
        Path folder = Path.of(".cache/hprof-analyzer-" + PEER_VERSION);
        Path peer = folder.resolve("bin/hprof-analyzer");
        if (!Files.exists(peer)) {
            lab.run("cargo", "install", "--locked", "--root", folder, "hprof-analyzer@" + PEER_VERSION);
        }
        Table time = Table.comparing("Time, ms", "`retained`", "`hprof-analyzer` " + PEER_VERSION);
        Table memory = new Table("Peak memory, bytes for each object", "Running JVM", "Dump", "`hprof-analyzer`");
        Path dump = lab.scratch.resolve("orders.hprof");
        for (Heap heap : List.of(new Heap("maps", 10 * MILLION), new Heap("chain", 10 * MILLION), new Heap("maps", 100 * MILLION))) {
            int objects = lab.tiny ? heap.objects() / 1000 : heap.objects();
            String name = "%s, %,d objects".formatted(heap.shape(), objects);
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", objects, "Orders", objects, heap.shape())) {
                jvm.dump(dump);
                List<List<Object>> commands = List.of(
                        List.of(Lab.IDHASH, "retained", jvm.pid()), List.of(Lab.IDHASH, "retained", dump), List.of(peer, dump));
                List<Series> all = Series.interleaved(lab.rounds(3), List.of(
                        () -> lab.wallMillis(commands.get(0)),
                        () -> lab.wallMillis(commands.get(1)),
                        () -> lab.wallMillis(commands.get(2))));
                time.compare(name + ", running JVM", all.get(0), all.get(2), 0.25);
                time.compare(name + ", dump", all.get(1), all.get(2), 0.25);
                memory.row(name, perObject(commands.get(0), objects), perObject(commands.get(1), objects), perObject(commands.get(2), objects));
            } finally {
                Files.deleteIfExists(dump);
            }
        }
        return time + "\n" + memory;
    }

    private String perObject(List<Object> command, int objects) throws Exception {
        return Series.digits(lab.peakMebibytes(command.toArray()) * (1 << 20) / objects);
    }
}
