import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Iceberg's own servlet over its JDBC catalog. Its own launcher listens on every address and checks no token.
 * Arguments: PORT CLIENT_ID PROPERTY=VALUE...
 */
class ReferenceCatalog {
  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>(Map.of("type", "jdbc", "jdbc.schema-version", "V1"));
    for (int i = 2; i < args.length; i++) properties.put(args[i].split("=", 2)[0], args[i].split("=", 2)[1]);
    Catalog catalog = CatalogUtil.buildIcebergCatalog("reference", properties, null);

    // The token that the adapter's own endpoint gives this client.
    String expected = "Bearer client-credentials-token:sub=" + args[1];
    RESTCatalogServlet servlet =
        new RESTCatalogServlet(new RESTCatalogAdapter(catalog)) {
          @Override
          protected void service(HttpServletRequest request, HttpServletResponse response)
              throws ServletException, IOException {
            if (request.getRequestURI().equals("/v1/oauth/tokens") || expected.equals(request.getHeader("Authorization"))) {
              super.service(request, response);
            } else {
              response.setStatus(401);
            }
          }
        };

    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(servlet), "/*");
    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
  }
}
