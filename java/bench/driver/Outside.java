import java.util.List;
import java.util.concurrent.Callable;

/** Reading a JVM from outside, beside the JDK's own tools on the same JVM. */
final class Outside {
    /** Debian's build. In conda-forge's, jhsdb does not find the types of the JVM's classes. */
    private static final int JHSDB_RELEASE = 28;

    private final Lab lab;
    private final int million;

    Outside(Lab lab) {
        this.lab = lab;
        million = lab.tiny ? 10_000 : 1_000_000;
    }

    private Callable<Double> ours(HeapJvm jvm, String command, String... arguments) {
        return () -> lab.wallMillis(Lab.IDHASH, command, jvm.pid(), "--via=memory", List.of(arguments));
    }

    private Callable<Double> jcmd(HeapJvm jvm, String... arguments) {
        return () -> lab.wallMillis(Lab.tool(lab.release(), "jcmd"), jvm.pid(), List.of(arguments));
    }

    String census() throws Exception {
        Table peers = Table.comparing("The whole command, JDK " + lab.release() + ", ms", "`census`", "Peer");
        for (String collector : List.of("G1", "Parallel", "Serial")) {
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), collector, 20 * million, million / 10)) {
                List<Series> all = Series.interleaved(lab.rounds(5), List.of(ours(jvm, "census"), jcmd(jvm, "GC.class_histogram", "-all")));
                peers.compare("%,d objects, %s, against `jcmd GC.class_histogram -all`".formatted(20 * million, collector), all.get(0), all.get(1), 0.333);
            }
        }
        try (HeapJvm jvm = new HeapJvm(lab, JHSDB_RELEASE, "G1", 2 * million, million / 10)) {
            Callable<Double> jhsdb = () -> lab.wallMillis(Lab.tool(JHSDB_RELEASE, "jhsdb"), "jmap", "--histo", "--pid", jvm.pid());
            List<Series> all = Series.interleaved(1, List.of(ours(jvm, "census"), jhsdb));
            peers.compare("%,d objects, G1, JDK %d, against `jhsdb jmap --histo`".formatted(2 * million, JHSDB_RELEASE), all.get(0), all.get(1), 0.01);
        }

        Table scale = new Table("Objects, G1", "`census`, ms", "ns per object", "Its peak memory, MiB", "Safepoints in the JVM's log");
        for (int objects : new int[] {2 * million, 20 * million, 200 * million}) {
            if (HeapJvm.mebibytes(objects) > Lab.procMebibytes("meminfo", "MemAvailable")) {
                scale.row("%,d".formatted(objects), "not measured: too little memory", "", "", "");
                continue;
            }
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", objects, million / 10)) {
                long before = jvm.safepoints();
                Series time = Series.interleaved(lab.rounds(3), List.of(ours(jvm, "census"))).get(0);
                double memory = lab.peakMebibytes(Lab.IDHASH, "census", jvm.pid(), "--via=memory");
                scale.row("%,d".formatted(objects), time, Series.digits(time.median() * 1e6 / objects), Series.digits(memory), jvm.safepoints() - before);
            }
        }
        Traced traced = new Traced(lab);
        return String.join("\n", peers.toString(), scale.toString(), traced.collectors(), traced.scale());
    }

    String busy() throws Exception {
        Table table = new Table("The JVM's busy threads", "Millions of allocations a second, alone", "While a census runs", "Ratio", "One census, ms");
        for (int threads : new int[] {1, Runtime.getRuntime().availableProcessors()}) {
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", 20 * million, "Heap", 20 * million, million / 10, threads)) {
                Callable<Double> census = ours(jvm, "census");
                Callable<Double> alone = () -> jvm.rateDuring(() -> Thread.sleep(2000));
                Callable<Double> examined = () -> jvm.rateDuring(() -> {
                    for (double millis = 0; millis < 2000; ) {
                        millis += census.call();
                    }
                });
                List<Series> all = Series.interleaved(lab.rounds(5), List.of(alone, examined, census));
                table.row(threads, all.get(0), all.get(1), all.get(1).over(all.get(0)), all.get(2));
            }
        }
        return table.toString();
    }

    String incidents() throws Exception {
        Table times = Table.comparing("JDK " + lab.release() + ", G1, ms", "idhash", "Peer");
        Table memory = new Table("Search", "Its peak memory, MiB", "The used heap, MiB");
        int objects = 20 * million;
        for (String workload : List.of("Heap", "Cache", "Chain")) {
            try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", objects, workload, objects, million / 10)) {
                String[] shape = switch (workload) {
                    case "Heap" -> new String[] {"arrays", "Heap$Small"};
                    case "Cache" -> new String[] {"a `HashMap`", "Cache$Entry"};
                    default -> new String[] {"arrays and a list of a million", "LinkedList$Node"};
                };
                String work = "`find`, %,d objects in %s".formatted(objects, shape[0]);
                Callable<Double> ofClass = ours(jvm, "find", "--class", shape[1]);
                List<Series> all = Series.interleaved(lab.rounds(3), List.of(ours(jvm, "find", jvm.last), ofClass, jvm::fullCollection));
                times.compare(work + ", against a full collection", all.get(0), all.get(2), 1.3);
                times.compare("the same with `--class`", all.get(1), all.get(2), 2);
                memory.row(work, Series.digits(lab.peakMebibytes(Lab.IDHASH, "find", jvm.pid(), jvm.last)), Series.digits(jvm.usedMebibytes()));
            }
        }
        try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", million, "Parked", million / 100)) {
            List<Series> all = Series.interleaved(lab.rounds(5), List.of(ours(jvm, "locks"), jcmd(jvm, "Thread.print")));
            times.compare("`locks`, %,d threads, against `jcmd Thread.print`".formatted(million / 100), all.get(0), all.get(1), 1);
        }
        return times + "\n" + memory;
    }
}
