import idhash.IdHash;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongSupplier;
import org.openjdk.jol.info.ClassLayout;
import org.openjdk.jol.info.GraphStats;
import org.openjdk.jol.vm.VM;

/** {@code Inspecting idhash|jol header|sizeOf|footprint OBJECTS MILLIS} prints the nanoseconds of one call. */
public final class Inspecting {
    private static final int BATCH = 256;

    private Inspecting() {}

    /** One call of the library under test. */
    private interface Call {
        long on(Object object);
    }

    public static void main(String[] arguments) {
        boolean ours = arguments[0].equals("idhash");
        long millis = Long.parseLong(arguments[3]);
        if (arguments[1].equals("footprint")) {
            List<Object> graph = objects(Integer.parseInt(arguments[2]));
            LongSupplier walk =
                    ours ? () -> IdHash.footprint(graph).bytes() : () -> GraphStats.parseInstance(graph).totalSize();
            System.out.println(Timer.nanosPerBatch(walk, millis));
        } else if (arguments[1].equals("sizeOf")) {
            time(ours ? IdHash::sizeOf : object -> VM.current().sizeOf(object), millis);
        } else if (ours) {
            time(object -> IdHash.header(object).toString().length(), millis);
        } else {
            // JOL decodes a header only while it prints one.
            time(object -> ClassLayout.parseInstance(object).toPrintable().length(), millis);
        }
    }

    private static void time(Call call, long millis) {
        List<Object> objects = objects(BATCH);
        LongSupplier batch = () -> {
            long sum = 0;
            for (Object object : objects) {
                sum += call.on(object);
            }
            return sum;
        };
        // The first call loads the library, which can take longer than the warm-up.
        batch.getAsLong();
        System.out.println(Timer.nanosPerBatch(batch, millis) / BATCH);
    }

    private static List<Object> objects(int count) {
        List<Object> objects = new ArrayList<>(count);
        for (int index = 0; index < count; index++) {
            objects.add(index % 2 == 0 ? new Object() : new int[index % 8]);
        }
        return objects;
    }
}
