import static idhash.LockState.UNLOCKED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import idhash.Header;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.OptionalInt;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** On every JDK. */
@Tag("any-header")
class HashesTest extends Experiment {
    static volatile Object garbage;

    static final class Point {
        int x;

        @Override
        public boolean equals(Object other) {
            return other instanceof Point && ((Point) other).x == x;
        }

        @Override
        public int hashCode() {
            return x;
        }
    }

    @Test
    @DisplayName("2. The header has no hash until hashCode(), and then holds the text after the @")
    void firstHash() {
        Object object = new Object();
        assertEquals(OptionalInt.empty(), show("new", object, UNLOCKED).hash());
        int hash = object.hashCode();
        Header hashed = show("after hashCode()", object, UNLOCKED);
        say("toString()", object);
        assertEquals(OptionalInt.of(hash), hashed.hash());
        assertEquals("java.lang.Object@" + Integer.toHexString(hashed.hash().getAsInt()), object.toString());
    }

    @Test
    @DisplayName("3. The hash survives while the collector moves the object, and the age rises")
    void movingObject() throws ReflectiveOperationException {
        // Empties the young generation, so that nothing crowds the object out of it early.
        System.gc();
        long collections = collections();
        Object[] holder = {new Object()};
        int hash = holder[0].hashCode();
        long address = 0;
        for (int age = 0; age < 3; age++) {
            while (collections() < collections + age) {
                garbage = new byte[1 << 16];
            }
            assertNotEquals(address, address = reference(holder));
            Header header = show(String.format("at compressed 0x%08x", address), holder[0], UNLOCKED);
            assertEquals(OptionalInt.of(hash), header.hash());
            assertEquals(OptionalInt.of(age), header.age());
        }
    }

    @Test
    @DisplayName("4. An overridden hashCode() follows the fields and leaves the header empty; the identity hash stays")
    void overriddenHash() {
        Point point = new Point();
        point.x = 1;
        assertEquals(OptionalInt.empty(), show("hashCode() is " + point.hashCode(), point, UNLOCKED).hash());
        int identity = System.identityHashCode(point);
        show("after identityHashCode()", point, UNLOCKED);
        point.x = 2;
        assertEquals(OptionalInt.of(identity), show("hashCode() is " + point.hashCode(), point, UNLOCKED).hash());
        assertEquals(2, point.hashCode());
        assertEquals(identity, System.identityHashCode(point));
    }

    private static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .mapToLong(GarbageCollectorMXBean::getCollectionCount)
                .sum();
    }

    /** The bits of the array's first reference, from Unsafe, which is reached by reflection since javac warns of it. */
    private static long reference(Object[] holder) throws ReflectiveOperationException {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        long offset = type.getField("ARRAY_OBJECT_BASE_OFFSET").getInt(null);
        Object bits = type.getMethod("getInt", Object.class, long.class).invoke(instance.get(null), holder, offset);
        return Integer.toUnsignedLong((Integer) bits);
    }
}
