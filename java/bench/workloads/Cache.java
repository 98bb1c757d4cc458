import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** {@code Cache OBJECTS} fills one HashMap, names the object in it that is farthest from a root, and waits. */
public final class Cache {
    private static final Map<Long, Entry> ENTRIES = new HashMap<>();

    private Cache() {}

    static final class Entry {
        final byte[] content = new byte[8];
    }

    public static void main(String[] arguments) throws IOException {
        long key = 0;
        for (int objects = Integer.parseInt(arguments[0]); objects > 0; objects -= 4) {
            key = key * 6364136223846793005L + 1442695040888963407L;
            ENTRIES.put(key, new Entry());
        }
        System.out.println("last " + ENTRIES.get(key).content.hashCode());
        System.gc();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            Thread.yield();
        }
    }
}
