import java.io.IOException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** {@code Parked THREADS} parks that many threads, each 20 frames deep and holding a lock, and waits. */
public final class Parked {
    private static CountDownLatch parked;

    private Parked() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        int threads = Integer.parseInt(arguments[0]);
        parked = new CountDownLatch(threads);
        for (int index = 0; index < threads; index++) {
            Object lock = new Object();
            Thread thread = new Thread(null, () -> {
                synchronized (lock) {
                    descend(20);
                }
            }, "worker-" + index, 256 << 10);
            thread.setDaemon(true);
            thread.start();
        }
        parked.await();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            Thread.yield();
        }
    }

    private static void descend(int frames) {
        if (frames > 0) {
            descend(frames - 1);
            return;
        }
        for (parked.countDown(); parked != null; ) {
            LockSupport.park();
        }
    }
}
