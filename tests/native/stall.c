/* Keeps a JVM from every safepoint, as a long loop without a poll does, until a byte comes on standard input. */
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_t spinner;
static volatile sig_atomic_t stalled;

/* The JVM takes the thread that runs this to be in Java code. */
static void stall(int signal) {
    char byte;
    (void)signal;
    stalled = 1;
    if (write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0) {
        _exit(9);
    }
}

JNIEXPORT void JNICALL Java_Awkward_enlist(JNIEnv *env, jclass class) {
    (void)env, (void)class;
    spinner = pthread_self();
}

JNIEXPORT void JNICALL Java_Awkward_stallEnlisted(JNIEnv *env, jclass class) {
    (void)env, (void)class;
    signal(SIGUSR1, stall);
    pthread_kill(spinner, SIGUSR1);
    while (!stalled) {
        usleep(1000);
    }
}
