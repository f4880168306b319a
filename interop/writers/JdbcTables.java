import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Types;

/** Writes shop.eu.orders through Java's JDBC catalog, and in schema V1 a view. Arguments: URI WAREHOUSE V0|V1. */
public class JdbcTables {
  public static void main(String[] args) throws Exception {
    try (JdbcCatalog catalog = new JdbcCatalog()) {
      catalog.setConf(new Configuration());
      catalog.initialize("java", Map.of("uri", args[0], "warehouse", args[1], "jdbc.schema-version", args[2]));
      Namespace namespace = Namespace.of("shop", "eu");
      catalog.createNamespace(namespace);
      Schema schema = new Schema(Types.NestedField.required(1, "id", Types.LongType.get()));
      Table table = catalog.createTable(TableIdentifier.of(namespace, "orders"), schema);

      DataWriter<Record> writer =
          Parquet.writeData(table.io().newOutputFile(table.locationProvider().newDataLocation("rows.parquet")))
              .forTable(table)
              .createWriterFunc(GenericParquetWriter::create)
              .build();
      try (writer) {
        for (long id : List.of(1L, 2L, 3L)) writer.write(GenericRecord.create(schema).copy("id", id));
      }
      table.newAppend().appendFile(writer.toDataFile()).commit();

      if (args[2].equals("V1")) {
        catalog.buildView(TableIdentifier.of(namespace, "recent"))
            .withSchema(schema)
            .withDefaultNamespace(namespace)
            .withQuery("spark", "SELECT id FROM orders")
            .create();
      }
    }
  }
}
