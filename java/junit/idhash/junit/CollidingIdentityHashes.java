package idhash.junit;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Gives the instances of some classes one and the same identity hash, during one test or each test of a class.
 *
 * <p>Only the test's own thread is covered, so tests can run in parallel. An object that was hashed earlier in the same
 * JVM keeps its hash.
 *
 * @see idhash.IdHash#collide
 */
@Documented
@Inherited
@Target({ElementType.METHOD, ElementType.TYPE})
@Retention(RetentionPolicy.RUNTIME)
@ExtendWith(CollisionsExtension.class)
public @interface CollidingIdentityHashes {
    /** @return the classes, each without its subclasses */
    Class<?>[] value();
}
