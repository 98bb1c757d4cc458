import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** Two published experiments, repeated with JMH. */
final class Experiments {
    static final List<String> STRATEGIES = List.of("0 Park-Miller", "1 mixed address", "2 constant", "3 sequence", "4 address", "5 xorshift");
    /** Aleksey Shipilev's operations per microsecond at 32 threads, by strategy. */
    private static final List<Double> PUBLISHED = List.of(10.7, 175.2, 184.8, 14.2, 160.0, 176.6);

    private final Lab lab;

    Experiments(Lab lab) {
        this.lab = lab;
    }

    String throughput() throws Exception {
        Jmh jmh = new Jmh(lab, "strategies");
        int cores = Runtime.getRuntime().availableProcessors();
        List<Integer> threads = Stream.of(1, Math.max(2, cores), 2 * Math.max(2, cores)).toList();
        List<Callable<Double>> runs = new ArrayList<>();
        for (int strategy = 0; strategy < STRATEGIES.size(); strategy++) {
            String flags = Lab.UNLOCK + " -XX:hashCode=" + strategy;
            for (int count : threads) {
                runs.add(() -> jmh.mean(lab.release(), flags, "-bm", "thrpt", "-tu", "us", "-t", count));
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
        Jmh jmh = new Jmh(lab, "locks", Lab.BUILD.resolve("idhash.jar").toString());
        Table table = new Table("A synchronized call, ns", "Biased", "Thin", "Inflated");
        for (int release : lab.releases(8, 17, Lab.NEWEST)) {
            boolean canBias = release <= 17;
            String unbiased = canBias ? "-XX:-UseBiasedLocking" : Lab.UNLOCK;
            String thin = release >= 23 ? "FAST_LOCKED" : "STACK_LOCKED";
            List<Callable<Double>> runs = new ArrayList<>();
            runs.add(locking(release, jmh, unbiased, thin));
            runs.add(locking(release, jmh, unbiased, "INFLATED"));
            if (canBias) {
                runs.add(locking(release, jmh, "-XX:+UseBiasedLocking -XX:BiasedLockingStartupDelay=0", "BIASED"));
            }
            List<Series> results = Series.interleaved(lab.rounds(3), runs);
            String work = "JDK " + release + (release >= 23 ? ", fast locks" : ", stack locks");
            table.row(work, canBias ? results.get(2) : "-", results.get(0), results.get(1));
        }
        return table.toString();
    }

    private Callable<Double> locking(int release, Jmh jmh, String flags, String state) {
        return () -> jmh.mean(release, flags, "-bm", "avgt", "-tu", "ns", "-p", "state=" + state);
    }
}
