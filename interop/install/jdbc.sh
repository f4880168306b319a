# PostgreSQL's JDBC driver, for Java's JDBC catalog in Iceberg's Spark runtime. Needs a JDK and Maven.
need spark
need postgres
rm -rf "$home/jdbc"
mvn --quiet --batch-mode dependency:copy -Dmdep.stripVersion -DoutputDirectory="$home/jdbc" \
  -Dartifact=org.postgresql:postgresql:42.7.8
