package idhash.junit;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.TestTemplate;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Runs a test once under each of the seeds 1, 2, 3 and so on; use it in place of {@code @Test}. A failure names its
 * seed, and the system property or JUnit parameter {@code idhash.seed} runs that seed alone.
 *
 * <p>Only the test's own thread is covered, so tests can run in parallel. An object that was hashed earlier in the same
 * JVM keeps its hash, so enum constants and other shared objects do not change from one seed to the next. A
 * test that takes the hash of an enum or a {@code Class} says so on the standard error.
 *
 * @see idhash.IdHash#seed
 */
@Documented
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
@Retention(RetentionPolicy.RUNTIME)
@TestTemplate
@ExtendWith(SeedsExtension.class)
public @interface IdentityHashSeeds {
    /** @return the number of seeds */
    int value() default 20;
}
