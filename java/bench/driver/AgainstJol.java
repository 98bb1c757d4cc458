import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;

/** The layout command and the Java API, beside JOL. */
final class AgainstJol {
    private static final String CLASS = "java.util.HashMap";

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
        int objects = lab.tiny ? 1000 : 1_000_000;
        Table table = Table.comparing("One call on JDK " + lab.release(), "idhash", "JOL 0.17");
        compare(table, "header", "`header(o).toString()` against `parseInstance(o).toPrintable()`, ns", objects, 1, true);
        compare(table, "sizeOf", "`sizeOf(o)` against `VM.current().sizeOf(o)`, ns", objects, 1, false);
        compare(table, "sizeOf", "the same, with JOL attached to its own JVM, ns", objects, 1, true);
        compare(table, "footprint", "`footprint` of %,d objects against `GraphStats`, ms".formatted(objects), objects, 1e6, true);
        return table.toString();
    }

    private void compare(Table table, String call, String work, int objects, double unit, boolean attach) throws Exception {
        String libraries = Lab.BUILD.resolve("idhash.jar") + ":" + lab.jars("org.openjdk.jol:jol-core:0.17");
        String classes = lab.classes("api", lab.workloads() + ":" + libraries);
        List<Callable<Double>> calls = List.of("idhash", "jol").stream()
                .<Callable<Double>>map(library -> () -> lab.figure(Lab.tool(lab.release(), "java"), "-Djdk.attach.allowAttachSelf",
                        "-Djol.skipDynamicAttach=" + !attach, "-Djol.skipHotspotSAAttach=true", "-cp", classes, "Inspecting", library, call, objects, lab.millis) / unit)
                .toList();
        List<Series> both = Series.interleaved(lab.rounds(3), calls);
        table.compare(work, both.get(0), both.get(1), 1);
    }
}
