import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** What the rows share: the sizes of this run, JDKs, jars, compiled workloads and child processes. */
final class Lab {
    static final int NEWEST = 25;
    static final Path BUILD = Path.of("build").toAbsolutePath();
    static final Path IDHASH = BUILD.resolve("idhash");
    static final String UNLOCK = "-XX:+UnlockExperimentalVMOptions";

    /** Small sizes, which check the harness and measure nothing. */
    final boolean tiny = setting("SIZE").equals(List.of("tiny"));

    final Path scratch = BUILD.resolve("bench");
    /** Only whole rows at their real size go into the docs. */
    final Path pages = tiny || !setting("JDKS").isEmpty() || !setting("GCS").isEmpty() ? scratch : Path.of("docs");
    /** How long a timed loop warms up, and then how long it is measured. */
    final int millis = tiny ? 30 : 400;

    private final Map<String, Path> compiled = new HashMap<>();

    static List<String> setting(String name) {
        String value = System.getenv().getOrDefault(name, "").trim();
        return value.isEmpty() ? List.of() : List.of(value.split("[ ,]+"));
    }

    int rounds(int full) {
        return tiny ? 1 : full;
    }

    /** The releases that JDKS names, or else the usual ones of a row. */
    List<Integer> releases(Integer... usual) {
        List<String> named = setting("JDKS");
        return named.isEmpty() ? List.of(usual) : named.stream().map(Integer::valueOf).toList();
    }

    /** For a row that runs on one JDK. */
    int release() {
        return Collections.max(releases(NEWEST));
    }

    static Path tool(int release, String name) {
        return Path.of(".cache/jdk", Integer.toString(release), "bin", name).toAbsolutePath();
    }

    static String agent(String options) {
        return "-agentpath:" + BUILD.resolve("libidhash.so") + (options.isEmpty() ? "" : "=" + options);
    }

    /** The class path of these artifacts from Maven Central. */
    String jars(String... coordinates) throws Exception {
        return run("scripts/maven-jar", List.of(coordinates)).trim();
    }

    /** Compiles a folder of java/bench for Java 8, and gives a class path that holds it. */
    String classes(String folder, String classPath) throws Exception {
        if (!compiled.containsKey(folder)) {
            Path classes = Files.createDirectories(scratch.resolve(folder));
            try (Stream<Path> sources = Files.list(Path.of("java/bench", folder))) {
                run(tool(17, "javac"), "--release", 8, "-Xlint:all,-processing,-path", "-Werror", "-cp", classPath,
                        "-d", classes, sources.toList());
            }
            compiled.put(folder, classes);
        }
        return compiled.get(folder) + ":" + classPath;
    }

    String workloads() throws Exception {
        classes("workloads", scratch.toString());
        return compiled.get("workloads").toString();
    }

    /** Unpacks the files of a jar whose names end so. */
    List<Path> unpack(String jar, String ending) throws IOException {
        List<Path> files = new ArrayList<>();
        try (ZipFile zip = new ZipFile(jar)) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                Path file = scratch.resolve("unpacked").resolve(entry.getName()).normalize();
                if (entry.getName().endsWith(ending) && file.startsWith(scratch)) {
                    Files.createDirectories(file.getParent());
                    try (InputStream content = zip.getInputStream(entry)) {
                        files.add(Files.write(file, content.readAllBytes()));
                    }
                }
            }
        }
        return files;
    }

    /** Each word is one argument, or a collection of them. */
    static ProcessBuilder command(Object... words) {
        Stream<?> flat = Stream.of(words).flatMap(word -> word instanceof Collection<?> many ? many.stream() : Stream.of(word));
        ProcessBuilder builder = new ProcessBuilder(flat.map(Object::toString).toList());
        builder.environment().remove("JAVA_TOOL_OPTIONS");
        return builder;
    }

    /** Runs a command that must succeed, and gives what it printed. */
    String run(Object... words) throws Exception {
        Path errors = scratch.resolve("stderr.txt");
        ProcessBuilder builder = command(words).redirectError(errors.toFile());
        Process process = builder.start();
        String printed = new String(process.getInputStream().readAllBytes());
        if (process.waitFor() != 0) {
            throw new IOException(String.join(" ", builder.command()) + "\n" + printed + Files.readString(errors));
        }
        return printed;
    }

    /** The number in the last line that a command prints. */
    double figure(Object... words) throws Exception {
        return Double.parseDouble(run(words).lines().reduce("", (earlier, last) -> last));
    }

    /** How many milliseconds a command takes as a whole process. */
    double wallMillis(Object... words) throws Exception {
        long start = System.nanoTime();
        run(words);
        return (System.nanoTime() - start) / 1e6;
    }

    /** The value after {@code key} and a colon, in a file under /proc. */
    static String proc(String file, String key) throws IOException {
        Stream<String> lines = Files.readAllLines(Path.of("/proc", file)).stream();
        return lines.filter(line -> line.startsWith(key)).findFirst().map(line -> line.split(":", 2)[1].trim()).orElse("");
    }

    static double procMebibytes(String file, String key) throws IOException {
        return Long.parseLong(proc(file, key).replace(" kB", "")) / 1024.0;
    }

    double peakMebibytes(Object... command) throws Exception {
        Path kibibytes = scratch.resolve("peak.txt");
        run("time", "--format=%M", "--output=" + kibibytes, List.of(command));
        return Long.parseLong(Files.readString(kibibytes).trim()) / 1024.0;
    }

    String machine() throws IOException {
        return "Measured by `make bench` on %d cores of %s with %.0f GiB, %s %s.%n".formatted(
                Runtime.getRuntime().availableProcessors(), proc("cpuinfo", "model name"),
                procMebibytes("meminfo", "MemTotal") / 1024, System.getProperty("os.name"), System.getProperty("os.arch"));
    }
}
