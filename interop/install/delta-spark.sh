# Delta Lake's libraries for Spark. Needs Maven.
need spark
rm -rf "$home/delta-spark"
for artifact in delta-spark_4.1_2.13 delta-storage delta-kernel-api delta-kernel-defaults delta-kernel-unitycatalog; do
  mvn --quiet --batch-mode dependency:copy -DoutputDirectory="$home/delta-spark" -Dartifact="io.delta:$artifact:4.4.1"
done
