import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The JMH benchmarks in one folder of java/bench. Each measurement is one fork. */
final class Jmh {
    private static final String[] JARS = {
        "org.openjdk.jmh:jmh-core:1.37",
        "org.openjdk.jmh:jmh-generator-annprocess:1.37",
        "net.sf.jopt-simple:jopt-simple:5.0.4",
        "org.apache.commons:commons-math3:3.6.1",
    };
    /** A heap of one size, touched beforehand, keeps page faults out of a short measurement. */
    private static final String STEADY = "-Xms128m -Xmx128m -XX:+AlwaysPreTouch ";

    private final Lab lab;
    private final String classes;

    Jmh(Lab lab, String folder, String... libraries) throws Exception {
        this.lab = lab;
        classes = lab.classes(folder, String.join(":", lab.jars(JARS), String.join(":", libraries)).replaceAll(":$", ""));
    }

    /** The mean of two iterations. */
    double mean(int release, String flags, Object... options) throws Exception {
        String time = lab.millis * 5 / 8 + "ms";
        return fork(release, flags, List.of("-wi", 2, "-w", time, "-i", 2, "-r", time), options).get("score").getAsDouble();
    }

    /** The nanoseconds of an operation in the best of ten iterations, since a shared host has slow spells. */
    double bestNanos(int release, String flags, Object... options) throws Exception {
        List<Object> timing = List.of("-bm", "avgt", "-tu", "ns", "-wi", 3, "-w", lab.millis / 2 + "ms",
                "-i", lab.rounds(10), "-r", lab.millis / 8 + "ms");
        JsonElement iterations = fork(release, flags, timing, options).getAsJsonArray("rawData").get(0);
        return iterations.getAsJsonArray().asList().stream().mapToDouble(JsonElement::getAsDouble).min().orElseThrow();
    }

    private JsonObject fork(int release, String flags, List<Object> timing, Object... options) throws Exception {
        Path results = lab.scratch.resolve("jmh.json");
        lab.run(Lab.tool(release, "java"), "-XX:TieredStopAtLevel=1", "-Djmh.blackhole.autoDetect=false", "-cp", classes,
                "org.openjdk.jmh.Main", "-f", 1, timing, "-foe", true, "-rf", "json", "-rff", results,
                "-jvmArgs", (STEADY + flags).trim(), List.of(options));
        JsonObject result = JsonParser.parseString(Files.readString(results)).getAsJsonArray().get(0).getAsJsonObject();
        return result.getAsJsonObject("primaryMetric");
    }
}
