import idhash.Header;
import idhash.IdHash;
import idhash.LockState;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * An experiment prints each header that it checks. Its tag names the JVM flags that it needs, which
 * scripts/experiments lists, and its range names the JDKs, unless it applies to all.
 */
@TestMethodOrder(MethodOrderer.DisplayName.class)
abstract class Experiment {
    @BeforeEach
    void announce(TestInfo test) {
        System.out.println();
        System.out.println(test.getDisplayName());
    }

    static Header show(String step, Object object, LockState expected) {
        Header header = IdHash.header(object);
        say(step, header);
        Assertions.assertEquals(expected, header.state(), step);
        return header;
    }

    static void say(String step, Object result) {
        System.out.printf("  %-28s %s%n", step, result);
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
