import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;

/**
 * {@code Orders OBJECTS SHAPE} fills the heap, prints {@code ready}, and keeps it until its input ends. The shape {@code maps}
 * has orders in a map, which a list shares, as they share their customers. {@code chain} is one doubly linked list.
 */
public final class Orders {
    /** A node, a key and its bytes, the order, its list with its array, and two lines. */
    private static final int OBJECTS_PER_ORDER = 8;

    private static final Map<String, Order> BY_ID = new HashMap<>();
    private static final List<Order> OPEN = new ArrayList<>();
    private static final List<Object> CHAIN = new LinkedList<>();

    private Orders() {}

    static final class Customer {}

    static final class Line {
        int amount;
    }

    static final class Order {
        final List<Line> lines = new ArrayList<>(2);
        Customer customer;
    }

    public static void main(String[] arguments) throws IOException {
        int objects = Integer.parseInt(arguments[0]);
        if (arguments[1].equals("chain")) {
            for (int node = 0; node < objects; node++) {
                CHAIN.add(null);
            }
        } else {
            addOrders(objects / OBJECTS_PER_ORDER);
        }
        System.gc();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(0);
        }
    }

    private static void addOrders(int count) {
        Customer[] customers = new Customer[1 + count / 100];
        java.util.Arrays.setAll(customers, index -> new Customer());
        for (int number = 0; number < count; number++) {
            Order order = new Order();
            order.customer = customers[(int) (number * 7919L % customers.length)];
            order.lines.add(new Line());
            order.lines.add(new Line());
            BY_ID.put(Integer.toString(number, 36), order);
            if (number % 4 == 0) {
                OPEN.add(order);
            }
        }
    }
}
