import static org.testng.Assert.assertEquals;

import java.util.HashMap;
import java.util.Map;
import org.testng.annotations.DataProvider;
import org.testng.annotations.Test;

public class ShelfIT {
    static final class Book {}

    @DataProvider
    public Object[][] counts() {
        return new Object[][] {{1}, {2}};
    }

    @Test(dataProvider = "counts")
    public void keepsTheOrder(int count) {
        Map<Book, Integer> places = new HashMap<>();
        for (int place = 0; place < count; place++) {
            places.put(new Book(), place);
        }
        assertEquals((int) places.values().iterator().next(), 0);
    }

    @Test
    public void isEmptyAtFirst() {
        assertEquals(new HashMap<Book, Integer>().size(), 0);
    }
}
