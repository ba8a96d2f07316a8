import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Runs one Trino query and prints its rows. It trusts one CA, and HttpClient verifies the host name. */
public class Query {
    public static void main(String[] args) throws Exception {
        if (args.length != 3) {
            System.err.println("usage: trino-query https://HOST:PORT CA_FILE SQL");
            System.exit(2);
        }
        HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).sslContext(trusting(args[1])).build();
        JsonNode page = send(client, request(args[0] + "/v1/statement").POST(HttpRequest.BodyPublishers.ofString(args[2])));
        while (true) {
            page.path("data").forEach(System.out::println);
            if (!page.has("nextUri")) {
                return;
            }
            page = send(client, request(page.get("nextUri").asText()));
        }
    }

    static HttpRequest.Builder request(String url) {
        return HttpRequest.newBuilder(URI.create(url)).header("X-Trino-User", "demo").timeout(Duration.ofMinutes(1));
    }

    static JsonNode send(HttpClient client, HttpRequest.Builder request) throws Exception {
        HttpResponse<String> response = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() != 200) {
            throw new IOException(response + ": " + response.body());
        }
        JsonNode page = new ObjectMapper().readTree(response.body());
        if (page.has("error")) {
            throw new IOException(page.at("/error/message").asText());
        }
        return page;
    }

    static SSLContext trusting(String caFile) throws Exception {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null);
        try (FileInputStream in = new FileInputStream(caFile)) {
            store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(in));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }
}
