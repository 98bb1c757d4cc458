import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;

/** What the agent costs a program. */
final class AgentCost {
    private static final String COMMONS_MATH = "org.apache.commons:commons-math3:3.6.1:sources";
    private static final String ASYNC_PROFILER = "tools.profiler:async-profiler:4.1:linux-x64";

    private final Lab lab;

    AgentCost(Lab lab) {
        this.lab = lab;
    }

    String firstHash() throws Exception {
        Table table = Table.comparing("A first hash, ns", "Agent", "No agent");
        for (int release : lab.releases(17, Lab.NEWEST)) {
            for (int threads = 1; threads <= 2; threads++) {
                List<Series> both = Series.interleaved(lab.rounds(5),
                        List.of(hashing(release, "first", threads, Lab.agent("")), hashing(release, "first", threads)));
                table.compare("JDK " + release + (threads == 1 ? ", 1 thread" : ", 2 threads"), both.get(0), both.get(1), 1.3);
            }
        }
        return table.toString();
    }

    String laterReads() throws Exception {
        Table table = Table.comparing("Reading a hash, ns", "Agent", "No agent");
        for (int release : lab.releases(17, Lab.NEWEST)) {
            List<Series> both = Series.interleaved(lab.rounds(5),
                    List.of(hashing(release, "again", 1, Lab.agent("")), hashing(release, "again", 1)));
            table.compare("JDK " + release, both.get(0), both.get(1), 1.01);
        }
        return table.toString();
    }

    String startUp() throws Exception {
        Table table = Table.comparing("A JVM that prints one line, ms", "Agent", "No agent");
        String classes = lab.workloads();
        for (int release : lab.releases(8, 17, Lab.NEWEST)) {
            Path java = Lab.tool(release, "java");
            List<Series> both = Series.interleaved(lab.rounds(41), List.of(
                    () -> lab.wallMillis(java, Lab.agent(""), "-cp", classes, "Hello"),
                    () -> lab.wallMillis(java, "-cp", classes, "Hello")));
            table.compare("JDK " + release, both.get(0), both.get(1), 1.15);
        }
        return table.toString();
    }

    String javac() throws Exception {
        List<Path> sources = lab.unpack(lab.jars(COMMONS_MATH), ".java").stream()
                .filter(file -> !lab.tiny || file.endsWith("Field.java"))
                .toList();
        Path list = Files.write(lab.scratch.resolve("sources.txt"), sources.stream().map(file -> "\"" + file + "\"").toList());
        List<Object> arguments = List.of("-nowarn", "-encoding", "UTF-8", "-sourcepath", lab.scratch.resolve("unpacked"),
                "-d", Files.createDirectories(lab.scratch.resolve("javac")), "@" + list);
        Path javac = Lab.tool(lab.release(), "javac");
        List<Series> both = Series.interleaved(lab.rounds(7), List.of(
                () -> lab.wallMillis(javac, "-J" + Lab.agent(""), arguments) / 1000,
                () -> lab.wallMillis(javac, arguments) / 1000));
        String work = "JDK " + lab.release() + ", " + sources.size() + " files of Commons Math 3.6.1";
        return Table.comparing("javac, s", "Agent", "No agent").compare(work, both.get(0), both.get(1), 1.01).toString();
    }

    String stacks() throws Exception {
        Path profiler = lab.unpack(lab.jars(ASYNC_PROFILER), ".so").get(0);
        Path profile = lab.scratch.resolve("async-profiler.collapsed");
        int release = lab.release();
        List<Series> all = Series.interleaved(lab.rounds(5), List.of(
                hashing(release, "first", 1, Lab.agent("stacks")),
                hashing(release, "first", 1),
                hashing(release, "first", 1, Lab.agent("stacks=all")),
                hashing(release, "first", 1, "-agentpath:" + profiler + "=start,event=JVM_IHashCode,file=" + profile)));
        if (Files.size(profile) == 0) {
            throw new IllegalStateException("async-profiler recorded no hash; it needs perf_event_open");
        }
        // On some kernels its breakpoint stops every hash, but gives only one sample for each thread.
        String caveat = Files.readString(profile).contains("Hashing.first") ? ""
                : "\nOn this machine async-profiler recorded no stack of the loop. Its figure is the cost of its breakpoint alone.\n";
        return Table.comparing("A first hash on JDK " + release + ", ns", "idhash", "Peer")
                .compare("`stacks`, against no agent", all.get(0), all.get(1), 2)
                .compare("`stacks=all`, against async-profiler 4.1 on `JVM_IHashCode`", all.get(2), all.get(3), 0.1)
                + caveat;
    }

    String virtualThreads() throws Exception {
        Table table = new Table("A switch of virtual threads, ns", "Idle agent", "No agent", "Ratio");
        Jmh jmh = new Jmh(lab, "agent");
        String oneCarrier = "-Djdk.virtualThreadScheduler.parallelism=1 ";
        for (int release : lab.releases(21, Lab.NEWEST).stream().filter(release -> release >= 21).toList()) {
            List<Series> both = Series.interleaved(lab.rounds(3), List.of(
                    () -> jmh.bestNanos(release, oneCarrier + Lab.agent("quiet"), "Yielding"),
                    () -> jmh.bestNanos(release, oneCarrier, "Yielding")));
            table.row("JDK " + release, both.get(0), both.get(1), both.get(0).over(both.get(1)));
        }
        return table.toString();
    }

    private Callable<Double> hashing(int release, String which, int threads, String... flags) throws Exception {
        Jmh jmh = new Jmh(lab, "agent");
        return () -> jmh.bestNanos(release, String.join(" ", flags), "-t", threads, "Hashing." + which);
    }
}
