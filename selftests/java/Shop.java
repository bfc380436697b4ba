// SPDX-License-Identifier: GPL-2.0-only
// java Shop MODE: workloads for the tests of Java frames. Their threads' names start with "work".
// Each writes what the JVM says of its own stacks to ./stacks, folded, and then makes ./ready.
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;

public class Shop {
    static final Set<String> stacks = ConcurrentHashMap.newKeySet();
    static final Object ledger = new Object();
    static final ReentrantLock till = new ReentrantLock();
    static boolean rehearsing;
    static volatile long sink;
    static volatile Object kept;

    static String fold(StackTraceElement[] frames, int skip, boolean lines) {
        StringBuilder text = new StringBuilder();
        for (int i = frames.length - 1; i >= skip; i--) {
            if (frames[i].getClassName().contains("$$Lambda"))
                continue;
            text.append(';').append(frames[i].getClassName()).append('.').append(frames[i].getMethodName());
            if (lines && frames[i].getLineNumber() > 0)
                text.append(':').append(frames[i].getLineNumber());
        }
        return text.toString();
    }

    // Every function that can be a leaf calls this, so ./stacks has all that are possible.
    static int leaf(int value) {
        if (rehearsing)
            stacks.add(fold(new Throwable().getStackTrace(), 0, false));
        return value;
    }

    static void ready() {
        try {
            Files.write(Path.of("stacks"), stacks);
            Files.writeString(Path.of("ready"), ProcessHandle.current().pid() + "\n");
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    static void repeat(IntUnaryOperator round, int warm) {
        for (int i = 0; ; i = i + 1 & Integer.MAX_VALUE | (i < warm ? 0 : 1 << 30)) {
            rehearsing = i < 12;
            sink += round.applyAsInt(i);
            if (i == warm) {
                ready();
                Thread.currentThread().setName("work");
            }
        }
    }

    static long grind(long rounds) {
        long x = leaf(1);
        while (rounds-- > 0)
            x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    static long parse() { return grind(5000); }
    static long price() { return grind(3000); }
    static long render() { return grind(2000); }
    static int shares(int i) { return (int) (parse() + price() + render()); }

    interface Item { int weigh(int n); }
    static class Box implements Item { public int weigh(int n) { return leaf(n + 1); } }
    static class Bag implements Item { public synchronized int weigh(int n) { return leaf(n * 3); } }
    static class Crate implements Item { public int weigh(int n) { return nest(n % 5) + copy(n); } }
    static class Dud implements Item { public int weigh(int n) { throw leaf(n) < 0 ? null : DAMAGED; } }

    static final RuntimeException DAMAGED = new RuntimeException();
    static final Item[] items = { new Box(), new Bag(), new Crate(), new Box(), new Bag(), new Crate() };
    static final Item dud = new Dud();
    static final byte[] shelf = new byte[300];

    static int nest(int n) { return n == 0 ? leaf(1) : nest(n - 1) + 1; }
    static int copy(int n) { kept = Arrays.copyOf(shelf, 100 + n % 200); return leaf(n); }
    static int clock() { return leaf((int) System.nanoTime() + (Thread.holdsLock(ledger) ? 1 : 0)); }

    // Short calls of every kind, so that most instructions are in prologues, epilogues and stubs.
    static int calls(int i) {
        int sum = clock();
        for (int n = 0; n < 30; n++)
            sum += items[n % items.length].weigh(n);
        try {
            return i % 8 == 0 ? dud.weigh(1) : sum;
        } catch (RuntimeException e) {
            return sum;
        }
    }

    static long descend(int depth) { return depth == 0 ? grind(200000) : descend(depth - 1) + depth; }

    public interface Plugin { int run(int n); }

    // A class of which copies are made, each with its own number in place of the zeros.
    public static class Plugin000000 implements Plugin {
        public int run(int n) { return outer000000(n); }
        static int outer000000(int n) { int sum = 0; for (int i = 0; i < 20; i++) sum += inner000000(n + i); return sum; }
        static int inner000000(int n) { for (int i = 0; i < 50; i++) n = n * 31 + (n >>> 7); return n; }
    }

    static class Loader extends ClassLoader {
        Plugin load(String template, int number) throws ReflectiveOperationException {
            byte[] code = template.replace("000000", Integer.toString(100000 + number)).getBytes(java.nio.charset.StandardCharsets.ISO_8859_1);
            return (Plugin) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void use(Plugin plugin) { for (int i = 0; i < 1500; i++) sink += plugin.run(i); }
    static void even(Plugin plugin) { use(plugin); }
    static void odd(Plugin plugin) { use(plugin); }

    // Each new class undoes what was compiled for the last, which is then unloaded.
    static void churn() throws Exception {
        byte[] code = Shop.class.getResourceAsStream("Shop$Plugin000000.class").readAllBytes();
        String template = new String(code, java.nio.charset.StandardCharsets.ISO_8859_1);
        Thread.currentThread().setName("work");
        for (int number = 0; ; number++) {
            if (number % 2 == 0)
                even(new Loader().load(template, number));
            else
                odd(new Loader().load(template, number));
            if (number % Integer.getInteger("batch", 3) == 0)
                System.gc();
        }
    }

    static void audit() { synchronized (ledger) { sink++; } }
    static synchronized void restock() { sink++; }
    static void pay() { till.lock(); till.unlock(); }
    static void nap() { try { Thread.sleep(Long.MAX_VALUE); } catch (InterruptedException e) { } }
    static void await() { try { new CountDownLatch(1).await(); } catch (InterruptedException e) { } }
    static void größe() { nap(); }

    static synchronized void hoard(CountDownLatch held) {
        synchronized (ledger) {
            till.lock();
            held.countDown();
            nap();
        }
    }

    static Thread start(String name, Runnable job) {
        Thread thread = new Thread(job, name);
        thread.start();
        return thread;
    }

    static void waits() throws Exception {
        CountDownLatch held = new CountDownLatch(1);
        start("hoarder", () -> hoard(held));
        held.await();
        List<Thread> threads = List.of(start("work-blocked-in-a-block", Shop::audit),
            start("work-blocked-in-a-method", Shop::restock), start("work-blocked-on-a-lock", Shop::pay),
            start("work-waiting-for-a-latch", Shop::await), start("work-asleep-in-倉庫-📦", Shop::größe));
        // Until two dumps in a row are the same.
        for (boolean changed = true; changed; Thread.sleep(100)) {
            Set<String> before = Set.copyOf(stacks);
            stacks.clear();
            for (Thread thread : threads)
                stacks.add(thread.getName() + fold(thread.getStackTrace(), 0, true));
            changed = !stacks.equals(before) || threads.stream().anyMatch(t -> t.getState() == Thread.State.RUNNABLE);
        }
        ready();
    }

    // Collects when ./go appears, and writes the JVM's own count of that to ./collections.
    static void collect() throws Exception {
        while (!Files.exists(Path.of("go")))
            Thread.sleep(20);
        long count = 0, ms = 0;
        for (int sign = -1; sign <= 1; sign += 2) {
            for (int i = 0; i < 5 && sign > 0; i++)
                System.gc();
            for (var bean : java.lang.management.ManagementFactory.getGarbageCollectorMXBeans()) {
                count += sign * bean.getCollectionCount();
                ms += sign * bean.getCollectionTime();
            }
        }
        Files.writeString(Path.of("collections"), count + " " + ms + "\n");
    }

    // Only its own process may rename a thread. ./rename has the path of the thread's comm.
    static void rename() {
        try {
            while (Path.of("rename").toFile().length() == 0)
                Thread.sleep(20);
            Files.writeString(Path.of(Files.readString(Path.of("rename")).trim()), "work-late");
        } catch (IOException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void late() throws InterruptedException {
        for (Thread sleeper = start("sleeper", Shop::größe); sleeper.getState() != Thread.State.TIMED_WAITING; )
            Thread.sleep(20);
        start("renamer", Shop::rename);
    }

    static long request(int number) {
        long sum = calls(number);
        for (int i = 0; i < 8; i++)
            sum += shares(i);
        synchronized (ledger) {
            return sink += sum;
        }
    }

    // For each line of input, four threads answer that many requests. Then it prints a line.
    static void serve() throws Exception {
        var pool = Executors.newFixedThreadPool(4);
        var input = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.out.println("done")) {
            int count = Integer.parseInt(line);
            CountDownLatch left = new CountDownLatch(count);
            for (int i = 0; i < count; i++)
                pool.execute(() -> { request((int) left.getCount()); left.countDown(); });
            left.await();
        }
        pool.shutdown();
    }

    public static void main(String[] args) throws Exception {
        int warm = Integer.getInteger("warm", 12);
        switch (args[0]) {
        case "shares" -> repeat(Shop::shares, warm);
        case "calls" -> repeat(Shop::calls, warm);
        case "virtual" -> ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
            .invoke(null, (Runnable) () -> repeat(i -> { Thread.yield(); return shares(i); }, warm))).join();
        case "deep" -> repeat(i -> (int) descend(Integer.getInteger("depth")), warm);
        case "serve" -> serve();
        case "churn" -> churn();
        case "waits" -> { waits(); collect(); }
        case "late" -> { late(); repeat(Shop::shares, warm); }
        default -> throw new IllegalArgumentException(args[0]);
        }
    }
}
