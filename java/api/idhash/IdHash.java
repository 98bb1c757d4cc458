package idhash;

import java.lang.reflect.Modifier;
import java.util.Collection;
import java.util.Objects;
import java.util.OptionalInt;

/**
 * Looks at objects as HotSpot stores them, and chooses their identity hashes.
 *
 * <p>Looking at an object never hashes, locks or inflates it, and calls none of its methods. Every method is
 * thread-safe. The first call uses the idhash agent if the JVM has loaded it, and otherwise loads the copy in this jar.
 * If that is impossible, every method throws an {@link UnsupportedOperationException} that says why.
 */
public final class IdHash {
    private IdHash() {}

    /**
     * Reads an object's header, and finds the owner of its lock.
     *
     * @param object any object
     * @return the header at one moment during this call
     */
    public static Header header(Object object) {
        Objects.requireNonNull(object, "object");
        Native.require();
        long[] numbers = new long[Header.NUMBERS];
        return new Header(numbers, Native.header(object, numbers));
    }

    /**
     * Lays out the instances of a class, without initializing it. An array is taken to be empty.
     *
     * @param type a class or an array type
     * @return the layout, without values
     * @throws IllegalArgumentException for an interface or a primitive type
     */
    public static Layout layout(Class<?> type) {
        return layout((Object) type);
    }

    /**
     * Lays out an object with its values. A {@code Class} is taken as by {@link #layout(Class)}.
     *
     * @param object any object
     * @return the layout
     */
    public static Layout layout(Object object) {
        Objects.requireNonNull(object, "object");
        Native.require();
        return new Layout(Native.layout(object, object instanceof Class));
    }

    /**
     * Gives the size of one object, without those that it refers to.
     *
     * @param object any object
     * @return its bytes in the heap, header and padding included
     */
    public static long sizeOf(Object object) {
        return Sizes.of(Objects.requireNonNull(object, "object"));
    }

    /**
     * Counts an object and all that it keeps alive, each once. The walk stops at classes, class loaders and the
     * referents of weak, soft and phantom references. It does not pause the JVM, so it can see a graph that other
     * threads are changing partly before and partly after a change.
     *
     * @param root any object; an array or a collection is one root, and is counted itself
     * @return the objects and bytes, in total and by class
     */
    public static Footprint footprint(Object root) {
        return footprint(root, Reachability.STRONG);
    }

    /**
     * As {@link #footprint(Object)}, but it can follow soft and weak references.
     *
     * @param root any object
     * @param weakest the weakest kind of reference to follow
     * @return the objects and bytes, in total and by class
     */
    public static Footprint footprint(Object root, Reachability weakest) {
        return walk(new Object[] {Objects.requireNonNull(root, "root")}, weakest);
    }

    /**
     * As {@link #footprint(Object)}, for several roots. An object that they share is counted once.
     *
     * @param roots any objects; the collection itself is not counted, and a null in it counts as nothing
     * @return the objects and bytes, in total and by class
     */
    public static Footprint footprintOfAll(Collection<?> roots) {
        return footprintOfAll(roots, Reachability.STRONG);
    }

    /**
     * As {@link #footprintOfAll(Collection)}, but it can follow soft and weak references.
     *
     * @param roots any objects
     * @param weakest the weakest kind of reference to follow
     * @return the objects and bytes, in total and by class
     */
    public static Footprint footprintOfAll(Collection<?> roots, Reachability weakest) {
        return walk(Objects.requireNonNull(roots, "roots").toArray(new Object[0]), weakest);
    }

    private static Footprint walk(Object[] roots, Reachability weakest) {
        Objects.requireNonNull(weakest, "weakest");
        Native.require();
        return new Footprint(Native.footprintOfAll(Objects.requireNonNull(roots), weakest.ordinal()));
    }

    /**
     * Predicts the identity hash that this thread draws next. The JVM also draws one when the thread links a class, so
     * hash the object before running code for the first time.
     *
     * @return empty if the hash depends on the object: under {@code -XX:hashCode=1} and {@code 4}, a seed, or a collision
     */
    public static OptionalInt predictNextHash() {
        Native.require();
        // Linking this class would use up the hash that has been predicted.
        OptionalInt unknown = OptionalInt.empty();
        int hash = Native.predict();
        return hash == 0 ? unknown : OptionalInt.of(hash);
    }

    /**
     * Gives an object the identity hash of your choice, for life.
     *
     * @param object an object that has none yet
     * @param hash a positive number
     * @throws IllegalArgumentException if {@code hash} is not positive
     * @throws IllegalStateException if the object has a hash, or the JVM runs with {@code -XX:hashCode} below 5
     */
    public static void assignHash(Object object, int hash) {
        Objects.requireNonNull(object, "object");
        if (hash <= 0) {
            throw new IllegalArgumentException("an identity hash is a positive number, not " + hash);
        }
        Native.require();
        Native.assign(object, hash);
    }

    /**
     * Gives one and the same identity hash to each instance of a class that this thread hashes for the first time,
     * until the scope is closed. Subclasses need scopes of their own. An object that was hashed earlier keeps its hash.
     *
     * @param type a concrete class, an enum or an array type
     * @return the scope to close
     * @throws IllegalArgumentException if no object has exactly this class
     * @throws IllegalStateException if the JVM runs with {@code -XX:hashCode} below 5
     */
    public static Scope collide(Class<?> type) {
        Objects.requireNonNull(type, "type");
        if (Modifier.isAbstract(type.getModifiers()) && !type.isArray() && !type.isEnum()) {
            throw new IllegalArgumentException(
                    "no object has exactly the class " + type.getName() + "; name each concrete class");
        }
        Native.require();
        return new Scope(Native.collide(type), "colliding identity hashes for " + type.getTypeName());
    }

    /**
     * Chooses from a seed each identity hash that this thread is the first to take, until the scope is closed. The same
     * code gets the same hashes from one seed, on any thread and any JVM. An object that was hashed earlier keeps its
     * hash: that is often so for an enum constant, and nearly always for a {@code Class}.
     *
     * @param seed any number
     * @return the scope to close
     * @throws IllegalStateException if the JVM runs with {@code -XX:hashCode} below 5
     */
    public static Scope seed(long seed) {
        Native.require();
        return new Scope(Native.seed(seed), "identity hashes from seed " + seed);
    }
}
