package idhash.junit;

import idhash.IdHash;
import idhash.Scope;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.Extension;
import org.junit.jupiter.api.extension.ExtensionConfigurationException;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.TestTemplateInvocationContext;
import org.junit.jupiter.api.extension.TestTemplateInvocationContextProvider;
import org.junit.platform.commons.support.AnnotationSupport;

/** Carries out {@link IdentityHashSeeds}. */
final class SeedsExtension implements TestTemplateInvocationContextProvider, ExecutionCondition {
    private static final String REPLAY = "idhash.seed";

    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
        return ScopedExtension.needAgent();
    }

    @Override
    public boolean supportsTestTemplate(ExtensionContext context) {
        return annotation(context).isPresent();
    }

    @Override
    public Stream<TestTemplateInvocationContext> provideTestTemplateInvocationContexts(ExtensionContext context) {
        int count = annotation(context).get().value();
        if (count < 1) {
            throw new ExtensionConfigurationException("@IdentityHashSeeds needs at least 1 seed, not " + count);
        }
        String replay = context.getConfigurationParameter(REPLAY).orElse("").trim();
        try {
            LongStream seeds = replay.isEmpty() ? LongStream.rangeClosed(1, count) : LongStream.of(Long.parseLong(replay));
            Unreached unreached = new Unreached(context, replay.isEmpty() && count > 1);
            context.getStore(ExtensionContext.Namespace.create(SeedsExtension.class)).put(Unreached.class, unreached);
            return seeds.mapToObj(seed -> new Run(seed, unreached));
        } catch (NumberFormatException notANumber) {
            throw new ExtensionConfigurationException(REPLAY + "=" + replay + " is not a seed; give a whole number");
        }
    }

    private static Optional<IdentityHashSeeds> annotation(ExtensionContext context) {
        return AnnotationSupport.findAnnotation(context.getTestMethod(), IdentityHashSeeds.class);
    }

    /** One run of a test. */
    private static final class Run extends ScopedExtension implements TestTemplateInvocationContext {
        private final long seed;
        private final Unreached unreached;
        private long otherSteps;

        Run(long seed, Unreached unreached) {
            this.seed = seed;
            this.unreached = unreached;
        }

        @Override
        public String getDisplayName(int index) {
            return "seed " + seed;
        }

        @Override
        public List<Extension> getAdditionalExtensions() {
            return Collections.singletonList(this);
        }

        @Override
        void open(ExtensionContext context, boolean isTest, List<Scope> opened) {
            // A scope counts from the start, so steps that shared a seed would give different objects one hash.
            opened.add(IdHash.seed(isTest ? seed : seed + (++otherSteps << 32)));
        }

        @Override
        String explain(ExtensionContext context) {
            return "with identity hash seed " + seed + " (replay with -D" + REPLAY + "=" + seed + ")";
        }

        @Override
        void review(ExtensionContext context, boolean isTest, List<Scope> opened) {
            unreached.add(opened.get(0), isTest);
        }
    }
}
