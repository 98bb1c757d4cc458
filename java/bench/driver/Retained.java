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
                double[] peaks = new double[3];
                // The peer takes minutes on the largest heap.
                List<Series> all = Series.interleaved(lab.rounds(objects > 10 * MILLION ? 1 : 3), List.of(
                        () -> millis(peaks, 0, Lab.IDHASH, "retained", jvm.pid()),
                        () -> millis(peaks, 1, Lab.IDHASH, "retained", dump),
                        () -> millis(peaks, 2, peer, dump)));
                time.compare(name + ", running JVM", all.get(0), all.get(2), 0.25);
                time.compare(name + ", dump", all.get(1), all.get(2), 0.25);
                memory.row(name, perObject(peaks[0], objects), perObject(peaks[1], objects), perObject(peaks[2], objects));
            } finally {
                Files.deleteIfExists(dump);
            }
        }
        return time + "\n" + memory;
    }

    /** Also leaves the command's peak memory in its place in {@code peaks}. */
    private double millis(double[] peaks, int place, Object... command) throws Exception {
        long start = System.nanoTime();
        peaks[place] = lab.peakMebibytes(command);
        return (System.nanoTime() - start) / 1e6;
    }

    private static String perObject(double mebibytes, int objects) {
        return Series.digits(mebibytes * (1 << 20) / objects);
    }
}
