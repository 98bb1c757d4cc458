import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** {@code census} of a heap dump, beside two other readers of that format. */
final class HeapDumps {
    private static final String SLURP_VERSION = "0.10.0";
    /** So many objects of the workload make a dump of a gigabyte. */
    private static final int OBJECTS = 24_400_000;

    private final Lab lab;

    HeapDumps(Lab lab) {
        this.lab = lab;
    }

    String compare() throws Exception {
        Path slurp = Path.of(".cache/hprof-slurp-" + SLURP_VERSION);
        if (!Files.exists(slurp.resolve("bin/hprof-slurp"))) {
            lab.run("cargo", "install", "--locked", "--root", slurp, "hprof-slurp@" + SLURP_VERSION);
        }
        String jol = lab.jars("org.openjdk.jol:jol-cli:0.17:full");
        Table peers = Table.comparing("A dump of 1 GB, ms", "`census`", "Peer");
        Table scale = new Table("Dump, MB", "Objects", "`census`, ms", "ms per GB", "Peak memory, MiB");
        for (int objects : new int[] {OBJECTS / 4, OBJECTS, OBJECTS * 4}) {
            Path dump = dump(lab.tiny ? objects / 1000 : objects);
            try {
                Series ours = Series.interleaved(lab.rounds(5), List.of(() -> lab.wallMillis(Lab.IDHASH, "census", dump))).get(0);
                double gigabytes = Files.size(dump) / 1e9;
                scale.row("%,.0f".formatted(1000 * gigabytes), "%,d".formatted(objects), ours, Series.digits(ours.median() / gigabytes),
                        Series.digits(lab.peakMebibytes(Lab.IDHASH, "census", dump)));
                if (objects == OBJECTS) {
                    List<Series> all = Series.interleaved(lab.rounds(3), List.of(
                            () -> lab.wallMillis(Lab.IDHASH, "census", dump),
                            () -> lab.wallMillis(Lab.tool(lab.release(), "java"), "-jar", jol, "heapdump-estimates", dump),
                            () -> lab.wallMillis(slurp.resolve("bin/hprof-slurp"), dump)));
                    peers.compare("against `jol-cli heapdump-estimates` 0.17", all.get(0), all.get(1), 0.1);
                    peers.compare("against `hprof-slurp` " + SLURP_VERSION, all.get(0), all.get(2), 1);
                }
            } finally {
                Files.delete(dump);
            }
        }
        return peers + "\n" + scale;
    }

    private Path dump(int objects) throws Exception {
        Path file = lab.scratch.resolve("heap.hprof");
        try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", objects, 1000)) {
            jvm.dump(file);
        }
        return file;
    }
}
