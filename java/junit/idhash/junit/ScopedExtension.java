package idhash.junit;

import idhash.IdHash;
import idhash.Scope;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.DynamicTestInvocationContext;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;

/**
 * Runs each step of a test in scopes of its own. They are opened on the thread that runs the step, which can differ
 * from step to step, and are closed before that thread can take up another test.
 */
abstract class ScopedExtension implements InvocationInterceptor {
    /** Opens the scopes for the test itself, or for a step before or after it. */
    abstract void open(ExtensionContext context, boolean isTest, List<Scope> opened);

    /** What is added to a failure, or null for nothing. */
    abstract String explain(ExtensionContext context);

    /** Tells the user what these scopes, which are still open, could not do. */
    abstract void review(ExtensionContext context, boolean isTest, List<Scope> opened);

    /** Skips the test where the agent cannot run. */
    static ConditionEvaluationResult needAgent() {
        try {
            IdHash.predictNextHash();
            return ConditionEvaluationResult.enabled("idhash can choose hashes");
        } catch (UnsupportedOperationException noAgent) {
            return ConditionEvaluationResult.disabled(noAgent.getMessage());
        }
    }

    /** Build tools show the standard error, and IDEs and the console launcher show report entries. */
    static void say(ExtensionContext context, String message) {
        context.publishReportEntry("idhash", message);
        System.err.println("idhash: " + nameOf(context, "#") + ": " + message);
    }

    static String nameOf(ExtensionContext context, String separator) {
        String method = context.getTestMethod().map(it -> separator + it.getName()).orElse("");
        return context.getTestClass().map(Class::getName).orElse(context.getDisplayName()) + method;
    }

    private <T> T run(Invocation<T> step, ExtensionContext context, boolean isTest) throws Throwable {
        List<Scope> opened = new ArrayList<>();
        try {
            open(context, isTest, opened);
            return proceed(step, context, isTest, opened);
        } finally {
            for (Scope scope : opened) {
                scope.close();
            }
        }
    }

    private <T> T proceed(Invocation<T> step, ExtensionContext context, boolean isTest, List<Scope> opened)
            throws Throwable {
        try {
            return step.proceed();
        } catch (Throwable thrown) {
            // Assumptions and exception handlers go by what is thrown, so it stays as it is.
            String explanation = explain(context);
            if (explanation != null) {
                thrown.addSuppressed(new Explanation(explanation));
            }
            throw thrown;
        } finally {
            review(context, isTest, opened);
        }
    }

    /** A line of text in a failure's stack trace. */
    private static final class Explanation extends Exception {
        private static final long serialVersionUID = 1;

        Explanation(String text) {
            super(text, null, false, false);
        }

        @Override
        public String toString() {
            return "idhash: the test ran " + getMessage();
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
