package idhash;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;

/** An object and all that it keeps alive, counted by class. */
public final class Footprint {
    private final String table;
    private final long skippedClasses;
    private final long skippedLoaders;
    private final long skippedReferents;
    private final List<Entry> classes = new ArrayList<>();

    Footprint(String[] answer) {
        Iterator<String> texts = Arrays.asList(answer).iterator();
        table = texts.next();
        skippedClasses = Long.parseLong(texts.next());
        skippedLoaders = Long.parseLong(texts.next());
        skippedReferents = Long.parseLong(texts.next());
        while (texts.hasNext()) {
            classes.add(new Entry(texts));
        }
    }

    /** @return the number of objects, the root included */
    public long objects() {
        return classes.stream().mapToLong(Entry::objects).sum();
    }

    /** @return their bytes, headers and padding included */
    public long bytes() {
        return classes.stream().mapToLong(Entry::bytes).sum();
    }

    /** @return the same by class, most bytes first */
    public List<Entry> classes() {
        return Collections.unmodifiableList(classes);
    }

    /** @return how many {@code Class} objects the graph refers to; they are neither counted nor followed */
    public long skippedClasses() {
        return skippedClasses;
    }

    /** @return how many class loaders the graph refers to; they are neither counted nor followed */
    public long skippedLoaders() {
        return skippedLoaders;
    }

    /** @return how many weak, soft and phantom references were counted without following them to their referents */
    public long skippedReferents() {
        return skippedReferents;
    }

    /** @return the totals, a table by class, and where the walk stopped */
    @Override
    public String toString() {
        return table;
    }

    /** The objects of one class. */
    public static final class Entry {
        private final String name;
        private final long objects;
        private final long bytes;

        Entry(Iterator<String> texts) {
            name = texts.next();
            objects = Long.parseLong(texts.next());
            bytes = Long.parseLong(texts.next());
        }

        /** @return the name of the class, as {@link Class#getTypeName} spells it */
        public String name() {
            return name;
        }

        /** @return the number of its instances */
        public long objects() {
            return objects;
        }

        /** @return their bytes */
        public long bytes() {
            return bytes;
        }

        @Override
        public String toString() {
            return name + ": " + objects + " objects, " + bytes + " bytes";
        }
    }
}
