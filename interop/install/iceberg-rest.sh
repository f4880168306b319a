# Apache Iceberg's reference REST catalog. Later releases of this artifact do not bundle what they need.
# Needs a JDK 17+ and Maven.
need python
rm -rf "$home/iceberg-rest"
mvn --quiet --batch-mode dependency:copy -Dmdep.stripVersion -DoutputDirectory="$home/iceberg-rest" \
  -Dartifact=org.apache.iceberg:iceberg-open-api:1.10.1
javac -nowarn -proc:none -cp "$home/iceberg-rest/iceberg-open-api.jar" -d "$home/iceberg-rest" "$recipes/iceberg-rest.java"
