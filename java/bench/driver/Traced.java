import java.util.List;
import java.util.concurrent.Callable;

/** A census of the heaps that are traced from their roots, beside the class histogram of jcmd on the same JVM. */
final class Traced {
    private record Setup(int release, String collector) {}

    private static final List<Setup> SETUPS = List.of(
            new Setup(11, "CMS"),
            new Setup(17, "Shenandoah"),
            new Setup(17, "ZGC"),
            new Setup(Lab.NEWEST, "Shenandoah"),
            new Setup(Lab.NEWEST, "ZGC"));

    private final Lab lab;
    private final int million;

    Traced(Lab lab) {
        this.lab = lab;
        million = lab.tiny ? 10_000 : 1_000_000;
    }

    private Callable<Double> census(HeapJvm jvm) {
        return () -> lab.wallMillis(Lab.IDHASH, "census", jvm.pid());
    }

    String collectors() throws Exception {
        Table table = Table.comparing("The whole command at %,d objects, ms".formatted(20 * million), "`census`", "`jcmd`");
        List<Integer> releases = lab.releases(11, 17, Lab.NEWEST);
        for (Setup setup : SETUPS.stream().filter(it -> releases.contains(it.release())).toList()) {
            try (HeapJvm jvm = new HeapJvm(lab, setup.release(), setup.collector(), 20 * million, million / 10)) {
                Callable<Double> jcmd = () -> lab.wallMillis(Lab.tool(setup.release(), "jcmd"), jvm.pid(), "GC.class_histogram", "-all");
                List<Series> both = Series.interleaved(lab.rounds(5), List.of(census(jvm), jcmd));
                table.compare("JDK " + setup.release() + ", " + setup.collector(), both.get(0), both.get(1), 1);
            }
        }
        return table.toString();
    }

    String scale() throws Exception {
        Table table = new Table("Objects, JDK " + lab.release() + ", ZGC", "`census`, ms", "ns per object", "Its peak memory, MiB",
                "The heap, MiB", "Safepoints in the JVM's log");
        for (int objects : new int[] {2 * million, 20 * million, 200 * million}) {
            if (HeapJvm.mebibytes(objects) > Lab.procMebibytes("meminfo", "MemAvailable")) {
                table.row("%,d".formatted(objects), "not measured: too little memory", "", "", "", "");
                continue;
            }
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "ZGC", objects, million / 10)) {
                long before = jvm.safepointsBesideCollections();
                Series time = Series.interleaved(lab.rounds(3), List.of(census(jvm))).get(0);
                double memory = lab.peakMebibytes(Lab.IDHASH, "census", jvm.pid());
                table.row("%,d".formatted(objects), time, Series.digits(time.median() * 1e6 / objects), Series.digits(memory),
                        HeapJvm.mebibytes(objects), jvm.safepointsBesideCollections() - before);
            }
        }
        return table.toString();
    }
}
