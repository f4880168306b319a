# What it takes for Spark and Trino to keep Iceberg views in a SQLite catalog. Trino 434 cannot store any, so this adds the
# last Trino on Maven Central, with the JDK that it needs. Needs Maven and micromamba.
need spark
need seaweedfs
target=$home/view-engines
rm -rf "$target"
micromamba create --quiet --yes --prefix "$target" --channel conda-forge openjdk=24.0.2
for artifact in io.trino:trino-server-core:476:tar.gz io.trino:trino-iceberg:476:zip org.xerial:sqlite-jdbc:3.49.1.0; do
  mvn --quiet --batch-mode dependency:copy -Dmdep.stripVersion -DoutputDirectory="$target" -Dartifact="$artifact"
done
cd "$target"
tar -xzf trino-server-core.tar.gz
bin/jar -xf trino-iceberg.zip
mkdir plugin
mv trino-iceberg-476 plugin/iceberg
cp sqlite-jdbc.jar plugin/iceberg
rm trino-server-core.tar.gz trino-iceberg.zip
