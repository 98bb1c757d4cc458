import java.util.List;
import java.util.concurrent.Callable;

/** What the flags that load the agent or pause a JVM cost it. */
final class CensusPause {
    private final Lab lab;
    private final int objects;

    CensusPause(Lab lab) {
        this.lab = lab;
        objects = lab.tiny ? 200_000 : 20_000_000;
    }

    String compare() throws Exception {
        Table table = Table.comparing("A census of %,d objects, JDK %d, G1, ms".formatted(objects, lab.release()), "idhash", "Peer");
        try (HeapJvm jvm = new HeapJvm(lab, lab.release(), "G1", objects, objects / 200)) {
            Callable<Double> lent = () -> lab.wallMillis(Lab.IDHASH, "census", jvm.pid(), "--via=agent");
            Callable<Double> outside = () -> lab.wallMillis(Lab.IDHASH, "census", jvm.pid(), "--via=memory");
            List<Series> times = Series.interleaved(lab.rounds(5), List.of(lent, outside));
            table.compare("the whole command with `--via agent`, against one from outside", times.get(0), times.get(1), 2);

            Callable<Double> atSafepoint = () -> jvm.pauseOfCensus("--via=agent", "--pause=1m");
            Callable<Double> snapshot = () -> jvm.pauseOfCensus("--snapshot");
            List<Series> pauses = Series.interleaved(lab.rounds(5), List.of(jvm::histogram, atSafepoint, snapshot));
            table.compare("the pause of `--via agent --pause`, against that of `jcmd`", pauses.get(1), pauses.get(0), 1);
            table.compare("the pause of `--snapshot`, against that of `jcmd`", pauses.get(2), pauses.get(0), 0.1);
        }
        return table.toString();
    }
}
