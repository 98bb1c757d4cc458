import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;

/** How long a census pauses a JVM, beside the class histogram of jcmd in the same JVM. */
final class CensusPause {
    private static final List<String> CLASSIC = List.of("Serial", "Parallel", "G1");

    private final Lab lab;
    private final int million;

    CensusPause(Lab lab) {
        this.lab = lab;
        million = lab.tiny ? 10_000 : 1_000_000;
    }

    String collectors() throws Exception {
        Table table = Table.comparing("Pause at %,d objects, ms".formatted(20 * million), "`census`", "`jcmd`");
        for (int release : lab.releases(11, 17, 21, Lab.NEWEST)) {
            for (String collector : collectorsOf(release)) {
                boolean fast = release >= 21 && CLASSIC.contains(collector);
                try (HeapJvm jvm = new HeapJvm(lab, release, collector, 20 * million, million / 10)) {
                    List<Callable<Double>> commands = new ArrayList<>(List.of(jvm::histogram, jvm::census));
                    if (fast) {
                        commands.add(() -> jvm.census("--snapshot"));
                    }
                    List<Series> pauses = Series.interleaved(lab.rounds(5), commands);
                    String work = "JDK " + release + ", " + collector;
                    table.compare(work, pauses.get(1), pauses.get(0), fast ? 0.5 : 1.0);
                    if (fast) {
                        table.compare(work + ", `--snapshot`", pauses.get(2), pauses.get(0), 0.1);
                    }
                }
            }
        }
        return table.toString();
    }

    private static List<String> collectorsOf(int release) {
        if (!Lab.setting("GCS").isEmpty()) {
            return Lab.setting("GCS");
        }
        return switch (release) {
            case 8, 11 -> List.of("CMS");
            case 21 -> List.of("G1");
            case 17 -> List.of("Serial", "Parallel", "G1", "Shenandoah", "ZGC");
            default -> List.of("Serial", "Parallel", "G1", "Shenandoah", "ZGC", "Epsilon");
        };
    }

    String scale() throws Exception {
        Table table = new Table("Objects, JDK " + lab.release() + ", G1", "Hashed", "`census`, ms", "ns per object", "`jcmd`, ms", "Native memory, MiB");
        int[][] heaps = {{2 * million, million / 10}, {20 * million, million / 10}, {200 * million, million / 10}, {20 * million, million}};
        for (int[] heap : heaps) {
            String objects = "%,d".formatted(heap[0]);
            String hashed = "%,d".formatted(heap[1]);
            if (HeapJvm.mebibytes(heap[0]) > Lab.procMebibytes("meminfo", "MemAvailable")) {
                table.row(objects, hashed, "not measured: too little memory", "", "", "");
                continue;
            }
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", heap[0], heap[1])) {
                double memory = jvm.censusMemory();
                List<Series> pauses = Series.interleaved(lab.rounds(3), List.of(jvm::census, jvm::histogram));
                String each = Series.digits(pauses.get(0).median() * 1e6 / heap[0]);
                table.row(objects, hashed, pauses.get(0), each, pauses.get(1), "%.1f".formatted(memory));
            }
        }
        return table.toString();
    }
}
