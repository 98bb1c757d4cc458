import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** The agent's own judgement of each strategy's hashes. */
final class HashQuality {
    private final Lab lab;

    HashQuality(Lab lab) {
        this.lab = lab;
    }

    String compare() throws Exception {
        Table table = new Table("Strategy, JDK " + lab.release(), "Sampled", "Chi-square", "Equal pairs (by chance)", "Verdict");
        List<Plot.Panel> bits = new ArrayList<>();
        List<Plot.Panel> buckets = new ArrayList<>();
        for (String strategy : Experiments.STRATEGIES) {
            JsonObject quality = observe(strategy.substring(0, 1));
            double sampled = quality.get("sampled").getAsDouble();
            JsonObject duplicates = quality.getAsJsonObject("duplicates");
            table.row(strategy, "%,.0f".formatted(sampled),
                    "%,.0f".formatted(quality.getAsJsonObject("buckets").get("chi_square").getAsDouble()),
                    "%,d (%.2f)".formatted(duplicates.get("pairs").getAsLong(), duplicates.get("expected_pairs").getAsDouble()),
                    quality.get("verdict").getAsString());
            bits.add(panel(strategy, quality.getAsJsonObject("bits"), "ones", 100 / sampled));
            int size = quality.getAsJsonObject("buckets").getAsJsonArray("counts").size();
            buckets.add(panel(strategy, quality.getAsJsonObject("buckets"), "counts", size / sampled));
        }
        return table
                + plot("How often each bit is set, in percent", bits).save(lab.pages, "bits", 100, 50)
                + plot("Hashes in each HashMap bucket, over the mean (cut at 3)", buckets).save(lab.pages, "buckets", 3, 1);
    }

    private JsonObject observe(String strategy) throws Exception {
        Path report = lab.scratch.resolve("quality.json");
        lab.run(Lab.tool(lab.release(), "java"), Lab.agent("strategy=" + strategy + ",file=" + report), "-cp", lab.workloads(),
                "NewObjects");
        return JsonParser.parseString(Files.readString(report)).getAsJsonObject().getAsJsonObject("quality");
    }

    private static Plot.Panel panel(String strategy, JsonObject test, String key, double scale) {
        return new Plot.Panel(strategy, test.getAsJsonArray(key).asList().stream().map(count -> count.getAsDouble() * scale).toList());
    }

    private static Plot plot(String title, List<Plot.Panel> panels) {
        return new Plot(title, IntStream.range(0, panels.get(0).values().size()).mapToObj(Integer::toString).toList(), panels);
    }
}
