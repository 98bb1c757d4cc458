package idhash;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;

/** The agent's methods; src/agent/java.rs is the other side. */
final class Native {
    /** Rises whenever a native method changes. */
    private static final int VERSION = 2;

    /** Why the agent cannot be used, or null. */
    private static final String PROBLEM = start();

    private Native() {}

    static void require() {
        if (PROBLEM != null) {
            throw new UnsupportedOperationException("idhash: " + PROBLEM);
        }
    }

    private static String start() {
        try {
            try {
                // HotSpot looks for a native method in the agents that it has loaded, too.
                bind(VERSION);
            } catch (UnsatisfiedLinkError noAgent) {
                loadOwnAgent();
                bind(VERSION);
            }
            return null;
        } catch (UnsupportedOperationException refused) {
            return refused.getMessage();
        }
    }

    @SuppressWarnings("restricted")
    private static void loadOwnAgent() {
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
        String resource = platform + "/libidhash.so";
        if (Native.class.getResource(resource) == null) {
            throw new UnsupportedOperationException("this jar has no agent for " + platform + "; build one there");
        }
        StringBuilder problems = new StringBuilder("the agent could not be loaded");
        // A folder can be read-only, full, or mounted noexec.
        String[] bases = {System.getProperty("java.io.tmpdir"), "/var/tmp", System.getProperty("user.home"), "/dev/shm"};
        for (String base : bases) {
            try (InputStream agent = Native.class.getResourceAsStream(resource)) {
                // Only this user can enter the folder, and the library stays mapped once its file is gone.
                Path folder = Files.createTempDirectory(Paths.get(base).toAbsolutePath(), "idhash-");
                Path file = folder.resolve("libidhash.so");
                try {
                    Files.copy(agent, file);
                    System.load(file.toString());
                    return;
                } finally {
                    Files.deleteIfExists(file);
                    Files.delete(folder);
                }
            } catch (IOException | InvalidPathException | UnsatisfiedLinkError problem) {
                problems.append("\n  from ").append(base).append(": ").append(problem);
            } catch (RuntimeException denied) {
                throw new UnsupportedOperationException(denied + "; allow it with --enable-native-access=ALL-UNNAMED "
                        + "(=idhash on the module path), or start the JVM with -agentpath:libidhash.so=quiet");
            }
        }
        throw new UnsupportedOperationException(problems
                + "\nSet java.io.tmpdir to a folder that programs can run from, or use -agentpath:libidhash.so=quiet");
    }

    /** Registers the methods below. */
    private static native void bind(int version);

    static native Object header(Object object, long[] numbers);

    static native String[] layout(Object object, boolean isClass);

    static native long sizeOf(Object object, boolean isClass);

    /** The size of each instance; negative for an array, as {@link Sizes} reads it; 0 if instances differ otherwise. */
    static native long sizeRule(Class<?> type);

    static native String[] footprintOfAll(Object[] roots, int weakest);

    static native int predict();

    static native void assign(Object object, int hash);

    static native long seed(long seed);

    static native long collide(Class<?> type);

    static native String[] seen(long scope);

    static native void close(long scope);
}
