/* A library whose constructor calls the JVM for a while, and so holds the dynamic loader's lock across safepoints. */
#include <jni.h>
#include <unistd.h>

__attribute__((constructor)) static void load(void) {
    JavaVM *vm;
    JNIEnv *env;
    jsize count;
    JNI_GetCreatedJavaVMs(&vm, 1, &count);
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
    for (int call = 0; call < 500; call++) {
        usleep(1000);
        (*env)->DeleteLocalRef(env, (*env)->NewStringUTF(env, ""));
    }
}
