import static org.junit.Assert.assertEquals;

import java.util.HashMap;
import java.util.Map;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class QueueTest {
    static final class Customer {}

    @Parameterized.Parameter
    public int length;

    @Parameterized.Parameters
    public static Object[] lengths() {
        return new Object[] {1, 2};
    }

    @Test
    public void servesTheFirst() {
        Map<Customer, Integer> places = new HashMap<>();
        for (int place = 0; place < length; place++) {
            places.put(new Customer(), place);
        }
        assertEquals(0, (int) places.values().iterator().next());
    }
}
