package idhash;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** Some objects and all that they keep alive, counted by class. It holds numbers only, and keeps no object alive. */
public final class Footprint {
    private final long skippedClasses;
    private final long skippedLoaders;
    private final long skippedReferents;
    private final List<Entry> classes = new ArrayList<>();

    Footprint(String[] answer) {
        Iterator<String> texts = Arrays.asList(answer).iterator();
        skippedClasses = Long.parseLong(texts.next());
        skippedLoaders = Long.parseLong(texts.next());
        skippedReferents = Long.parseLong(texts.next());
        while (texts.hasNext()) {
            classes.add(new Entry(texts.next(), Long.parseLong(texts.next()), Long.parseLong(texts.next())));
        }
    }

    private Footprint(Footprint whole, Footprint part) {
        skippedClasses = whole.skippedClasses - part.skippedClasses;
        skippedLoaders = whole.skippedLoaders - part.skippedLoaders;
        skippedReferents = whole.skippedReferents - part.skippedReferents;
        Map<String, Entry> byName = new TreeMap<>();
        for (Entry entry : whole.classes) {
            byName.merge(entry.name, entry, Entry::plus);
        }
        for (Entry entry : part.classes) {
            byName.merge(entry.name, new Entry(entry.name, -entry.objects, -entry.bytes), Entry::plus);
        }
        classes.addAll(byName.values());
        classes.removeIf(entry -> entry.objects == 0 && entry.bytes == 0);
        classes.sort(Comparator.comparingLong(Entry::bytes).reversed());
    }

    /**
     * Subtracts another footprint's numbers, class by class. A later footprint minus an earlier one is the growth, and
     * {@code footprintOfAll(asList(a, b)).minus(footprint(b))} is what {@code a} holds and does not share with {@code b}.
     *
     * @param other any footprint
     * @return the differences, which are negative where the other has more; without the classes that do not differ
     */
    public Footprint minus(Footprint other) {
        return new Footprint(this, Objects.requireNonNull(other, "other"));
    }

    /** @return the number of objects, the roots included */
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
        int objectsWidth = "objects".length();
        int bytesWidth = "bytes".length();
        for (Entry entry : classes) {
            objectsWidth = Math.max(objectsWidth, Text.count(entry.objects).length());
            bytesWidth = Math.max(bytesWidth, Text.count(entry.bytes).length());
        }
        String row = "  %" + objectsWidth + "s  %" + bytesWidth + "s  %s\n";
        StringBuilder text = new StringBuilder(Text.counted(objects(), "object") + ", " + Text.counted(bytes(), "byte") + "\n");
        text.append(String.format(row, "objects", "bytes", "class"));
        for (Entry entry : classes) {
            text.append(String.format(row, Text.count(entry.objects), Text.count(entry.bytes), Text.printable(entry.name)));
        }
        return text + "  stopped at " + Text.counted(skippedClasses, "class") + ", " + Text.counted(skippedLoaders, "class loader")
                + " and the referents of " + Text.counted(skippedReferents, "weak, soft or phantom reference") + "\n";
    }

    /** The objects of one class. */
    public static final class Entry {
        private final String name;
        private final long objects;
        private final long bytes;

        Entry(String name, long objects, long bytes) {
            this.name = name;
            this.objects = objects;
            this.bytes = bytes;
        }

        Entry plus(Entry other) {
            return new Entry(name, objects + other.objects, bytes + other.bytes);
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
