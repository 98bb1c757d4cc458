import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A table in Markdown. */
final class Table {
    private final StringBuilder text = new StringBuilder();

    Table(String... headings) {
        row((Object[]) headings);
        text.append("|---".repeat(headings.length)).append("|\n");
    }

    /** A table for {@link #compare}. */
    static Table comparing(String work, String ours, String peer) {
        return new Table(work, ours, peer, "Ratio", "Target", "Met");
    }

    Table row(Object... cells) {
        text.append(Stream.of(cells).map(Object::toString).collect(Collectors.joining(" | ", "| ", " |\n")));
        return this;
    }

    /** A row whose ratio to the peer should be at most {@code target}. */
    Table compare(String work, Series ours, Series peer, double target) {
        Series ratio = ours.over(peer);
        String met = ratio.median() <= target ? "yes" : ratio.quantile(0.25) <= target ? "within the noise" : "**no**";
        return row(work, ours, peer, ratio, target, met);
    }

    /** The same tables without their last two columns, if those are the target and whether it was met. */
    static String withoutTargets(String markdown) {
        StringBuilder kept = new StringBuilder();
        boolean hasTargets = false;
        for (String line : markdown.lines().toList()) {
            hasTargets = line.endsWith("| Target | Met |") || hasTargets && line.startsWith("|");
            kept.append(hasTargets ? line.replaceFirst("([^|]*\\|){2}$", "") : line).append('\n');
        }
        return kept.toString();
    }

    @Override
    public String toString() {
        return text.toString();
    }
}
