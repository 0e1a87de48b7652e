import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.logging.LogManager;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;
import org.apache.catalina.valves.ErrorReportValve;
import org.apache.coyote.http2.Http2Protocol;

/** Answers with the request's method, target, body and trailer. It takes an upgrade to h2c. */
public class Echo extends HttpServlet {
    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String body = new String(request.getInputStream().readAllBytes(), StandardCharsets.ISO_8859_1);
        switch (String.valueOf(request.getHeader("X-Reply"))) {
            case "empty" -> response.setStatus(204);
            case "hints" -> response.sendError(103);
            case "trailers" -> response.setTrailerFields(() -> Map.of("sum", "7"));
            case "close" -> response.setHeader("Connection", "close");
            default -> { }
        }
        String target = request.getRequestURI() + "?" + request.getQueryString();
        response.getWriter().print(String.join(" ", request.getMethod(), target, body, request.getTrailerFields().get("sum")));
    }

    public static void main(String[] args) throws LifecycleException {
        LogManager.getLogManager().reset();
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(Integer.parseInt(args[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("allowedTrailerHeaders", "sum");
        tomcat.getConnector().addUpgradeProtocol(new Http2Protocol());
        Tomcat.addServlet(tomcat.addContext("", null), "echo", new Echo()).addMapping("/");
        // The report of a bad request quotes as much of it as has come.
        ErrorReportValve errors = new ErrorReportValve();
        errors.setShowReport(false);
        tomcat.getHost().getPipeline().addValve(errors);
        tomcat.start();
        tomcat.getServer().await();
    }
}
