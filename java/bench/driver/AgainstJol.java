import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** The layout command and the Java API, beside JOL. */
final class AgainstJol {
    private static final String CLASS = "java.util.HashMap";
    /** JOL at its best: attached to its own JVM, and free to read the JDK's fields. */
    private static final String FLAGS = "-Xms512m -Xmx512m -Djdk.attach.allowAttachSelf -Djol.skipHotspotSAAttach=true ";
    private static final String OPENS = "--add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED ";

    private final Lab lab;

    AgainstJol(Lab lab) {
        this.lab = lab;
    }

    String layout() throws Exception {
        Path java = Lab.tool(lab.release(), "java");
        String jol = lab.jars("org.openjdk.jol:jol-cli:0.17:full");
        List<Series> both = Series.interleaved(lab.rounds(7), List.of(
                () -> lab.wallMillis(Lab.IDHASH, "layout", CLASS, "--java", java),
                () -> lab.wallMillis(java, "-jar", jol, "internals", CLASS)));
        return Table.comparing("A whole process, ms", "`idhash layout`", "`jol-cli internals` 0.17")
                .compare("`" + CLASS + "` on JDK " + lab.release(), both.get(0), both.get(1), 0.2)
                .toString();
    }

    String api() throws Exception {
        Table table = Table.comparing("One call on JDK " + lab.release(), "idhash", "JOL 0.17");
        compare(table, "`header(o).toString()` against `parseInstance(o).toPrintable()`, ns", "Header", "", 1, 1);
        compare(table, "`sizeOf(o)` against `VM.current().sizeOf(o)`, ns", "SizeOf", "", 1, 3);
        compareWalks(table, "list", "G1", 0.2);
        compareWalks(table, "map", "G1", 0.2);
        compareWalks(table, "list", "Z", 1);
        return table.toString();
    }

    private void compareWalks(Table table, String shape, String collector, double target) throws Exception {
        int objects = lab.tiny ? 1000 : 1_000_000;
        String work = "`footprint` against `GraphStats`: a %s of %,d objects, %s, ms"
                .formatted(shape, objects, collector.equals("Z") ? "ZGC" : collector);
        compare(table, work, "Footprint", "-XX:+Use" + collector + "GC", 1e6, target, "-p", "shape=" + shape, "-p", "count=" + objects);
    }

    private void compare(Table table, String work, String call, String flags, double unit, double target, Object... options)
            throws Exception {
        Jmh jmh = new Jmh(lab, "api", Lab.BUILD.resolve("idhash.jar").toString(), lab.jars("org.openjdk.jol:jol-core:0.17"));
        String all = FLAGS + (lab.release() > 8 ? OPENS : "") + flags;
        List<Series> both = Series.interleaved(lab.rounds(3), Stream.of("idhash", "jol").<Callable<Double>>map(library -> {
            Object[] arguments = Stream.concat(Stream.of(options), Stream.of(library + call)).toArray();
            return () -> jmh.bestNanos(lab.release(), all, arguments) / unit;
        }).toList());
        table.compare(work, both.get(0), both.get(1), target);
    }
}
