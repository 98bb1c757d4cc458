import java.io.IOException;

/** {@code Heap OBJECTS HASHED} fills the heap, prints {@code ready}, and keeps it until its input ends. */
public final class Heap {
    private static final int CHUNK = 1000;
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
        System.gc();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            Thread.yield();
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
