/* A library that guards its mutex across fork, as allocators and numeric libraries do. */
#include <jni.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&mutex); }

static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void install(void) { pthread_atfork(lock, unlock, unlock); }

JNIEXPORT void JNICALL Java_Awkward_holdMutex(JNIEnv *env, jclass awkward) {
    lock();
    (*env)->CallStaticVoidMethod(env, awkward, (*env)->GetStaticMethodID(env, awkward, "calledBack", "()V"));
    unlock();
}
