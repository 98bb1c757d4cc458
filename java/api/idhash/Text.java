package idhash;

import java.util.Locale;

/** How names and numbers are printed. */
final class Text {
    private Text() {}

    /** A thread or a class can have any name, and a terminal would obey its control characters. */
    static String printable(String name) {
        StringBuilder text = new StringBuilder();
        for (char unit : name.toCharArray()) {
            text.append(Character.isISOControl(unit) ? String.format("\\u%04x", (int) unit) : String.valueOf(unit));
        }
        return text.toString();
    }

    static String count(long number) {
        return String.format(Locale.ROOT, "%,d", number);
    }

    static String counted(long number, String noun) {
        return count(number) + " " + noun + (Math.abs(number) == 1 ? "" : noun.endsWith("s") ? "es" : "s");
    }
}
