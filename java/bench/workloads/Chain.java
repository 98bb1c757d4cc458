import java.io.IOException;
import java.util.LinkedList;
import java.util.List;

/** {@code Chain OBJECTS} fills arrays and a list of a twentieth as many nodes, names the list's middle, and waits. */
public final class Chain {
    private static final List<Object> LIST = new LinkedList<>();
    private static Object[][] arrays;

    private Chain() {}

    public static void main(String[] arguments) throws IOException {
        int objects = Integer.parseInt(arguments[0]);
        arrays = new Object[objects * 9 / 10 / 1000][1000];
        for (Object[] array : arrays) {
            for (int index = 0; index < array.length; index++) {
                array[index] = new Object();
            }
        }
        for (int nodes = objects / 20; nodes > 0; nodes--) {
            LIST.add(new Object());
        }
        System.out.println("last " + LIST.get(LIST.size() / 2).hashCode());
        System.gc();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            Thread.yield();
        }
    }
}
