package apps;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;

/** The WAR's one servlet. It does no work until the post-start script has run. */
public class Servlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String ms = request.getParameter("ms");
        if (ms == null) {
            return;
        }
        try {
            Thread.sleep(Long.parseLong(ms));
        } catch (InterruptedException stopped) {
            throw new IOException(stopped);
        }
        response.setHeader("x-pod", System.getenv("HOSTNAME"));
        response.setStatus(Files.exists(Path.of("/dev/shm/started")) ? 200 : 503);
    }
}
