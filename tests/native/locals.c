/* A native method that holds an object by a local reference alone, in a frame that a newer one covers. */
#include <jni.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_Hidden_holdAndCover(JNIEnv *env, jclass hidden, jclass type) {
    (*env)->AllocObject(env, type);
    (*env)->PushLocalFrame(env, 16);
    (*env)->CallStaticVoidMethod(env, hidden, (*env)->GetStaticMethodID(env, hidden, "arrive", "()V"));
    for (;;) {
        pause();
    }
}
