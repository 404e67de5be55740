// Four threads send numbers through a queue, making garbage and null-pointer faults on the way.
import java.util.concurrent.ArrayBlockingQueue;

public class Pipeline {
    static int parse(String text, int otherwise) {
        try {
            return Integer.parseInt(text.trim());
        } catch (NullPointerException expected) {
            return otherwise;
        }
    }

    public static void main(String[] arguments) throws Exception {
        int rounds = Integer.parseInt(arguments[0]);
        ArrayBlockingQueue<Integer> results = new ArrayBlockingQueue<>(8);
        for (int i = 0; i < 4; i++)
            new Thread() {
                public void run() {
                    try {
                        for (int number = 0; number < rounds; number++)
                            results.put(parse(number % 7 == 0 ? null : String.valueOf(number), number));
                    } catch (InterruptedException error) {
                        throw new IllegalStateException(error);
                    }
                }
            }.start();
        long total = 0;
        for (int i = 0; i < 4 * rounds; i++)
            total += results.take();
        System.gc();
        System.out.println(total);
    }
}
