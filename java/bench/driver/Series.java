import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;

/** The measurements of one thing, one for each round. */
record Series(List<Double> values) {
    /** Measures each thing once a round, starting with another each time, so that drift hits all alike. */
    static List<Series> interleaved(int rounds, List<Callable<Double>> things) throws Exception {
        List<Series> all = things.stream().map(thing -> new Series(new ArrayList<>())).toList();
        for (int round = 0; round < rounds; round++) {
            for (int step = 0; step < things.size(); step++) {
                int index = (round + step) % things.size();
                all.get(index).values.add(things.get(index).call());
            }
        }
        return all;
    }

    /** The ratios to a peer, round by round. */
    Series over(Series peer) {
        return new Series(IntStream.range(0, values.size()).mapToObj(round -> values.get(round) / peer.values.get(round)).toList());
    }

    double quantile(double share) {
        List<Double> sorted = values.stream().sorted().toList();
        double place = share * (sorted.size() - 1);
        double below = sorted.get((int) place);
        return below + (sorted.get((int) Math.ceil(place)) - below) * (place % 1);
    }

    double median() {
        return quantile(0.5);
    }

    /** The median, then the quartiles: {@code 27.1 (26.9-27.8)}. */
    @Override
    public String toString() {
        return digits(median()) + " (" + digits(quantile(0.25)) + "-" + digits(quantile(0.75)) + ")";
    }

    /** Three significant digits. */
    static String digits(double value) {
        return Double.isFinite(value) ? new BigDecimal(value, new MathContext(3)).toPlainString() : "?";
    }
}
