package apps;

import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Boot service, on whichever server and registry client its classpath has. */
@EnableAutoConfiguration
@RestController
public class Service {
    @GetMapping("/work")
    ResponseEntity<Map<String, Long>> work(@RequestParam(name = "ms", defaultValue = "0") long ms) throws InterruptedException {
        Thread.sleep(ms);
        return ResponseEntity.ok().header("x-pod", System.getenv("HOSTNAME")).body(Map.of("slept", ms));
    }

    public static void main(String[] args) {
        SpringApplication.run(Service.class, args);
    }
}
