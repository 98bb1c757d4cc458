package idhash.junit;

import idhash.IdHash;
import idhash.Scope;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.platform.commons.support.AnnotationSupport;

/** Carries out {@link CollidingIdentityHashes}. */
final class CollisionsExtension extends ScopedExtension implements ExecutionCondition {
    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
        return needAgent();
    }

    @Override
    void open(ExtensionContext context, boolean isTest, List<Scope> opened) {
        for (Class<?> type : classes(context)) {
            opened.add(IdHash.collide(type));
        }
    }

    @Override
    String explain(ExtensionContext context) {
        String names = classes(context).stream().map(Class::getTypeName).distinct().collect(Collectors.joining(", "));
        return names.isEmpty() ? null : "with colliding identity hashes for " + names;
    }

    @Override
    void review(ExtensionContext context, boolean isTest, List<Scope> opened) {
        for (Scope scope : opened) {
            if (isTest && scope.missed() > 0 && scope.covered() == 0) {
                say(context, "there were no " + scope + ", since its objects were hashed on another thread than the"
                        + " test's. To cover every thread, run the tests under `idhash run --collide`.");
            }
        }
    }

    /** Those named on the test, its class, and the classes that enclose it. */
    private static List<Class<?>> classes(ExtensionContext context) {
        List<Class<?>> classes = new ArrayList<>();
        for (ExtensionContext level = context; level != null; level = level.getParent().orElse(null)) {
            AnnotationSupport.findAnnotation(level.getElement(), CollidingIdentityHashes.class)
                    .ifPresent(annotation -> Collections.addAll(classes, annotation.value()));
        }
        return classes;
    }
}
