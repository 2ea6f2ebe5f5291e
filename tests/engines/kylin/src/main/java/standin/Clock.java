package standin;

import java.util.concurrent.atomic.AtomicLong;

/** The times of metadata writes. Kylin's are a job apart; the stand-in's could share a millisecond, so they may not. */
final class Clock {
    private static final AtomicLong LAST = new AtomicLong();

    private Clock() {
    }

    /** Later than the present millisecond and than every earlier result. */
    static long next() {
        return LAST.updateAndGet(last -> Math.max(last, System.currentTimeMillis()) + 1);
    }
}
