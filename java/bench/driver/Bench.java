import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** {@code make bench}: measures the rows that are named, or all, and writes their tables into the docs. */
public final class Bench {
    private Bench() {}

    private interface Measurement {
        String markdown() throws Exception;
    }

    private record Row(String page, Measurement measurement) {}

    public static void main(String[] arguments) throws Exception {
        Lab lab = new Lab();
        Map<String, Row> rows = rows(lab);
        List<String> chosen = arguments.length == 0 ? List.copyOf(rows.keySet()) : List.of(arguments);
        if (!rows.keySet().containsAll(chosen)) {
            System.err.println("ROWS takes any of: " + String.join(" ", rows.keySet()));
            System.exit(2);
        }
        List<String> failed = new ArrayList<>();
        for (String name : chosen) {
            long start = System.nanoTime();
            try {
                String markdown = rows.get(name).measurement().markdown();
                System.out.printf("%n%s (%.0f s)%n%s", name, (System.nanoTime() - start) / 1e9, markdown);
                replace(lab, rows.get(name).page(), name, Table.withoutTargets(markdown));
                replace(lab, rows.get(name).page(), "machine", lab.machine());
            } catch (Exception failure) {
                System.err.println("\n" + name + " failed: " + failure);
                failed.add(name);
            }
        }
        System.out.println("\nThe pages are in " + lab.pages + (failed.isEmpty() ? "" : ", without " + failed));
        System.exit(failed.isEmpty() ? 0 : 1);
    }

    private static Map<String, Row> rows(Lab lab) {
        AgentCost agent = new AgentCost(lab);
        Outside outside = new Outside(lab);
        AgainstJol jol = new AgainstJol(lab);
        Experiments experiments = new Experiments(lab);
        Map<String, Row> rows = new LinkedHashMap<>();
        rows.put("first-hash", new Row("performance.md", agent::firstHash));
        rows.put("later-reads", new Row("performance.md", agent::laterReads));
        rows.put("start-up", new Row("performance.md", agent::startUp));
        rows.put("javac", new Row("performance.md", agent::javac));
        rows.put("stacks", new Row("performance.md", agent::stacks));
        rows.put("virtual-threads", new Row("performance.md", agent::virtualThreads));
        rows.put("outside", new Row("performance.md", outside::census));
        rows.put("outside-busy", new Row("performance.md", outside::busy));
        rows.put("incidents", new Row("performance.md", outside::incidents));
        rows.put("sampling", new Row("performance.md", new Sampling(lab)::measure));
        rows.put("census", new Row("performance.md", new CensusPause(lab)::compare));
        rows.put("heap-dump", new Row("performance.md", new HeapDumps(lab)::compare));
        rows.put("retained", new Row("performance.md", new Retained(lab)::compare));
        rows.put("layout", new Row("performance.md", jol::layout));
        rows.put("api", new Row("performance.md", jol::api));
        rows.put("locks", new Row("performance.md", experiments::locks));
        rows.put("throughput", new Row("strategies.md", experiments::throughput));
        rows.put("quality", new Row("strategies.md", new HashQuality(lab)::compare));
        return rows;
    }

    /** Rewrites what stands between {@code <!-- bench NAME -->} and the next {@code <!-- end -->}. */
    private static void replace(Lab lab, String page, String name, String markdown) throws Exception {
        Path file = lab.pages.resolve(page);
        String text = Files.readString(Files.exists(file) ? file : Path.of("docs", page));
        String marker = "<!-- bench " + name + " -->\n";
        int start = text.indexOf(marker);
        if (start < 0) {
            throw new IllegalStateException(page + " has no " + marker);
        }
        String after = text.substring(text.indexOf("<!-- end -->", start));
        Files.writeString(file, text.substring(0, start) + marker + markdown + after);
    }
}
