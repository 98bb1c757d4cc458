import static org.junit.jupiter.api.Assertions.assertEquals;

import idhash.IdHash;
import idhash.Layout;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;

/** On every JDK that has the header in question. */
class EmptyObjectTest extends Experiment {
    @Test
    @Tag("ordinary")
    @DisplayName("1. An empty object: 8 bytes of mark, 4 of class, 4 of padding")
    void ordinary() {
        check(12, 16);
    }

    @Test
    @Tag("wide")
    @EnabledForJreRange(minVersion = 8, maxVersion = 26)
    @DisplayName("1. With wide class pointers, the class takes the padding's place")
    void wideClassPointers() {
        check(16, 16);
    }

    @Test
    @Tag("compact")
    @EnabledForJreRange(minVersion = 24)
    @DisplayName("1. With compact headers, the class moves into the mark word")
    void compactHeaders() {
        check(8, 8);
    }

    private static void check(int header, long size) {
        Object object = new Object();
        Layout layout = IdHash.layout(object);
        System.out.print(layout.toString().replaceAll("(?m)^", "  "));
        assertEquals(header, layout.headerSize());
        assertEquals(size, layout.instanceSize());
        assertEquals(size, IdHash.sizeOf(object));
    }
}
