import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** Two published experiments, repeated with JMH. */
final class Experiments {
    static final List<String> STRATEGIES = List.of("0 Park-Miller", "1 mixed address", "2 constant", "3 sequence", "4 address", "5 xorshift");
    /** Aleksey Shipilev's operations per microsecond at 32 threads, by strategy. */
    private static final List<Double> PUBLISHED = List.of(10.7, 175.2, 184.8, 14.2, 160.0, 176.6);

    private static final String[] JMH = {
        "org.openjdk.jmh:jmh-core:1.37",
        "org.openjdk.jmh:jmh-generator-annprocess:1.37",
        "net.sf.jopt-simple:jopt-simple:5.0.4",
        "org.apache.commons:commons-math3:3.6.1",
    };

    private final Lab lab;

    Experiments(Lab lab) {
        this.lab = lab;
    }

    String throughput() throws Exception {
        String classes = lab.classes("strategies", lab.jars(JMH));
        int cores = Runtime.getRuntime().availableProcessors();
        List<Integer> threads = Stream.of(1, Math.max(2, cores), 2 * Math.max(2, cores)).toList();
        List<Callable<Double>> runs = new ArrayList<>();
        for (int strategy = 0; strategy < STRATEGIES.size(); strategy++) {
            String flags = Lab.UNLOCK + " -XX:hashCode=" + strategy;
            for (int count : threads) {
                runs.add(() -> jmh(lab.release(), classes, flags, "-bm", "thrpt", "-tu", "us", "-t", count));
            }
        }
        List<Series> results = Series.interleaved(lab.rounds(3), runs);

        Table table = new Table("First hashes per µs, JDK " + lab.release(), "1 thread", threads.get(1) + " threads",
                threads.get(2) + " threads", "Published, 32 threads");
        List<Plot.Panel> panels = new ArrayList<>();
        for (int strategy = 0; strategy < STRATEGIES.size(); strategy++) {
            List<Series> own = results.subList(3 * strategy, 3 * strategy + 3);
            table.row(STRATEGIES.get(strategy), own.get(0), own.get(1), own.get(2), PUBLISHED.get(strategy));
            panels.add(new Plot.Panel(STRATEGIES.get(strategy), own.stream().map(Series::median).toList()));
        }
        Plot plot = new Plot("First hashes per µs, by number of threads", threads.stream().map(Object::toString).toList(), panels);
        return table + plot.save(lab.pages, "throughput", 0, Double.NaN);
    }

    String locks() throws Exception {
        String classes = lab.classes("locks", Lab.BUILD.resolve("idhash.jar") + ":" + lab.jars(JMH));
        Table table = new Table("A synchronized call, ns", "Biased", "Thin", "Inflated");
        for (int release : lab.releases(8, 17, Lab.NEWEST)) {
            boolean canBias = release <= 17;
            String unbiased = canBias ? "-XX:-UseBiasedLocking" : Lab.UNLOCK;
            String thin = release >= 23 ? "FAST_LOCKED" : "STACK_LOCKED";
            List<Callable<Double>> runs = new ArrayList<>();
            runs.add(locking(release, classes, unbiased, thin));
            runs.add(locking(release, classes, unbiased, "INFLATED"));
            if (canBias) {
                runs.add(locking(release, classes, "-XX:+UseBiasedLocking -XX:BiasedLockingStartupDelay=0", "BIASED"));
            }
            List<Series> results = Series.interleaved(lab.rounds(3), runs);
            String work = "JDK " + release + (release >= 23 ? ", fast locks" : ", stack locks");
            table.row(work, canBias ? results.get(2) : "-", results.get(0), results.get(1));
        }
        return table.toString();
    }

    private Callable<Double> locking(int release, String classes, String flags, String state) {
        return () -> jmh(release, classes, flags, "-bm", "avgt", "-tu", "ns", "-p", "state=" + state);
    }

    /** The score of one fork. */
    private double jmh(int release, String classes, String flags, Object... options) throws Exception {
        Path results = lab.scratch.resolve("jmh.json");
        String time = lab.millis * 5 / 8 + "ms";
        lab.run(Lab.tool(release, "java"), "-Djmh.blackhole.autoDetect=false", "-cp", classes, "org.openjdk.jmh.Main",
                "-f", 1, "-wi", 2, "-w", time, "-i", 2, "-r", time, "-foe", true, "-rf", "json", "-rff", results,
                "-jvmArgs", "-Xms128m -Xmx128m -XX:+AlwaysPreTouch " + flags, List.of(options));
        JsonObject result = JsonParser.parseString(Files.readString(results)).getAsJsonArray().get(0).getAsJsonObject();
        return result.getAsJsonObject("primaryMetric").get("score").getAsDouble();
    }
}
