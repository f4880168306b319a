# PySpark and Iceberg's runtime for it. Needs Java 17+ and Maven.
need python
"$home/venv/bin/pip" install --quiet --disable-pip-version-check pyspark==4.1.4
rm -rf "$home/spark"
mvn --quiet --batch-mode dependency:copy -Dmdep.stripVersion -DoutputDirectory="$home/spark" \
  -Dartifact=org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0
