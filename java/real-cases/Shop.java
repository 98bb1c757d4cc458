package shop;

import org.immutables.value.Value;

/** Immutables generates one source file from this, with a nested class for each value type. */
@Value.Enclosing
public interface Shop {
    @Value.Immutable
    interface Customer {
        String name();
    }

    @Value.Immutable
    interface Item {
        int price();
    }

    @Value.Immutable
    interface Order {
        int number();
    }
}
