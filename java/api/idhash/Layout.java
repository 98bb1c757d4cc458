package idhash;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;

/** Where the fields of an object are, as this JVM has placed them. */
public final class Layout {
    private final String table;
    private final String name;
    private final long instanceSize;
    private final int headerSize;
    private final List<Field> fields = new ArrayList<>();

    Layout(String[] answer) {
        Iterator<String> texts = Arrays.asList(answer).iterator();
        table = texts.next();
        name = texts.next();
        instanceSize = Long.parseLong(texts.next());
        headerSize = Integer.parseInt(texts.next());
        while (texts.hasNext()) {
            fields.add(new Field(texts));
        }
    }

    /** @return the name of the class, as {@link Class#getTypeName} spells it */
    public String name() {
        return name;
    }

    /** @return the bytes of an instance, header and padding included */
    public long instanceSize() {
        return instanceSize;
    }

    /** @return the bytes of the mark word, the class pointer, and an array's length */
    public int headerSize() {
        return headerSize;
    }

    /** @return the instance fields by offset, inherited, injected and hidden ones included; none for an array */
    public List<Field> fields() {
        return Collections.unmodifiableList(fields);
    }

    /** @return a table of the header, the fields, the gaps and the padding */
    @Override
    public String toString() {
        return table;
    }

    /** One instance field. */
    public static final class Field {
        private final String name;
        private final String declaredIn;
        private final String type;
        private final int offset;
        private final int size;
        private final boolean injected;
        private final boolean hidden;
        private final String value;

        Field(Iterator<String> texts) {
            name = texts.next();
            declaredIn = texts.next();
            type = texts.next();
            offset = Integer.parseInt(texts.next());
            size = Integer.parseInt(texts.next());
            injected = Boolean.parseBoolean(texts.next());
            hidden = Boolean.parseBoolean(texts.next());
            value = texts.next();
        }

        /** @return its name */
        public String name() {
            return name;
        }

        /** @return the name of the class that declares it */
        public String declaredIn() {
            return declaredIn;
        }

        /** @return the name of its type, such as {@code int[]} */
        public String type() {
            return type;
        }

        /** @return its distance in bytes from the start of the object */
        public int offset() {
            return offset;
        }

        /** @return its bytes */
        public int size() {
            return size;
        }

        /** @return whether the VM added it, so that no class file declares it */
        public boolean injected() {
            return injected;
        }

        /** @return whether reflection leaves it out, although its class declares it */
        public boolean hidden() {
            return hidden;
        }

        /** @return its value as the table shows it; empty in the layout of a class */
        public Optional<String> value() {
            return value.isEmpty() ? Optional.<String>empty() : Optional.of(value);
        }

        @Override
        public String toString() {
            return type + " " + declaredIn + "." + name + " at " + offset + (value.isEmpty() ? "" : " = " + value);
        }
    }
}
