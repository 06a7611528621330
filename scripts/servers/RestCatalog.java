import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.Files;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.*;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.jdbc.JdbcClientPool;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.Endpoint;
import org.apache.iceberg.rest.RESTCatalogProperties.SnapshotMode;
import org.apache.iceberg.rest.RESTRequest;
import org.apache.iceberg.rest.RESTSerializers;
import org.apache.iceberg.rest.requests.*;
import org.apache.iceberg.rest.responses.ConfigResponse;
import org.apache.iceberg.rest.responses.ErrorResponse;

/**
 * Iceberg's own REST handlers over its JdbcCatalog, on loopback. Each request is one database transaction, so a commit
 * to several tables is atomic. A client whose warehouse is a plain name gets a catalog of that name, empty at first.
 *
 * <p>Arguments: the port, the warehouse, then NAME=VALUE properties of its storage, which are clients' defaults too.
 */
public class RestCatalog {
  private static final String DATABASE_URI = "jdbc:sqlite::memory:";
  private static final String PAGE_SIZE = "100";
  private static final Map<Class<?>, Integer> STATUSES =
      Map.ofEntries(
          Map.entry(IllegalArgumentException.class, 400),
          Map.entry(ValidationException.class, 400),
          Map.entry(BadRequestException.class, 400),
          Map.entry(JacksonException.class, 400),
          Map.entry(NoSuchNamespaceException.class, 404),
          Map.entry(NoSuchTableException.class, 404),
          Map.entry(NoSuchViewException.class, 404),
          Map.entry(NotFoundException.class, 404),
          Map.entry(UnsupportedOperationException.class, 406),
          Map.entry(AlreadyExistsException.class, 409),
          Map.entry(CommitFailedException.class, 409),
          Map.entry(NamespaceNotEmptyException.class, 409),
          Map.entry(UnprocessableEntityException.class, 422));

  private static final ObjectMapper JSON =
      new ObjectMapper()
          .setVisibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY)
          .setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE)
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  /** Iceberg has no FileIO for local files that works without Hadoop. */
  static class LocalFiles implements FileIO {
    private static File file(String location) {
      return new File(location.replaceFirst("^file:(//)?", ""));
    }

    @Override
    public InputFile newInputFile(String location) {
      return Files.localInput(file(location));
    }

    @Override
    public OutputFile newOutputFile(String location) {
      return Files.localOutput(file(location));
    }

    @Override
    public void deleteFile(String location) {
      file(location).delete();
    }

    @Override
    public Map<String, String> properties() {
      return Map.of();
    }
  }

  record Call(JdbcCatalog catalog, Matcher path, Map<String, String> query, byte[] body) {
    Namespace namespace() {
      return levels(decode(path.group("namespace")));
    }

    TableIdentifier table() {
      return TableIdentifier.of(namespace(), decode(path.group("table")));
    }

    TableIdentifier view() {
      return TableIdentifier.of(namespace(), decode(path.group("view")));
    }

    String pageSize() {
      return query.getOrDefault("pageSize", query.containsKey("pageToken") ? PAGE_SIZE : "1000000000");
    }

    <T extends RESTRequest> T request(Class<T> type) throws IOException {
      T request = JSON.readValue(body, type);
      request.validate();
      return request;
    }
  }

  interface Query {
    Object answer(Call call) throws IOException;
  }

  interface Command {
    void run(Call call) throws IOException;
  }

  private final Map<Endpoint, Query> routes = new LinkedHashMap<>();
  private final Map<String, String> storageProperties;
  private final Map<String, JdbcCatalog> catalogsByPrefix = new HashMap<>();
  private final String warehouse;
  private final JdbcClientPool pool = new JdbcClientPool(1, DATABASE_URI, Map.of());
  private final FileIO files;
  private final Connection database;

  RestCatalog(String warehouse, Map<String, String> storageProperties) throws Exception {
    this.storageProperties = storageProperties;
    this.warehouse = warehouse;
    files =
        warehouse.startsWith("s3:")
            ? CatalogUtil.loadFileIO("org.apache.iceberg.aws.s3.S3FileIO", storageProperties, null)
            : new LocalFiles();
    catalogsByPrefix.put("", open(""));
    database = pool.run(connection -> connection);
    database.setAutoCommit(false);
    addNamespaceRoutes();
    addTableRoutes();
    addViewRoutes();
  }

  private JdbcCatalog open(String prefix) {
    JdbcCatalog catalog = new JdbcCatalog(ignored -> files, ignored -> pool, true);
    catalog.initialize(
        "rest-" + prefix,
        Map.of(
            "uri", DATABASE_URI,
            "warehouse", warehouse + "/" + prefix,
            "jdbc.strict-mode", "true",
            "jdbc.schema-version", "V1"));
    return catalog;
  }

  private ConfigResponse configure(String name) {
    ConfigResponse.Builder config =
        ConfigResponse.builder().withDefaults(storageProperties).withEndpoints(List.copyOf(routes.keySet()));
    if (name.matches("[a-z0-9_-]+") && !warehouse.endsWith("/" + name)) {
      catalogsByPrefix.computeIfAbsent(name, this::open);
      config.withOverride("prefix", name);
    }
    return config.build();
  }

  private void addNamespaceRoutes() {
    routes.put(
        Endpoint.V1_LIST_NAMESPACES,
        call ->
            CatalogHandlers.listNamespaces(
                call.catalog, levels(call.query.getOrDefault("parent", "")), call.query.get("pageToken"), call.pageSize()));
    routes.put(
        Endpoint.V1_CREATE_NAMESPACE,
        call -> CatalogHandlers.createNamespace(call.catalog, call.request(CreateNamespaceRequest.class)));
    routes.put(Endpoint.V1_LOAD_NAMESPACE, call -> CatalogHandlers.loadNamespace(call.catalog, call.namespace()));
    routes.put(
        Endpoint.V1_UPDATE_NAMESPACE,
        call ->
            CatalogHandlers.updateNamespaceProperties(
                call.catalog, call.namespace(), call.request(UpdateNamespacePropertiesRequest.class)));
    command(Endpoint.V1_NAMESPACE_EXISTS, call -> CatalogHandlers.namespaceExists(call.catalog, call.namespace()));
    command(Endpoint.V1_DELETE_NAMESPACE, call -> CatalogHandlers.dropNamespace(call.catalog, call.namespace()));
  }

  private void addTableRoutes() {
    routes.put(
        Endpoint.V1_LIST_TABLES,
        call -> CatalogHandlers.listTables(call.catalog, call.namespace(), call.query.get("pageToken"), call.pageSize()));
    routes.put(
        Endpoint.V1_CREATE_TABLE,
        call -> {
          CreateTableRequest request = call.request(CreateTableRequest.class);
          return request.stageCreate()
              ? CatalogHandlers.stageTableCreate(call.catalog, call.namespace(), request)
              : CatalogHandlers.createTable(call.catalog, call.namespace(), request);
        });
    routes.put(
        Endpoint.V1_REGISTER_TABLE,
        call -> CatalogHandlers.registerTable(call.catalog, call.namespace(), call.request(RegisterTableRequest.class)));
    routes.put(Endpoint.V1_LOAD_TABLE, call -> CatalogHandlers.loadTable(call.catalog, call.table(), SnapshotMode.ALL));
    routes.put(
        Endpoint.V1_UPDATE_TABLE,
        call -> CatalogHandlers.updateTable(call.catalog, call.table(), call.request(UpdateTableRequest.class)));
    command(Endpoint.V1_TABLE_EXISTS, call -> CatalogHandlers.tableExists(call.catalog, call.table()));
    command(
        Endpoint.V1_DELETE_TABLE,
        call -> {
          if (Boolean.parseBoolean(call.query.get("purgeRequested"))) {
            CatalogHandlers.purgeTable(call.catalog, call.table());
          } else {
            CatalogHandlers.dropTable(call.catalog, call.table());
          }
        });
    command(
        Endpoint.V1_RENAME_TABLE, call -> CatalogHandlers.renameTable(call.catalog, call.request(RenameTableRequest.class)));
    command(
        Endpoint.V1_COMMIT_TRANSACTION,
        call -> {
          for (UpdateTableRequest change : call.request(CommitTransactionRequest.class).tableChanges()) {
            CatalogHandlers.updateTable(call.catalog, change.identifier(), change);
          }
        });
  }

  private void addViewRoutes() {
    routes.put(
        Endpoint.V1_LIST_VIEWS,
        call -> CatalogHandlers.listViews(call.catalog, call.namespace(), call.query.get("pageToken"), call.pageSize()));
    routes.put(
        Endpoint.V1_CREATE_VIEW,
        call -> CatalogHandlers.createView(call.catalog, call.namespace(), call.request(CreateViewRequest.class)));
    routes.put(Endpoint.V1_LOAD_VIEW, call -> CatalogHandlers.loadView(call.catalog, call.view()));
    routes.put(
        Endpoint.V1_UPDATE_VIEW,
        call -> CatalogHandlers.updateView(call.catalog, call.view(), call.request(UpdateTableRequest.class)));
    command(Endpoint.V1_DELETE_VIEW, call -> CatalogHandlers.dropView(call.catalog, call.view()));
  }

  private void command(Endpoint endpoint, Command command) {
    routes.put(
        endpoint,
        call -> {
          command.run(call);
          return null;
        });
  }

  private static String decode(String text) {
    return URLDecoder.decode(text, StandardCharsets.UTF_8);
  }

  private static Namespace levels(String text) {
    return text.isEmpty() ? Namespace.empty() : Namespace.of(text.split("\u001f"));
  }

  private static void addPair(Map<String, String> pairs, String pair) {
    String[] sides = pair.split("=", 2);
    pairs.put(sides[0], sides.length == 2 ? sides[1] : "");
  }

  private synchronized Object answer(String method, String path, Map<String, String> query, byte[] body)
      throws Exception {
    if (path.equals("/v1/config")) {
      return configure(query.getOrDefault("warehouse", ""));
    }
    String first = path.replaceFirst("^/v1/([^/]*).*", "$1");
    String prefix = catalogsByPrefix.containsKey(first) ? first : "";
    for (Map.Entry<Endpoint, Query> route : routes.entrySet()) {
      String template = route.getKey().path().replace("/{prefix}", prefix.isEmpty() ? "" : "/" + prefix);
      Matcher match = Pattern.compile(template.replaceAll("\\{(\\w+)}", "(?<$1>[^/]+)")).matcher(path);
      if (route.getKey().httpMethod().equals(method) && match.matches()) {
        try {
          Object result = route.getValue().answer(new Call(catalogsByPrefix.get(prefix), match, query, body));
          database.commit();
          return result;
        } finally {
          database.rollback();
        }
      }
    }
    throw new BadRequestException("No route for %s %s", method, path);
  }

  private static ErrorResponse describe(Exception failure) {
    int status =
        STATUSES.entrySet().stream()
            .filter(entry -> entry.getKey().isInstance(failure))
            .map(Map.Entry::getValue)
            .findAny()
            .orElse(500);
    if (status == 500) {
      failure.printStackTrace();
    }
    return ErrorResponse.builder()
        .responseCode(status)
        .withType(failure.getClass().getSimpleName())
        .withMessage(String.valueOf(failure.getMessage()))
        .build();
  }

  private void serve(HttpExchange exchange) throws IOException {
    try (exchange) {
      Map<String, String> query = new HashMap<>();
      if (exchange.getRequestURI().getRawQuery() != null) {
        for (String pair : exchange.getRequestURI().getRawQuery().split("&")) {
          addPair(query, decode(pair));
        }
      }
      String method = exchange.getRequestMethod();
      byte[] body = exchange.getRequestBody().readAllBytes();
      Object result;
      try {
        result = answer(method, exchange.getRequestURI().getRawPath(), query, body);
      } catch (Exception failure) {
        result = describe(failure);
      }
      int status = result instanceof ErrorResponse error ? error.code() : result == null ? 204 : 200;
      if (result == null || method.equals("HEAD")) {
        exchange.sendResponseHeaders(status, -1);
        return;
      }
      byte[] reply = JSON.writeValueAsBytes(result);
      exchange.getResponseHeaders().set("Content-Type", "application/json");
      exchange.sendResponseHeaders(status, reply.length);
      exchange.getResponseBody().write(reply);
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    RESTSerializers.registerAll(JSON);
    Map<String, String> storageProperties = new HashMap<>();
    List.of(arguments).subList(2, arguments.length).forEach(pair -> addPair(storageProperties, pair));
    RestCatalog catalog = new RestCatalog(arguments[1], storageProperties);
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), Integer.parseInt(arguments[0])), 128);
    server.createContext("/", catalog::serve);
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
  }
}
