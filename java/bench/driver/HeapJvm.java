import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** A JVM with a full, quiet heap, whose pauses are read from its own safepoint log. */
final class HeapJvm implements AutoCloseable {
    /** Nanoseconds from JDK 13 on, and seconds before. */
    private static final Pattern PAUSE = Pattern.compile("Total: (\\d+) ns|threads were stopped: ([\\d.]+) seconds");

    private final Lab lab;
    private final int release;
    private final Path log;
    private final Process process;

    /** The hash of the object that the workload has made last. */
    final String last;

    interface Work {
        void run() throws Exception;
    }

    HeapJvm(Lab lab, int release, String collector, int objects, int hashed) throws Exception {
        this(lab, release, collector, objects, "Heap", objects, hashed);
    }

    HeapJvm(Lab lab, int release, String collector, int objects, String workload, Object... arguments) throws Exception {
        this.lab = lab;
        this.release = release;
        log = lab.scratch.resolve("safepoints.log");
        Files.deleteIfExists(log);
        List<String> logging = release == 8
                ? List.of("-XX:+PrintGCApplicationStoppedTime", "-Xloggc:" + log)
                : List.of("-Xlog:disable", "-Xlog:safepoint:file=" + log + "::filecount=0");
        String flag = "-XX:+Use" + (collector.equals("CMS") ? "ConcMarkSweep" : collector.replace("GC", "")) + "GC";
        process = Lab.command(Lab.tool(release, "java"), Lab.UNLOCK, flag, "-Xms" + mebibytes(objects) + "m",
                        "-Xmx" + mebibytes(objects) + "m", logging, Lab.agent("quiet"), "-cp", lab.workloads(), workload, List.of(arguments))
                .redirectErrorStream(true)
                .start();
        List<String> before = process.inputReader().lines().takeWhile(line -> !line.equals("ready")).toList();
        if (before.stream().anyMatch(line -> line.contains("Error"))) {
            close();
            throw new IOException("JDK " + release + " with " + collector + ": " + before);
        }
        last = before.stream().filter(line -> line.startsWith("last ")).findFirst().orElse("last ").substring(5);
    }

    long pid() {
        return process.pid();
    }

    long safepoints() throws IOException {
        return PAUSE.matcher(Files.readString(log)).results().count();
    }

    /** ZGC begins cycles of its own while a heap is idle. */
    long safepointsBesideCollections() throws IOException {
        return Files.readAllLines(log).stream().filter(line -> PAUSE.matcher(line).find() && !line.contains("Safepoint \"Z")).count();
    }

    double fullCollection() throws Exception {
        return pause(Lab.tool(release, "jcmd"), process.pid(), "GC.run");
    }

    double usedMebibytes() throws Exception {
        String[] total = lab.run(Lab.tool(release, "jcmd"), process.pid(), "GC.class_histogram", "-all").strip().split("\\s+");
        return Double.parseDouble(total[total.length - 1]) / (1 << 20);
    }

    /** In millions a second, the allocations of the workload's busy threads. */
    double rateDuring(Work work) throws Exception {
        long before = allocations();
        long start = System.nanoTime();
        work.run();
        return (allocations() - before) * 1e3 / (System.nanoTime() - start);
    }

    private long allocations() throws IOException {
        process.getOutputStream().write('\n');
        process.getOutputStream().flush();
        return Long.parseLong(process.inputReader().readLine());
    }

    /** Room for the objects in the old generation of any collector, and for ZGC's wide references. */
    static long mebibytes(int objects) {
        return 128 + (50L * objects >> 20);
    }

    double histogram() throws Exception {
        return pause(Lab.tool(release, "jcmd"), process.pid(), "GC.class_histogram", "-all");
    }

    void dump(Path file) throws Exception {
        lab.run(Lab.tool(release, "jcmd"), process.pid(), "GC.heap_dump", "-all", file);
    }

    double pauseOfCensus(String... options) throws Exception {
        return pause(Lab.IDHASH, "census", process.pid(), List.of(options));
    }

    /** The milliseconds of all the safepoints that a command causes. */
    private double pause(Object... command) throws Exception {
        int logged = Files.readString(log).length();
        lab.run(command);
        // The JVM logs a safepoint once it is over, which can be after the reply.
        for (int attempt = 0; attempt < 100; attempt++) {
            Thread.sleep(30);
            double millis = PAUSE.matcher(Files.readString(log).substring(logged)).results()
                    .mapToDouble(it -> it.group(1) != null ? Long.parseLong(it.group(1)) / 1e6 : Double.parseDouble(it.group(2)) * 1e3)
                    .sum();
            if (millis > 0) {
                return millis;
            }
        }
        throw new IOException("no safepoint was logged for " + List.of(command));
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
