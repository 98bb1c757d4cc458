/** Hashes more new objects than the agent judges. */
public final class NewObjects {
    static int sink;

    private NewObjects() {}

    public static void main(String[] arguments) {
        for (int i = 0; i < 100_000; i++) {
            sink += new Object().hashCode();
        }
    }
}
