package idhash.junit;

import idhash.Scope;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.extension.DynamicTestInvocationContext;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.opentest4j.IncompleteExecutionException;

/**
 * Runs each step of a test in scopes of its own. They are opened on the thread that runs the step, which can differ
 * from step to step, and are closed before that thread can take up another test.
 */
abstract class ScopedExtension implements InvocationInterceptor {
    /** Opens the scopes for the test itself, or for a step before or after it. */
    abstract void open(ExtensionContext context, boolean isTest, List<Scope> opened);

    /** What a failure's message starts with, or null to leave the failure as it is. */
    abstract String explain(ExtensionContext context);

    private <T> T run(Invocation<T> step, ExtensionContext context, boolean isTest) throws Throwable {
        List<Scope> opened = new ArrayList<>();
        try {
            open(context, isTest, opened);
            return proceed(step, context);
        } finally {
            for (Scope scope : opened) {
                scope.close();
            }
        }
    }

    private <T> T proceed(Invocation<T> step, ExtensionContext context) throws Throwable {
        try {
            return step.proceed();
        } catch (IncompleteExecutionException | OutOfMemoryError notAVerdict) {
            throw notAVerdict;
        } catch (Throwable failure) {
            String explanation = explain(context);
            throw explanation == null ? failure : new AssertionError(explanation + ": " + failure, failure);
        }
    }

    @Override
    public <T> T interceptTestClassConstructor(
            Invocation<T> step, ReflectiveInvocationContext<Constructor<T>> call, ExtensionContext context)
            throws Throwable {
        return run(step, context, false);
    }

    @Override
    public void interceptBeforeEachMethod(
            Invocation<Void> step, ReflectiveInvocationContext<Method> call, ExtensionContext context)
            throws Throwable {
        run(step, context, false);
    }

    @Override
    public void interceptTestMethod(
            Invocation<Void> step, ReflectiveInvocationContext<Method> call, ExtensionContext context)
            throws Throwable {
        run(step, context, true);
    }

    @Override
    public void interceptTestTemplateMethod(
            Invocation<Void> step, ReflectiveInvocationContext<Method> call, ExtensionContext context)
            throws Throwable {
        run(step, context, true);
    }

    @Override
    public <T> T interceptTestFactoryMethod(
            Invocation<T> step, ReflectiveInvocationContext<Method> call, ExtensionContext context) throws Throwable {
        return run(step, context, false);
    }

    @Override
    public void interceptDynamicTest(Invocation<Void> step, DynamicTestInvocationContext call, ExtensionContext context)
            throws Throwable {
        run(step, context, true);
    }

    @Override
    public void interceptAfterEachMethod(
            Invocation<Void> step, ReflectiveInvocationContext<Method> call, ExtensionContext context)
            throws Throwable {
        run(step, context, false);
    }
}
