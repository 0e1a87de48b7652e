package apps;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** A provider, or a consumer that makes one call, with no retry, for each HTTP request. */
public class Dubbo {
    public interface Work {
        String work(long ms) throws InterruptedException;
    }

    public static class Worker implements Work {
        @Override
        public String work(long ms) throws InterruptedException {
            Thread.sleep(ms);
            return System.getenv("HOSTNAME");
        }
    }

    public static void main(String[] args) throws IOException {
        DubboBootstrap dubbo = DubboBootstrap.getInstance().application(args[0]).registry(new RegistryConfig("zookeeper://registry:2181"));
        if (args[0].equals("provider")) {
            ServiceConfig<Work> service = new ServiceConfig<>();
            service.setInterface(Work.class);
            service.setRef(new Worker());
            dubbo.protocol(new ProtocolConfig("dubbo", 20880)).service(service).start().await();
            return;
        }
        ReferenceConfig<Work> reference = new ReferenceConfig<>();
        reference.setInterface(Work.class);
        reference.setCluster("failfast");
        reference.setRetries(0);
        reference.setCheck(false);
        reference.setTimeout(30_000);
        dubbo.reference(reference).start();
        serve(reference.get());
    }

    private static void serve(Work work) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.setExecutor(Executors.newCachedThreadPool());
        server.createContext("/work", exchange -> {
            try (exchange) {
                String query = exchange.getRequestURI().getQuery();
                int status = 200;
                try {
                    exchange.getResponseHeaders().add("x-pod", work.work(query == null ? 0 : Long.parseLong(query.substring("ms=".length()))));
                } catch (InterruptedException | RuntimeException failed) {
                    status = 502;
                }
                exchange.sendResponseHeaders(status, -1);
            }
        });
        server.start();
    }
}
