import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/** {@code locks -d} against what the sampled program measures itself, and {@code locks} on a JVM that thrashes. */
final class Sampling {
    private final Lab lab;

    /** The workload's own figures for a stretch of time. */
    private record Stretch(double millis, double waitedMillis, double steps, double gapMicros) {
        double throughput() {
            return steps / millis;
        }
    }

    private record Run(Stretch program, JsonObject report, double processorMillis) {
        double figure(String key) {
            return report.get(key).getAsDouble();
        }

        double waitedOverMeasured() {
            double waited = 0;
            for (JsonElement lock : report.getAsJsonArray("locks")) {
                waited += lock.getAsJsonObject().get("waited_ms").getAsDouble();
            }
            return waited / figure("duration_ms") / (program.waitedMillis / program.millis);
        }
    }

    private record Round(Stretch alone, Run plain, Run paused) {}

    Sampling(Lab lab) {
        this.lab = lab;
    }

    String measure() throws Exception {
        List<Round> rounds = new ArrayList<>();
        Process jvm = start("-cp", lab.workloads(), "Clerks", 200);
        try {
            int millis = lab.tiny ? 300 : 4000;
            Thread.sleep(millis);
            for (int round = 0; round < lab.rounds(5); round++) {
                stretch(jvm);
                Thread.sleep(millis);
                rounds.add(new Round(stretch(jvm), sample(jvm, millis), sample(jvm, millis, "--pause")));
            }
        } finally {
            jvm.destroyForcibly().waitFor();
        }
        Table table = new Table("JDK " + lab.release(), "Measured", "Target", "Met");
        row(table, "samples a second", of(rounds, it -> 1000 * it.plain.figure("samples") / it.plain.figure("duration_ms")), 98, 102);
        row(table, "idhash's share of one processor", of(rounds, it -> it.plain.processorMillis / it.plain.program.millis), 0, 0.25);
        row(table, "the computing thread's throughput, over that with no sampling", of(rounds, it -> it.plain.program.throughput() / it.alone.throughput()), 0.95, 2);
        row(table, "the time waited, over what the threads measure", of(rounds, it -> it.plain.waitedOverMeasured()), 0.9, 1.1);
        row(table, "with `--pause`, the 99th percentile of the computing thread's gaps, µs", of(rounds, it -> it.paused.program.gapMicros), 0, 1000);
        row(table, "`locks` on a deadlock, while the collector runs back to back on 96 MiB, ms", thrashing(), 0, 1000);
        return table.toString();
    }

    private static Series of(List<Round> rounds, ToDoubleFunction<Round> figure) {
        return new Series(rounds.stream().map(figure::applyAsDouble).toList());
    }

    private static void row(Table table, String work, Series measured, double least, double most) {
        table.row(work, measured, least + " to " + most, least <= measured.median() && measured.median() <= most ? "yes" : "**no**");
    }

    private Process start(Object... arguments) throws IOException {
        Process jvm = Lab.command(Lab.tool(lab.release(), "java"), List.of(arguments)).start();
        if (!"ready".equals(jvm.inputReader().readLine())) {
            jvm.destroyForcibly();
            throw new IOException("no ready line from " + List.of(arguments));
        }
        return jvm;
    }

    private static Stretch stretch(Process jvm) throws IOException {
        jvm.getOutputStream().write('\n');
        jvm.getOutputStream().flush();
        double[] figures = Stream.of(jvm.inputReader().readLine().split(" ")).mapToDouble(Double::parseDouble).toArray();
        return new Stretch(figures[0], figures[1], figures[2], figures[3]);
    }

    private Run sample(Process jvm, int millis, String... flags) throws Exception {
        Path times = lab.scratch.resolve("times.txt");
        stretch(jvm);
        String json = lab.run("time", "--format=%U %S", "--output=" + times, Lab.IDHASH, "locks", jvm.pid(), "-d", millis + "ms", "--format=json", List.of(flags));
        Stretch program = stretch(jvm);
        double seconds = Stream.of(Files.readString(times).trim().split(" ")).mapToDouble(Double::parseDouble).sum();
        return new Run(program, JsonParser.parseString(json).getAsJsonObject(), 1000 * seconds);
    }

    private Series thrashing() throws Exception {
        String classes = lab.classes("../fixtures/hangs", lab.scratch.toString());
        Process jvm = start("-Xmx96m", "-XX:+UseG1GC", "-XX:-UseGCOverheadLimit", "-cp", classes, "Hangs", "thrash");
        try {
            return Series.interleaved(lab.rounds(9), List.of(() -> {
                long start = System.nanoTime();
                if (!lab.run(Lab.IDHASH, "locks", jvm.pid()).contains("1 deadlock")) {
                    throw new IOException("the deadlock was not found");
                }
                return (System.nanoTime() - start) / 1e6;
            })).get(0);
        } finally {
            jvm.destroyForcibly().waitFor();
        }
    }
}
