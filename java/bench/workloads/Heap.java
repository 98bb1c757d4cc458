import java.io.IOException;
import java.util.concurrent.atomic.LongAdder;

/**
 * {@code Heap OBJECTS HASHED [THREADS]} fills the heap, prints {@code ready}, and keeps it until its input ends. The
 * threads allocate as fast as they can, and a line of input is answered with their count.
 */
public final class Heap {
    private static final int CHUNK = 1000;
    private static final LongAdder ALLOCATED = new LongAdder();
    private static Object[][] kept;

    private Heap() {}

    static final class Small {
        int value;
    }

    static final class Pair {
        Object left;
        Object right;
    }

    static final class Wide {
        long first;
        long second;
    }

    public static void main(String[] arguments) throws IOException {
        int objects = Integer.parseInt(arguments[0]);
        int hashEvery = Math.max(1, objects / Integer.parseInt(arguments[1]));
        kept = new Object[objects / CHUNK][CHUNK];
        for (int index = 0; index < kept.length * CHUNK; index++) {
            Object object = make(index);
            if (index % hashEvery == 0) {
                System.identityHashCode(object);
            }
            kept[index / CHUNK][index % CHUNK] = object;
        }
        System.out.println("last " + kept[kept.length - 1][CHUNK - 1].hashCode());
        System.gc();
        for (int threads = arguments.length > 2 ? Integer.parseInt(arguments[2]) : 0; threads > 0; threads--) {
            Thread thread = new Thread(Heap::allocate);
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(ALLOCATED.sum());
        }
    }

    private static void allocate() {
        while (kept != null) {
            Object[] chunk = new Object[CHUNK];
            for (int index = 0; index < CHUNK; index++) {
                chunk[index] = make(index);
            }
            ALLOCATED.add(CHUNK);
        }
    }

    private static Object make(int index) {
        switch (index % 4) {
            case 0:
                return new Small();
            case 1:
                return new Pair();
            case 2:
                return new Wide();
            default:
                return new byte[index & 8];
        }
    }
}
